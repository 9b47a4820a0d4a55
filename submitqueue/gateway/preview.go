package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/samehead"
	"github.com/submitqueue/submitqueue/submitqueue/internal/landing"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// maxPreviewed is how many commits a preview lists.
const maxPreviewed = 1000

// The kinds of obstacle.
const (
	obstacleConflict = "conflict"
	obstacleRules    = "rules"
	obstacleLanded   = "landed"
	obstacleActive   = "active"
	obstacleStacked  = "stacked"
	obstacleHeld     = "held"
)

// A preview is a request that is not made, with what has been found out about it so far.
type preview struct {
	entity.Request
	trunk entity.SHA
	// adds has every commit that it would add to trunk.
	adds map[entity.SHA]bool
	// ordinaryBelow has the requests beneath it that are not hotfixes.
	ordinaryBelow []entity.RequestID
	obstacles     []*pb.Obstacle
}

func (p *preview) add(kind string, fatal bool, format string, args ...any) {
	text := wire.Text(fmt.Sprintf(format, args...))
	if !slices.ContainsFunc(p.obstacles, func(o *pb.Obstacle) bool { return o.Text == text }) {
		p.obstacles = append(p.obstacles, &pb.Obstacle{Kind: kind, Text: text, Fatal: fatal})
	}
}

// Preview asks the combiner and the validator what runway and the orchestrator would ask them.
// It stores nothing, and writes nothing to the remote.
func (s *server) Preview(ctx context.Context, call *pb.LandRequest) (_ *pb.PreviewResponse, err error) {
	defer wire.AsStatus(&err)
	p := &preview{adds: map[entity.SHA]bool{}}
	if p.Submission, err = s.previewSubmission(ctx, call); err != nil {
		return nil, err
	}
	landed, err := s.previewCommits(ctx, p)
	if err == nil && !landed {
		err = cmp.Or(s.previewRules(ctx, p), s.previewPending(ctx, p, call), s.previewHolds(ctx, p))
	}
	if err != nil {
		return nil, err
	}
	r := wire.Request(p.Request)
	r.Id, r.AcceptedAt = "", nil
	return &pb.PreviewResponse{Request: r, Trunk: string(p.trunk), Obstacles: p.obstacles}, nil
}

// previewSubmission returns what Land would submit, or its refusal.
func (s *server) previewSubmission(ctx context.Context, call *pb.LandRequest) (submission entity.Submission, _ error) {
	queue, err := s.queue(ctx, call.Queue)
	if err != nil {
		return submission, err
	}
	if submission, err = readSubmission(ctx, call, queue); err != nil {
		return submission, err
	}
	if submission.Changes, err = s.resolve(forge.WithAnyBranch(ctx), queue.Name, call.Changes); err != nil {
		return submission, err
	}
	if err := checkHeads(call, submission.Changes); err != nil {
		return submission, err
	}
	if err := s.checkSubmission(ctx, submission); err != nil {
		return submission, err
	}
	submission.Changes, submission.AcceptedAt = withoutUnusedMessages(submission), time.Now()
	if submission.Destination, err = s.destinationFor(ctx, queue, submission); err != nil || queue.Landing != entity.ByForge {
		return submission, err
	}
	return submission, s.checkForgeCanMerge(ctx, submission)
}

// previewCommits applies the request to trunk, and reports whether trunk has all of it already.
func (s *server) previewCommits(ctx context.Context, p *preview) (landed bool, _ error) {
	if s.Combiner == nil {
		return false, status.Error(codes.FailedPrecondition, "this gateway cannot preview a request, since its host gave it no Deps.Combiner")
	}
	queue := extension.Config{QueueName: p.ID.Queue}
	combiner, combinerErr := s.Combiner.For(queue)
	source, err := s.SourceControl.For(queue)
	if err := errors.Join(combinerErr, err); err != nil {
		return false, err
	}
	found, trunkErr := source.Trunk(ctx)
	state, err := s.orchestrator.Queue(ctx, p.ID.Queue)
	if err := errors.Join(trunkErr, err); err != nil {
		return false, err
	}
	p.trunk = state.SettledTrunk(found)
	applied, err := combiner.Combine(ctx, merger.Recipe{
		Base: p.trunk, Requests: []entity.Submission{p.Submission}, ListCommits: maxPreviewed,
		Ledger: landing.QueueLedger{Store: s.Storage.Runway(), Queue: p.ID.Queue},
	})
	if obstacle, ok := errors.AsType[*merger.Obstacle](err); ok {
		p.Commits = obstacle.Described
		for _, id := range obstacle.Commits {
			p.adds[id] = true
		}
		p.add(obstacleConflict, true, "%s", obstacle.Reason)
		return false, nil
	} else if err != nil {
		return false, err
	}
	p.Commits = applied[0].Described
	for _, c := range applied[0].Copies {
		p.adds[c.Source] = true
	}
	switch a := applied[0]; {
	case len(a.Copies) == 0:
		p.add(obstacleLanded, false, "it is on trunk already, as %s", a.Last.Short())
		return true, nil
	case a.Tip == p.trunk:
		p.add(obstacleLanded, false, "trunk has all of its changes already, so it would add no commit")
	}
	return false, nil
}

func (s *server) previewRules(ctx context.Context, p *preview) error {
	v, err := s.validator(p.ID.Queue)
	if err != nil {
		return err
	}
	objections, err := validator.RequireReview(ctx, v, validator.Check{Requests: []entity.Submission{p.Submission}})
	for _, o := range objections {
		// A change that trunk has already is not held to the rules.
		if len(p.adds) == 0 || p.adds[o.Change.Head] {
			p.add(obstacleRules, !o.Waits, "%s", o.Reason)
		}
	}
	return err
}

func (s *server) validator(queue string) (validator.Validator, error) {
	if s.Validator != nil {
		return s.Validator.For(validator.Config{QueueName: queue})
	}
	provider, err := s.ChangeProvider.For(extension.Config{QueueName: queue})
	return samehead.WithDeclared(provider), err
}

// previewPending finds the active requests that have the same changes, or that it is stacked on.
func (s *server) previewPending(ctx context.Context, p *preview, call *pb.LandRequest) error {
	same, err := s.activeWithAll(ctx, p.Submission)
	if err == nil {
		p.add(obstacleActive, false, "%s has it already, and is %s; no new request would be made", same.ID, same.Status)
		same, _, err = withOptions(ctx, call, p.Submission, same)
		p.Priority, p.Hotfix = same.Priority, same.Hotfix
		return err
	} else if !errors.Is(err, entity.ErrNotFound) {
		return err
	}
	return each(s.reader(ctx, p.ID.Queue, false), requestNumber, func(r entity.Request) error {
		top := r.Changes[len(r.Changes)-1]
		switch {
		case r.Try:
		case slices.ContainsFunc(p.Changes, func(c entity.Change) bool { return c.Ref == top.Ref && c.Head != top.Head }):
			p.add(obstacleActive, false, "it would replace %s, which has an earlier head of %s", r.ID, top.Name)
		case slices.ContainsFunc(r.Heads(), func(head entity.SHA) bool { return p.adds[head] }):
			p.add(obstacleStacked, false, "it is stacked on %s (%s), which is %s; it would be cancelled if that does not land", r.ID, top.Name, r.Status)
			if !r.Hotfix {
				p.ordinaryBelow = append(p.ordinaryBelow, r.ID)
			}
		}
		return nil
	})
}

// previewHolds finds what would keep the request waiting once it was in the queue.
func (s *server) previewHolds(ctx context.Context, p *preview) error {
	queued := entity.Request{Submission: p.Submission, Progress: entity.Progress{Status: entity.Queued}}
	held := s.holdsOn(ctx, p.ID.Queue)
	for _, text := range held.reasons(queued) {
		if text != "" {
			p.add(obstacleHeld, false, "%s", text)
		}
	}
	if held.freeze != nil && p.Hotfix {
		for _, below := range p.ordinaryBelow {
			p.add(obstacleHeld, false, "the freeze would hold this hotfix, because %s is not one; make that a hotfix too, or rebase this onto trunk", below)
		}
	}
	state, err := s.orchestrator.Queue(ctx, p.ID.Queue)
	if state.Health == planner.Red && state.Trunk == p.trunk {
		p.add(obstacleHeld, false, "trunk is red, so it would land only with a fix")
	}
	return err
}
