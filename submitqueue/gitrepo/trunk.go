package gitrepo

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/internal/destination"
)

const (
	head = "HEAD"
	// headKey, followed by the full name of the branch that HEAD names, is HEAD's key in
	// the answer of [Repo.Refs].
	headKey = "HEAD -> "
	// defaultBranchLife is how long [Repo.TrunkRef] reuses the last lookup of the remote's HEAD.
	defaultBranchLife = time.Minute
)

// A defaultBranch is the branch that the remote's HEAD named at some time.
type defaultBranch struct {
	ref  string
	seen time.Time
}

func (r *Repo) followsDefault() bool { return r.trunk.Load() == nil }

// KnownTrunkRef returns trunk's full name, or "" if only the remote can tell.
func (r *Repo) KnownTrunkRef() string {
	if ref := r.trunk.Load(); ref != nil {
		return *ref
	}
	if branch := r.address.defaultBranch.Load(); branch != nil {
		return branch.ref
	}
	return ""
}

// Destination implements queueconfig.Locator.
func (r *Repo) Destination() (_ entity.Destination, followsDefault bool) {
	return r.destinationAt(r.KnownTrunkRef()), r.followsDefault()
}

func (r *Repo) destinationAt(ref string) entity.Destination {
	return entity.Destination{Repository: r.address.Name, Branch: strings.TrimPrefix(ref, Heads)}
}

// FindDefault implements queueconfig.Locator.
func (r *Repo) FindDefault(ctx context.Context, since time.Time) error {
	if branch := r.address.defaultBranch.Load(); !r.followsDefault() || branch != nil && branch.seen.After(since) {
		return nil
	}
	_, _, _, err := r.findTrunk(ctx, nil)
	return err
}

// TrunkRef returns trunk's full name. If the context names a destination, it returns that
// branch, so that a push goes where [Repo.Trunk] looked even if the default has just changed.
func (r *Repo) TrunkRef(ctx context.Context) (string, error) {
	if bound := destination.Of(ctx); bound.Branch != "" {
		configured := r.destinationAt("")
		if !r.followsDefault() {
			configured = r.destinationAt(r.KnownTrunkRef())
		}
		return Heads + bound.Branch, bound.Check(configured)
	}
	err := r.FindDefault(ctx, time.Now().Add(-defaultBranchLife))
	if ref := r.KnownTrunkRef(); ref != "" {
		return ref, nil // an old answer serves while the remote is away
	}
	return "", err
}

// Trunk asks the remote where trunk is, and in the same round trip where others are.
func (r *Repo) Trunk(ctx context.Context, others ...string) (entity.SHA, map[string]entity.SHA, error) {
	bound := destination.Of(ctx)
	if err := bound.Check(r.destinationAt("")); err != nil {
		return "", nil, err
	}
	if bound.Past && bound.Branch != "" {
		others = append([]string{Heads + bound.Branch}, others...)
	}
	ref, tip, refs, err := r.findTrunk(ctx, others)
	if past := refs[Heads+bound.Branch]; bound.Past && past != "" {
		return past, refs, nil
	}
	if err == nil {
		err = bound.Check(r.destinationAt(ref))
	}
	if err == nil && tip == "" {
		err = errs.Outage(fmt.Errorf("branch %q is not on %s; push it, or correct the queue's branch", strings.TrimPrefix(ref, Heads), r.address.url))
	}
	return tip, refs, err
}

// findTrunk returns trunk's full name and its commit, which is empty if the configured
// branch does not exist.
func (r *Repo) findTrunk(ctx context.Context, others []string) (ref string, tip entity.SHA, refs map[string]entity.SHA, err error) {
	if !r.followsDefault() {
		ref = r.KnownTrunkRef()
		refs, err = r.Refs(ctx, append([]string{ref}, others...))
		return ref, refs[ref], refs, err
	}
	if refs, err = r.Refs(ctx, append([]string{head}, others...)); err != nil {
		return "", "", nil, err
	}
	for key, id := range refs {
		if ref, ok := strings.CutPrefix(key, headKey); ok && validRef(ref) {
			r.address.defaultBranch.Store(&defaultBranch{ref: ref, seen: time.Now()})
			return ref, id, refs, nil
		}
	}
	return "", "", refs, errs.Outage(fmt.Errorf("the HEAD of %s names no branch with commits; push one, or set the queue's branch", r.address.url))
}
