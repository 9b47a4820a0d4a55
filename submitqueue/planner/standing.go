package planner

import "slices"

// A Wait is what keeps a pending change from landing.
type Wait string

// The things that a change may wait for.
const (
	// ForWorker: no build has the change yet.
	ForWorker Wait = "worker"
	// ForBuild: Build is running.
	ForBuild Wait = "build"
	// ForRetry: the change has failed alone, and Build tries it again.
	ForRetry Wait = "retry"
	// ForOthers: Build passed, and the change waits for others to land.
	ForOthers Wait = "others"
	// ForVerdict: Build failed, and whose fault that was is not known yet.
	ForVerdict Wait = "verdict"
	// ForConflict: in Build, the change did not apply on top of pending ones.
	ForConflict Wait = "conflict"
	// ForTrunkCheck: the change has failed alone, and Build tries trunk bare.
	ForTrunkCheck Wait = "trunk_check"
	// ForGreenTrunk: the change has failed alone, but so has trunk, in Build.
	ForGreenTrunk Wait = "green_trunk"
	// ForResume: the change would land, but the queue is paused.
	ForResume Wait = "resume"
	// ForPush: the change is in this push or the next.
	ForPush Wait = "push"
)

// Standing says where a pending change is, and which build to look at.
type Standing struct {
	Wait  Wait    `json:"wait"`
	Build BuildID `json:"build,omitempty"`
	// TryOnTrunk is set, until the next Plan, when one of the change's Rivals may have
	// landed. The caller should then try to apply the change to trunk, which takes no
	// worker, and withdraw it if that fails. If the caller does not, the change's next
	// build finds the conflict.
	TryOnTrunk bool `json:"try_on_trunk,omitempty"`
}

func (s *State) updateStandings(in Input, future *State, ready []ChangeID) {
	failures := s.FailuresAlone()
	standings := make(map[ChangeID]Standing, len(s.Builds))
	for _, b := range s.Builds {
		for _, id := range b.Scope {
			wait := ForBuild
			switch {
			case b.Outcome == Running && failures[id] > 0:
				wait = ForRetry
			case b.Outcome == Running:
			case standings[id].Wait == ForBuild || standings[id].Wait == ForRetry:
				continue
			case b.Outcome == Passed:
				wait = ForOthers
			case b.Outcome == Unbuildable:
				wait = ForConflict
			default:
				wait = ForVerdict
			}
			standings[id] = Standing{Wait: wait, Build: b.ID}
		}
	}
	for id, n := range failures {
		switch {
		case n <= in.Retries || future.Trunk.Health == Green:
			// What is ready to land may prove trunk green, and then it gets no check.
		case s.Trunk.Health == Red:
			standings[id] = Standing{Wait: ForGreenTrunk, Build: s.Trunk.Check}
		case s.Trunk.Health == Unknown:
			standings[id] = Standing{Wait: ForTrunkCheck, Build: s.Trunk.Check}
		}
	}
	for _, id := range ready {
		standing := Standing{Wait: ForPush, Build: standings[id].Build}
		if in.Paused {
			standing.Wait = ForResume
		}
		standings[id] = standing
	}

	for _, c := range s.Changes {
		standing, ok := standings[c.ID]
		if !ok {
			standing.Wait = ForWorker
		}
		standing.TryOnTrunk = slices.Contains(s.tryOnTrunk, c.ID)
		if standing != c.Standing || standing.TryOnTrunk {
			c.Standing = standing
			s.undelivered.Moved = append(s.undelivered.Moved, c.ID)
		}
	}
	s.tryOnTrunk = nil
}
