package combine

import (
	"context"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// An index finds commits by their patch, by what they say that they revert, and by what
// they merged. With it, no landing has to read all that trunk gained since the change
// forked. It is safe for concurrent use.
type index struct {
	repo *gitrepo.Repo

	mu      sync.Mutex
	indexed map[entity.SHA]bool
	// A commit stays in byPaths until a patch with the same paths is looked up. Only
	// then is its own patch read, and it moves to byPatch.
	byPaths map[gitrepo.Digest][]gitrepo.Diff
	byPatch map[gitrepo.Digest][]entity.SHA
	// byReverted is keyed by the start of the id that a message names.
	byReverted map[entity.SHA][]mention
	// byRef has the ledger's entries for those reverted commits, by the ref that was submitted.
	// The ledger has yet to be asked about the commits in unasked.
	byRef   map[string][]entity.Copy
	unasked []entity.SHA
	// byMerged is keyed by each parent of a merge but the first.
	byMerged map[entity.SHA][]entity.SHA
}

// A mention is a commit's statement that it reverts another, whose id may be abbreviated.
type mention struct{ by, id entity.SHA }

// shortestID is the length of the shortest abbreviation that git writes.
const shortestID = 7

var (
	revertsOne = regexp.MustCompile(`This reverts commit\s+([0-9a-f]{7,40})\b`)
	// The queue writes this when it reverts a request of several commits.
	revertsMany = regexp.MustCompile(`This reverts the (\d{1,5}) commits [0-9a-f]{40}\.\.([0-9a-f]{40})`)
)

func newIndex(repo *gitrepo.Repo) *index {
	return &index{
		repo: repo, indexed: map[entity.SHA]bool{}, byPaths: map[gitrepo.Digest][]gitrepo.Diff{}, byPatch: map[gitrepo.Digest][]entity.SHA{},
		byReverted: map[entity.SHA][]mention{}, byRef: map[string][]entity.Copy{}, byMerged: map[entity.SHA][]entity.SHA{},
	}
}

func (x *index) add(ctx context.Context, commits []gitrepo.Commit) error {
	var diffs []gitrepo.Diff
	var mentions []mention
	for _, commit := range commits {
		if len(commit.Parents) == 0 {
			continue
		}
		reverted, err := x.mentionedBy(ctx, commit)
		if err != nil {
			return err
		}
		for _, id := range reverted {
			mentions = append(mentions, mention{by: commit.ID, id: id})
		}
		diffs = append(diffs, commit.Diff())
	}
	paths, err := x.repo.PathSets(ctx, diffs...)
	if err != nil {
		return err
	}

	x.mu.Lock()
	defer x.mu.Unlock()
	for i, diff := range diffs {
		x.byPaths[paths[i]] = append(x.byPaths[paths[i]], diff)
	}
	for _, m := range mentions {
		x.byReverted[m.id[:shortestID]] = append(x.byReverted[m.id[:shortestID]], m)
		x.unasked = append(x.unasked, m.id)
	}
	for _, commit := range commits {
		x.indexed[commit.ID] = true
		for _, parent := range commit.Parents[min(1, len(commit.Parents)):] {
			x.byMerged[parent] = append(x.byMerged[parent], commit.ID)
		}
	}
	return nil
}

func (x *index) has(id entity.SHA) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.indexed[id]
}

// only returns those of ids that are in the index.
func (x *index) only(ids ...entity.SHA) []entity.SHA {
	return slices.DeleteFunc(slices.Clone(ids), func(id entity.SHA) bool { return !x.has(id) })
}

// mentionedBy returns the commits that a commit's message says it reverts.
func (x *index) mentionedBy(ctx context.Context, commit gitrepo.Commit) ([]entity.SHA, error) {
	var ids []entity.SHA
	for _, match := range revertsOne.FindAllStringSubmatch(commit.Message, -1) {
		ids = append(ids, entity.SHA(strings.Clone(match[1])))
	}
	match := revertsMany.FindStringSubmatch(commit.Message)
	if match == nil {
		return ids, nil
	}
	count, _ := strconv.Atoi(match[1]) // it is all digits
	id := entity.SHA(match[2])
	if known, err := x.repo.Contains(ctx, commit.ID, id); err != nil || !known {
		return ids, err
	}
	for range count {
		reverted, err := x.repo.Read(ctx, id)
		if err != nil || len(reverted.Parents) == 0 {
			return ids, err
		}
		ids, id = append(ids, id), reverted.Parents[0]
	}
	return ids, nil
}

// withPatch returns the commits that add and remove the same lines as a diff does. An
// empty diff matches none.
func (x *index) withPatch(ctx context.Context, diff gitrepo.Diff) ([]entity.SHA, error) {
	sets, err := x.repo.PathSets(ctx, diff)
	if err != nil || sets[0] == (gitrepo.Digest{}) {
		return nil, err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	unread, known := x.byPaths[sets[0]]
	if !known {
		return nil, nil
	}
	patches, err := x.repo.Patches(ctx, append(slices.Clip(unread), diff)...)
	if err != nil {
		return nil, err
	}
	for i, d := range unread {
		x.byPatch[patches[i]] = append(x.byPatch[patches[i]], d.To)
	}
	x.byPaths[sets[0]] = nil
	return slices.Clone(x.byPatch[patches[len(unread)]]), nil
}

// mentioning returns the commits whose messages say that they revert id.
func (x *index) mentioning(id entity.SHA) (ids []entity.SHA) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, m := range x.byReverted[id[:shortestID]] {
		if strings.HasPrefix(string(id), string(m.id)) {
			ids = append(ids, m.by)
		}
	}
	return ids
}

// mentioned returns the ids of all the commits that a message says it reverts.
func (x *index) mentioned() (ids []entity.SHA) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, mentions := range x.byReverted {
		for _, m := range mentions {
			ids = append(ids, m.id)
		}
	}
	return ids
}

// revertedFrom returns the copies that were submitted from a ref, and whose commit on
// trunk a message says that it reverts.
func (x *index) revertedFrom(ctx context.Context, ledger merger.Ledger, ref string) ([]entity.Copy, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if ledger != nil && len(x.unasked) > 0 {
		copies, err := ledger.CopiesIn(ctx, x.unasked)
		if err != nil {
			return nil, err
		}
		for _, cp := range copies {
			x.byRef[cp.Ref] = append(x.byRef[cp.Ref], cp)
		}
		x.unasked = nil
	}
	return slices.Clone(x.byRef[ref]), nil
}

// merging returns the merge commits that have id as a parent other than the first.
func (x *index) merging(id entity.SHA) []entity.SHA {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Clone(x.byMerged[id])
}
