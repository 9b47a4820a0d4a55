package gitrepo

import (
	"slices"
	"sync"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

const (
	// maxWalk is how many commits of a change are read before the question is left to git.
	maxWalk = 256
	// maxIndexed bounds the memory that a forkIndex takes.
	maxIndexed = 200_000
)

// A forkIndex finds where a change forked from trunk. Git does that by walking all that
// has landed since the fork, every time, which makes a burst of changes take quadratic time.
//
// The index holds some of trunk's commits, and with each of them every commit of trunk that
// descends from it. So a commit that descends from an indexed one, and is not indexed
// itself, is not on trunk.
type forkIndex struct {
	// updating is held for the whole of an update, while git lists commits. Its holder may read
	// the other fields without mu.
	updating sync.Mutex
	// mu is never held while git runs, so a slow listing holds up no question about what is indexed.
	mu sync.Mutex
	// tip is the newest version of trunk. Each version descends from the one before.
	tip entity.SHA
	// versions numbers the commits that have been the tip.
	versions map[entity.SHA]int
	// since has, for each indexed commit, the number of the first version that contains it.
	since map[entity.SHA]int
}

// A lister is [Repo.Gained] for one context.
type lister func(from, tip entity.SHA) ([][]entity.SHA, error)

// follow makes base the newest version of trunk, unless trunk has it already. If base does
// not descend from the last version, as after a force push, the index starts again.
func (x *forkIndex) follow(base entity.SHA, list lister) (err error) {
	if x.has(base) {
		return nil
	}
	x.updating.Lock()
	defer x.updating.Unlock()
	if x.has(base) {
		return nil
	}
	var rows [][]entity.SHA
	if x.tip != "" && len(x.since) < maxIndexed {
		if rows, err = list(x.tip, base); err != nil {
			return err
		}
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if slices.ContainsFunc(rows, func(row []entity.SHA) bool { return slices.Contains(row[1:], x.tip) }) {
		x.tip, x.versions[base] = base, len(x.versions)
		x.addDescendants(rows)
	} else {
		x.tip, x.versions, x.since = base, map[entity.SHA]int{base: 0}, map[entity.SHA]int{base: 0}
	}
	return nil
}

func (x *forkIndex) has(commit entity.SHA) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	_, indexed := x.since[commit]
	return indexed
}

// addFork indexes a commit that base contains, and its descendants on trunk.
func (x *forkIndex) addFork(base, fork entity.SHA, list lister) error {
	if x.has(fork) {
		return nil
	}
	x.updating.Lock()
	defer x.updating.Unlock()
	if x.has(fork) || !x.has(base) {
		return nil
	}
	rows, err := list(fork, x.tip)
	if err != nil {
		return err
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	x.since[fork] = x.versions[x.tip]
	x.addDescendants(rows)
	// A commit came no later than the first of its children.
	for _, row := range slices.Backward(rows) {
		for _, parent := range row[1:] {
			if version, indexed := x.since[parent]; indexed {
				x.since[parent] = min(version, x.since[row[0]])
			}
		}
	}
	return nil
}

// addDescendants adds, as part of the newest version, the commits that have an indexed parent.
func (x *forkIndex) addDescendants(rows [][]entity.SHA) {
	indexed := func(id entity.SHA) bool {
		_, ok := x.since[id]
		return ok
	}
	for _, row := range rows {
		if !indexed(row[0]) && slices.ContainsFunc(row[1:], indexed) {
			x.since[row[0]] = x.versions[x.tip]
		}
	}
}

// contains reports whether base contains a commit. It knows the answer if base has been the
// tip, and if the commit is indexed or its first parents lead to an indexed one.
func (x *forkIndex) contains(base, commit entity.SHA, parentsOf func(entity.SHA) []entity.SHA) (contained, known bool) {
	x.mu.Lock()
	version, wasTip := x.versions[base]
	since, indexed := x.since[commit]
	x.mu.Unlock()
	if wasTip && indexed {
		return since <= version, true
	}
	// One indexed ancestor settles it, so the other parents of a merge do not matter.
	own, known := x.ownCommits(base, commit, func(id entity.SHA) []entity.SHA {
		parents := parentsOf(id)
		return parents[:min(1, len(parents))]
	})
	return known && len(own) == 0, known
}

// ownCommits returns the commits of head that base does not contain, parents first. It knows
// the answer only if base has been the tip, and if they lead without a merge to an indexed commit.
func (x *forkIndex) ownCommits(base, head entity.SHA, parentsOf func(entity.SHA) []entity.SHA) (own []entity.SHA, known bool) {
	for chain := []entity.SHA{head}; len(chain) <= maxWalk+1; {
		// The whole chain is looked at each time, since the index may have grown while a parent was read.
		fork, wasTip := x.firstIn(base, chain)
		if !wasTip {
			break
		}
		if fork >= 0 {
			slices.Reverse(chain[:fork])
			return chain[:fork], true
		}
		parents := parentsOf(chain[len(chain)-1])
		if len(parents) != 1 {
			break
		}
		chain = append(chain, parents[0])
	}
	return nil, false
}

// firstIn returns the position of the first commit that is indexed as part of base, or -1.
func (x *forkIndex) firstIn(base entity.SHA, commits []entity.SHA) (position int, wasTip bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	version, wasTip := x.versions[base]
	return slices.IndexFunc(commits, func(id entity.SHA) bool {
		since, indexed := x.since[id]
		return indexed && since <= version
	}), wasTip
}
