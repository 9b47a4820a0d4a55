package runway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/tickets"
)

// ErrDatabaseBehind says that the ticket on a queue's remote is not one that the database has
// on record. The queue has then done work that the database does not know of, so its requests
// may have been cancelled since, and its ledger lacks commits. Package restore mends that.
var ErrDatabaseBehind = errors.New("the database is behind the remote")

// CheckTicket returns [ErrDatabaseBehind] unless the ticket that was observed on a queue's
// remote is the database's own. For one that is on record it makes no call to git.
func (d Deps) CheckTicket(ctx context.Context, git merger.Merger, name string, observed merger.Remote) error {
	if d.Tickets == nil || observed.Ticket == "" {
		return nil
	}
	if known, err := d.Tickets.HasTicket(ctx, name, observed.Ticket); err != nil || known {
		return err
	}
	queue, err := d.Storage.Orchestrator().Queue(ctx, name)
	if err != nil {
		return err
	}
	if queue.LastPush == 0 {
		return fmt.Errorf("%w: queue %s has been at work there, and the database has no record of any landing; "+
			"if it has been lost or replaced, put the old one back or run sq restore FILE; to start afresh, run sq restore --from-git", ErrDatabaseBehind, name)
	}
	if ours, err := d.ownsUnrecorded(ctx, git, name, queue, observed); err != nil {
		return err
	} else if ours {
		return d.Tickets.AddTicket(ctx, name, observed.Ticket)
	}
	return fmt.Errorf("%w: queue %s has landed or cancelled a request since the database's last record, so either that is an old copy, or another server has a queue of that name; "+
		"to go on with this database, stop every server and run sq restore --from-git", ErrDatabaseBehind, name)
}

// clockSlack allows for runway's clock being ahead of the database's.
const clockSlack = time.Minute

// ownsUnrecorded judges a ticket that is not on record. The first release recorded none, and
// wrote only a date in them. Such a ticket is another's if it was made after the database's last
// push had landed, and trunk has moved on too. If that push did not land, nothing can be told.
func (d Deps) ownsUnrecorded(ctx context.Context, git merger.Merger, name string, queue storage.Queue, observed merger.Remote) (bool, error) {
	reader, ok := git.(merger.TicketReader)
	if !ok {
		return false, errors.New("with Deps.Tickets, the Merger must be a TicketReader")
	}
	ticket, err := reader.ReadTicket(ctx, observed.Ticket)
	if err != nil || ticket.Highest > 0 {
		return false, err
	}
	last, err := d.Storage.Orchestrator().Pushes(ctx, name, storage.Page{After: queue.LastPush - 1, Limit: 1})
	return len(last) == 0 || observed.Trunk == queue.Trunk || ticket.Date.Before(last[0].LandedAt.Add(clockSlack)), err
}

// issueTickets returns a context whose tickets are recorded. They carry the highest number
// that the queue is known to have used, so that a restore can go on above it.
func (d Deps) issueTickets(ctx context.Context, name string) (context.Context, error) {
	if d.Tickets == nil {
		return ctx, nil
	}
	queue, err := d.Storage.Orchestrator().Queue(ctx, name)
	used := []int64{1, queue.LastRestore().Floor}
	if queue.Push != nil {
		for _, batch := range queue.Push.Batches {
			used = slices.Concat(used, batch.Requests, batch.Evidence)
		}
	} else if err == nil {
		var builds []entity.Build
		if builds, err = d.Storage.Orchestrator().LatestBuilds(ctx, name, 1); len(builds) > 0 {
			used = append(append(used, builds[0].ID.Number), builds[0].Requests...)
		}
	}
	record := func(ctx context.Context, id entity.SHA) error { return d.Tickets.AddTicket(ctx, name, id) }
	return tickets.WithIssuer(ctx, tickets.Issuer{Highest: slices.Max(used), Record: record}), err
}

// renewalDelay is how long a renewal is put off while a push is in flight.
const renewalDelay = time.Second

// renewTicket carries out a [stage.TicketRenewal].
func (d Deps) renewTicket(ctx context.Context, in consumer.Delivery, git merger.Merger) error {
	if d.Tickets == nil {
		return nil
	}
	// A push fails if the ticket moves under it. One that starts after this look is made again.
	if queue, err := d.Storage.Orchestrator().Queue(ctx, in.Partition); err != nil {
		return err
	} else if queue.Push != nil && !queue.Push.ByForge {
		return consumer.Hold(renewalDelay)
	}
	observed, err := git.Observe(ctx)
	if err == nil {
		err = errs.Outage(d.CheckTicket(ctx, git, in.Partition, observed))
	}
	if err == nil {
		ctx, err = d.issueTickets(ctx, in.Partition)
	}
	if err == nil {
		err = git.Fence(ctx)
	}
	if errors.As(err, new(*merger.Refusal)) {
		in.Logger.Infow("cannot move the ticket, so an old copy of the database would not be noticed", "error", err)
		return nil
	}
	return err
}
