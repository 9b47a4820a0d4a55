package pulls

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
)

// mergeGrace is how long a forge gets to show a landed pull request as merged, before the
// queue closes it.
const mergeGrace = 2 * time.Minute

// concludeLanded has a landed pull request show as merged, or else closes it, and then clears
// its branch away. One that has been pushed to has commits that did not land, so it is left
// alone, and its comment says so.
func (q queueHandler) concludeLanded(ctx context.Context, u update, comment int64) error {
	pull, submitted, err := q.readLanded(ctx, u.pull)
	if err != nil {
		return err
	}
	if pull.Open && submitted == u.Head {
		merged, err := q.showMerged(ctx, u, pull)
		if err == nil && !merged {
			err = q.forge.Close(ctx, u.pull)
		}
		if err != nil {
			return err
		}
		// Neither call can name the head, so a push may have come just before it.
		if pull, submitted, err = q.readLanded(ctx, u.pull); err != nil {
			return err
		}
	}
	// A forge that merges by itself may have rebased the branch first.
	byForge := pull.MergedAs != "" && forge.MergingOf(q.forge.Forge).MarkMerged == nil
	if u.Unlanded, u.StaysOpen = cmp.Or(pull.LaterHead, submitted), pull.Open; u.Unlanded != u.Head && !byForge {
		if _, err := q.forge.Comment(ctx, u.pull, comment, u.PullStatus); err != nil {
			return err
		}
	}
	if submitted != u.Head {
		return nil
	}
	return q.retireBranch(ctx, pull)
}

// readLanded returns a pull request as it is now, and the head that its author gave it.
func (q queueHandler) readLanded(ctx context.Context, number int64) (_ forge.Pull, submitted entity.SHA, _ error) {
	pull, err := q.forge.Forge.Pull(ctx, number)
	if err != nil {
		return pull, "", err
	}
	if pull.MergedAs == "" && pull.Branch != "" && q.forge.CanMerge() {
		// Git shows a push before the forge does.
		heads, err := q.forge.Repo.Heads(ctx, pull.Branch)
		if err != nil {
			return pull, "", err
		}
		pull.Head = cmp.Or(heads.Of[pull.Branch], pull.Head)
	}
	submitted, err = q.forge.SubmittedHead(ctx, pull)
	return pull, submitted, err
}

// showMerged marks an open pull request as merged, if the forge has a call for that. It holds the
// message for as long as the forge may yet do so by itself.
func (q queueHandler) showMerged(ctx context.Context, u update, pull forge.Pull) (merged bool, _ error) {
	trunk, err := q.forge.Branch(ctx)
	if err != nil || pull.Base != trunk {
		return false, err
	}
	var mayYet bool
	if mark := forge.MergingOf(q.forge.Forge).MarkMerged; mark != nil {
		commit, err := q.ownCommit(ctx, u)
		if err == nil {
			err = mark(ctx, u.pull, commit)
		}
		refusal, refused := errors.AsType[*forge.Refusal](err)
		if !refused {
			return err == nil, err
		}
		// The forge also refuses if it has just noticed the merge by itself.
		if pull, err = q.forge.Pull(ctx, u.pull); err != nil || !pull.Open {
			return err == nil, err
		}
		mayYet = refusal.Temporary
	} else if mayYet, err = q.forge.Source.Contains(ctx, u.Commit, pull.Head); err != nil {
		return false, err
	}
	if waited := time.Since(u.at).Abs(); mayYet && waited < mergeGrace {
		return false, consumer.Hold(min(q.cfg.Poll, waited+time.Second))
	}
	return false, nil
}

// ownCommit returns the commit of trunk that has a pull request's head. Only for the top of a
// stack is that the request's last commit.
func (q queueHandler) ownCommit(ctx context.Context, u update) (entity.SHA, error) {
	if u.Above == 0 {
		return u.Commit, nil
	}
	copies, err := q.Storage.Runway().CopiesOf(ctx, q.cfg.Name, []entity.SHA{u.Head})
	if err != nil {
		return "", err
	}
	for _, c := range copies {
		if landed, err := q.forge.Source.Contains(ctx, u.Commit, c.Landed); err != nil || landed {
			return c.Landed, err
		}
	}
	return u.Commit, nil
}

// retireBranch retargets the pull requests that are stacked on a landed one. It then deletes its
// branch, if the repository is set to. The other way round, the forge would close them.
func (q queueHandler) retireBranch(ctx context.Context, landed forge.Pull) error {
	if landed.Branch == "" || !q.forge.CanMerge() {
		return nil
	}
	var above []int64
	for pull, err := range q.forge.Forge.Pulls(ctx, forge.Filter{OpenOnly: true, Base: landed.Branch}) {
		if err != nil {
			return err
		} else if pull.Base == landed.Branch {
			above = append(above, pull.Number)
		}
	}
	deletes, err := forge.MergingOf(q.forge.Forge).DeletesBranch(ctx, landed.Number)
	if err != nil || !deletes && len(above) == 0 {
		return err
	}
	if owns, err := q.forge.OwnsBranch(ctx, landed); err != nil || !owns {
		return err
	}
	trunk, err := q.forge.Branch(ctx)
	if err != nil {
		return err
	}
	for _, number := range above {
		err := q.forge.EnsureBase(ctx, number, trunk)
		if refusal, refused := errors.AsType[*forge.Refusal](err); refused && !refusal.Temporary {
			deletes = false // It still needs the branch.
		} else if err != nil {
			return err
		}
	}
	if !deletes {
		return nil
	}
	// The lease keeps a branch that has been pushed to since it landed.
	err = q.forge.Repo.MoveBranch(ctx, merger.BranchMove{Branch: landed.Branch, From: landed.Head})
	if errors.Is(err, merger.ErrStale) || errors.As(err, new(*merger.Refusal)) {
		return nil
	}
	return err
}
