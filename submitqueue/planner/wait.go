package planner

import "slices"

// A WaitReason says what keeps a pending change from landing.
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
	// ForControl: the change has failed alone in Build, and is tried again once a build without it has passed.
	ForControl WaitReason = "control"
	// ForTrunkCheck: the change has failed alone, and Build tests trunk by itself.
	ForTrunkCheck WaitReason = "trunk_check"
	// ForGreenTrunk: the change has failed alone or was cut short, but trunk failed too, in Build.
	ForGreenTrunk WaitReason = "green_trunk"
	// ForTrial: Build was cut short, and trials will show whether the change was the cause.
	ForTrial WaitReason = "trial"
	// ForResume: the change would land, but the queue is paused.
	ForResume WaitReason = "resume"
	// ForUnfreeze: the change would land, but the queue is frozen.
	ForUnfreeze WaitReason = "unfreeze"
	// ForPush: the change is in this push or the next.
	ForPush WaitReason = "push"
)

// A Wait says what a pending change waits for, and which build that concerns.
type Wait struct {
	Reason WaitReason `json:"wait"`
	Build  BuildID    `json:"build,omitempty"`
	// Failure is the latest build that failed with the change as its only unlanded change.
	Failure BuildID `json:"failure,omitempty"`
	// Overran is set while Build is running and has overrun.
	Overran bool `json:"overran,omitempty"`
	// FrozenBelow is set for a hotfix that a freeze holds, to the change that it is stacked on
	// and that is not a hotfix.
	FrozenBelow ChangeID `json:"frozen_below,omitempty"`
	// TryOnTrunk is set, until the next Plan, when one of the changes in [Change.CollidedWith]
	// may have landed. The caller should then try to apply the change to trunk, which takes no
	// worker, and withdraw it if that fails. If the caller does not, the change's next build
	// finds the conflict.
	TryOnTrunk bool `json:"try_on_trunk,omitempty"`
}

// held reports whether the change has passed, and only a pause or a freeze keeps it from landing.
func (w Wait) held() bool { return w.Reason == ForResume || w.Reason == ForUnfreeze }

// updateWaits sets the Wait of every change, and notes those that have changed. The ready
// changes are landing or could, and future is the queue as it will be after them.
func (s *State) updateWaits(in Input, future *State, ready []ChangeID) {
	cases := s.Cases(in.Config)
	waits, landing := make(map[ChangeID]Wait, len(s.Builds)), Flatten(s.Landing)
	for _, b := range s.Builds {
		for _, id := range b.Scope {
			reason := ForBuild
			switch {
			case b.Outcome == Running && cases[id].Failures > 0:
				reason = ForRetry
			case b.Outcome == Running:
			case waits[id].Reason == ForBuild || waits[id].Reason == ForRetry:
				continue
			case b.Outcome == Passed:
				reason = ForOthers
			case b.Outcome == Unbuildable:
				reason = ForConflict
			default:
				reason = ForVerdict
			}
			waits[id] = Wait{Reason: reason, Build: b.ID, Overran: b.Overran && b.Outcome == Running}
		}
	}
	for id, c := range cases {
		switch {
		case waits[id].Reason == ForRetry:
		case c.AwaitsControl:
			waits[id] = Wait{Reason: ForControl, Build: c.Latest}
		case !c.OutOfRetries || future.Trunk.Health == Green:
			// What is ready to land may prove trunk green, and then it gets no check.
		case s.Trunk.Health == Red:
			waits[id] = Wait{Reason: ForGreenTrunk, Build: s.Trunk.Check}
		case s.Trunk.Health == Unknown:
			waits[id] = Wait{Reason: ForTrunkCheck, Build: s.Trunk.Check}
		}
	}
	for _, c := range s.Changes {
		switch {
		case !c.Suspected() || waits[c.ID].Reason == ForOthers:
		case s.Trunk.Health == Red && future.Trunk.Health != Green:
			waits[c.ID] = Wait{Reason: ForGreenTrunk, Build: s.Trunk.Check}
		default:
			waits[c.ID] = Wait{Reason: ForTrial, Build: c.Suspicion.Build}
		}
	}
	for _, id := range ready {
		wait := Wait{Reason: ForPush, Build: waits[id].Build}
		if in.Paused {
			wait.Reason = ForResume
		} else if in.Frozen && !s.Change(id).Urgent && !slices.Contains(landing, id) {
			wait.Reason = ForUnfreeze
		}
		waits[id] = wait
	}

	for _, c := range s.Changes {
		wait, ok := waits[c.ID]
		if !ok {
			wait.Reason = ForWorker
		}
		wait.Failure = cases[c.ID].Latest
		if c.Hotfix && !c.Urgent {
			wait.FrozenBelow = s.ordinaryBelow(c)
		}
		wait.TryOnTrunk = slices.Contains(s.tryOnTrunk, c.ID)
		if wait != c.Wait || wait.TryOnTrunk {
			c.Wait = wait
			s.undelivered.WaitChanged = append(s.undelivered.WaitChanged, c.ID)
		}
	}
	s.tryOnTrunk = nil
}
