package gateway

import (
	"context"
	"errors"
	"strings"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/health"
)

// This file has what the gateway does for a queue that lands through its forge.

// mergingTarget returns the forge of such a queue.
func (s *server) mergingTarget(queue string) (target *forge.Target, err error) {
	if s.Forge != nil {
		target, err = s.Forge.For(forge.Config{QueueName: queue})
	}
	if err == nil && (target == nil || !target.CanMerge()) {
		err = entity.Errorf(entity.ErrInvalid, "queue %s lands through its forge, and the gateway has none that can merge", queue)
	}
	return target, err
}

// submitLower gives each pull request beneath the top of a stack a request of its own. The forge
// merges them one at a time, so trunk passes through a state for each, and that must be built.
func (s *server) submitLower(ctx context.Context, submission entity.Submission) error {
	if err := s.checkForgeCanMerge(ctx, submission); err != nil || len(submission.Changes) == 1 {
		return err
	}
	lower := submission
	lower.Changes, lower.Message, lower.RetryOf = submission.Changes[:len(submission.Changes)-1], "", 0
	_, err := s.submit(ctx, lower, idempotency{})
	return err
}

// checkForgeCanMerge refuses a submission whose last change is no pull request, or is not stacked on the one before.
func (s *server) checkForgeCanMerge(ctx context.Context, submission entity.Submission) error {
	queue, changes := submission.ID.Queue, submission.Changes
	target, err := s.mergingTarget(queue)
	if err != nil {
		return err
	}
	top := changes[len(changes)-1]
	if target.NumberOf(top) == 0 {
		return entity.Errorf(entity.ErrInvalid, "queue %s lands through its forge, and %q is not a pull request; open one, and land that", queue, top.Name)
	}
	if len(changes) == 1 {
		return nil
	}
	next := changes[len(changes)-2]
	if stacked, err := target.Source.Contains(ctx, top.Head, next.Head); err != nil {
		return err
	} else if !stacked {
		return entity.Errorf(entity.ErrInvalid, "queue %s lands through its forge, which cannot merge %s and %s together; land each by itself", queue, next.Name, top.Name)
	}
	return nil
}

// submitRevert submits a revert that the queue has made. If the queue lands through its forge,
// it opens a pull request of the revert and submits that, so the repository's rules apply.
func (s *server) submitRevert(ctx context.Context, submission entity.Submission, key idempotency) (*pb.Request, error) {
	settings, err := s.queue(ctx, submission.ID.Queue)
	if err != nil {
		return nil, err
	}
	if settings.Landing != entity.ByForge || settings.WatchOnly {
		return s.submit(ctx, submission, key)
	}
	target, err := s.mergingTarget(settings.Name)
	if err != nil {
		return nil, err
	}
	pull, err := proposeRevert(ctx, target, submission.Changes[0])
	if errors.As(err, new(*forge.Refusal)) || errors.As(err, new(*merger.Refusal)) {
		return nil, entity.Errorf(entity.ErrInvalid, "cannot open a pull request for the revert: %v", err)
	} else if err != nil {
		return nil, err
	}
	if submission.Changes, err = target.Stack(ctx, pull); err != nil {
		return nil, err
	}
	// The repository may allow no other way of merging than the queue's.
	submission.Strategy, submission.Changes[0].Reverts = settings.Strategy, true
	return s.submit(ctx, submission, key)
}

// proposeRevert returns an open pull request of a revert. The branch is named after the revert's
// commit, so a call that is repeated finds what the first one made.
func proposeRevert(ctx context.Context, target *forge.Target, revert entity.Change) (pull forge.Pull, _ error) {
	branch := "sq-revert-" + revert.Head.Short()
	if err := target.Repo.MoveBranch(ctx, merger.BranchMove{Branch: branch, To: revert.Head}); err != nil && !errors.Is(err, merger.ErrStale) {
		return pull, err
	}
	for pull, err := range target.Pulls(ctx, forge.Filter{OpenOnly: true, Branch: branch}) {
		pull.Head = revert.Head // Whatever else has been pushed to the branch was not asked for.
		return pull, err
	}
	trunk, err := target.Branch(ctx)
	if err != nil {
		return pull, err
	}
	message, err := target.Repo.Message(ctx, revert.Head)
	if err != nil {
		return pull, err
	}
	title, description, _ := strings.Cut(message, "\n\n")
	pull, err = forge.MergingOf(target.Forge).Propose(ctx, forge.Proposal{Branch: branch, Base: trunk, Title: title, Description: description})
	pull.Head = revert.Head
	return pull, err
}

// mismatchShownFor is how long health warns of a mismatch after it happened.
const mismatchShownFor = 24 * time.Hour

func (s *server) mismatches(ctx context.Context) (found []health.Mismatch, _ error) {
	queues, err := s.QueueConfig.List(ctx)
	if err != nil {
		return nil, err
	}
	for _, q := range queues {
		state, err := s.orchestrator.Queue(ctx, q.Name)
		if err != nil {
			return nil, err
		}
		if m := state.Mismatch; m.Unbuilt || time.Since(m.At) < mismatchShownFor {
			found = append(found, health.Mismatch{Request: entity.RequestID{Queue: q.Name, Number: m.Request}, Detail: m.Detail, Unbuilt: m.Unbuilt})
		}
	}
	return found, nil
}
