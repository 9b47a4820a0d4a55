package gateway

import (
	"context"
	"errors"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/destination"
)

const (
	// maxDefaultBranchAge is how old the lookup of the remote's default branch may be when a
	// request is bound to it. Resolving a branch's name has just made one, at no extra cost.
	maxDefaultBranchAge = time.Second
	// findDefaultTimeout bounds the wait for a newer one.
	findDefaultTimeout = 5 * time.Second
)

// destinationFor returns where a submission is to land, or refuses it.
func (s *server) destinationFor(ctx context.Context, queue queueconfig.Queue, submission entity.Submission) (entity.Destination, error) {
	if queue.WatchOnly {
		return entity.Destination{}, entity.Errorf(entity.ErrInvalid, "queue %s has no build, so it lands nothing; only stovepipe watches it", queue.Name)
	}
	locator := destination.LocatorOf(queue, s.SourceControl)
	asking, cancel := context.WithTimeout(ctx, findDefaultTimeout)
	defer cancel()
	// The request is accepted even if the remote is down. Runway checks the branch in any case.
	_ = locator.FindDefault(asking, time.Now().Add(-maxDefaultBranchAge))
	to, _ := locator.Destination()

	queues, err := s.QueueConfig.List(ctx)
	if err != nil {
		return to, err
	}
	if reason := destination.Taken(queues, s.SourceControl, queue.Name, to); reason != "" {
		return to, entity.Errorf(entity.ErrInvalid, "%s", reason)
	}
	if submission.RetryOf == 0 {
		return to, nil
	}
	old, oldErr := s.requests.Request(ctx, entity.RequestID{Queue: queue.Name, Number: submission.RetryOf})
	state, err := s.orchestrator.Queue(ctx, queue.Name)
	if err := errors.Join(oldErr, err); err != nil {
		return to, err
	}
	submitted := state.DestinationOf(old.Submission)
	if submitted.Contradicts(to) {
		return to, entity.Errorf(entity.ErrInvalid, "%s cannot be retried: %s", old.ID, &destination.MismatchError{Submitted: submitted, Actual: to})
	}
	return to.Or(submitted), nil
}

// checkStillLands refuses a submission whose queue a reload has just removed or moved. Call it under
// the lock of the queue's log, which such a reload holds while it makes sure that nothing is pending.
func (s *server) checkStillLands(ctx context.Context, submission entity.Submission) error {
	queue, err := s.QueueConfig.Get(ctx, submission.ID.Queue)
	if err != nil {
		return err
	}
	if now, _ := destination.LocatorOf(queue, s.SourceControl).Destination(); queue.WatchOnly || now.Contradicts(submission.Destination) {
		return entity.Errorf(entity.ErrInvalid, "the config of queue %s has just changed, so nothing was submitted; try again", queue.Name)
	}
	return nil
}

// boundPullRecords hides the pull request records and the poll state that are from an
// earlier repository of the queue. The same numbers were other pull requests there.
type boundPullRecords struct {
	storage.Gateway
	deps Deps
}

func (b boundPullRecords) PullRecord(ctx context.Context, queue string, pull int64) (storage.PullRecord, error) {
	record, err := b.Gateway.PullRecord(ctx, queue, pull)
	if err != nil {
		return record, err
	}
	if left, err := b.hasLeft(ctx, queue, record.Repository); err != nil || left {
		return storage.PullRecord{}, err
	}
	return record, nil
}

func (b boundPullRecords) SavePullRecord(ctx context.Context, queue string, pull int64, t storage.PullRecord) (err error) {
	if t.Repository, err = b.repository(ctx, queue); err != nil {
		return err
	}
	return b.Gateway.SavePullRecord(ctx, queue, pull, t)
}

func (b boundPullRecords) PollState(ctx context.Context, queue string) (storage.PollState, error) {
	mark, err := b.Gateway.PollState(ctx, queue)
	if err != nil {
		return mark, err
	}
	if left, err := b.hasLeft(ctx, queue, mark.Repository); err != nil || left {
		return storage.PollState{}, err
	}
	return mark, nil
}

func (b boundPullRecords) SavePollState(ctx context.Context, queue string, mark storage.PollState) (err error) {
	if mark.Repository, err = b.repository(ctx, queue); err != nil {
		return err
	}
	return b.Gateway.SavePollState(ctx, queue, mark)
}

func (b boundPullRecords) repository(ctx context.Context, queue string) (string, error) {
	cfg, err := b.deps.QueueConfig.Get(ctx, queue)
	to, _ := destination.LocatorOf(cfg, b.deps.SourceControl).Destination()
	return to.Repository, err
}

func (b boundPullRecords) hasLeft(ctx context.Context, queue, stored string) (bool, error) {
	current, err := b.repository(ctx, queue)
	if err != nil || current == "" {
		return false, err
	}
	if stored == "" {
		// What version 1 stored is of the first repository that the queue is known to have had.
		state, err := b.deps.Storage.Orchestrator().Queue(ctx, queue)
		if stored = state.DestinationOf(entity.Submission{}).Repository; err != nil {
			return false, err
		}
	}
	return stored != "" && stored != current, nil
}
