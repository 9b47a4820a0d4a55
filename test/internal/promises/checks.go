package promises

import (
	"maps"
	"slices"
	"strings"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

func (r request) is(s entity.Status) bool { return entity.Status(r.Status) == s }

// checkGreen: the queue moves trunk only forward, and only to a tree that has passed
// under the build settings in force.
func (t *trial) checkGreen() {
	for i, m := range t.moves {
		if !m.pushed {
			continue
		}
		if !t.descends(m.to, m.from) {
			t.object(Green, "trunk was rewritten from %s to %s", m.from.Short(), m.to.Short())
			continue
		}
		// Commits that change nothing need no build.
		if t.config.NoBuildRecords || t.commits[m.to].tree == t.commits[m.from].tree {
			continue
		}
		var passedUnder []Settings
		for _, b := range t.builds {
			if b.exit == 0 && b.tree == t.commits[m.to].tree && b.moves <= i {
				passedUnder = append(passedUnder, b.settings)
			}
		}
		if inForce := t.settingsAt(Moment(i)); len(passedUnder) == 0 {
			t.object(Green, "trunk moved to %s, and no build had passed on that tree", m.to.Short())
		} else if !slices.Contains(passedUnder, inForce) {
			t.object(Green, "trunk moved to %s under the build settings %d, and that tree had passed only under settings %d", m.to.Short(), inForce, passedUnder[0])
		}
	}
	for _, r := range t.requests {
		if r.is(entity.Landed) && t.submissions[r.Id].Bad {
			t.object(Green, "%s landed, and no build of it can pass", r.Id)
		}
	}
	for _, problem := range t.audit.Problems {
		t.object(Green, "the queue's own audit objects to %s: %s", entity.SHA(problem.Commit).Short(), problem.Text)
	}
}

// checkExact: what landed is what was submitted, whole and once, and nothing else did.
func (t *trial) checkExact() {
	if len(t.submissions) == 0 {
		return
	}
	parts := map[entity.SHA][]*commit{} // by the commit that carries them
	reverts := map[entity.SHA]bool{}    // the commits that do just what a landed revert asked for
	for _, r := range t.requests {
		s, known := t.submissions[r.Id]
		if !known {
			t.object(Exact, "%s was never submitted", r.Id)
			continue
		}
		if len(s.Reverts) > 0 {
			if c := t.commits[entity.SHA(r.Commit)]; c != nil && r.is(entity.Landed) && maps.Equal(c.effect, t.goalOfSubmission(s).effect) {
				reverts[c.id] = true
			}
			continue
		}
		if pinned, head := entity.SHA(r.Changes[len(r.Changes)-1].Head), s.Commits[len(s.Commits)-1]; pinned != head {
			t.object(Exact, "%s is pinned to %s, and %s was submitted", r.Id, pinned.Short(), head.Short())
		}
		if !r.is(entity.Landed) {
			continue
		}
		for _, id := range s.Commits {
			carriers := t.carriers(id)
			if len(carriers) != 1 {
				t.object(Exact, "%s landed, and trunk has its commit %q %d times", r.Id, t.commits[id].subject(), len(carriers))
			}
			for _, c := range carriers {
				if !slices.Contains(parts[c.id], t.commits[id]) {
					parts[c.id] = append(parts[c.id], t.commits[id])
				}
			}
		}
	}

	seen := map[entity.SHA]bool{}
	for _, m := range t.moves {
		t.reach(m.from, seen)
		for _, c := range t.reach(m.to, seen) {
			switch {
			case !m.pushed || reverts[c.id]:
			case len(c.parents) < 2:
				t.checkCopy(c, parts[c.id])
			default:
				t.checkMerge(c)
			}
		}
	}
}

// checkMerge requires a merge to do to trunk just what the commits that it brings do.
func (t *trial) checkMerge(merge *commit) {
	before, sum := map[entity.SHA]bool{}, effect{}
	t.reach(merge.parents[0], before)
	for _, c := range t.reach(merge.id, before) {
		if len(c.parents) < 2 {
			sum.include(c.effect)
		}
	}
	if !maps.Equal(merge.effect, sum) {
		t.object(Exact, "the merge %s changes other lines than its commits do", merge.id.Short())
	}
}

// checkCopy compares a commit that the queue pushed with those that it stands for.
func (t *trial) checkCopy(c *commit, parts []*commit) {
	if len(parts) == 0 {
		t.object(Exact, "%s (%q) was pushed, and belongs to no landed request", c.id.Short(), c.subject())
		return
	}
	if c.author != parts[0].author {
		t.object(Exact, "%s has the author %q in place of %q", c.id.Short(), c.author, parts[0].author)
	}
	sum := effect{}
	for _, part := range parts {
		if !strings.Contains(c.message, part.message) || (len(parts) == 1 && c.message != part.message) {
			t.object(Exact, "%s has the message %q in place of %q", c.id.Short(), c.message, part.message)
		}
		sum.include(part.effect)
	}
	if !maps.Equal(c.effect, sum) {
		t.object(Exact, "%s (%q) changes other lines than were submitted", c.id.Short(), c.subject())
	}
}

// checkFair: a request ends unlanded only by its own fault, or because it was withdrawn.
func (t *trial) checkFair() {
	for _, r := range t.requests {
		s, known := t.submissions[r.Id]
		_, withdrawn := t.verdicts[r.Id]
		switch {
		case !known:
		case r.is(entity.Rejected) && !s.Bad && !t.conflicts(s) && len(t.undone(r.Id)) == 0:
			t.object(Fair, "%s was rejected for no fault of its own: %s", r.Id, r.Reason)
		case r.is(entity.Errored):
			t.object(Fair, "%s ended in an error: %s", r.Id, r.Reason)
		case r.is(entity.Cancelled) && !withdrawn && !t.standsOnUnlanded(r.Id):
			t.object(Fair, "%s was cancelled, and nobody withdrew it: %s", r.Id, r.Reason)
		}
	}
}

func (t *trial) conflicts(s Submission) bool {
	return slices.ContainsFunc(s.Rivals, func(rival entity.SHA) bool { return len(t.carriers(rival)) > 0 })
}

func (t *trial) standsOnUnlanded(id string) bool {
	commits := t.submissions[id].Commits
	return slices.ContainsFunc(t.requests, func(lower request) bool {
		below := t.submissions[lower.Id].Commits
		return !lower.is(entity.Landed) && len(below) > 0 && len(commits) > 0 && slices.Contains(commits[:len(commits)-1], below[len(below)-1])
	})
}

// checkTrue: every request ends, once, and as git has it.
func (t *trial) checkTrue() {
	listed, landed := map[string]bool{}, map[entity.SHA]bool{}
	for _, r := range t.requests {
		listed[r.Id] = true
		for _, id := range t.submissions[r.Id].Commits {
			landed[id] = landed[id] || r.is(entity.Landed)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(t.submissions)) {
		if !listed[id] {
			t.object(True, "%s was accepted, and is lost", id)
		}
	}
	for _, r := range t.requests {
		t.checkEnding(r)
		// Another request may have brought the same commits.
		for _, id := range t.submissions[r.Id].Commits {
			if !landed[id] && len(t.carriers(id)) > 0 {
				t.object(True, "%s is %s, and its commit %q is on trunk", r.Id, r.Status, t.commits[id].subject())
			}
		}
	}
	for _, dead := range t.deadLetters {
		t.object(True, "a message to %s was given up on: %s", dead.Topic, dead.Cause)
	}
}

func (t *trial) checkEnding(r request) {
	if !entity.Status(r.Status).Terminal() {
		t.object(True, "%s is stuck at %s: %s", r.Id, r.Status, r.Reason)
		return
	}
	first := slices.IndexFunc(r.events, func(e *pb.Event) bool { return entity.Status(e.Request.Status).Terminal() })
	if first < 0 || slices.ContainsFunc(r.events[first:], func(e *pb.Event) bool { return e.Request.Status != r.Status }) {
		t.object(True, "%s is %s, and its history does not end that way once and for all", r.Id, r.Status)
	}
	if t.verdicts[r.Id] == verdictCancelled && !r.is(entity.Cancelled) {
		t.object(True, "%s is %s, and its caller was told that it was cancelled", r.Id, r.Status)
	}
	commit, commits := entity.SHA(r.Commit), t.submissions[r.Id].Commits
	switch {
	case !r.is(entity.Landed):
		if commit != "" {
			t.object(True, "%s is %s, and names %s as its commit", r.Id, r.Status, commit.Short())
		}
	case !t.trunk[commit]:
		t.object(True, "%s landed as %q, which is not on trunk", r.Id, commit.Short())
	case len(t.submissions[r.Id].Reverts) > 0:
		t.checkInEffect(r)
	case len(commits) > 0:
		t.checkInEffect(r)
		// It is the last commit's carrier, or the merge of that.
		own := append([]entity.SHA{commit}, t.commits[commit].parents[min(1, len(t.commits[commit].parents)):]...)
		if !slices.ContainsFunc(t.carriers(commits[len(commits)-1]), among(own)) {
			t.object(True, "%s landed as %s, which is another's commit", r.Id, commit.Short())
		}
	}
}

func among(ids []entity.SHA) func(*commit) bool {
	return func(c *commit) bool { return slices.Contains(ids, c.id) }
}

// checkExplained: at every step there was a reason, and the build to open bears it out.
func (t *trial) checkExplained() {
	for _, r := range t.requests {
		for _, e := range append(slices.Clip(r.events), &pb.Event{Request: r.Request}) {
			if then := (request{Request: e.Request}); (then.Reason == "") != then.is(entity.Landed) {
				t.object(Explained, "%s was %s with the reason %q", r.Id, then.Status, then.Reason)
			}
		}
		if len(r.explanation.Lines) == 0 {
			t.object(Explained, "%s has no explanation", r.Id)
		}
		s, known := t.submissions[r.Id]
		if known && r.is(entity.Rejected) && !s.Bad && !t.conflicts(s) {
			if undone := t.undone(r.Id); len(undone) > 0 && !t.namesRevert(r.Reason, undone) {
				t.object(Explained, "%s holds a reverted commit, and the reason for its rejection does not name the revert: %s", r.Id, r.Reason)
			}
		}
		if !known || t.config.NoBuildRecords {
			continue
		}
		b := r.explanation.Build
		switch {
		case t.rejectedForFailure(r) && !t.ran(b.GetNumber(), false):
			t.object(Explained, "%s was rejected, and the build to open (%d) did not fail", r.Id, b.GetNumber())
		case r.is(entity.Landed) && b != nil && !t.ran(b.Number, true) && !t.ran(b.SameAs, true):
			t.object(Explained, "%s landed, and the build to open (%d) did not pass", r.Id, b.Number)
		}
	}
}

// rejectedForFailure reports whether a bad request was rejected, and not for a conflict.
func (t *trial) rejectedForFailure(r request) bool {
	s := t.submissions[r.Id]
	return r.is(entity.Rejected) && s.Bad && !t.conflicts(s)
}

func (t *trial) ran(number int64, passed bool) bool {
	return slices.ContainsFunc(t.builds, func(b build) bool { return b.number == number && (b.exit == 0) == passed })
}
