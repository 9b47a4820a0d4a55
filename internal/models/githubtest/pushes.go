package githubtest

import (
	"cmp"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// headLag is how many reads of a pull request show its old head after a push with git.
const headLag = 1

// merging is what GitHub knows of a pull request's branches, and of its merge.
type merging struct {
	// branchAt and baseAt are where its branch and its base were last found.
	branchAt, baseAt entity.SHA
	// unseenFor counts the reads that have missed a push.
	unseenFor int
	// baseModified is set from another pull request's merge until this one's is first tried.
	baseModified bool

	mergedAs entity.SHA
	mergedAt *gh.Timestamp
}

// noticeDeletions closes a pull request whose branch or base has been deleted with git.
func (p *Pull) noticeDeletions() {
	if s, r := &p.state, p.repo; !s.Closed && (p.baseAt != "" && r.QuickHead(s.Base) == "" || !s.Fork && p.branchAt != "" && r.QuickHead(s.Branch) == "") {
		s.Closed, p.updated = true, now()
	}
}

// noticePush is called for each read of a pull request, and takes in a push to its branch late.
// If the base has the new head by then, the pull request has no commits, and is closed unmerged.
func (p *Pull) noticePush() {
	if p.noticeDeletions(); p.state.Closed || p.state.Fork || p.branchAt == "" {
		return
	}
	head := p.repo.QuickHead(p.state.Branch)
	if head == p.branchAt || head == p.state.Head || head == "" {
		p.branchAt, p.unseenFor = cmp.Or(head, p.branchAt), 0
		return
	}
	if p.unseenFor++; p.unseenFor <= headLag {
		return
	}
	if !p.repo.Contains(string(head), p.state.Head) {
		p.addEvent(Bot, "head_ref_force_pushed", nil)
	}
	p.state.Head, p.branchAt, p.unseenFor, p.updated = head, head, 0, now()
	p.writeRef()
	p.dismissStale()
	p.state.Closed = p.repo.Contains(p.state.Base, head)
}

func (p *Pull) markMerged(as entity.SHA) {
	p.state.Closed, p.state.Merged, p.updated = true, true, now()
	p.mergedAs, p.mergedAt = as, &gh.Timestamp{Time: p.updated}
}
