package git

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

var _ merger.PullRepo = (*Merger)(nil)

// Heads implements [merger.PullRepo].
func (m *Merger) Heads(ctx context.Context, branches ...string) (merger.Heads, error) {
	names := []string{m.ticketRef}
	for _, branch := range branches {
		names = append(names, gitrepo.Heads+branch)
	}
	_, refs, err := m.repo.Trunk(ctx, names...)
	heads := merger.Heads{Of: map[string]entity.SHA{}, Ticket: refs[m.ticketRef]}
	for ref, head := range refs {
		if branch, ok := strings.CutPrefix(ref, gitrepo.Heads); ok {
			heads.Of[branch] = head
		}
	}
	return heads, err
}

// MoveHeads implements [merger.PullRepo].
func (m *Merger) MoveHeads(ctx context.Context, ticket entity.SHA, moves ...merger.BranchMove) (entity.SHA, error) {
	next, err := m.ticketOnTrunk(ctx)
	if err != nil {
		return "", err
	}
	return next, m.swap(ctx, moves, gitrepo.Update{Ref: m.ticketRef, From: ticket, To: next})
}

// MoveBranch implements [merger.PullRepo].
func (m *Merger) MoveBranch(ctx context.Context, move merger.BranchMove) error {
	return m.swap(ctx, []merger.BranchMove{move})
}

func (m *Merger) swap(ctx context.Context, moves []merger.BranchMove, updates ...gitrepo.Update) error {
	for _, move := range moves {
		ref := gitrepo.Heads + move.Branch
		if ref == m.repo.KnownTrunkRef() {
			return errs.Permanent(fmt.Errorf("%q is trunk, and not a pull request's own branch", move.Branch))
		}
		if move.To != "" {
			if err := m.repo.Fetch(ctx, move.To); errors.As(err, new(*gitrepo.MissingError)) {
				return &merger.Refusal{Words: err.Error()}
			} else if err != nil {
				return err
			}
		}
		updates = append(updates, gitrepo.Update{Ref: ref, From: move.From, To: move.To})
	}
	err := m.repo.Swap(ctx, updates...)
	if rejection, ok := errors.AsType[*gitrepo.Rejection](err); ok && rejection.Stale {
		return merger.ErrStale
	}
	return forced(err)
}

// ForgeTree implements [merger.PullRepo].
func (m *Merger) ForgeTree(ctx context.Context, base, head entity.SHA, strategy entity.Strategy, pending []entity.SHA) (entity.SHA, error) {
	return m.combiner.ForgeTree(ctx, base, head, strategy, pending)
}

// Message implements [merger.PullRepo].
func (m *Merger) Message(ctx context.Context, commit entity.SHA) (string, error) {
	return m.combiner.Message(ctx, commit)
}
