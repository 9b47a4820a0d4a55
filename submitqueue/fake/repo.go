package fake

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Trunk is the branch that a [Repo] lands on.
const Trunk = "main"

const scheme = "fake://"

// A Repo is a repository in memory. It is a change provider, a source control, a
// promoter and a merger. Its history is linear, so every strategy rebases, and two
// edits conflict if they are to the same file.
type Repo struct {
	mu       sync.Mutex
	commits  map[entity.SHA]*commit
	branches map[string]entity.SHA // "" for one that was deleted
	tickets  int                   // how often the ticket has moved
	invents  bool                  // whether Resolve makes up unknown branches
}

// A commit never changes.
type commit struct {
	id, tree entity.SHA
	parent   *commit
	files    map[string]string
	subject  string
	byQueue  bool
}

// NewRepo returns a repository whose trunk has one commit, which adds README.md.
func NewRepo() *Repo {
	r := &Repo{commits: map[entity.SHA]*commit{}}
	r.branches = map[string]entity.SHA{Trunk: r.keep(firstCommit()).id}
	return r
}

// NewChangeProvider returns a repository that makes up any branch that it is asked
// to resolve, as [Change] describes. A queue that is given one needs no other.
func NewChangeProvider() *Repo {
	r := NewRepo()
	r.invents = true
	return r
}

// Change returns the change that [NewChangeProvider] makes up for a name: one
// commit, which adds a file of that name.
func Change(name string) entity.Change { return changeOf(name, invent(name).id) }

func changeOf(branch string, head entity.SHA) entity.Change {
	return entity.Change{URI: scheme + branch + "/" + string(head), Name: branch, Ref: branch, Head: head}
}

func firstCommit() *commit {
	return newCommit(nil, map[string]string{"README.md": "A repository for tests.\n"}, "First commit", false)
}

func invent(name string) *commit {
	return firstCommit().child(map[string]string{name: name + "\n"}, "Change "+name)
}

func newCommit(parent *commit, files map[string]string, subject string, byQueue bool) *commit {
	c := &commit{parent: parent, files: files, subject: subject, byQueue: byQueue, tree: hash("%q", files)}
	c.id = hash("%s %s %q %t", c.tree, c.base().id, subject, byQueue)
	return c
}

func hash(format string, args ...any) entity.SHA {
	return entity.SHA(fmt.Sprintf("%.20x", sha256.Sum256(fmt.Appendf(nil, format, args...))))
}

func (c *commit) child(written map[string]string, subject string) *commit {
	files := maps.Clone(c.files)
	maps.Copy(files, written)
	return newCommit(c, files, subject, false)
}

// base is the parent, or an empty commit for the first.
func (c *commit) base() *commit { return cmp.Or(c.parent, &commit{}) }

// changed lists the paths that differ from the parent's.
func (c *commit) changed() []string {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(c.files)), maps.Keys(c.base().files))
	slices.Sort(paths)
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool { return c.agrees(c.base(), path) })
}

// agrees reports whether both commits have the same content at path, or both lack it.
func (c *commit) agrees(other *commit, path string) bool {
	ours, weHave := c.files[path]
	theirs, theyHave := other.files[path]
	return ours == theirs && weHave == theyHave
}

// contains reports whether id is c or an ancestor of it. c may be nil.
func (c *commit) contains(id entity.SHA) bool {
	for c != nil && c.id != id {
		c = c.parent
	}
	return c != nil
}

// since returns the commits of c that base lacks, newest first. base may be nil.
func (c *commit) since(base *commit) (commits []*commit) {
	for ; c != nil && !base.contains(c.id); c = c.parent {
		commits = append(commits, c)
	}
	return commits
}

func (r *Repo) keep(c *commit) *commit {
	r.commits[c.id] = c
	return c
}

func (r *Repo) find(id entity.SHA) (*commit, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.commits[id]; c != nil {
		return c, nil
	}
	return nil, entity.Errorf(entity.ErrNotFound, "commit %s is not on the remote", id.Short())
}

// Write commits files to a branch, which starts from trunk if it is new.
func (r *Repo) Write(branch string, files map[string]string) entity.Change {
	r.mu.Lock()
	defer r.mu.Unlock()
	parent := r.commits[cmp.Or(r.branches[branch], r.branches[Trunk])]
	r.branches[branch] = r.keep(parent.child(files, "Change "+branch)).id
	return changeOf(branch, r.branches[branch])
}

// Delete deletes a branch. Its commits stay.
func (r *Repo) Delete(branch string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.branches[branch] = ""
}

// Head returns the commit of a branch, or "" if there is no such branch.
func (r *Repo) Head(branch string) entity.SHA {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.branches[branch]
}

// Tree returns the contents of a commit's files by their paths, or nil.
func (r *Repo) Tree(id entity.SHA) map[string]string {
	c, err := r.find(id)
	if err != nil {
		return nil
	}
	return maps.Clone(c.files)
}

// Resolve implements changeprovider.Provider.
func (r *Repo) Resolve(_ context.Context, names []string) (changes []entity.Change, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, name := range names {
		branch, pinned := name, ""
		if rest, ok := strings.CutPrefix(name, scheme); ok && strings.Contains(rest, "/") {
			cut := strings.LastIndex(rest, "/")
			branch, pinned = rest[:cut], rest[cut+1:]
		}
		if branch == "" || branch == Trunk || strings.Contains(branch, "://") {
			return nil, entity.Errorf(entity.ErrInvalid, "%.300q is not a branch that can be landed", name)
		}
		if _, seen := r.branches[branch]; r.invents && !seen {
			r.branches[branch] = r.keep(invent(branch)).id
		}
		head := cmp.Or(entity.SHA(pinned), r.branches[branch])
		if head == "" {
			return nil, entity.Errorf(entity.ErrNotFound, "branch %q is not on the remote", branch)
		}
		changes = append(changes, changeOf(branch, head))
	}
	return changes, nil
}
