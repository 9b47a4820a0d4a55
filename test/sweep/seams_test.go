package sweep

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
)

// These wrappers turn calls into operations. None can be forgotten: the remote is
// out of reach between operations, and the rehearsal notices a write to the
// database there. A method that does either must be added here.

type sweptStorage struct {
	storage.Storage
	process *process
}

// InTx has a crash come as late as it can, so that all of fn's work must be undone.
func (s sweptStorage) InTx(ctx context.Context, fn func(context.Context) error) error {
	return s.process.perform(ctx, transaction, "InTx", func(ctx context.Context, doom error) error {
		return s.Storage.InTx(ctx, func(ctx context.Context) error {
			if err := fn(ctx); err != nil {
				return err
			}
			return doom
		})
	})
}

func (s sweptStorage) Gateway() storage.Gateway { return impatientLog{s.Storage.Gateway()} }

func (s sweptStorage) Orchestrator() storage.Orchestrator {
	return sweptBuilds{s.Storage.Orchestrator(), s.process}
}

func (s sweptStorage) Runway() storage.Runway {
	return orderedLedger{s.Storage.Runway(), &s.process.run.ledger}
}

// An orderedLedger lists the copies of a commit in the order in which they were made. The database
// orders them by their ids, which depend on the clock, and then no two runs need take the same steps.
type orderedLedger struct {
	storage.Runway
	order *copyOrder
}

type copyOrder struct {
	sync.Mutex
	copies []entity.Copy
}

func (l orderedLedger) AddCopies(ctx context.Context, queue string, copies []entity.Copy) error {
	l.order.Lock()
	l.order.copies = append(l.order.copies, copies...)
	l.order.Unlock()
	return l.Runway.AddCopies(ctx, queue, copies)
}

func (l orderedLedger) CopiesOf(ctx context.Context, queue string, sources []entity.SHA) ([]entity.Copy, error) {
	copies, err := l.Runway.CopiesOf(ctx, queue, sources)
	l.order.Lock()
	defer l.order.Unlock()
	place := func(c entity.Copy) int {
		return slices.IndexFunc(l.order.copies, func(made entity.Copy) bool { return made.Landed == c.Landed })
	}
	slices.SortStableFunc(copies, func(a, b entity.Copy) int { return place(a) - place(b) })
	return copies, err
}

// An impatientLog does not wait, since nothing else moves during the waiter's turn.
type impatientLog struct{ storage.Gateway }

func (impatientLog) AwaitEvents(context.Context, entity.RequestID, storage.Page) ([]entity.Event, error) {
	return nil, context.DeadlineExceeded
}

// sweptBuilds has the writes that are transactions of their own.
type sweptBuilds struct {
	storage.Orchestrator
	process *process
}

func (s sweptBuilds) BeginRun(ctx context.Context, id entity.BuildID) (bool, error) {
	return ask(ctx, s.process, transaction, "BeginRun", func(ctx context.Context) (bool, error) { return s.Orchestrator.BeginRun(ctx, id) })
}

func (s sweptBuilds) AppendOutput(ctx context.Context, id entity.BuildID, data []byte) error {
	return s.process.do(ctx, transaction, "AppendOutput", func(ctx context.Context) error { return s.Orchestrator.AppendOutput(ctx, id, data) })
}

type sweptProvider struct {
	changeprovider.Provider
	process *process
}

func (p sweptProvider) Resolve(ctx context.Context, names []string) ([]entity.Change, error) {
	return ask(ctx, p.process, remoteRead, "Resolve", func(ctx context.Context) ([]entity.Change, error) { return p.Provider.Resolve(ctx, names) })
}

type sweptValidator struct {
	validator.Validator
	process *process
}

func (v sweptValidator) Validate(ctx context.Context, check validator.Check) ([]validator.Objection, error) {
	return ask(ctx, v.process, remoteRead, "Validate", func(ctx context.Context) ([]validator.Objection, error) { return v.Validator.Validate(ctx, check) })
}

type sweptSource struct {
	sourcecontrol.SourceControl
	process *process
}

func (s sweptSource) Trunk(ctx context.Context) (entity.SHA, error) {
	return ask(ctx, s.process, remoteRead, "Trunk", s.SourceControl.Trunk)
}

func (s sweptSource) Contains(ctx context.Context, tip, commit entity.SHA) (bool, error) {
	return ask(ctx, s.process, remoteRead, "Contains", func(ctx context.Context) (bool, error) { return s.SourceControl.Contains(ctx, tip, commit) })
}

type sweptMerger struct {
	merger.Merger
	process *process
}

func (m sweptMerger) Observe(ctx context.Context) (merger.Remote, error) {
	return ask(ctx, m.process, remoteRead, "Observe", m.Merger.Observe)
}

func (m sweptMerger) Contains(ctx context.Context, tip, commit entity.SHA) (bool, error) {
	return ask(ctx, m.process, remoteRead, "Contains", func(ctx context.Context) (bool, error) { return m.Merger.Contains(ctx, tip, commit) })
}

func (m sweptMerger) Combine(ctx context.Context, recipe merger.Recipe) ([]merger.Applied, error) {
	return ask(ctx, m.process, remoteRead, "Combine", func(ctx context.Context) ([]merger.Applied, error) { return m.Merger.Combine(ctx, recipe) })
}

func (m sweptMerger) Branches(ctx context.Context, prefix string) ([]string, error) {
	return ask(ctx, m.process, remoteRead, "Branches", func(ctx context.Context) ([]string, error) { return m.Merger.Branches(ctx, prefix) })
}

func (m sweptMerger) Land(ctx context.Context, observed merger.Remote, commit entity.SHA) error {
	return m.process.do(ctx, remoteWrite, "Land", func(ctx context.Context) error {
		if m.process.run.refuses(ctx, commit) {
			return &merger.Refusal{Words: "not this one"}
		}
		return m.Merger.Land(ctx, observed, commit)
	})
}

func (m sweptMerger) Fence(ctx context.Context) error {
	return m.process.do(ctx, remoteWrite, "Fence", m.Merger.Fence)
}

func (m sweptMerger) Publish(ctx context.Context, branch string, commit entity.SHA) error {
	return m.process.do(ctx, remoteWrite, "Publish", func(ctx context.Context) error { return m.Merger.Publish(ctx, branch, commit) })
}

func (m sweptMerger) Remove(ctx context.Context, branches []string) error {
	return m.process.do(ctx, remoteWrite, "Remove", func(ctx context.Context) error { return m.Merger.Remove(ctx, branches) })
}

// A runner builds as a CI would, from what is on the remote, and keeps its own record.
type runner struct{ process *process }

func (r runner) Run(ctx context.Context, spec buildrunner.Spec, log io.Writer) (buildrunner.Result, error) {
	return ask(ctx, r.process, remoteWrite, "Run", func(context.Context) (buildrunner.Result, error) {
		// This lists the commit's tree, and then its files, by id and name.
		out, err := r.process.run.git("rev-list", "--objects", "--no-walk", string(spec.Commit))
		if err != nil {
			return buildrunner.Result{}, err
		}
		words := strings.Fields(out)
		result := buildrunner.Result{Passed: !slices.Contains(words, brokenFile)}
		if result.Passed && spec.Commit != spec.Base {
			r.process.run.builtAhead[entity.SHA(words[1])] = true
		}
		if !result.Passed {
			result.Summary = "found " + brokenFile
			_, err = fmt.Fprintln(log, result.Summary)
		}
		return result, errors.Join(err, r.process.run.promises.Built(spec.ID.Number, entity.SHA(words[1]), result.Passed))
	})
}
