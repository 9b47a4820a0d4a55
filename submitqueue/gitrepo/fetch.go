package gitrepo

import (
	"context"
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// keptRefs is how many of the latest fetched commits are given a ref. Git tells the remote
// about those, so that it need not send their objects again. Each slows every fetch a little.
const keptRefs = 32

var (
	shaPattern = regexp.MustCompile(`^[0-9a-f]{40}$`)
	// What git and JGit say if a commit is absent, or cannot be fetched by its id.
	notOffered = regexp.MustCompile(`not our ref|unadvertised object|couldn't find remote ref|no such remote ref|want \w+ not valid`)
)

// CheckSHA refuses anything but the full id of an object.
func CheckSHA(id entity.SHA) error {
	if !shaPattern.MatchString(string(id)) {
		return entity.Errorf(entity.ErrInvalid, "%.80q is not a full SHA-1 commit id of 40 hexadecimal digits", id)
	}
	return nil
}

// A MissingError says that a commit is not on the remote, although the remote
// is reachable. It is an [entity.ErrNotFound].
type MissingError struct {
	Commit entity.SHA
}

func (e *MissingError) Error() string { return "commit " + e.Commit.Short() + " is not on the remote" }
func (e *MissingError) Unwrap() error { return entity.ErrNotFound }

// Has reports whether a commit is known to be in the cache, with all that it reaches.
func (r *Repo) Has(commit entity.SHA) bool {
	m, err := r.cache()
	return err == nil && m.complete.Contains(commit)
}

// Fetch brings commits into the cache, in one round trip or none. It returns a
// [*TooLargeError] for one that has too much that is not on trunk.
func (r *Repo) Fetch(ctx context.Context, commits ...entity.SHA) error {
	return r.FetchFrom(ctx, commits, nil)
}

// FetchFrom is [Repo.Fetch], told which ref held each commit in case the remote
// does not serve commits by id. Those not in refs are then looked for on trunk.
func (r *Repo) FetchFrom(ctx context.Context, commits []entity.SHA, refs map[entity.SHA]string) error {
	for _, id := range commits {
		if err := CheckSHA(id); err != nil {
			return err
		}
	}
	return r.fetchMissing(ctx, commits, func(m *memo, missing []entity.SHA) error {
		if ok, err := r.fetchIDs(ctx, m, r, missing...); ok || err != nil && !errors.Is(err, entity.ErrLimit) {
			return err
		}
		for _, id := range missing {
			if err := r.fetchOne(ctx, m, id, refs[id]); err != nil {
				if tooLarge, ok := errors.AsType[*TooLargeError](err); ok {
					tooLarge.Commit = id
				}
				return err
			}
		}
		return nil
	})
}

// fetchMissing calls fetch with those of ids that the cache lacks, if any, while no other fetch runs.
func (r *Repo) fetchMissing(ctx context.Context, ids []entity.SHA, fetch func(*memo, []entity.SHA) error) error {
	if err := r.awaitRepair(ctx); err != nil {
		return err
	}
	m, err := r.cache()
	if err != nil || len(m.missing(ids)) == 0 {
		return err
	}
	done, err := r.awaitFetching(ctx)
	if err != nil {
		return err
	}
	defer done()
	// The fetch that was waited for may have brought them.
	if ids = m.missing(ids); len(ids) == 0 {
		return nil
	}
	return fetch(m, ids)
}

// awaitFetching waits until no other fetch runs, and keeps others out until done is called.
func (r *Repo) awaitFetching(ctx context.Context) (done func(), err error) {
	select {
	case r.fetching <- struct{}{}:
		return func() { <-r.fetching }, nil
	case <-ctx.Done():
		return nil, r.outage(context.Cause(ctx))
	}
}

func (m *memo) missing(commits []entity.SHA) []entity.SHA {
	return slices.DeleteFunc(slices.Clone(commits), func(id entity.SHA) bool {
		_, ok := m.complete.Get(id)
		return ok
	})
}

func (m *memo) addComplete(ids []entity.SHA) {
	for _, id := range ids {
		m.complete.Add(id, struct{}{})
	}
}

// fetchOne fetches one commit by its id, or else by way of a ref that may reach it.
func (r *Repo) fetchOne(ctx context.Context, m *memo, id entity.SHA, ref string) error {
	ok, err := r.fetchIDs(ctx, m, r, id)
	if ok || err != nil {
		return err
	}
	if !validRef(ref) {
		if ref, err = r.TrunkRef(ctx); err != nil {
			return err
		}
	}
	if _, err := r.fetchChanges(ctx, r, []string{ref}); err != nil {
		return err
	}
	// If the ref brought the commit, this succeeds without asking the remote for it.
	if ok, err := r.fetchIDs(ctx, m, r, id); ok || err != nil {
		return err
	}
	if now, _ := r.cache(); now != m {
		return uncachedError(id)
	}
	return &MissingError{id}
}

func (r *Repo) fetchIDs(ctx context.Context, m *memo, from *Repo, ids ...entity.SHA) (bool, error) {
	if len(ids) == 0 {
		return true, nil
	}
	ok, err := r.fetchChanges(ctx, from, idStrings(ids))
	if ok {
		m.addComplete(ids)
	}
	return ok, err
}

// nextKeptRef returns the ref whose turn it is to hold a fetched commit.
func (r *Repo) nextKeptRef() string {
	ref := "refs/held/" + strconv.Itoa(r.fetched%keptRefs)
	r.fetched++
	return ref
}

// kept returns refspecs that fetch sources, and give the first of them a ref.
func (r *Repo) kept(sources ...string) []string {
	refspecs := slices.Clone(sources)
	for i := range min(len(sources), keptRefs) {
		refspecs[i] = "+" + sources[i] + ":" + r.nextKeptRef()
	}
	return refspecs
}

// fetch reports whether the remote offered all that refspecs name. The objects go into
// the cache, unless another directory is given for them.
func (r *Repo) fetch(ctx context.Context, objects string, refspecs []string, options ...string) (bool, error) {
	// Progress is what shows that a long fetch is alive.
	_, err := r.network(ctx, command{objects: objects, stdin: strings.Join(refspecs, "\n") + "\n", args: slices.Concat(
		[]string{"fetch", "--progress", "--no-tags", "--no-write-fetch-head", "--no-auto-maintenance", "--no-show-forced-updates"},
		r.depthOption(), options, []string{"--stdin", "--end-of-options", remoteName})})
	if err == nil {
		return true, nil
	}
	for _, dir := range []string{"refs", "objects/pack", "shallow.lock"} {
		removeLeftovers(filepath.Join(r.dir, dir))
	}
	if f, ok := errors.AsType[*failure](err); ok && notOffered.MatchString(f.message) {
		return false, nil
	} else if ok && corrupt.MatchString(f.message) {
		return false, f // waiting would not mend it, and would hold up every other change
	}
	return false, err
}

var corrupt = regexp.MustCompile(`fsck error|possible repository corruption on the remote side`)

func idStrings(ids []entity.SHA) []string {
	out := make([]string, len(ids))
	for i, id := range ids {
		out[i] = string(id)
	}
	return out
}

// IDs splits git's output into the ids that it lists.
func IDs(out string) []entity.SHA {
	var ids []entity.SHA
	for id := range strings.FieldsSeq(out) {
		ids = append(ids, entity.SHA(id))
	}
	return ids
}
