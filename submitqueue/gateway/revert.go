package gateway

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/internal/landing"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

const (
	revertPriority = 1000
	// maxRevertDepth is how far back along trunk a commit is looked for.
	maxRevertDepth = 1 << 16
)

var commitPrefix = regexp.MustCompile(`^[0-9a-fA-F]{7,40}$`)

func (s *server) Revert(ctx context.Context, call *pb.RevertRequest) (_ *pb.Request, err error) {
	defer wire.AsStatus(&err)
	queue, err := s.queue(ctx, call.Queue)
	if err != nil {
		return nil, err
	}
	by, err := actor(ctx, call.Actor)
	if err != nil {
		return nil, err
	}
	var submission entity.Submission
	switch {
	case call.Request == 0:
		submission, _, err = s.planRevert(ctx, queue.Name, call.Commit, by)
	case call.Commit != "":
		err = entity.Errorf(entity.ErrInvalid, "name a commit or a request, not both")
	default:
		submission, err = s.planRevertOf(ctx, entity.RequestID{Queue: queue.Name, Number: call.Request}, by)
	}
	if err != nil {
		return nil, err
	}
	var options pb.LandRequest
	if call.Hotfix {
		submission.Hotfix, options.Hotfix = true, new(true)
	}
	return s.submitRevert(ctx, submission, idempotency{call: &options})
}

// planRevertOf returns the submission that reverts all that a request landed.
func (s *server) planRevertOf(ctx context.Context, id entity.RequestID, by string) (entity.Submission, error) {
	r, err := s.requests.Request(ctx, id)
	if err != nil {
		return entity.Submission{}, err
	}
	if r.Try {
		return entity.Submission{}, entity.Errorf(entity.ErrInvalid, "%s is a try, which lands nothing; give the id of the request that landed, or its commit", id)
	}
	if r.Status != entity.Landed {
		return entity.Submission{}, entity.Errorf(entity.ErrInvalid, "%s has not landed, so there is nothing to revert: its status is %s", id, r.Status)
	}
	submission, landedBy, err := s.planRevert(ctx, id.Queue, string(r.Commit), by)
	if err == nil && landedBy != id.Number {
		// Its commit is somebody else's, and may hold more or less than it asked for.
		err = entity.Errorf(entity.ErrInvalid, "%s added no commit to trunk, which had its changes already; name the commit to revert", id)
	}
	return submission, err
}

// revert submits what stovepipe's auto_revert asks for. A revert that cannot be
// made is kept as a dead letter.
func (d Deps) revert(ctx context.Context, in consumer.Delivery, m *pb.RevertOrder) error {
	s := newServer(d, in.Publisher)
	key := idempotency{key: m.Key}
	if _, err := s.requestForKey(ctx, in.Partition, key); !errors.Is(err, entity.ErrNotFound) {
		return permanentIfRefused(err)
	}
	submission, request, err := s.planRevert(ctx, in.Partition, m.Commit, topickey.Stovepipe)
	if err != nil {
		return permanentIfRefused(err)
	}
	if request == 0 {
		if err := s.checkMergeRevert(ctx, in.Partition, entity.SHA(m.Commit)); err != nil {
			return err
		}
	}
	// A revert is never reverted automatically. If it fixed one test and broke another,
	// the queue would go back and forth for ever.
	r, err := s.requests.Request(ctx, entity.RequestID{Queue: in.Partition, Number: request})
	if err == nil && (r.Changes[0].IsRevert() || r.Changes[0].Reverts) {
		return errs.Permanent(fmt.Errorf("%s is itself a revert, so only a person may revert it", r.ID))
	} else if err != nil && !errors.Is(err, entity.ErrNotFound) {
		return err
	}
	_, err = s.submitRevert(access.WithCaller(ctx, access.Trusted("", access.AutoRevert), access.None), submission, key)
	return permanentIfRefused(err)
}

// checkMergeRevert refuses to revert a merge whose second or later parent contains the
// queue's landings, as a merge from "git pull" does. Stovepipe has the same rule, but
// can apply it only if it saw those landings on trunk.
func (s *server) checkMergeRevert(ctx context.Context, queue string, commit entity.SHA) error {
	source, err := s.SourceControl.For(sourcecontrol.Config{QueueName: queue})
	if err != nil {
		return err
	}
	history, err := source.Line(ctx, commit, 1)
	if err != nil {
		return err
	}
	for _, parent := range history[0].Merged {
		merged, err := source.History(ctx, parent, history[0].Parent)
		if err != nil {
			return err
		}
		requests, err := landing.Requests(ctx, s.Storage.Runway(), queue, merged[:min(len(merged), maxRevertDepth)])
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(requests, func(r int64) bool { return r != 0 }); i >= 0 {
			id := entity.RequestID{Queue: queue, Number: requests[i]}
			return errs.Permanent(fmt.Errorf("to revert the merge %s would undo %s too, so only a person may", commit.Short(), id))
		}
	}
	return nil
}

func permanentIfRefused(err error) error {
	if errors.Is(err, entity.ErrInvalid) || errors.Is(err, entity.ErrNotFound) {
		return errs.Permanent(err)
	}
	return err
}

// planRevert returns the submission that reverts a commit, and the number of the
// request that landed the commit, or 0 if none did.
func (s *server) planRevert(ctx context.Context, queue, commit, by string) (_ entity.Submission, request int64, err error) {
	if !commitPrefix.MatchString(commit) {
		return entity.Submission{}, 0, entity.Errorf(entity.ErrInvalid, "%.80q is not a commit id; give 7 to 40 of its hexadecimal digits", commit)
	}
	commit = strings.ToLower(commit)
	source, err := s.SourceControl.For(sourcecontrol.Config{QueueName: queue})
	if err != nil {
		return entity.Submission{}, 0, err
	}
	commits, request, err := s.commitsToRevert(ctx, source, queue, commit)
	if err != nil {
		return entity.Submission{}, 0, err
	}
	change, err := source.Revert(ctx, commits)
	return entity.Submission{
		ID: entity.RequestID{Queue: queue}, Changes: []entity.Change{change}, Strategy: entity.Rebase, Priority: revertPriority, Submitter: by,
	}, request, err
}

// commitsToRevert finds the commit of trunk whose id starts with prefix. If a request landed
// it, it returns all of that request's commits, newest first, and the request's number, since
// a part of a request was never built by itself. Otherwise it returns that commit alone, and 0.
func (s *server) commitsToRevert(ctx context.Context, source sourcecontrol.SourceControl, queue, prefix string) ([]sourcecontrol.Commit, int64, error) {
	tip, err := source.Trunk(ctx)
	if err != nil {
		return nil, 0, err
	}
	named := func(c sourcecontrol.Commit) bool { return strings.HasPrefix(string(c.ID), prefix) }
	for limit := 256; limit <= maxRevertDepth; limit *= 16 {
		history, err := source.Line(ctx, tip, limit)
		if err != nil {
			return nil, 0, err
		}
		i, reachedRoot := slices.IndexFunc(history, named), len(history) < limit
		if i < 0 && reachedRoot {
			break
		} else if i < 0 {
			continue
		}
		if slices.ContainsFunc(history[i+1:], named) {
			return nil, 0, entity.Errorf(entity.ErrInvalid, "several commits on trunk start with %s; give more digits", prefix)
		}
		requests, err := landing.Requests(ctx, s.Storage.Runway(), queue, history)
		if err != nil || requests[i] == 0 {
			return history[i : i+1], 0, err
		}
		start, end := i, i
		for start > 0 && requests[start-1] == requests[i] {
			start--
		}
		for end < len(history) && requests[end] == requests[i] {
			end++
		}
		if end < len(history) || reachedRoot {
			return history[start:end], requests[i], nil
		}
	}
	return nil, 0, entity.Errorf(entity.ErrNotFound,
		"%s is not among the newest %d first-parent commits of trunk; if a merge brought it in, name the merge", prefix, maxRevertDepth)
}
