package runway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/upstream"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

// mergeOnForge has the forge merge the one pull request of the order's one request.
//
// A forge's merge call pins the head but not the base, and no ticket can fence it. So runway
// looks at trunk just before the call, learns the outcome only by reading the pull request,
// and then compares what the forge made with what was built.
func (p push) mergeOnForge(ctx context.Context, git merger.Merger, result combined) error {
	site, err := p.siteFor(p.in)
	if err != nil {
		return err
	}
	call, fault, err := p.planMerge(ctx, site, result)
	if err != nil {
		return err
	} else if fault != nil {
		return p.settle(ctx, storage.CloseReason{Fault: fault})
	}
	record, err := p.admit(ctx, result, func(m *storage.PushRecord) {
		m.Merge.Pull, m.Merge.Head, m.Merge.Cleared = call.Number, call.Head, true
	})
	if err != nil || record.Closed != nil {
		return p.settleIfClosed(ctx, record, err)
	}
	// Both calls are made even if the first fails, which shows whether a 403 is for that call alone.
	statusErr := site.SetStatus(ctx, call.Number, 0, p.status(record, true))
	if fault, err = p.checkPull(ctx, site, call); fault != nil {
		return p.settle(ctx, storage.CloseReason{Fault: fault})
	} else if err := cmp.Or(statusErr, err); err != nil {
		return p.refusedByForge(ctx, err)
	}

	if observed, err := git.Observe(ctx); err != nil {
		return err
	} else if observed.Trunk != entity.SHA(p.order.Base) {
		return p.settle(ctx, storage.CloseReason{})
	}
	record, err = p.admit(ctx, result, func(m *storage.PushRecord) {
		m.InDoubt++
		m.Merge.CalledAt = time.Now().UTC()
	})
	if err != nil || record.Closed != nil {
		return p.settleIfClosed(ctx, record, err)
	}
	err = site.Merge(ctx, call)
	if !errors.As(err, new(*forge.Refusal)) && !upstream.IsForbidden(err) {
		if err != nil {
			return err // the merge may have happened, and the next delivery finds out
		}
		return p.settle(ctx, storage.CloseReason{})
	}
	if err := p.endDoubt(ctx); err != nil {
		return err
	}
	// A closed pull request or a new head explains a refusal better than the forge's words do.
	if fault, _ := p.checkPull(ctx, site, call); fault != nil {
		return p.settle(ctx, storage.CloseReason{Fault: fault})
	}
	return p.refusedByForge(ctx, err)
}

// planMerge returns the call that lands the request, or else why no call can.
func (p push) planMerge(ctx context.Context, site *site, result combined) (call forge.Merge, _ *entity.Fault, _ error) {
	changes, request := result.changes(), result.submissions[0]
	switch {
	case site == nil:
		return call, p.fault(entity.Errored, "the queue lands through its forge, and runway has none that can merge; give all the services the same config"), nil
	case len(changes) != 1:
		return call, p.fault(entity.Errored, "the forge merges one pull request at a time, and no build had one of this request's changes without the others; "+
			"land it again"), nil
	}
	change := changes[0]
	call = forge.Merge{Number: site.NumberOf(change.Change), Head: change.Head, Strategy: request.Strategy}
	if call.Number == 0 {
		return call, p.fault(entity.Errored, "the queue lands through its forge, and %q is not a pull request; open one, and land that", change.Name), nil
	}
	pending := wire.Map(result.copies, func(c entity.Copy) entity.SHA { return c.Source })
	tree, err := site.Repo.ForgeTree(ctx, entity.SHA(p.order.Base), change.Head, request.Strategy, pending)
	if err != nil {
		return call, nil, err
	}
	if tree != result.applied[0].Tree {
		return call, p.fault(entity.Rejected, "the forge's %s of %s would not give the content that was built, because its branch has merge commits, "+
			"or commits that have landed as copies; rebase it onto trunk, and land it again", request.Strategy, change.Name), nil
	}
	if request.Strategy != entity.Rebase {
		message, err := site.Repo.Message(ctx, result.applied[0].Tip)
		if err != nil {
			return call, nil, err
		}
		subject, body, _ := strings.Cut(message, "\n")
		call.Subject, call.Body = strings.TrimSpace(subject), strings.TrimSpace(body)
	}
	return call, nil, nil
}

// checkPull returns a fault unless the pull request is open at the submitted head. The forge
// merges it into whatever base it has, so one that was stacked is retargeted to trunk.
func (p push) checkPull(ctx context.Context, site *site, call forge.Merge) (*entity.Fault, error) {
	name := site.Change(call.Number, call.Head).Name
	pull, err := site.Forge.Pull(ctx, call.Number)
	switch {
	case errors.Is(err, entity.ErrNotFound) || err == nil && !pull.Open:
		return p.fault(entity.Cancelled, "pull request %s is closed", name), nil
	case err != nil:
		return nil, err
	case pull.Head != call.Head:
		return p.fault(entity.Cancelled, "pull request %s has a new head: it holds %s in place of the submitted %s; land it again",
			name, pull.Head.Short(), call.Head.Short()), nil
	}
	trunk, err := site.Branch(ctx)
	if err != nil || pull.Base == trunk {
		return nil, err
	}
	if len(p.order.Requests[0].Changes) == 1 {
		return p.fault(entity.Cancelled, "pull request %s targets %q, and this queue lands on %q", name, pull.Base, trunk), nil
	}
	return nil, site.EnsureBase(ctx, call.Number, trunk)
}

// refusedByForge ends the request if err is a refusal that has lasted, and else has it retried.
func (p push) refusedByForge(ctx context.Context, err error) error {
	refusal, refused := errors.AsType[*forge.Refusal](err)
	if upstream.IsLasting(err) {
		refusal = &forge.Refusal{Words: err.Error()}
	} else if !refused || refusal.Temporary && p.in.FailingFor < temporaryFor {
		return errs.Outage(err)
	}
	return p.settle(ctx, storage.CloseReason{Fault: p.fault(entity.Errored, "%v", refusal)})
}

// settleMerge finds out whether the forge has merged the pull request, and reports that. If it
// has not, the result is reported as given, but only once no call can still be at work.
func (p push) settleMerge(ctx context.Context, git merger.Merger, record storage.PushRecord, result *pb.MergeResult) error {
	site, err := p.siteFor(p.in)
	if err != nil {
		return err
	} else if site == nil {
		return errs.Outage(errors.New("the forge may have merged a pull request; give runway the queue's forge again, so that it can find out"))
	}
	pull, err := site.Forge.Pull(ctx, record.Merge.Pull)
	// Only a pull request that the queue may have merged is worth waiting for.
	if err != nil && !errors.Is(err, entity.ErrNotFound) && (record.InDoubt > 0 || !upstream.IsForbidden(err)) {
		return err
	}
	observed, err := git.Observe(ctx)
	if err != nil {
		return err
	}
	waited := time.Since(record.Merge.CalledAt).Abs()
	again := lookAgain(waited)
	sameHead := pull.Head == record.Merge.Head
	if sameHead && pull.MergedAs != "" {
		if arrived, err := git.Contains(ctx, observed.Trunk, pull.MergedAs); err != nil {
			return err
		} else if arrived {
			return p.reportMerged(ctx, git, site, pull.MergedAs)
		}
		result.Fault = wire.Fault(p.fault(entity.Errored, "the forge merged it into %q as %s, which is not on trunk", pull.Base, pull.MergedAs.Short()))
	} else if record.Merge.Cleared {
		// A green status would let anyone merge it. Where it is required, this also stops a late call.
		err := site.SetStatus(ctx, record.Merge.Pull, 0, p.status(record, false))
		if err := p.unlessOverdue(site, err, "cannot take the green status off a pull request that did not merge"); err != nil {
			return err
		}
		if _, err := p.update(ctx, func(_ context.Context, m *storage.PushRecord) error { m.Merge.Cleared = false; return nil }); err != nil {
			return err
		}
	}
	if sameHead && record.InDoubt > 0 && waited < site.Lag {
		return again
	}
	result.Trunk = string(observed.Trunk)
	return p.report(ctx, result)
}

func (p push) status(record storage.PushRecord, cleared bool) forge.PullStatus {
	id := entity.RequestID{Queue: p.in.Partition, Number: numberOf(p.order.Requests[0])}
	return forge.PullStatus{Request: id, Head: record.Merge.Head, Status: entity.Landing, Cleared: cleared}
}

func (p push) fault(status entity.Status, format string, args ...any) *entity.Fault {
	return &entity.Fault{Request: numberOf(p.order.Requests[0]), Status: status, Reason: fmt.Sprintf(format, args...)}
}
