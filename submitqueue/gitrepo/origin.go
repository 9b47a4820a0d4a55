package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A checkout needs to know trunk and the tags. The queue has nearly always just looked
// at the remote for another reason, so once a repository has made a checkout, its
// lookups ask for those refs too, and the next checkout needs no round trip of its own.

const (
	tagsPrefix = "refs/tags/"
	allTags    = tagsPrefix + "*"
	// peeledSuffix, after the name of an annotated tag, is the key of the tag's target in a listing.
	peeledSuffix = "^{}"
	// maxSharedTags is how many tags are cheap enough to list in every lookup.
	maxSharedTags = 200
)

// originRefs are the remote's refs that a checkout is given.
type originRefs struct {
	// trunk is empty if the remote has no such branch.
	trunk    entity.SHA
	trunkRef string
	tags     []tag
}

type tag struct {
	ref string
	// target differs from id if the tag is annotated.
	id, target entity.SHA
}

// tips returns the objects that the refs name.
func (o originRefs) tips() (ids []entity.SHA) {
	if o.trunk != "" {
		ids = append(ids, o.trunk)
	}
	for _, t := range o.tags {
		ids = append(ids, t.id)
	}
	return ids
}

// An originListing is the latest answer that had trunk and the tags.
type originListing struct {
	// life is how long an answer serves checkouts.
	life time.Duration

	mu    sync.Mutex
	refs  originRefs
	asked time.Time
	// outdated is when the remote was last changed, or looked at without its tags. A
	// listing from before then may be older than what the queue knows.
	outdated time.Time
}

func (l *originListing) record(refs originRefs, asked time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if asked.After(l.asked) {
		l.refs, l.asked = refs, asked
	}
}

func (l *originListing) outdate() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.outdated = time.Now()
}

func (l *originListing) recent() (originRefs, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.refs, l.asked.After(l.outdated) && time.Since(l.asked) < l.life
}

// worthSharing reports whether other lookups should ask for trunk and the tags too.
func (l *originListing) worthSharing() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.asked.IsZero() && len(l.refs.tags) <= maxSharedTags
}

func (r *Repo) trunkPattern() string {
	if r.followsDefault() {
		return head
	}
	return r.KnownTrunkRef()
}

func (r *Repo) originPatterns() []string { return []string{r.trunkPattern(), allTags} }

// listWithOrigin is [Repo.list], and keeps the listing of trunk and the tags up to date.
func (r *Repo) listWithOrigin(ctx context.Context, patterns []string) (map[string]entity.SHA, error) {
	if !slices.Contains(patterns, allTags) && !r.origin.worthSharing() {
		r.origin.outdate()
		return r.list(ctx, patterns)
	}
	asked := time.Now()
	refs, err := r.list(ctx, slices.Concat(patterns, r.originPatterns()))
	if err == nil {
		r.origin.record(r.originIn(refs), asked)
	}
	return refs, err
}

func (r *Repo) originIn(refs map[string]entity.SHA) (o originRefs) {
	if !r.followsDefault() {
		o.trunkRef = r.KnownTrunkRef()
		o.trunk = refs[o.trunkRef]
	}
	for key, id := range refs {
		if ref, isHead := strings.CutPrefix(key, headKey); isHead && r.followsDefault() && validRef(ref) {
			o.trunkRef, o.trunk = ref, id
		} else if strings.HasPrefix(key, tagsPrefix) && validRef(key) {
			o.tags = append(o.tags, tag{key, id, cmp.Or(refs[key+peeledSuffix], id)})
		}
	}
	slices.SortFunc(o.tags, func(a, b tag) int { return strings.Compare(a.ref, b.ref) })
	return o
}

// fetchOrigin returns the refs for a checkout, with their objects in the cache.
func (r *Repo) fetchOrigin(ctx context.Context) (o originRefs, err error) {
	o, ok := r.origin.recent()
	if !ok {
		refs, err := r.Refs(ctx, r.originPatterns())
		if err != nil {
			return o, err
		}
		o = r.originIn(refs)
	}
	if o.trunk != "" {
		err = r.Fetch(ctx, o.trunk)
	}
	if err == nil && r.exists("shallow") {
		o.tags, err = r.tagsInHistory(ctx, o.tags)
	}
	if err == nil {
		err = r.fetchTags(ctx, o.tips())
	}
	if err != nil {
		r.origin.outdate()
	}
	return o, err
}

// tagsInHistory leaves out the tags whose commits a shallow cache lacks, as a shallow clone
// does. If that would leave none, it fetches the rest of the history instead, so that a
// project can still take its version from them.
func (r *Repo) tagsInHistory(ctx context.Context, tags []tag) (found []tag, _ error) {
	targets := make([]entity.SHA, len(tags))
	for i, t := range tags {
		targets[i] = t.target
	}
	sizes, err := r.objectSizes(ctx, targets)
	for _, t := range tags {
		if _, ok := sizes[t.target]; ok {
			found = append(found, t)
		}
	}
	if err == nil && len(found) == 0 && len(tags) > 0 {
		return tags, r.deepen(ctx)
	}
	return found, err
}

// fetchTags gives the tags no refs in the cache, where each would slow every fetch. Like
// trunk, they have no limit on their size, unless a change chose the remote.
func (r *Repo) fetchTags(ctx context.Context, ids []entity.SHA) error {
	return r.fetchMissing(ctx, ids, func(m *memo, missing []entity.SHA) (err error) {
		var ok bool
		if r.anonymous {
			ok, err = r.fetchChanges(ctx, r, idStrings(missing))
		} else {
			ok, err = r.fetch(ctx, "", idStrings(missing))
		}
		if !ok {
			return cmp.Or(err, errors.New("a tag was moved or deleted on the remote while it was being fetched"))
		}
		m.addComplete(missing)
		return nil
	})
}
