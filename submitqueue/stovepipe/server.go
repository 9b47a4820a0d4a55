package stovepipe

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"google.golang.org/grpc"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe/search"
)

const (
	defaultLimit, maxLimit = 20, 1000
	chunksPerRead          = 16
)

// server answers stovepipe's RPCs.
type server struct {
	Deps
	stage.Pinger
	publisher consumer.Publisher
}

// queue returns the named queue, or the only one that is watched and that the caller sees.
// It refuses a caller who lacks the call's role there.
func (s *server) queue(ctx context.Context, name string) (q queueconfig.Queue, err error) {
	if err := entity.CheckLength("the queue name", name); err != nil {
		return q, err
	}
	if name != "" {
		if q, err = access.Visible(s.QueueConfig).Get(ctx, name); err == nil && q.Stovepipe == nil {
			err = entity.Errorf(entity.ErrInvalid, "stovepipe is off for queue %s; give it a stovepipe block in the config", name)
		}
		return q, err
	}
	queues, err := access.Visible(s.QueueConfig).List(ctx)
	queues = slices.DeleteFunc(slices.Clone(queues), func(q queueconfig.Queue) bool { return q.Stovepipe == nil })
	switch {
	case err != nil:
		return q, err
	case len(queues) == 0:
		return q, entity.Errorf(entity.ErrInvalid, "stovepipe is off; give a queue a stovepipe block in the config")
	case len(queues) > 1:
		return q, entity.Errorf(entity.ErrInvalid, "say which queue; stovepipe watches: %s", queueconfig.Names(queues))
	}
	return queues[0], access.Check(ctx, queues[0].Name)
}

func (s *server) Ingest(ctx context.Context, call *pb.IngestRequest) (_ *pb.IngestResponse, err error) {
	defer wire.AsStatus(&err)
	q, err := s.queue(ctx, call.Queue)
	if err != nil {
		return nil, err
	}
	return &pb.IngestResponse{}, lookAtTrunk(ctx, s.publisher, q.Name)
}

func (s *server) Green(ctx context.Context, call *pb.GreenRequest) (_ *pb.GreenResponse, err error) {
	defer wire.AsStatus(&err)
	q, err := s.queue(ctx, call.Queue)
	if err != nil {
		return nil, err
	}
	target := cmp.Or(planner.Target(call.Target), planner.Everything)
	if declared := q.Stovepipe.Targets; len(declared) > 0 && target != planner.Everything && !declared.Covers(target) {
		return nil, entity.Errorf(entity.ErrNotFound, "there is no target %.255q; the targets are: %s", target, strings.Join(wire.Strings[string](declared), ", "))
	}
	t, err := s.Storage.Stovepipe().Trunk(ctx, q.Name)
	return &pb.GreenResponse{Queue: q.Name, Target: call.Target, Commit: string(t.GreenFor(target))}, err
}

func (s *server) Trunk(ctx context.Context, call *pb.TrunkRequest) (_ *pb.TrunkResponse, err error) {
	defer wire.AsStatus(&err)
	if call.Limit < 0 || call.Limit > maxLimit {
		return nil, entity.Errorf(entity.ErrInvalid, "the limit must be from 1 to %d", maxLimit)
	}
	limit := cmp.Or(int(call.Limit), defaultLimit)
	q, err := s.queue(ctx, call.Queue)
	if err != nil {
		return nil, err
	}
	// The builds are read first, so that the state includes the result of any that has ended.
	builds, buildsErr := s.Storage.Stovepipe().LatestBuilds(ctx, q.Name, limit)
	t, trunkErr := s.Storage.Stovepipe().Trunk(ctx, q.Name)
	if err := cmp.Or(buildsErr, trunkErr); err != nil {
		return nil, err
	}
	answer := &pb.TrunkResponse{
		Queue: q.Name, Health: "unknown", Green: string(t.GreenFor(planner.Everything)),
		Promote: q.Stovepipe.Promote, Promoted: string(t.Promoted), Builds: wire.Map(builds, wire.Build),
		Troubles: slices.DeleteFunc([]string{t.Troubles.Reading, t.Troubles.Building, t.Troubles.Promoting}, func(s string) bool { return s == "" }),
	}
	if t.Red {
		answer.Health = "red"
	} else if answer.Green != "" {
		answer.Health = "green"
	}
	for i, c := range slices.Backward(t.Commits) {
		if len(answer.Commits) < limit {
			answer.Commits = append(answer.Commits, commitToWire(q, &t.State, c))
		}
		if c.Blame == nil {
			continue
		}
		revert, err := s.revertOf(ctx, q.Name, c)
		if err != nil {
			return nil, err
		}
		answer.Culprits = append(answer.Culprits, &pb.Culprit{
			Commit: commitToWire(q, &t.State, c), Target: wire.Text(string(c.Blame.Target)), Build: c.Tallies[c.Blame.Target].Build,
			Fixed: t.Index(t.GreenFor(c.Blame.Target)) >= i, Revert: revert,
		})
	}
	return answer, nil
}

func commitToWire(q queueconfig.Queue, s *search.State, c search.Commit) *pb.TrunkCommit {
	m := &pb.TrunkCommit{Commit: string(c.ID), Author: c.Author, Subject: c.Subject, Request: requestID(q.Name, c)}
	m.Verdict, m.Build = s.Verdict(c, planner.Everything, q.Stovepipe.Retries)
	return m
}

// revertOf returns the request that auto_revert made for a culprit, or nil.
func (s *server) revertOf(ctx context.Context, queue string, c search.Commit) (*pb.Request, error) {
	receipt, err := s.Storage.Gateway().Receipt(ctx, queue, revertKey(c))
	if errors.Is(err, entity.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	r, err := s.Storage.Gateway().Request(ctx, entity.RequestID{Queue: queue, Number: receipt.Request})
	if errors.Is(err, entity.ErrNotFound) {
		return nil, nil
	}
	return wire.Request(r), err
}

func (s *server) TrunkLogs(call *pb.TrunkLogsRequest, stream grpc.ServerStreamingServer[pb.LogChunk]) (err error) {
	defer wire.AsStatus(&err)
	ctx, store := stream.Context(), s.Storage.Stovepipe()
	q, err := s.queue(ctx, call.Queue)
	if err != nil {
		return err
	}
	b, err := store.Build(ctx, entity.BuildID{Queue: q.Name, Number: call.Build})
	if err == nil {
		err = stream.Send(&pb.LogChunk{Build: wire.Build(b)})
	}
	for page := (storage.Page{Limit: chunksPerRead}); err == nil; {
		var chunks []storage.Chunk
		if chunks, err = store.Output(ctx, b.ID, page); len(chunks) == 0 {
			break
		}
		for _, c := range chunks {
			page.After, err = c.Number, cmp.Or(err, stream.Send(&pb.LogChunk{Data: c.Data}))
		}
	}
	return err
}
