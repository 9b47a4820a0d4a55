package search

import (
	"maps"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// maxTargets bounds the builds that one breakage can cause. Any further target keeps the
// green commit that it had.
const maxTargets = 32

// Config holds the settings of the search.
type Config struct {
	Workers int
	// Retries is how many more times a commit must fail before its failure is confirmed, or
	// [planner.AutoRetries]. With 0, a commit is blamed with no control.
	Retries int
	// Targets are those known to exist before any commit has affected them.
	Targets    planner.Targets
	AutoRevert bool
}

// A Decision is what the caller must now do and announce. The State already assumes it.
type Decision struct {
	Start, Stop []Build
	// Red or Recovered is set when trunk has just turned red or green, to the commit that
	// showed it.
	Red, Recovered *Commit
	// Culprits are to be announced, and Reverts to be reverted. A commit appears in each
	// list in one Decision only.
	Culprits, Reverts []Commit
}

// Plan decides what to do about the commits and results that the State has been given.
func (s *State) Plan(c Config) Decision {
	if len(s.Commits) == 0 {
		return Decision{}
	}
	p := planning{State: s, Config: c, pullMerge: none, failuresToBlame: s.failuresToBlame(c.Retries)}
	for i, c := range s.Commits {
		if c.PullMerge {
			p.pullMerge = i
		}
	}
	whole := p.bisect(planner.Everything)
	p.updateHealth(whole)
	bisections := p.updateTargets(whole)
	for _, b := range bisections {
		p.blame(b, whole.red)
	}
	p.stopMoot(bisections)
	p.assignWorkers(whole, len(s.Commits)-1)
	for _, b := range bisections[1:] {
		p.assignWorkers(b, whole.red)
	}
	s.Commits = s.Commits[max(0, whole.green-keptBeforeGreen):]
	return p.Decision
}

// planning is the working state of one call of Plan.
type planning struct {
	*State
	Config
	Decision
	// pullMerge is the index of the newest [Commit.PullMerge], or none. A commit before it
	// may lack some of what has been on trunk.
	pullMerge       int
	failuresToBlame int
}

// updateHealth notes that trunk has turned red or green. A force-push that removes the red
// commits is not yet a recovery, because the commits that it brings have not been built.
func (p *planning) updateHealth(whole bisection) {
	switch {
	case !p.State.Red && whole.red != none:
		p.State.Red, p.Decision.Red = true, new(p.Commits[whole.red])
	case p.State.Red && whole.red == none && whole.green != none && whole.green >= p.pullMerge:
		green, before := p.Commits[whole.green], p.Green[planner.Everything]
		if green.ID == p.Tip() || (before != "" && green.ID != before) {
			p.State.Red, p.Recovered = false, &green
		}
	}
}

// updateTargets brings Green up to date. It returns the bisection of the whole suite, and
// then those of the targets that need builds of their own.
func (p *planning) updateTargets(whole bisection) []bisection {
	if p.Green == nil {
		p.Green = map[planner.Target]entity.SHA{}
	}
	targets := append([]planner.Target{planner.Everything}, p.Targets...)
	for _, c := range p.Commits[max(0, whole.green):] {
		targets = append(targets, c.Affects...)
	}
	for _, target := range targets {
		p.Green[target] = p.GreenFor(target)
	}
	bisections := []bisection{whole}
	for _, target := range slices.Sorted(maps.Keys(p.Green)) {
		b := p.bisect(target)
		if i := b.newestGreen(); i != none && p.supersedes(i, p.Green[target]) {
			p.Green[target] = p.Commits[i].ID
		}
		mayBeBroken := b.changed(whole.green, whole.red) || b.firstFailed != none
		if mayBeBroken && whole.red != none && target != planner.Everything && len(bisections) <= maxTargets {
			bisections = append(bisections, b)
		}
	}
	return bisections
}

// supersedes reports whether commit i contains the green commit, and so may replace it. A
// pull merge may have taken the green commit out of the first-parent history.
func (p *planning) supersedes(i int, green entity.SHA) bool {
	if green == "" || i >= p.pullMerge {
		return true
	}
	at := p.Index(green)
	return at != none && at <= i
}

// blame names the bisection's culprit, if it has one. red is the newest commit at which the
// whole suite is confirmed to fail. The culprit is reverted only once that shows that the
// commits which had already followed it are not a fix.
func (p *planning) blame(b bisection, red int) {
	i := b.culprit()
	if i == none {
		return
	}
	c := &p.Commits[i]
	if c.Blame == nil {
		c.Blame = &Blame{Target: b.target, Later: len(p.Commits) - 1 - i}
		p.Culprits = append(p.Culprits, *c)
	}
	stillBroken := red >= min(i+c.Blame.Later, len(p.Commits)-1) && !b.changed(b.red, red)
	if p.AutoRevert && stillBroken && !c.PullMerge && !c.Blame.Reverted {
		c.Blame.Reverted = true
		p.Reverts = append(p.Reverts, *c)
	}
}

// stopMoot stops the builds whose results no bisection needs any more.
func (p *planning) stopMoot(bisections []bisection) {
	p.Running = slices.DeleteFunc(p.Running, func(build Build) bool {
		i := p.Index(build.Commit)
		moot := !slices.ContainsFunc(bisections, func(b bisection) bool { return b.target == build.Target && b.needs(i) })
		if moot {
			p.Stop = append(p.Stop, build)
		}
		return moot
	})
}

// assignWorkers gives the free workers builds of one target, at commits up to head.
//
// The search for a culprit comes before newer commits, or a steady stream of those would
// starve it. But if there are several workers, one of them builds newer commits, in case
// one is a fix.
func (p *planning) assignWorkers(b bisection, head int) {
	newer := b.newer(head)
	if len(b.midpoints(1)) == 0 {
		p.start(b, newer)
		return
	}
	if p.Workers > 1 && !p.runningBetween(b, b.red, len(p.Commits)) {
		p.start(b, newer[:min(1, len(newer))])
	}
	if !p.runningBetween(b, b.green, b.firstFailed) {
		p.start(b, b.midpoints(max(0, p.Workers-len(p.Running))))
	}
}

// runningBetween reports whether the target is being built at a commit strictly between two.
func (p *planning) runningBetween(b bisection, after, before int) bool {
	return slices.ContainsFunc(p.Running, func(build Build) bool {
		i := p.Index(build.Commit)
		return build.Target == b.target && after < i && i < before
	})
}

func (p *planning) start(b bisection, commits []int) {
	for _, i := range commits {
		if len(p.Running) >= p.Workers || b.blocked(i) || p.runningBetween(b, i-1, i+1) {
			continue
		}
		p.LastBuild++
		build := Build{Number: p.LastBuild, Commit: p.Commits[i].ID, Target: b.target, Base: p.Commits[i].ID}
		if b.green != none {
			build.Base = p.Commits[b.green].ID
		}
		p.Running, p.Start = append(p.Running, build), append(p.Start, build)
	}
}
