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
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/destination"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// merge moves trunk, and reports what became of that.
//
// An attempt first reads the ticket, then records itself in the database, and then pushes.
// To give up, runway first closes that record and then moves the ticket. So any recorded
// attempt read the ticket before it moved, and the remote refuses its push however late that
// arrives. A request that was reported as not landed can therefore never land.
func (d Deps) merge(ctx context.Context, in consumer.Delivery, m *pb.MergeOrder) error {
	ctx, err := d.issueTickets(ctx, in.Partition)
	if err != nil {
		return err
	}
	err = push{Deps: d, in: in, order: m}.attempt(destination.Expect(ctx, destinationOf(m.Requests)))
	if errors.Is(err, errHandedEarlier) {
		return stage.Send(ctx, in.Publisher, in.Partition, stage.Message{Topic: topickey.Revalidate, Body: &pb.RevalidateOrder{Push: m.Push}})
	}
	return err
}

// mergeFailed gives up on a push, as soon as git shows that it can.
func (d Deps) mergeFailed(ctx context.Context, in consumer.Delivery, m *pb.MergeOrder) error {
	ctx, err := d.issueTickets(ctx, in.Partition)
	if err != nil {
		return err
	}
	return push{Deps: d, in: in, order: m}.settle(ctx, storage.CloseReason{Fault: wire.GaveUp("push to trunk", in.Cause)})
}

// A push is one delivery of a merge order.
type push struct {
	Deps
	in    consumer.Delivery
	order *pb.MergeOrder
}

func (p push) attempt(ctx context.Context) error {
	git, err := p.mergerFor(p.in)
	if err != nil {
		return err
	}
	observed, err := git.Observe(ctx)
	if isMismatch(err) {
		return p.settle(ctx, storage.CloseReason{Fault: faultOf(err)})
	} else if err != nil {
		return err
	}
	if err := p.CheckTicket(ctx, git, p.in.Partition, observed); err != nil {
		return errs.Outage(err)
	}
	if observed.Trunk != entity.SHA(p.order.Base) {
		return p.settle(ctx, storage.CloseReason{}) // an earlier attempt may be what moved it
	}
	result, err := p.combineOrder(ctx, git)
	if fault := faultOf(err); fault != nil {
		return p.settle(ctx, storage.CloseReason{Fault: fault})
	} else if err != nil {
		return err
	}
	for i, a := range result.applied {
		if built, known := p.order.Trees[result.requests[i].Request]; known && entity.SHA(built) != a.Tree {
			return p.settle(ctx, storage.CloseReason{Unverified: true})
		}
	}
	if p.order.ByForge && result.tip() != observed.Trunk {
		return p.mergeOnForge(ctx, git, result)
	}
	return p.pushTrunk(ctx, git, observed, result)
}

func (p push) pushTrunk(ctx context.Context, git merger.Merger, observed merger.Remote, result combined) error {
	edited, err := p.editPulls(ctx, result)
	if err == nil && edited {
		observed, err = git.Observe(ctx) // the edits took time, and moved the ticket
	}
	if err != nil {
		return err
	}
	if observed.Trunk != entity.SHA(p.order.Base) {
		return p.settle(ctx, storage.CloseReason{})
	}
	record, err := p.admit(ctx, result, func(m *storage.PushRecord) { m.InDoubt++ })
	if err != nil || record.Closed != nil {
		return p.settleIfClosed(ctx, record, err)
	}
	if tip := tipOf(record); tip != observed.Trunk {
		if err := git.Land(ctx, observed, tip); err != nil {
			return p.failed(ctx, err)
		}
	}
	return p.report(ctx, landed(record))
}

// errHandedEarlier says that the order is older than this process. A restart is when a
// config changes, so the orchestrator is asked to check its own and to order again.
var errHandedEarlier = errors.New("the push was handed over before runway started")

// admit has note record what an attempt is about to do, unless the record is closed. Every
// attempt pushes what the first one did, so there is only one commit to look for.
func (p push) admit(ctx context.Context, result combined, note func(*storage.PushRecord)) (storage.PushRecord, error) {
	return p.update(ctx, func(ctx context.Context, m *storage.PushRecord) error {
		queue, now, err := p.Storage.Orchestrator().Lock(ctx, p.in.Partition)
		switch {
		case err != nil:
			return err
		case m.Closed != nil:
		case queue.NextConfig != nil || queue.Push != nil && queue.Config.Settings == "":
			m.Closed = &storage.CloseReason{Unverified: true} // its builds ran under other settings, or unknown ones
		case queue.Push != nil && queue.Push.Recalled:
			m.Closed = &storage.CloseReason{}
		case queue.Push != nil && time.Since(p.started) < now.Sub(queue.Push.HandedAt):
			return errHandedEarlier
		case m.Requests != nil && !slices.Equal(m.Requests, result.requests):
			m.Closed = &storage.CloseReason{Unverified: true}
		default:
			m.Requests = result.requests
			note(m)
			if m.Merge.Pull == 0 { // a forge makes commits of its own
				return p.Storage.Runway().AddCopies(ctx, p.in.Partition, result.copies)
			}
		}
		return nil
	})
}

// settleIfClosed takes the results of an admit that did not let the attempt go on.
func (p push) settleIfClosed(ctx context.Context, record storage.PushRecord, err error) error {
	if err != nil {
		return err
	}
	return p.settle(ctx, *record.Closed)
}

// endDoubt records that an attempt is known to have failed.
func (p push) endDoubt(ctx context.Context) error {
	_, err := p.update(ctx, func(_ context.Context, m *storage.PushRecord) error {
		m.InDoubt--
		return nil
	})
	return err
}

// failed deals with an attempt that did not report success.
func (p push) failed(ctx context.Context, cause error) error {
	refusal := faultOf(cause)
	if refusal == nil && !errors.Is(cause, merger.ErrStale) || isMismatch(cause) {
		return cause // the push may have landed, and the next delivery finds out
	}
	if err := p.endDoubt(ctx); err != nil {
		return err
	}
	if isTemporary(p.in, cause) {
		return errs.Outage(cause)
	}
	return p.settle(ctx, storage.CloseReason{Fault: refusal})
}

// settle forbids further attempts, finds out whether any of them landed, and reports that.
// If it is called more than once, the first reason is kept.
func (p push) settle(ctx context.Context, why storage.CloseReason) error {
	record, err := p.update(ctx, func(_ context.Context, m *storage.PushRecord) error {
		m.Closed = cmp.Or(m.Closed, &why)
		return nil
	})
	if err != nil || record.Reported {
		return err
	}
	result := &pb.MergeResult{Fault: wire.Fault(record.Closed.Fault), Unverified: record.Closed.Unverified}
	if result.Fault != nil && !record.NeedsRemote() {
		return p.report(ctx, result) // nothing was pushed, and git need not even be reachable
	}

	// The attempts were made on the requests' own branch, wherever the queue lands now.
	ctx = destination.Revisit(ctx, destinationOf(p.order.Requests))
	var (
		trunk   entity.SHA
		arrived bool
	)
	git, err := p.mergerFor(p.in)
	unconfigured := errors.Is(err, entity.ErrNotFound)
	if err == nil {
		trunk, arrived, err = findOnTrunk(ctx, git, record)
	}
	if unconfigured || isMismatch(err) {
		if !record.NeedsRemote() {
			return p.report(ctx, result)
		}
		return errs.Outage(fmt.Errorf("a push may have landed, and runway's config no longer has the repository that can show it; "+
			"give runway the earlier repo of queue %q until the request has ended", p.in.Partition))
	}
	if err == nil && record.Merge.Pull != 0 {
		return p.settleMerge(ctx, git, record, result)
	}
	if err == nil && !arrived && record.InDoubt > 0 {
		if err := git.Fence(ctx); err != nil {
			return errs.Outage(fmt.Errorf("an earlier push may yet land, and cannot be fenced off: %w", err))
		}
		trunk, arrived, err = findOnTrunk(ctx, git, record)
	}
	switch {
	case err != nil:
		return err
	case arrived:
		return p.report(ctx, landed(record))
	}
	if err := p.undoEdits(ctx, record.Edits); err != nil {
		return err
	}
	result.Trunk = string(trunk)
	return p.report(ctx, result)
}

// findOnTrunk returns trunk, and whether it holds what the attempts pushed.
func findOnTrunk(ctx context.Context, git merger.Merger, record storage.PushRecord) (trunk entity.SHA, arrived bool, err error) {
	remote, err := git.Observe(ctx)
	if err != nil || record.Requests == nil {
		return remote.Trunk, false, err
	}
	arrived, err = git.Contains(ctx, remote.Trunk, tipOf(record))
	return remote.Trunk, arrived, err
}

// report sends the result, once, and closes the record for good. It adds copies to the ledger.
func (p push) report(ctx context.Context, result *pb.MergeResult, copies ...entity.Copy) error {
	result.Push = p.order.Push
	_, err := p.update(ctx, func(ctx context.Context, m *storage.PushRecord) error {
		if m.Reported {
			return nil
		}
		m.Reported, m.Closed = true, cmp.Or(m.Closed, &storage.CloseReason{})
		if err := p.Storage.Runway().AddCopies(ctx, p.in.Partition, copies); err != nil {
			return err
		}
		if p.Tickets != nil && m.Merge.Pull != 0 && len(result.Merged) > 0 {
			if err := stage.Send(ctx, p.in.Publisher, p.in.Partition, stage.TicketRenewal()); err != nil {
				return err
			}
		}
		return stage.Send(ctx, p.in.Publisher, p.in.Partition, stage.Message{Topic: topickey.MergeSignal, Body: result})
	})
	return err
}

func (p push) read(ctx context.Context) (storage.PushRecord, error) {
	return p.update(ctx, func(context.Context, *storage.PushRecord) error { return nil })
}

// update edits the push's record under its lock, and returns the result.
func (p push) update(ctx context.Context, edit func(context.Context, *storage.PushRecord) error) (record storage.PushRecord, err error) {
	store := p.Storage.Runway()
	err = p.Storage.InTx(ctx, func(ctx context.Context) error {
		if record, err = store.LockPush(ctx, p.in.Partition, p.order.Push); err != nil {
			return err
		}
		if err := edit(ctx, &record); err != nil {
			return err
		}
		return store.SavePush(ctx, p.in.Partition, p.order.Push, record)
	})
	return record, err
}

func isMismatch(err error) bool { return errors.As(err, new(*destination.MismatchError)) }

func tipOf(record storage.PushRecord) entity.SHA { return record.Requests[len(record.Requests)-1].Tip }

func landed(record storage.PushRecord) *pb.MergeResult {
	return &pb.MergeResult{
		Trunk: string(tipOf(record)),
		Merged: wire.Map(record.Requests, func(m storage.PushedRequest) *pb.Merged {
			return &pb.Merged{Request: m.Request, Tip: string(m.Tip), Last: string(m.Last)}
		}),
	}
}
