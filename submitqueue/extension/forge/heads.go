package forge

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Pull is the forge's, with the head that [Target.SubmittedHead] gives.
func (t *Target) Pull(ctx context.Context, number int64) (Pull, error) {
	pull, err := t.Forge.Pull(ctx, number)
	if err == nil {
		pull.Head, err = t.SubmittedHead(ctx, pull)
	}
	return pull, err
}

// Pulls is the forge's, with the heads that [Target.SubmittedHead] gives.
func (t *Target) Pulls(ctx context.Context, filter Filter) iter.Seq2[Pull, error] {
	return func(yield func(Pull, error) bool) {
		for pull, err := range t.Forge.Pulls(ctx, filter) {
			if err == nil {
				pull.Head, err = t.SubmittedHead(ctx, pull)
			}
			if !yield(pull, err) {
				return
			}
		}
	}
}

// SubmittedHead returns the head that the author gave a pull request. That is its head now,
// unless the queue has moved it to the commit that lands. A forge may go on showing that
// commit for a while after the queue has put the head back.
func (t *Target) SubmittedHead(ctx context.Context, pull Pull) (entity.SHA, error) {
	if t.Ledger == nil || pull.Branch == "" {
		return pull.Head, nil
	}
	copies, err := t.Ledger.CopiesIn(ctx, []entity.SHA{pull.Head})
	ref := t.Change(pull.Number, pull.Head).Ref
	if i := slices.IndexFunc(copies, func(c entity.Copy) bool { return c.Move != nil && c.Ref == ref }); i >= 0 {
		return copies[i].Source, nil
	}
	return pull.Head, err
}

// OwnsBranch reports whether a pull request's branch is there only for it, so that the queue
// may move or delete it. A fork's is not, nor is a queue's trunk, a protected branch, or one
// that another open pull request has too.
func (t *Target) OwnsBranch(ctx context.Context, pull Pull) (bool, error) {
	site := MergingOf(t.Forge)
	if pull.Branch == "" || site.Merger == nil {
		return false, nil
	}
	for _, trunk := range t.Trunks {
		if ref, err := trunk(ctx); err != nil || ref == "refs/heads/"+pull.Branch {
			return false, err
		}
	}
	for other, err := range t.Forge.Pulls(ctx, Filter{OpenOnly: true, Branch: pull.Branch}) {
		if err != nil || other.Number != pull.Number {
			return false, err
		}
	}
	protected, err := site.Protects(ctx, pull.Branch)
	return err == nil && !protected, err
}

// EnsureBase retargets a pull request. Runway and the gateway may both do so at once, for the upper
// part of a stack. A forge may then refuse the second call, which has nothing left to do.
func (t *Target) EnsureBase(ctx context.Context, number int64, base string) error {
	refusal := MergingOf(t.Forge).Retarget(ctx, number, base)
	if !errors.As(refusal, new(*Refusal)) {
		return refusal
	}
	pull, err := t.Forge.Pull(ctx, number)
	if errors.Is(err, entity.ErrNotFound) || err == nil && pull.Base != base {
		return refusal
	}
	return err
}
