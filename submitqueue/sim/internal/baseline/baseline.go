// Package baseline holds models of well-known merge queue designs, for the
// simulator to compare the production policy with. They run under the same rule
// and see the same scores. All land conflicting changes in order of arrival, and
// none knows of stacks, text conflicts or a red trunk, which traces do not have.
package baseline

import (
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// inOrder implements Land for every baseline that embeds it.
type inOrder struct{}

// Land picks a passed build that assumes nothing and overtakes nobody.
func (inOrder) Land(s *planner.State, in planner.Input) []planner.ChangeID {
	in.FIFO = true
	for _, b := range s.Builds {
		if b.Outcome == planner.Passed && len(b.Applied) == len(b.Scope) && b.Current() {
			if _, err := s.MayLand(in.Config, b.Applied); err == nil {
				return b.Applied
			}
		}
	}
	return nil
}

// lanes lists, for each target, the changes that were added and affect it.
type lanes map[planner.Target][]planner.ChangeID

func (l lanes) add(c *planner.Change) {
	for _, t := range c.Targets {
		l[t] = append(l[t], c.ID)
	}
}

// conflicting returns the changes that share any of the targets, oldest first.
func (l lanes) conflicting(targets planner.Targets) []planner.ChangeID {
	ids := slices.Clone(l[planner.Everything])
	if targets.All() {
		for _, lane := range l {
			ids = append(ids, lane...)
		}
	} else {
		for _, t := range targets {
			ids = append(ids, l[t]...)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// A scheduler is a baseline's working state for one call of Schedule. It indexes the
// builds that are still current by the first change in their scope, and collects the
// builds that the baseline wants.
type scheduler struct {
	state   *planner.State
	builds  map[planner.ChangeID][]*planner.Build
	kept    map[planner.BuildID]bool
	start   []planner.Proposal
	retries int
	free    int // workers
}

func newScheduler(s *planner.State, cfg planner.Config) *scheduler {
	b := &scheduler{state: s, builds: map[planner.ChangeID][]*planner.Build{}, kept: map[planner.BuildID]bool{}, free: cfg.Workers, retries: cfg.Retries}
	for i := range s.Builds {
		if build := &s.Builds[i]; build.Current() && len(build.Scope) > 0 {
			b.builds[build.Scope[0]] = append(b.builds[build.Scope[0]], build)
		}
	}
	return b
}

// tries counts the builds of scope on top of base by outcome, and returns the one
// that is running, if any.
func (b *scheduler) tries(base, scope []planner.ChangeID) (passed, failed int, running planner.BuildID) {
	for _, build := range b.builds[scope[0]] {
		if !slices.Equal(build.Scope, scope) || !slices.Equal(build.Applied[:len(build.Applied)-len(scope)], base) {
			continue
		}
		switch build.Outcome {
		case planner.Running:
			running = build.ID
		case planner.Passed:
			passed++
		default:
			failed++
		}
	}
	return passed, failed, running
}

// want gives a worker to scope on top of base, unless that has passed or has
// used up its retries.
func (b *scheduler) want(base, scope []planner.ChangeID) {
	switch passed, failed, running := b.tries(base, scope); {
	case running != 0:
		b.kept[running] = true
		b.free--
	case passed == 0 && failed <= b.retries:
		b.start = append(b.start, planner.Proposal{Applied: slices.Concat(base, scope), Scope: len(scope)})
		b.free--
	}
}

// schedule stops whatever was not wanted.
func (b *scheduler) schedule() planner.Schedule {
	stop := slices.DeleteFunc(b.state.Running(), func(id planner.BuildID) bool { return b.kept[id] })
	return planner.Schedule{Start: b.start, Stop: stop}
}
