// Package restore makes a database that has been put back to a backup safe to run on.
//
// The queue went on after the backup. A request that is pending in the database may have
// landed since, or been cancelled, and more were made. Only git knows any of that, and it knows
// only what landed. So [Settle] ends every pending request, as landed if trunk has it and as
// cancelled if not, and has the queue go on with numbers that it cannot have used.
package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/orchestrator"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// Skip is the least by which numbers jump at a restore. It is twice [entity.MaxActiveRequests].
// The jump starts from the highest number in the database or in a ticket, so it covers only
// the requests and builds since the last landing.
const Skip = 100_000

// A Site is a database and the repositories of its queues.
type Site struct {
	Store *sqlstore.Store
	// Messages is the services' message queue, in the store's database or in another.
	Messages *sqlqueue.Queues
	// Repos has the repository of each queue that lands changes, by the queue's name.
	Repos map[string]*gitrepo.Repo
	// Progress, if set, is told how many of a queue's pending requests have been looked for in git.
	Progress func(queue string, done, total int64)
}

// A Report says what [Settle] did to one queue.
type Report struct {
	Queue string
	// Landed, Cancelled and Unknown are the numbers of the requests that were pending. The
	// unknown ones are cancelled too, but git could not show whether they had landed.
	Landed, Cancelled, Unknown []int64
	// Gap counts the commits of trunk since the last landing on record.
	Gap int
	// Next is the number of the next request.
	Next int64
}

// Settle brings a restored or empty database in line with git. No service may be running on it.
// It only reads the remotes, and is safe to repeat.
func Settle(ctx context.Context, site Site) ([]Report, error) {
	names, err := site.Store.QueueNames(ctx)
	if err != nil {
		return nil, err
	}
	for name := range site.Repos {
		names = append(names, name)
	}
	highest, err := site.Store.HighestCount(ctx)
	if err != nil {
		return nil, err
	}
	var surveys []survey
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		found, err := site.survey(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("queue %s: %w", name, err)
		}
		surveys, highest = append(surveys, found), max(highest, found.highest)
	}
	floor := (highest/Skip + 2) * Skip

	// The messages are for requests that are about to end, or are deliveries that hooks have had.
	if err := errors.Join(site.Messages.Purge(ctx), sqlqueue.New(site.Store.Outbox().Database()).Purge(ctx)); err != nil {
		return nil, err
	}
	reports := make([]Report, len(surveys))
	err = site.Store.InTx(ctx, func(ctx context.Context) (err error) {
		for i, found := range surveys {
			if reports[i], err = site.apply(ctx, found, floor); err != nil {
				return fmt.Errorf("queue %s: %w", found.queue, err)
			}
		}
		return site.Store.EndSessions(ctx) // any of them may have been revoked since
	})
	return reports, err
}

// apply writes all that follows from a survey.
func (site Site) apply(ctx context.Context, found survey, floor int64) (Report, error) {
	store, queue := site.Store, found.queue
	report := Report{Queue: queue, Gap: len(found.gap), Next: floor + 1}
	log, err := store.Gateway().Lock(ctx, queue)
	if err != nil {
		return report, err
	}
	if err := errors.Join(store.SkipNumbers(ctx, queue, floor), site.closePush(ctx, queue), site.ignoreOrders(ctx, queue, log.Now)); err != nil {
		return report, err
	}
	restorer, err := orchestrator.NewRestorer(ctx, store.Orchestrator(), queue)
	if err != nil {
		return report, err
	}
	err = site.eachPending(ctx, queue, func(requests []entity.Request) error {
		for i, r := range requests {
			if r, err = restorer.End(ctx, r, found.endingOf(r)); err != nil {
				return err
			}
			if _, err := store.Gateway().Record(ctx, r.ID, r.Progress); err != nil {
				return err
			}
			switch requests[i] = r; {
			case r.Status == entity.Landed:
				report.Landed = append(report.Landed, r.ID.Number)
			case r.Status == entity.Cancelled && found.unknown[r.ID.Number] != "":
				report.Unknown = append(report.Unknown, r.ID.Number)
			case r.Status == entity.Cancelled:
				report.Cancelled = append(report.Cancelled, r.ID.Number)
			default: // it had failed before the backup, and the gateway had yet to hear
			}
		}
		// The gateway has these endings already. The message has it update their pull requests.
		return stage.Send(ctx, site.publisher(), queue, stage.Message{Topic: topickey.Log, Body: &pb.LogOrder{Requests: wire.Map(requests, wire.Request)}})
	})
	if err == nil {
		err = restorer.Finish(ctx, storage.Restore{From: found.from, To: found.trunk, Floor: floor})
	}
	if err == nil {
		err = stovepipe.Restore(ctx, store, queue, floor)
	}
	if err != nil || site.Repos[queue] == nil {
		return report, err
	}
	if found.ticket != "" {
		if err := store.AddTicket(ctx, queue, found.ticket); err != nil {
			return report, err
		}
	}
	// Both wait for a server to start, so that a trial of a backup leaves the remote alone.
	return report, stage.Send(ctx, site.publisher(), queue, stage.TicketRenewal(), stage.Message{Topic: topickey.Sweep, Body: &pb.SweepOrder{Highest: floor}})
}

func (site Site) publisher() consumer.Publisher {
	return pipeline.NewPublisher(pipeline.Runtime{Service: topickey.Orchestrator, Queues: site.Messages, Outbox: site.Store.Outbox()})
}

// closePush forbids any attempt at the push that was in flight, should its dead letter be replayed.
func (site Site) closePush(ctx context.Context, queue string) error {
	state, err := site.Store.Orchestrator().Queue(ctx, queue)
	if err != nil || state.Push == nil {
		return err
	}
	record, err := site.Store.Runway().LockPush(ctx, queue, state.Push.Number)
	if err != nil {
		return err
	}
	record.Closed, record.Reported = &storage.CloseReason{}, true
	return site.Store.Runway().SavePush(ctx, queue, state.Push.Number, record)
}

// ignoreOrders has the gateway pass over the orders on pull requests that were given until now.
// Any of them may have been carried out, and its request cancelled, after the backup.
func (site Site) ignoreOrders(ctx context.Context, queue string, now time.Time) error {
	state, err := site.Store.Gateway().PollState(ctx, queue)
	if err != nil || state.Since.IsZero() {
		return err
	}
	// A forge's times are cut to the second.
	state.Since, state.Heads = now.Truncate(time.Second).Add(time.Second), nil
	return site.Store.Gateway().SavePollState(ctx, queue, state)
}

// eachPending visits the requests that the gateway has not seen end, oldest first, a page at a time.
func (site Site) eachPending(ctx context.Context, queue string, visit func([]entity.Request) error) error {
	for page := (storage.Page{Limit: stage.RequestsPerStep}); ; {
		requests, err := site.Store.Gateway().Requests(ctx, queue, false, page)
		if err != nil || len(requests) == 0 {
			return err
		}
		page.After = requests[len(requests)-1].ID.Number
		if err := visit(requests); err != nil {
			return err
		}
	}
}
