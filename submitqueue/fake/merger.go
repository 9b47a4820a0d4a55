package fake

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
)

var _ merger.Merger = (*Repo)(nil)

// Observe implements [merger.Merger].
func (r *Repo) Observe(context.Context) (merger.Remote, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.observe(), nil
}

func (r *Repo) observe() merger.Remote {
	remote := merger.Remote{Trunk: r.branches[Trunk]}
	if r.tickets > 0 {
		remote.Ticket = hash("ticket %d", r.tickets)
	}
	return remote
}

// Combine implements [merger.Merger].
func (r *Repo) Combine(ctx context.Context, recipe merger.Recipe) (all []merger.Applied, _ error) {
	tip, made := recipe.Base, []entity.Copy(nil)
	for _, request := range recipe.Requests {
		var applied merger.Applied
		var described []entity.Commit
		for _, head := range request.Heads() {
			commits, err := r.added(tip, head)
			if err != nil {
				return nil, &merger.Obstacle{Fault: entity.Fault{Request: request.ID.Number, Status: entity.Cancelled, Reason: err.Error()}}
			}
			applied.Last = head
			for _, c := range slices.Backward(commits) {
				recorded, err := recipe.Ledger.CopiesOf(ctx, []entity.SHA{c.id})
				if err != nil {
					return nil, err
				}
				if applied.Last = r.copyIn(tip, c.id, slices.Concat(recorded, made)); applied.Last != "" {
					continue
				}
				if tip, err = r.pick(tip, c); err != nil {
					return nil, &merger.Obstacle{Fault: entity.Fault{Request: request.ID.Number, Status: entity.Rejected, Reason: err.Error()}}
				}
				described = append(described, entity.Commit{ID: c.id, Subject: c.subject})
				copied := entity.Copy{Source: c.id, Landed: tip, Request: request.ID.Number}
				made, applied.Copies, applied.Last = append(made, copied), append(applied.Copies, copied), tip
			}
		}
		result, err := r.find(tip)
		if err != nil {
			return nil, err
		}
		applied.Tip, applied.Tree = tip, result.tree
		if recipe.ListCommits > 0 {
			applied.Described = entity.ListCommits(described, recipe.ListCommits)
		}
		all = append(all, applied)
	}
	return all, nil
}

// copyIn returns the copy of source that tip contains, or "".
func (r *Repo) copyIn(tip, source entity.SHA, copies []entity.Copy) entity.SHA {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, c := range copies {
		if c.Source == source && r.commits[tip].contains(c.Landed) {
			return c.Landed
		}
	}
	return ""
}

// pick returns a commit on top of base that makes the same edits as c, like git cherry-pick.
func (r *Repo) pick(base entity.SHA, c *commit) (entity.SHA, error) {
	if c.base().id == base {
		return c.id, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	onto := r.commits[base]
	files := maps.Clone(onto.files)
	for _, path := range c.changed() {
		if !onto.agrees(c.base(), path) && !onto.agrees(c, path) {
			return "", fmt.Errorf("it conflicts in %s", path)
		}
		delete(files, path)
		if content, ok := c.files[path]; ok {
			files[path] = content
		}
	}
	return r.keep(newCommit(onto, files, c.subject, true)).id, nil
}

// Land implements [merger.Merger].
func (r *Repo) Land(_ context.Context, observed merger.Remote, commit entity.SHA) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.commits[commit].contains(observed.Trunk) {
		return errs.Permanent(fmt.Errorf("commit %s does not descend from trunk", commit.Short()))
	}
	if r.observe() != observed {
		return merger.ErrStale
	}
	r.branches[Trunk] = commit
	r.tickets++
	return nil
}

// Fence implements [merger.Merger].
func (r *Repo) Fence(context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tickets++
	return nil
}

// Candidate implements [merger.Merger].
func (*Repo) Candidate(_ context.Context, _ entity.BuildID, _, tip entity.SHA) (entity.SHA, error) {
	return tip, nil
}

// Publish implements [merger.Merger].
func (r *Repo) Publish(_ context.Context, branch string, commit entity.SHA) error {
	if !strings.HasPrefix(branch, "sq/") {
		return errs.Permanent(fmt.Errorf("branch %q is not a candidate branch under sq/", branch))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.branches[branch] = commit
	return nil
}

// Branches implements [merger.Merger].
func (r *Repo) Branches(_ context.Context, prefix string) ([]string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.branches)), func(branch string) bool {
		return r.branches[branch] == "" || !strings.HasPrefix(branch, prefix)
	}), nil
}

// Remove implements [merger.Merger].
func (r *Repo) Remove(ctx context.Context, branches []string) (err error) {
	for _, branch := range branches {
		if failure := r.Publish(ctx, branch, ""); failure != nil {
			err = failure
		}
	}
	return err
}
