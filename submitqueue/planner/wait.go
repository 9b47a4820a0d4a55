package planner

import "slices"

// A WaitReason is what keeps a pending change from landing.
type WaitReason string

// The things that a change may wait for.
const (
	// ForWorker: no build has the change yet.
	ForWorker WaitReason = "worker"
	// ForBuild: Build is running.
	ForBuild WaitReason = "build"
	// ForRetry: the change has failed alone, and Build tries it again.
	ForRetry WaitReason = "retry"
	// ForOthers: Build passed, and the change waits for others to land.
	ForOthers WaitReason = "others"
	// ForVerdict: Build failed, and whose fault that was is not known yet.
	ForVerdict WaitReason = "verdict"
	// ForConflict: in Build, the change did not apply on top of pending ones.
	ForConflict WaitReason = "conflict"
	// ForTrunkCheck: the change has failed alone, and Build tries trunk bare.
	ForTrunkCheck WaitReason = "trunk_check"
	// ForGreenTrunk: the change has failed alone, but so has trunk, in Build.
	ForGreenTrunk WaitReason = "green_trunk"
	// ForResume: the change would land, but the queue is paused.
	ForResume WaitReason = "resume"
	// ForPush: the change is in this push or the next.
	ForPush WaitReason = "push"
)

// Wait says where a pending change is, and which build to look at.
type Wait struct {
	Reason WaitReason `json:"wait"`
	Build  BuildID    `json:"build,omitempty"`
	// TryOnTrunk is set, until the next Plan, when one of the change's CollidedWith may have
	// landed. The caller should then try to apply the change to trunk, which takes no
	// worker, and withdraw it if that fails. If the caller does not, the change's next
	// build finds the conflict.
	TryOnTrunk bool `json:"try_on_trunk,omitempty"`
}

func (s *State) updateWaits(in Input, future *State, ready []ChangeID) {
	failures := s.FailuresAlone()
	standings := make(map[ChangeID]Wait, len(s.Builds))
	for _, b := range s.Builds {
		for _, id := range b.Scope {
			wait := ForBuild
			switch {
			case b.Outcome == Running && failures[id] > 0:
				wait = ForRetry
			case b.Outcome == Running:
			case standings[id].Reason == ForBuild || standings[id].Reason == ForRetry:
				continue
			case b.Outcome == Passed:
				wait = ForOthers
			case b.Outcome == Unbuildable:
				wait = ForConflict
			default:
				wait = ForVerdict
			}
			standings[id] = Wait{Reason: wait, Build: b.ID}
		}
	}
	for id, n := range failures {
		switch {
		case n <= in.Retries || future.Trunk.Health == Green:
			// What is ready to land may prove trunk green, and then it gets no check.
		case s.Trunk.Health == Red:
			standings[id] = Wait{Reason: ForGreenTrunk, Build: s.Trunk.Check}
		case s.Trunk.Health == Unknown:
			standings[id] = Wait{Reason: ForTrunkCheck, Build: s.Trunk.Check}
		}
	}
	for _, id := range ready {
		standing := Wait{Reason: ForPush, Build: standings[id].Build}
		if in.Paused {
			standing.Reason = ForResume
		}
		standings[id] = standing
	}

	for _, c := range s.Changes {
		standing, ok := standings[c.ID]
		if !ok {
			standing.Reason = ForWorker
		}
		standing.TryOnTrunk = slices.Contains(s.tryOnTrunk, c.ID)
		if standing != c.Wait || standing.TryOnTrunk {
			c.Wait = standing
			s.undelivered.WaitChanged = append(s.undelivered.WaitChanged, c.ID)
		}
	}
	s.tryOnTrunk = nil
}
