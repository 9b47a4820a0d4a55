package planner

import (
	"slices"
	"time"
)

// AutoRetries is the value of [Config.Retries] that asks for as many failures as it takes
// to be sure, given the flake rate that the queue has seen.
const AutoRetries = -1

const (
	// Under AutoRetries a change is rejected once the chance that it is good is below doubt.
	doubt = 0.03
	// A control comes between two failures, so it takes at least two. AutoRetries never asks
	// for more than mostFailures.
	fewestFailures, mostFailures = 2, 5
	// controlPatience is how many build times after a failed build's start the planner stops
	// waiting for another change's build to serve as the control.
	controlPatience = 6
)

// A Case sums up the builds that have failed with one change as their only unlanded change.
// The zero value is the case of a change that has no such failure.
type Case struct {
	// Failures counts those builds, and Latest is the newest of them.
	Failures int
	Latest   BuildID
	// Control is a build that passed without the change after one of the failures had ended.
	// It is 0 if there has been none.
	Control BuildID
	// AwaitsControl means that one more failure would be enough, but only if it starts after
	// a control has passed. Until then, another build of the change can only clear it.
	AwaitsControl bool
	// OutOfRetries means that another failure would add nothing for now.
	OutOfRetries bool

	// proved means that the failures are enough to reject the change.
	proved bool
}

// Cases returns the case of each change that has failed alone, whatever the health of trunk.
func (s *State) Cases(cfg Config) map[ChangeID]Case {
	return s.cases(cfg, func(*Build) bool { return true })
}

// cases is like Cases, but counts only some failures.
func (s *State) cases(cfg Config, counts func(*Build) bool) map[ChangeID]Case {
	failures := map[ChangeID][]*Build{}
	for i := range s.Builds {
		if b := &s.Builds[i]; b.failedAlone() && counts(b) {
			failures[b.Applied[0]] = append(failures[b.Applied[0]], b)
		}
	}
	cases := make(map[ChangeID]Case, len(failures))
	for id, builds := range failures {
		cases[id] = s.newCase(cfg, builds)
	}
	return cases
}

func (b *Build) failedAlone() bool { return b.Outcome == Failed && len(b.Applied) == 1 }

// newCase takes the failures of one change, oldest first.
func (s *State) newCase(cfg Config, failures []*Build) Case {
	c := Case{Failures: len(failures), Latest: failures[len(failures)-1].ID}
	var first Control
	for _, b := range failures {
		if b.Control.Build != 0 && (first.Build == 0 || b.Control.EndedAfter < first.EndedAfter) {
			first = b.Control
		}
	}
	c.Control = first.Build

	needed := s.failuresToReject(cfg, failures)
	wantsControl := needed >= fewestFailures && !cfg.TrustTrunk
	lacksControl := wantsControl && c.Control == 0
	c.proved = c.Failures >= needed && !lacksControl && (!wantsControl || c.Latest > first.EndedAfter)
	c.OutOfRetries = c.proved || (lacksControl && c.Failures >= needed)
	// No control can pass on a red trunk. The change gets its retries, since it may be the fix.
	c.AwaitsControl = lacksControl && c.Failures+1 >= needed && s.Trunk.Health != Red
	return c
}

// FailuresToBelieve returns how many times the same content must fail before that is not
// put down to flakes. It takes the value of [Config.Retries].
func (h History) FailuresToBelieve(retries int) int {
	if retries != AutoRetries {
		return 1 + retries
	}
	bad := h.BadRate()
	n := fewestFailures
	for ; n < mostFailures; n++ {
		if unlucky := (1 - bad) * h.chanceOfFlakes(n); unlucky/(unlucky+bad) < doubt {
			break
		}
	}
	return n
}

// failuresToReject returns how many failures it takes to reject the change that has had these.
// The flake rate does not apply to failures that flakes have never looked like.
func (s *State) failuresToReject(cfg Config, failures []*Build) int {
	switch cutShort := filter(failures, func(b *Build) bool { return b.CutShort }); {
	case cfg.Retries == AutoRetries && (len(cutShort) == len(failures) || shareSteadyTest(failures)):
		return fewestFailures
	case len(cutShort) > 0:
		// Something else on the machine can cut a build short, so once is never enough.
		return max(s.History.FailuresToBelieve(cfg.Retries), fewestFailures)
	default:
		return s.History.FailuresToBelieve(cfg.Retries)
	}
}

func shareSteadyTest(failures []*Build) bool {
	return slices.ContainsFunc(failures[0].SteadyTests, func(test TestName) bool {
		return !slices.ContainsFunc(failures, func(b *Build) bool { return !slices.Contains(b.SteadyTests, test) })
	})
}

// A Control is a build that passed after another had failed. It shows that whatever the two
// need from outside the repository was working in between.
type Control struct {
	Build BuildID `json:"build"`
	// EndedAfter is the newest build at the moment when the control ended. Every later build
	// started after the control.
	EndedAfter BuildID `json:"ended_after"`
}

// mayControl reports whether b, if it passes, is a control for a failure of one change alone.
func (s *State) mayControl(b, failure *Build) bool {
	c := s.Change(failure.Applied[0])
	return b.ID > failure.EndedAfter && b.Verifies.coversAll(failure.Verifies) && b.Verifies.coversAll(c.Targets) &&
		!slices.Contains(b.Applied, c.ID)
}

// recordControl gives a build that has just passed to each failure for which it is the first control.
func (s *State) recordControl(pass Build) {
	s.dateOldFailures()
	for i := range s.Builds {
		if b := &s.Builds[i]; b.failedAlone() && b.Control.Build == 0 && s.mayControl(&pass, b) {
			b.Control = Control{Build: pass.ID, EndedAfter: s.LastBuild}
		}
	}
}

// dateOldFailures sets EndedAfter in the failures that an earlier release stored without it.
func (s *State) dateOldFailures() {
	for i := range s.Builds {
		if b := &s.Builds[i]; b.Outcome == Failed && b.EndedAfter == 0 {
			b.EndedAfter = s.LastBuild
		}
	}
}

// needsBareControl reports whether a change awaits a control that none of the coming builds
// would give it. Those are the builds that are running, and those that want a worker.
// The cases are as they will be once the ready changes have landed.
func (s *State) needsBareControl(cases map[ChangeID]Case, coming []Build, now time.Time) bool {
	served := map[ChangeID]bool{}
	for i := range s.Builds {
		failure := &s.Builds[i]
		if !failure.failedAlone() || failure.Control.Build != 0 || !cases[failure.Applied[0]].AwaitsControl {
			continue
		}
		c := s.Change(failure.Applied[0])
		// In an outage every build fails, and only a bare one can show that nobody is at fault.
		patient := now.Sub(failure.Started) < controlPatience*max(s.Duration(c), s.History.TypicalBuild())
		// A retry may clear the change, which then needs no control. But a policy may retry for ever.
		mayRetry := !cases[c.ID].OutOfRetries
		serves := func(b Build) bool {
			return !b.Overran && (s.mayControl(&b, failure) || (mayRetry && slices.Equal(b.Applied, failure.Applied)))
		}
		served[c.ID] = served[c.ID] || (patient && slices.ContainsFunc(coming, serves))
	}
	for id := range served {
		if !served[id] {
			return true
		}
	}
	return false
}
