package runway

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/upstream"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// A forge shows a pull request as merged only if its base is trunk, and most also want its
// head to be one of the commits that the push brings. So before the push runway edits the pull
// requests to be that way, and if the push does not land it undoes the edits.
//
// The edits follow the push's own protocol: read the ticket, record them, and push the branches
// together with the ticket. A move that arrives after the heads were put back is thus refused.

// editPulls makes the edits that the push's pull requests need, and reports whether there are any.
func (p push) editPulls(ctx context.Context, result combined) (edited bool, _ error) {
	site, err := p.siteFor(p.in)
	if site == nil {
		return false, err
	}
	record, err := p.read(ctx)
	if err != nil || record.Closed != nil {
		return false, err
	}
	edits := record.Edits
	if edits == nil {
		if edits, err = p.planEdits(ctx, site, result); err != nil || edits == nil {
			return false, p.unlessOverdue(site, err, "cannot read the pull requests, so they may not show as merged")
		}
	}
	heads, err := site.Repo.Heads(ctx, branchesOf(edits)...)
	if err != nil {
		return false, err
	}
	record, err = p.admit(ctx, result, func(m *storage.PushRecord) {
		if m.Edits == nil {
			m.Edits = edits
		}
	})
	if err != nil || record.Closed != nil {
		return false, err
	}

	for _, edit := range record.Edits {
		if edit.Base == "" {
			continue
		}
		trunk, err := site.Branch(ctx)
		if err == nil {
			err = site.EnsureBase(ctx, edit.Pull, trunk)
		}
		if err := p.unlessOverdue(site, err, "cannot retarget a stacked pull request, so it may not show as merged"); err != nil {
			return false, err
		}
	}
	var moves []merger.BranchMove
	for _, edit := range record.Edits {
		// A branch that is anywhere else has been moved already, or its author has pushed to it.
		if edit.Branch != "" && heads.Of[edit.Branch] == edit.From {
			moves = append(moves, merger.BranchMove{Branch: edit.Branch, From: edit.From, To: edit.To})
		}
	}
	if len(moves) > 0 {
		if err := p.moveHeads(ctx, site, heads, moves); err != nil {
			return false, err
		}
	}
	return true, p.awaitHeads(ctx, site, record.Edits, heads)
}

// planEdits returns an edit for each of the push's pull requests that needs one. It marks
// the moves in result's entries for the ledger.
func (p push) planEdits(ctx context.Context, site *site, result combined) (edits []storage.PullEdit, _ error) {
	trunk, err := site.Branch(ctx)
	if err != nil {
		return nil, err
	}
	var moving []forge.Pull
	var lower []string // the branches of the pull requests so far
	for _, change := range result.changes() {
		number := site.NumberOf(change.Change)
		if number == 0 {
			continue
		}
		pull, err := site.Pull(ctx, number)
		if errors.Is(err, entity.ErrNotFound) || err == nil && (!pull.Open || pull.Head != change.Head) {
			continue
		} else if err != nil {
			return nil, err
		}
		edit := storage.PullEdit{Pull: number}
		if pull.Base != trunk {
			// If the one below it has landed already, there is no base to go back to.
			if edit.Base = trunk; slices.Contains(lower, pull.Base) {
				edit.Base = pull.Base
			}
		}
		if move, err := p.needsMove(ctx, site, pull, change); err != nil {
			return nil, err
		} else if move {
			edit.Branch, edit.From, edit.To = pull.Branch, change.Head, change.tip
			moving = append(moving, pull)
		}
		if lower = append(lower, pull.Branch); edit.Base != "" || edit.Branch != "" {
			edits = append(edits, edit)
		}
	}
	moves, err := site.BeforeMoving(ctx, moving)
	if err != nil {
		return nil, err
	}
	for _, edit := range edits {
		if i := slices.IndexFunc(result.copies, func(c entity.Copy) bool { return c.Source == edit.From && c.Landed == edit.To }); i >= 0 {
			result.copies[i].Move = moves[edit.Pull]
		}
	}
	return edits, nil
}

func (p push) needsMove(ctx context.Context, site *site, pull forge.Pull, change appliedChange) (bool, error) {
	if p.order.KeepHeads || site.MarkMerged != nil {
		return false, nil
	}
	if kept, err := site.Source.Contains(ctx, change.tip, change.Head); err != nil || kept {
		return false, err
	}
	return site.OwnsBranch(ctx, pull)
}

// moveHeads renews the ticket, makes all of the moves that the remote allows, and updates heads.
func (p push) moveHeads(ctx context.Context, site *site, heads merger.Heads, moves []merger.BranchMove) error {
	for pending := [][]merger.BranchMove{moves}; len(pending) > 0; pending = pending[1:] {
		ticket, err := site.Repo.MoveHeads(ctx, heads.Ticket, pending[0]...)
		switch refused := errors.As(err, new(*merger.Refusal)); {
		case err == nil:
			heads.Ticket = ticket
			for _, move := range pending[0] {
				heads.Of[move.Branch] = move.To
			}
		case errors.Is(err, merger.ErrStale), isTemporary(p.in, err):
			return errs.Outage(err) // the next delivery looks again
		case !refused:
			return err
		case len(pending[0]) > 1:
			// The remote may object to one of the branches, or to their number.
			pending = append(pending, slices.Collect(slices.Chunk(pending[0], 1))...)
		default:
			p.in.Logger.Warnw("cannot move a pull request's branch", "moves", pending[0], "error", err)
		}
	}
	return nil
}

// awaitHeads waits until the forge shows the heads that were moved. If trunk were pushed
// sooner, the forge could take those pull requests for empty ones, and close them.
func (p push) awaitHeads(ctx context.Context, site *site, edits []storage.PullEdit, heads merger.Heads) error {
	deadline := time.Now().Add(site.Lag)
	for _, edit := range edits {
		if edit.Branch == "" || heads.Of[edit.Branch] != edit.To {
			continue
		}
		for pause := firstPause; !site.showsMove(ctx, edit); pause = min(2*pause, longestPause) {
			if time.Now().After(deadline) {
				p.in.Logger.Warnw("the forge has not seen a pull request's new head, so it may not show as merged", "pull", edit.Pull)
				break
			}
			if err := lifecycle.Sleep(ctx, pause); err != nil {
				return err
			}
		}
	}
	return nil
}

// showsMove reports whether the forge has seen the move, or something since that makes it moot.
func (s *site) showsMove(ctx context.Context, edit storage.PullEdit) bool {
	pull, err := s.Forge.Pull(ctx, edit.Pull)
	if err != nil {
		return false
	}
	submitted, err := s.SubmittedHead(ctx, pull)
	return pull.Head == edit.To || !pull.Open || err == nil && submitted != edit.From
}

// undoEdits puts back the heads and bases of a push that will never land. It leaves a branch
// that its author has pushed to since.
func (p push) undoEdits(ctx context.Context, edits []storage.PullEdit) error {
	if edits == nil {
		return nil
	}
	site, err := p.siteFor(p.in)
	if err != nil {
		return err
	} else if site == nil {
		return errs.Outage(errors.New("pull requests were edited for a push that did not land; give runway the queue's forge again, so that it can undo that"))
	}
	if branches := branchesOf(edits); len(branches) > 0 {
		heads, err := site.Repo.Heads(ctx, branches...)
		if err != nil {
			return err
		}
		// Once the result is reported, a later push may move the heads to the same commits.
		if record, err := p.read(ctx); err != nil || record.Reported {
			return err
		}
		var moves []merger.BranchMove
		for _, edit := range edits {
			if edit.Branch != "" && heads.Of[edit.Branch] == edit.To {
				moves = append(moves, merger.BranchMove{Branch: edit.Branch, From: edit.To, To: edit.From})
			}
		}
		// Even with nothing to move, the ticket must change, or a move that is under way could arrive.
		if err := p.moveHeads(ctx, site, heads, moves); err != nil {
			return err
		}
	}
	for _, edit := range edits {
		if edit.Base == "" {
			continue
		}
		if err := p.unlessOverdue(site, site.EnsureBase(ctx, edit.Pull, edit.Base), "cannot give a stacked pull request its base back"); err != nil {
			return err
		}
	}
	return nil
}

// unlessOverdue is for the error of a call that trunk does not depend on. It returns the error,
// to be retried, unless the forge refused or has been failing for too long.
func (p push) unlessOverdue(site *site, err error, consequence string) error {
	refusal, refused := errors.AsType[*forge.Refusal](err)
	if err == nil || (!refused || refusal.Temporary) && !upstream.IsLasting(err) && p.in.FailingFor < site.Lag {
		return errs.Outage(err)
	}
	p.in.Logger.Warnw(consequence, "error", err)
	return nil
}

func branchesOf(edits []storage.PullEdit) (branches []string) {
	for _, edit := range edits {
		if edit.Branch != "" {
			branches = append(branches, edit.Branch)
		}
	}
	return branches
}
