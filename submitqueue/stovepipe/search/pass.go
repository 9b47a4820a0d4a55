package search

import (
	"maps"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// maxTargets bounds the builds that one breakage can cause. Further targets stay
// green where they were.
const maxTargets = 32

// Config is how a trunk is searched.
type Config struct {
	Workers int
	// Retries is how many further tries it takes to believe a failure.
	Retries int
	// Targets are those known to exist before any commit has affected them.
	Targets    planner.Targets
	AutoRevert bool
}

// A Decision is what one pass asks for, and its news.
type Decision struct {
	Start []Order
	Stop  []Build
	// Red and Recovered are the commit that shows it, when trunk has just turned.
	Red, Recovered *Commit
	// Culprits and Reverts each have a commit in one pass only.
	Culprits, Reverts []Commit
}

// An Order is a build to start.
type Order struct {
	Build
	// Base is where its target last passed, or else the commit itself.
	Base entity.SHA
}

// Pass draws the conclusions of all that the state has been told, and notes in it
// that the decision has been carried out.
func (s *State) Pass(c Config) Decision {
	if len(s.Commits) == 0 {
		return Decision{}
	}
	p := pass{State: s, Config: c, rejoined: s.rejoined()}
	whole := newTrack(s.Commits, planner.Everything, c.Retries)
	p.judge(whole)
	tracks := p.survey(whole)
	for _, t := range tracks {
		p.blame(t, whole.red)
	}
	p.stop(tracks)
	p.advance(whole, len(s.Commits)-1)
	for _, t := range tracks[1:] {
		p.advance(t, whole.red)
	}
	s.Commits = s.Commits[max(0, whole.green-memory):]
	return p.Decision
}

type pass struct {
	*State
	Config
	Decision
	// A commit before rejoined may lack some of what has been on trunk.
	rejoined int
}

// judge notes trunk turning red or green. A force-push that only removes the red
// commits proves nothing of those that it brings.
func (p *pass) judge(whole track) {
	switch {
	case !p.State.Red && whole.red != none:
		p.State.Red, p.Decision.Red = true, new(p.Commits[whole.red])
	case p.State.Red && whole.red == none && whole.green != none && whole.green >= p.rejoined:
		green, before := p.Commits[whole.green], p.Green[planner.Everything]
		if green.ID == p.Tip() || (before != "" && green.ID != before) {
			p.State.Red, p.Recovered = false, &green
		}
	}
}

// survey brings Green up to date. It returns the tracks to build on, whole first.
func (p *pass) survey(whole track) []track {
	if p.Green == nil {
		p.Green = map[planner.Target]entity.SHA{}
	}
	heard := append([]planner.Target{planner.Everything}, p.Targets...)
	for _, c := range p.Commits[max(0, whole.green):] {
		heard = append(heard, c.Affects...)
	}
	for _, target := range heard {
		if _, known := p.Green[target]; !known {
			p.Green[target] = p.Green[planner.Everything]
		}
	}
	tracks := []track{whole}
	for _, target := range slices.Sorted(maps.Keys(p.Green)) {
		t := newTrack(p.Commits, target, p.Retries)
		if i := t.newestGreen(); i != none && p.supersedes(i, p.Green[target]) {
			p.Green[target] = p.Commits[i].ID
		}
		unsettled := t.changed(whole.green, whole.red) || t.first != none
		if unsettled && whole.red != none && target != planner.Everything && len(tracks) <= maxTargets {
			tracks = append(tracks, t)
		}
	}
	return tracks
}

// supersedes reports whether the commit at i may take over from a green one, which
// a merge may have put off the line.
func (p *pass) supersedes(i int, green entity.SHA) bool {
	if green == "" || i >= p.rejoined {
		return true
	}
	at := p.Index(green)
	return at != none && at <= i
}

// blame names the track's culprit. Its revert waits until the commits that had
// already followed it have been seen not to mend it.
func (p *pass) blame(t track, red int) {
	i := t.culprit()
	if i == none {
		return
	}
	c := &p.Commits[i]
	if c.Blame == nil {
		c.Blame = &Blame{Target: t.target, Later: len(p.Commits) - 1 - i}
		p.Culprits = append(p.Culprits, *c)
	}
	if p.AutoRevert && !c.Rejoins && !c.Blame.Reverted && red >= min(i+c.Blame.Later, len(p.Commits)-1) && !t.changed(t.red, red) {
		c.Blame.Reverted = true
		p.Reverts = append(p.Reverts, *c)
	}
}

func (p *pass) stop(tracks []track) {
	p.Running = slices.DeleteFunc(p.Running, func(b Build) bool {
		i := p.Index(b.Commit)
		moot := !slices.ContainsFunc(tracks, func(t track) bool { return t.target == b.Target && t.needs(i) })
		if moot {
			p.Stop = append(p.Stop, b)
		}
		return moot
	})
}

// advance spends free workers on a track whose newest commit of interest is head.
//
// A search comes first, or a stream of commits would starve it. But if there are
// several workers, one of them keeps looking ahead for a fix.
func (p *pass) advance(t track, head int) {
	searching := len(t.probes(1)) > 0
	if searching && p.Workers > 1 && !p.busy(t, t.red, len(p.Commits)) {
		newest := append(t.doubted(), t.ahead(head)...)
		p.start(t, newest[:min(1, len(newest))])
	}
	if searching && !p.busy(t, t.green, t.first) {
		p.start(t, t.probes(max(0, p.Workers-len(p.Running))))
	}
	if !searching {
		p.start(t, append(t.doubted(), t.ahead(head)...))
	}
}

// busy reports whether the track has a build running between two places.
func (p *pass) busy(t track, after, before int) bool {
	return slices.ContainsFunc(p.Running, func(b Build) bool {
		i := p.Index(b.Commit)
		return b.Target == t.target && after < i && i < before
	})
}

func (p *pass) start(t track, places []int) {
	for _, i := range places {
		c := p.Commits[i]
		if len(p.Running) >= p.Workers || t.blocked(i) || p.busy(t, i-1, i+1) {
			continue
		}
		p.LastBuild++
		order := Order{Build: Build{Number: p.LastBuild, Commit: c.ID, Target: t.target}, Base: c.ID}
		if t.green != none {
			order.Base = p.Commits[t.green].ID
		}
		p.Running, p.Start = append(p.Running, order.Build), append(p.Start, order)
	}
}
