package runway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/configcheck"
	"github.com/submitqueue/submitqueue/submitqueue/internal/destination"
	"github.com/submitqueue/submitqueue/submitqueue/internal/landing"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

func (d Deps) mergerFor(in consumer.Delivery) (merger.Merger, error) {
	return d.Merger.For(merger.Config{QueueName: in.Partition})
}

// awaitMerger is mergerFor, except that it waits for a queue which the orchestrator has
// and this process has yet to be given.
func (d Deps) awaitMerger(ctx context.Context, in consumer.Delivery) (merger.Merger, error) {
	git, err := d.mergerFor(in)
	if !errors.Is(err, entity.ErrNotFound) || in.FailingFor >= configcheck.RolloutLimit {
		return git, err
	}
	if queue, readErr := d.Storage.Orchestrator().Queue(ctx, in.Partition); readErr != nil || queue.Config.Settings == configcheck.NoBuild {
		return nil, cmp.Or(readErr, err)
	}
	return nil, configcheck.UnknownQueue(topickey.Runway, in.Partition)
}

// combine applies the requests of a message to base.
func (d Deps) combine(ctx context.Context, git merger.Merger, queue string, base entity.SHA, requests ...*pb.Request) ([]merger.Applied, error) {
	recipe, err := d.recipe(queue, base, requests...)
	if err != nil {
		return nil, err
	}
	return git.Combine(ctx, recipe)
}

func (d Deps) recipe(queue string, base entity.SHA, requests ...*pb.Request) (merger.Recipe, error) {
	submissions, err := parseRequests(requests)
	return merger.Recipe{Base: base, Requests: submissions, Ledger: landing.QueueLedger{Store: d.Storage.Runway(), Queue: queue}}, err
}

// combined is what the requests of a merge order come to on its base.
type combined struct {
	// The first three have an entry for each request.
	submissions []entity.Submission
	applied     []merger.Applied
	requests    []storage.PushedRequest
	copies      []entity.Copy
}

func (p push) combineOrder(ctx context.Context, git merger.Merger) (c combined, err error) {
	if c.submissions, err = parseRequests(p.order.Requests); err != nil {
		return c, err
	}
	c.applied, err = p.combine(ctx, git, p.in.Partition, entity.SHA(p.order.Base), p.order.Requests...)
	for i, a := range c.applied {
		c.requests = append(c.requests, storage.PushedRequest{Request: c.submissions[i].ID.Number, Tip: a.Tip, Last: a.Last})
		c.copies = append(c.copies, a.Copies...)
	}
	return c, err
}

func (c combined) tip() entity.SHA { return c.applied[len(c.applied)-1].Tip }

// An appliedChange is a change, with the commit that trunk is at once that has been applied.
type appliedChange struct {
	entity.Change
	tip entity.SHA
}

// changes returns the changes that add a commit to trunk, in order.
func (c combined) changes() (changes []appliedChange) {
	for i, submission := range c.submissions {
		copies := c.applied[i].Copies
		for _, change := range submission.Changes {
			head := slices.IndexFunc(copies, func(c entity.Copy) bool { return c.Source == change.Head && c.Ref == change.Ref })
			if head >= 0 && slices.ContainsFunc(copies, func(c entity.Copy) bool { return c.Added && c.Ref == change.Ref }) {
				changes = append(changes, appliedChange{change, copies[head].Landed})
			}
		}
	}
	return changes
}

func parseRequests(messages []*pb.Request) ([]entity.Submission, error) {
	submissions := make([]entity.Submission, len(messages))
	for i, m := range messages {
		r, err := wire.ParseRequest(m)
		if err != nil {
			return nil, err
		}
		submissions[i] = r.Submission
	}
	return submissions, nil
}

// temporaryFor is how long a refusal that may be temporary is retried before it counts as final.
const temporaryFor = 2 * time.Minute

// isTemporary reports whether err is a refusal that may be temporary, and should be retried.
func isTemporary(in consumer.Delivery, err error) bool {
	refusal, ok := errors.AsType[*merger.Refusal](err)
	return ok && refusal.Doubtful && in.FailingFor < temporaryFor
}

// faultOf returns how a request ends after an error that no retry can fix. For any other
// error it returns nil.
func faultOf(err error) *entity.Fault {
	if obstacle, ok := errors.AsType[*merger.Obstacle](err); ok {
		return &obstacle.Fault
	}
	if mismatch, ok := errors.AsType[*destination.MismatchError](err); ok {
		return &entity.Fault{Status: entity.Cancelled, Reason: fmt.Sprintf(
			"it was submitted for %s, and runway now lands on %s; "+
				"either the remote's default branch has changed, or the services disagree on the repo or branch; submit it again with sq land",
			mismatch.Submitted, mismatch.Actual)}
	}
	if refusal, ok := errors.AsType[*merger.Refusal](err); ok {
		return &entity.Fault{Status: entity.Errored, Reason: refusal.Error()}
	}
	return nil
}

// destinationOf returns where the requests of one build or push are to land.
func destinationOf(requests []*pb.Request) entity.Destination {
	if len(requests) == 0 {
		return entity.Destination{}
	}
	return wire.DestinationOf(requests[0])
}

// numberOf returns a request's number, or 0 if its id is malformed.
func numberOf(m *pb.Request) int64 {
	id, _ := entity.ParseRequestID(m.GetId())
	return id.Number
}
