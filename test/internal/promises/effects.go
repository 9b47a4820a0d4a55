package promises

import (
	"maps"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// An effect counts how many more of each line a file has. Unlike a patch, it is the
// same wherever a change is applied, and that of a squash is the sum of its parts.
type effect map[fileLine]int

type fileLine struct{ file, line string }

func (e effect) add(at fileLine, n int) {
	if e[at] += n; e[at] == 0 {
		delete(e, at)
	}
}

func (e effect) include(other effect) {
	for at, n := range other {
		e.add(at, n)
	}
}

// opposes reports whether e takes out a line that other puts in, or the reverse.
func (e effect) opposes(other effect) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(e)), func(at fileLine) bool { return e[at]*other[at] < 0 })
}

// firstParents returns a commit, its first parent, and so on back to the root.
func (h *history) firstParents(tip entity.SHA) []*commit {
	var line []*commit
	for c := h.commits[tip]; c != nil; c = h.commits[c.parents[0]] {
		if line = append(line, c); len(c.parents) == 0 {
			break
		}
	}
	return line
}

// copies counts how often a file has a line at a commit.
func (h *history) copies(at fileLine, id entity.SHA) (n int) {
	for _, c := range h.firstParents(id) {
		n += c.effect[at]
	}
	return n
}

// A goal is what a request sets out to do.
type goal struct {
	effect effect
	// copies has, for each line of the effect, how often its file has it once that is done.
	copies map[fileLine]int
}

// goalOf returns the goal of landing the commits, which are given oldest first.
func (h *history) goalOf(commits []entity.SHA) goal {
	g := goal{effect{}, map[fileLine]int{}}
	for _, id := range commits {
		g.effect.include(h.commits[id].effect)
	}
	for at := range g.effect {
		g.copies[at] = h.copies(at, commits[len(commits)-1])
	}
	return g
}

func (h *history) goalOfSubmission(s Submission) goal {
	if len(s.Reverts) == 0 {
		return h.goalOf(s.Commits[s.Inherited:])
	}
	g := h.goalOf(s.Reverts)
	for at, n := range g.effect {
		g.effect[at], g.copies[at] = -n, g.copies[at]-n
	}
	return g
}

// meets reports whether a commit has every line that the goal adds, and none that it removes.
func (h *history) meets(id entity.SHA, g goal) bool {
	for at, n := range g.effect {
		if surplus := h.copies(at, id) - g.copies[at]; n*surplus < 0 {
			return false
		}
	}
	return true
}

// lifetime returns the indexes in t.tips of trunk's values when a request was submitted
// and when it was seen to have ended. It ended at some moment between the two.
func (t *trial) lifetime(id string) (first, last int) {
	ended, seen := t.endings[id]
	if !seen {
		ended = Moment(len(t.moves))
	}
	return int(t.submissions[id].Since), int(ended)
}

// checkInEffect requires that all of a landed request was in effect on trunk as it landed.
func (t *trial) checkInEffect(r request) {
	first, last := t.lifetime(r.Id)
	landedAs, g := entity.SHA(r.Commit), t.goalOfSubmission(t.submissions[r.Id])
	// If its commit came to trunk during its life, that was the moment. Otherwise it has no
	// commit of its own, and any moment of its life will do.
	candidates := t.tips[first : last+1]
	if arrival := slices.IndexFunc(candidates, func(tip entity.SHA) bool { return t.descends(tip, landedAs) }); arrival < 0 {
		t.object(True, "%s landed as %s, which was not on trunk then", r.Id, landedAs.Short())
		return
	} else if arrival > 0 && slices.Contains(t.firstParents(candidates[arrival]), t.commits[landedAs]) {
		candidates = []entity.SHA{landedAs}
	} else if arrival > 0 {
		candidates = candidates[arrival : arrival+1]
	}
	if !slices.ContainsFunc(candidates, func(id entity.SHA) bool { return t.meets(id, g) }) {
		t.object(True, "%s landed as %s, and its change was not in effect on trunk then", r.Id, landedAs.Short())
	}
}

// undone returns the effects of those of a request's commits that had been on trunk, and
// that were reverted at some moment of its life. The queue may reject it for them.
func (t *trial) undone(id string) []effect {
	s := t.submissions[id]
	var goals []goal
	for _, c := range s.Commits {
		goals = append(goals, t.goalOf([]entity.SHA{c}))
	}
	first, last := t.lifetime(id)
	begin := 0
	if len(s.Reverts) > 0 {
		// Trunk met a revert's goal before it had the commits to revert, which does not count.
		goals = append(goals, t.goalOfSubmission(s))
		begin = slices.IndexFunc(t.tips, func(tip entity.SHA) bool { return t.descends(tip, s.Reverts[len(s.Reverts)-1]) })
	}
	var undone []effect
	for _, g := range goals {
		landed := false
		for i := max(begin, 0); i <= last; i++ {
			if t.meets(t.tips[i], g) {
				landed = true
			} else if landed && i >= first {
				undone = append(undone, g.effect)
				break
			}
		}
	}
	return undone
}

// namesRevert reports whether a reason names a commit on trunk that undid one of the effects.
func (t *trial) namesRevert(reason string, undone []effect) bool {
	for id := range t.trunk {
		if strings.Contains(reason, id.Short()) && slices.ContainsFunc(undone, t.commits[id].effect.opposes) {
			return true
		}
	}
	return false
}
