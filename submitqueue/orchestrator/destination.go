package orchestrator

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/configcheck"
	"github.com/submitqueue/submitqueue/submitqueue/internal/destination"
)

// whyMisdirected says why a request cannot land under the config in force, or is "" if it can.
func whyMisdirected(q storage.Queue, r storage.Request) string {
	switch submitted := q.DestinationOf(r.Submission); {
	case q.Config.Settings == configcheck.NoBuild:
		return removedReason(r.ID.Queue)
	case submitted.Contradicts(q.Config.Destination):
		return (&destination.MismatchError{Submitted: submitted, Actual: q.Config.Destination}).Error()
	default:
		return ""
	}
}

func removedReason(queue string) string {
	return fmt.Sprintf("queue %q was renamed or removed, or has no build any more; submit the change again with sq land", queue)
}

// cancelMisdirected cancels the requests that cannot land under the config in force.
func (s *step) cancelMisdirected(ctx context.Context) error {
	return s.eachActive(ctx, func(r storage.Request) error {
		if reason := whyMisdirected(s.queue, r); reason != "" {
			return s.end(ctx, r.ID.Number, ending{status: entity.Cancelled, reason: reason})
		}
		return nil
	})
}

// findMisdirected returns a fault for each request that is for another destination than
// the queue's, or for all if that destination belongs to another queue.
func (d Deps) findMisdirected(ctx context.Context, name string, q storage.Queue, requests []storage.Request) ([]entity.Fault, error) {
	queues, err := d.QueueConfig.List(ctx)
	if err != nil {
		return nil, err
	}
	taken := destination.Taken(queues, d.SourceControl, name, q.Config.Destination)
	var faults []entity.Fault
	for _, r := range requests {
		if reason := cmp.Or(whyMisdirected(q, r), taken); reason != "" {
			faults = append(faults, entity.Fault{Request: r.ID.Number, Status: entity.Cancelled, Reason: reason})
		}
	}
	return faults, nil
}

// catchUpWithDefault returns the queue's state, and the Deps to go on with. If a request
// names a branch that the queue does not, the gateway may have been the first to see the
// remote's default branch change, so the remote is asked.
func (d Deps) catchUpWithDefault(ctx context.Context, in consumer.Delivery, requests []storage.Request) (Deps, storage.Queue, error) {
	known := d.config.Destination
	differs := func(r storage.Request) bool { return r.Destination.Contradicts(known) }
	if d.config.FollowsDefault && (known.Branch == "" || slices.ContainsFunc(requests, differs)) {
		var err error
		if d, err = d.checkConfig(ctx, in, findsDefault); err != nil {
			return d, storage.Queue{}, err
		}
	}
	queue, err := d.Storage.Orchestrator().Queue(ctx, in.Partition)
	return d, queue, err
}

// forRunway returns a request with its repository and branch filled in. Runway refuses it if
// its own config names others.
func (s *step) forRunway(r storage.Request) *pb.Request {
	r.Destination = s.queue.DestinationOf(r.Submission).Or(s.queue.Config.Destination)
	r.Commits = nil
	return toWire(r)
}

// hasLanded reports whether a request has landed a head on today's trunk.
func (d Deps) hasLanded(ctx context.Context, source sourcecontrol.SourceControl, name string, trunk, head entity.SHA) (bool, error) {
	landed, err := d.Storage.Orchestrator().HasLanded(ctx, name, head)
	if err != nil || !landed {
		return false, err
	}
	if queue, err := d.Storage.Orchestrator().Queue(ctx, name); err != nil || len(queue.Past) == 0 {
		return err == nil, err
	}
	// It may have landed on one of the queue's earlier destinations.
	copies, err := d.Storage.Runway().CopiesOf(ctx, name, []entity.SHA{head})
	for _, c := range copies {
		if there, err := source.Contains(ctx, trunk, c.Landed); err != nil || there {
			return there, err
		}
	}
	return false, err
}
