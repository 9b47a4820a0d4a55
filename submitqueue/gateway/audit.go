package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/destination"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

func (s *server) Audit(ctx context.Context, call *pb.AuditRequest) (_ *pb.AuditResponse, err error) {
	defer wire.AsStatus(&err)
	queue, err := s.queue(ctx, call.Queue)
	if err != nil {
		return nil, err
	}
	source, err := s.SourceControl.For(sourcecontrol.Config{QueueName: queue.Name})
	if err != nil {
		return nil, err
	}
	// Read git before the records. Every landing that git shows is then either recorded
	// or still in flight.
	trunk, err := source.Trunk(ctx)
	if err != nil {
		return nil, err
	}
	state, err := s.orchestrator.Queue(ctx, queue.Name)
	if err != nil {
		return nil, err
	}
	a := &audit{
		records: s.orchestrator,
		report:  &pb.AuditResponse{Queue: queue.Name, Trunk: string(trunk)},
		index:   map[entity.SHA]int{},
	}
	if s.Forge != nil {
		target, _ := s.Forge.For(forge.Config{QueueName: queue.Name}) // A queue that has none may give an error.
		a.reviewed = target != nil
	}
	here, _ := destination.LocatorOf(queue, s.SourceControl).Destination()
	periods, err := periodsOn(ctx, source, state, here, trunk)
	if err != nil {
		return nil, err
	}
	if periods.origin == "" {
		a.noteGaps(state.Restores)
		return a.report, nil // the queue has yet to look at this trunk
	}
	if a.history, err = source.History(ctx, trunk, periods.origin); err != nil {
		return nil, err
	}
	a.accounted = make([]bool, len(a.history))
	for i, c := range a.history {
		a.index[c.ID] = i
	}
	a.index[periods.origin] = len(a.history)

	err = each(
		func(page storage.Page) ([]entity.Push, error) { return s.orchestrator.Pushes(ctx, queue.Name, page) },
		func(p entity.Push) int64 { return p.Number },
		func(p entity.Push) error {
			if _, seen := a.index[tipOf(p)]; seen {
				return a.checkPush(ctx, p)
			}
			if periods.elsewhere(p.Number) {
				return nil
			}
			return a.checkUnseen(ctx, source, p)
		})
	a.noteGaps(state.Restores)
	a.checkUnaccounted(state.Push)
	return a.report, err
}

// auditedPeriods says which part of a queue's history an audit covers. A new period
// begins each time that the queue is pointed at another repository or branch.
type auditedPeriods struct {
	// origin is trunk's commit at the start of the first period that is covered.
	origin entity.SHA
	// skipped has the pushes of each period that is not covered, as a range of push
	// numbers. A range excludes its first number and includes its second.
	skipped [][2]int64
}

// periodsOn finds the periods in which the queue landed on this trunk, or on an
// earlier trunk that this one contains, as after a repository has moved or a branch
// was renamed.
func periodsOn(ctx context.Context, source sourcecontrol.SourceControl, q storage.Queue, here entity.Destination, trunk entity.SHA) (found auditedPeriods, err error) {
	var lastPush int64
	for _, period := range append(q.Past, q.Period(time.Time{})) {
		ours := !period.Destination.Contradicts(here)
		if !ours && period.Trunk != "" {
			if ours, err = source.Contains(ctx, trunk, period.Trunk); err != nil {
				return found, err
			}
		}
		if ours {
			found.origin = cmp.Or(found.origin, period.Origin)
		} else {
			found.skipped = append(found.skipped, [2]int64{lastPush, period.LastPush})
		}
		lastPush = period.LastPush
	}
	return found, nil
}

func (p auditedPeriods) elsewhere(push int64) bool {
	return slices.ContainsFunc(p.skipped, func(span [2]int64) bool { return span[0] < push && push <= span[1] })
}

// An audit compares what git shows with what the orchestrator has recorded.
type audit struct {
	records storage.OrchestratorReader
	report  *pb.AuditResponse
	// reviewed is set if the queue has a forge, and so its changes are usually reviewed.
	reviewed bool
	// history is trunk's first-parent commits since the queue first saw it, newest
	// first. index finds one, and accounted marks those that a recorded push added.
	history   []sourcecontrol.Commit
	index     map[entity.SHA]int
	accounted []bool
}

func tipOf(p entity.Push) entity.SHA { return p.Batches[len(p.Batches)-1].Commit }

func (a *audit) problem(commit entity.SHA, format string, args ...any) {
	a.report.Problems = append(a.report.Problems, &pb.AuditNote{Commit: string(commit), Text: wire.Text(fmt.Sprintf(format, args...))})
}

func (a *audit) name(requests []int64) string {
	return strings.Join(wire.Map(requests, func(n int64) string {
		return entity.RequestID{Queue: a.report.Queue, Number: n}.String()
	}), ", ")
}

func (a *audit) checkPush(ctx context.Context, p entity.Push) error {
	for i := a.index[tipOf(p)]; i < len(a.history) && a.history[i].ID != p.Base; i++ {
		a.accounted[i] = true
	}
	for _, batch := range p.Batches {
		problem, err := a.evidenceProblem(ctx, batch, p.Settings)
		if err != nil {
			return err
		}
		if problem = cmp.Or(p.Mismatch, problem); problem != "" {
			a.problem(batch.Commit, "%s landed without evidence: %s", a.name(batch.Requests), problem)
		} else {
			a.report.Verified += int32(len(batch.Requests))
			a.noteExemptions(batch)
		}
	}
	return nil
}

// noteExemptions reports the requests of a batch that did without a review or a build.
func (a *audit) noteExemptions(batch entity.Batch) {
	note := func(text string) {
		a.report.Exemptions = append(a.report.Exemptions, &pb.AuditNote{Commit: string(batch.Commit), Text: wire.Text(text)})
	}
	for _, number := range batch.Reverts {
		if a.reviewed {
			note(a.name([]int64{number}) + " is a revert that the queue made, and landed without review")
		}
	}
	for _, proof := range batch.Proofs {
		if len(proof.Checks) > 0 {
			note(a.name(proof.Requests) + " landed with no build of the queue's, on the checks " + proof.Checks.String())
		}
	}
}

// evidenceProblem says what is wrong with the evidence of a batch that landed under
// these settings, or returns "".
func (a *audit) evidenceProblem(ctx context.Context, batch entity.Batch, settings entity.Digest) (string, error) {
	unbuilt := slices.Clone(batch.Requests)
	for n, number := range batch.Evidence {
		build, err := a.records.Build(ctx, entity.BuildID{Queue: a.report.Queue, Number: number})
		b := build.Proof()
		switch {
		case errors.Is(err, entity.ErrPruned) && n < len(batch.Proofs):
			b = batch.Proofs[n]
		case errors.Is(err, entity.ErrNotFound):
			return fmt.Sprintf("build %d is not on record", number), nil
		case err != nil:
			return "", err
		}
		if b.Status != entity.BuildPassed {
			return fmt.Sprintf("build %d is %s", number, b.Status), nil
		}
		if i, ok := a.index[batch.Commit]; ok && i < len(a.history) && batch.Tree != "" && a.history[i].Tree != b.Tree {
			return fmt.Sprintf("build %d passed on tree %s, and trunk has tree %s", number, b.Tree.Short(), a.history[i].Tree.Short()), nil
		}
		if problem := inputsProblem(batch, settings, b); problem != "" {
			return fmt.Sprintf("build %d %s", number, problem), nil
		}
		if build.SameAs != 0 {
			// This build did not run, but reused the pass of an earlier one. If that one has
			// been pruned, this build's own record is trusted.
			ran, err := a.records.Build(ctx, entity.BuildID{Queue: a.report.Queue, Number: build.SameAs})
			if err != nil && !errors.Is(err, entity.ErrPruned) {
				return "", err
			}
			if err == nil && settings != "" && !mayReusePass(b, ran.Proof()) {
				return fmt.Sprintf("build %d took its pass from build %d, which had other commits or settings", number, build.SameAs), nil
			}
		}
		unbuilt = slices.DeleteFunc(unbuilt, func(n int64) bool { return slices.Contains(b.Requests, n) })
	}
	if len(unbuilt) > 0 {
		return "no passing build had " + a.name(unbuilt), nil
	}
	return "", nil
}

// inputsProblem checks that a build ran under the settings in force, on the commits
// that landed. Version 1 recorded neither, so its landings have nothing to compare.
func inputsProblem(batch entity.Batch, settings entity.Digest, b entity.Proof) string {
	if settings == "" {
		return ""
	}
	if b.Settings != settings {
		return "ran under other build settings than were in force when it landed"
	}
	for i, number := range batch.Requests {
		at := slices.Index(b.Requests, number)
		if at >= 0 && (at >= len(b.Submitted) || i >= len(batch.Submitted) || b.Submitted[at] != batch.Submitted[i]) {
			return "was of other commits than those that landed"
		}
	}
	return ""
}

// mayReusePass reports whether the build that ran passed on the same tree as b, with
// the same settings, and with all of b's submitted commits.
func mayReusePass(b, ran entity.Proof) bool {
	unbuilt := func(submitted entity.Digest) bool { return !slices.Contains(ran.Submitted, submitted) }
	return ran.Status == entity.BuildPassed && ran.Tree == b.Tree && ran.Settings == b.Settings && !slices.ContainsFunc(b.Submitted, unbuilt)
}

// checkUnseen deals with a push that is not in the history: it came after trunk
// was read, was merged in from the side by someone else, or has been removed.
func (a *audit) checkUnseen(ctx context.Context, source sourcecontrol.SourceControl, p entity.Push) error {
	trunk, err := source.Trunk(ctx)
	if err != nil {
		return err
	}
	there, err := source.Contains(ctx, trunk, tipOf(p))
	if err == nil && !there {
		a.problem(tipOf(p), "%s landed, and trunk has since been rewritten without it", a.name(p.Requests()))
	}
	return err
}

// checkUnaccounted reports the commits that no recorded push added.
func (a *audit) checkUnaccounted(inFlight *entity.Push) {
	for i, c := range a.history {
		switch {
		case a.accounted[i]:
		case inFlight != nil && inFlight.Handed && i < a.index[inFlight.Base]:
		case c.ByQueue:
			a.problem(c.ID, "the queue committed %q, and no landing is on record for it", c.Subject)
		default:
			a.report.Outside = append(a.report.Outside, &pb.AuditNote{Commit: string(c.ID), Text: wire.Text(c.Author + ": " + c.Subject)})
		}
	}
}
