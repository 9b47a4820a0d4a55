package sweep

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// These are the wrappers that a queue with a forge adds to those of seams_test.go.

type sweptForge struct {
	forge.Forge
	process *process
}

func (f sweptForge) Pull(ctx context.Context, number int64) (forge.Pull, error) {
	return ask(ctx, f.process, remoteRead, "Pull", func(ctx context.Context) (forge.Pull, error) { return f.Forge.Pull(ctx, number) })
}

func (f sweptForge) Pulls(ctx context.Context, filter forge.Filter) iter.Seq2[forge.Pull, error] {
	return func(yield func(forge.Pull, error) bool) {
		pulls, err := ask(ctx, f.process, remoteRead, "Pulls", func(ctx context.Context) (pulls []forge.Pull, _ error) {
			for pull, err := range f.Forge.Pulls(ctx, filter) {
				if err != nil {
					return nil, err
				}
				pulls = append(pulls, pull)
			}
			return pulls, nil
		})
		if err != nil {
			yield(forge.Pull{}, err)
		}
		for _, pull := range pulls {
			if !yield(pull, nil) {
				return
			}
		}
	}
}

func (f sweptForge) Rules(ctx context.Context, branch string) (forge.Rules, error) {
	return ask(ctx, f.process, remoteRead, "Rules", func(ctx context.Context) (forge.Rules, error) { return f.Forge.Rules(ctx, branch) })
}

func (f sweptForge) Standings(ctx context.Context, rules forge.Rules, pulls []forge.Pull) (map[int64]forge.Standing, error) {
	return ask(ctx, f.process, remoteRead, "Standings", func(ctx context.Context) (map[int64]forge.Standing, error) {
		return f.Forge.Standings(ctx, rules, pulls)
	})
}

func (f sweptForge) Access(ctx context.Context, user string) (forge.Access, error) {
	return ask(ctx, f.process, remoteRead, "Access", func(ctx context.Context) (forge.Access, error) { return f.Forge.Access(ctx, user) })
}

func (f sweptForge) Comment(ctx context.Context, number, id int64, status forge.PullStatus) (int64, error) {
	return ask(ctx, f.process, remoteWrite, "Comment", func(ctx context.Context) (int64, error) { return f.Forge.Comment(ctx, number, id, status) })
}

func (f sweptForge) SetStatus(ctx context.Context, number, comment int64, status forge.PullStatus) error {
	return f.process.do(ctx, remoteWrite, "SetStatus", func(ctx context.Context) error { return f.Forge.SetStatus(ctx, number, comment, status) })
}

func (f sweptForge) Release(ctx context.Context, number int64) error {
	return f.process.do(ctx, remoteWrite, "Release", func(ctx context.Context) error { return f.Forge.Release(ctx, number) })
}

func (f sweptForge) Close(ctx context.Context, number int64) error {
	return f.process.do(ctx, remoteWrite, "Close", func(ctx context.Context) error { return f.Forge.Close(ctx, number) })
}

func (f sweptForge) Merging() forge.Merging {
	declared := forge.MergingOf(f.Forge)
	// No clock may decide the order. So the queue waits as long as it takes for a head to show,
	// and not at all for a late merge, which the sweep never has.
	swept := forge.Merging{Merger: sweptMerges{declared.Merger, f.process}, Lag: time.Hour}
	if f.process.run.landing == entity.ByForge {
		swept.Lag = 0
	}
	if declared.MarkMerged != nil {
		swept.MarkMerged = func(ctx context.Context, number int64, commit entity.SHA) error {
			return f.process.do(ctx, remoteWrite, "MarkMerged", func(ctx context.Context) error { return declared.MarkMerged(ctx, number, commit) })
		}
	}
	return swept
}

// sweptMerges passes Propose on as it is, since no story has a revert.
type sweptMerges struct {
	forge.Merger
	process *process
}

func (m sweptMerges) Merge(ctx context.Context, call forge.Merge) error {
	return m.process.do(ctx, remoteWrite, "Merge", func(ctx context.Context) error {
		if m.process.run.refuses(ctx, call.Head) {
			return &forge.Refusal{Words: "not this one"}
		}
		err := m.Merger.Merge(ctx, call)
		refusal, refused := errors.AsType[*forge.Refusal](err)
		m.process.run.mergeWasPutOff = refused && refusal.Temporary
		return err
	})
}

func (m sweptMerges) Retarget(ctx context.Context, number int64, base string) error {
	return m.process.do(ctx, remoteWrite, "Retarget", func(ctx context.Context) error { return m.Merger.Retarget(ctx, number, base) })
}

func (m sweptMerges) Protects(ctx context.Context, branch string) (bool, error) {
	return ask(ctx, m.process, remoteRead, "Protects", func(ctx context.Context) (bool, error) { return m.Merger.Protects(ctx, branch) })
}

func (m sweptMerges) DeletesBranch(ctx context.Context, number int64) (bool, error) {
	return ask(ctx, m.process, remoteRead, "DeletesBranch", func(ctx context.Context) (bool, error) { return m.Merger.DeletesBranch(ctx, number) })
}

// sweptPullRepo passes ForgeTree and Message on as they are, since they only read the cache.
type sweptPullRepo struct {
	merger.PullRepo
	process *process
}

func (r sweptPullRepo) Heads(ctx context.Context, branches ...string) (merger.Heads, error) {
	return ask(ctx, r.process, remoteRead, "Heads", func(ctx context.Context) (merger.Heads, error) { return r.PullRepo.Heads(ctx, branches...) })
}

func (r sweptPullRepo) MoveHeads(ctx context.Context, ticket entity.SHA, moves ...merger.BranchMove) (entity.SHA, error) {
	return ask(ctx, r.process, remoteWrite, "MoveHeads", func(ctx context.Context) (entity.SHA, error) { return r.PullRepo.MoveHeads(ctx, ticket, moves...) })
}

func (r sweptPullRepo) MoveBranch(ctx context.Context, move merger.BranchMove) error {
	return r.process.do(ctx, remoteWrite, "MoveBranch", func(ctx context.Context) error { return r.PullRepo.MoveBranch(ctx, move) })
}

func (s sweptSource) Line(ctx context.Context, tip entity.SHA, limit int) ([]sourcecontrol.Commit, error) {
	return ask(ctx, s.process, remoteRead, "Line", func(ctx context.Context) ([]sourcecontrol.Commit, error) {
		return s.SourceControl.Line(ctx, tip, limit)
	})
}

// A ledger is the queue's part of runway's. It is only read, so it needs no turn.
type ledger struct{ store storage.Runway }

func (l ledger) CopiesOf(ctx context.Context, sources []entity.SHA) ([]entity.Copy, error) {
	return l.store.CopiesOf(ctx, queue, sources)
}

func (l ledger) CopiesIn(ctx context.Context, landed []entity.SHA) ([]entity.Copy, error) {
	return l.store.CopiesIn(ctx, queue, landed)
}
