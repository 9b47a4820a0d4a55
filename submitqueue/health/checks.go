package health

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

var (
	unclaimedLimits = limits{time.Minute, 5 * time.Minute}
	clearLimits     = limits{5 * time.Minute, 30 * time.Minute}
	failingLimits   = limits{time.Minute, 10 * time.Minute}
	// Waits are counted in bins that double, and the p95 is given as the top of its bin. So
	// these limits are passed by the bins that start at 33 s and at 4 min 22 s.
	deliveryLimits = limits{time.Minute, 5 * time.Minute}
)

const (
	// Fewer deliveries than these tell nothing of their p95, or of their mean.
	minForP95, minForMean = 50, 10
	// deadLetterBurst is how many dead letters in an hour make the check bad.
	deadLetterBurst = 10
)

// overStages judges each stage but the outboxes.
func (f fleet) overStages(judge func(stage) finding) (found []finding) {
	for _, s := range f.stages {
		if s.Role != nodes.Outbox {
			found = append(found, f.attribute(s, judge(s)))
		}
	}
	return found
}

// attribute marks a stage's finding as a symptom if no node is running its service.
func (f fleet) attribute(s stage, found finding) finding {
	if found.verdict == ok {
		return finding{}
	}
	needed, builtIn := f.needs[s.service]
	switch absence := f.absence(s.service); {
	case absence.reason == "":
	case absence.follows != "":
		found.follows = absence.follows
	case builtIn && !needed:
		return finding{}
	case absence.verdict == ok:
		// During a restart, warnings are hidden. Failures are shown, or a restart that never
		// ends would hide everything.
		if found.verdict != bad {
			return finding{}
		}
	case needed:
		found.follows = checkServices
	}
	if found.follows == "" && f.gatesErr != nil {
		found.follows = checkGates // a closed gate may be the cause
	}
	return found
}

func (f fleet) closedGates() finding {
	if f.gatesErr != nil {
		return finding{verdict: bad, reason: "the gates cannot be read: " + oneLine(f.gatesErr.Error())}
	}
	var found []finding
	for _, g := range f.gates {
		reason := g.Group + " is closed"
		for _, part := range [][2]string{{" for ", g.Partition}, {" by ", g.By}, {": ", g.Reason}} {
			if part[1] != "" {
				reason += part[0] + oneLine(part[1])
			}
		}
		found = append(found, finding{verdict: watch, reason: reason})
	}
	return worst(found, "none is closed")
}

func (f fleet) outboxes() finding {
	var found []finding
	okReason := "there is none, since messages commit with the state"
	for _, s := range f.stages {
		if s.Role != nodes.Outbox || s.retired && !s.shown() {
			continue
		}
		okReason = "messages are being relayed"
		stuck := max(s.oldestDue, s.failing.FailingFor)
		found = append(found, f.attribute(s, finding{verdict: unclaimedLimits.judge(stuck), reason: fmt.Sprintf(
			"%s has been stalled for %s, with %s%s", s.name(), formatDuration(stuck), count(s.due+s.inFlight+s.retrying, "message"), f.lastError(s))}))
	}
	return worst(found, okReason)
}

// leases asks whether each node can keep up with renewing what it has claimed.
func (f fleet) leases() finding {
	found := f.missingFigures()
	var held int
	var most float64
	for _, m := range f.members {
		var used float64
		for _, l := range m.status.GetLoads() {
			held, used = held+int(l.GetLeases()), max(used, l.GetLeaseUsed())
		}
		if most = max(most, used); used < 1 || m.state == inTransition {
			continue
		}
		late := finding{verdict: watch, reason: m.name() + " has let its leases run out, so its work may be done twice"}
		if m.state == faulty {
			late.follows = checkNodes
		}
		found = append(found, late)
	}
	return worst(found, fmt.Sprintf("%s held, at most %.0f%% through their term", count(held, "lease"), 100*most))
}

// workerWait is the verdict on a stage whose due subpartitions wait because every worker
// is busy.
func (s stage) workerWait() verdict {
	if s.occupancy() < 1 {
		return ok
	}
	return unclaimedLimits.judge(s.oldestDue)
}

func (f fleet) workers() finding {
	found := f.overStages(func(s stage) finding {
		return finding{verdict: s.workerWait(), reason: fmt.Sprintf(
			"every worker of %s is busy, and a message has waited %s for one; add a node of %s", s.name(), formatDuration(s.oldestDue), s.service)}
	})
	okReason := "every worker is idle"
	if len(f.stages) > 0 {
		if s := slices.MaxFunc(f.stages, func(a, b stage) int { return cmp.Compare(a.occupancy(), b.occupancy()) }); s.occupancy() > 0 {
			okReason = fmt.Sprintf("the busiest stage, %s, uses %.0f of %.0f workers", s.name(), *inFlight(s.loads), *capacity(s.loads))
		}
	}
	return worst(append(found, f.missingFigures()...), okReason)
}

func (f fleet) backlog() finding {
	var due int
	var longest time.Duration
	found := f.overStages(func(s stage) finding {
		due, longest = due+s.due, max(longest, s.timeToClear())
		slow := finding{verdict: clearLimits.judge(s.timeToClear()), reason: fmt.Sprintf(
			"%s needs about %s for its %s", s.name(), formatDuration(s.timeToClear()), count(s.due, "due message"))}
		if hung := clearLimits.judge(s.longestRunning()); s.shortDeliveries && hung != ok && hung >= slow.verdict {
			slow = finding{verdict: hung, reason: fmt.Sprintf("%s has been at one delivery for %s", s.name(), formatDuration(s.longestRunning()))}
			if s.retryVerdict() >= hung {
				slow.follows = checkHolds
			}
		}
		// If the longest wait is that of an expired lease, staleClaims reports it.
		if unclaimed := unclaimedLimits.judge(s.oldestDue); unclaimed > slow.verdict && s.oldestDue > s.lapsedFor {
			slow = finding{verdict: unclaimed, reason: fmt.Sprintf(
				"%s is not clearing: it has %s, and a message has waited %s", s.name(), count(s.due, "due message"), formatDuration(s.oldestDue))}
		}
		if s.workerWait() != ok {
			slow.follows = checkWorkers
		}
		return slow
	})
	// These come first, so that their reason is shown in place of a plain backlog's.
	found = append(f.unconsumedTopics(), found...)
	switch {
	case due == 0:
		return worst(found, "nothing is due")
	case longest == 0:
		return worst(append(found, f.missingFigures()...), count(due, "message")+" due, with too few deliveries to tell the pace")
	}
	return worst(append(found, f.missingFigures()...), fmt.Sprintf("%s due, which should clear in %s", count(due, "message"), formatDuration(longest)))
}

func (f fleet) staleClaims() finding {
	return worst(f.overStages(func(s stage) finding {
		stale := finding{verdict: unclaimedLimits.judge(s.lapsedFor), reason: fmt.Sprintf(
			"%s has %s that nobody has taken over, the oldest for %s", s.name(), count(s.lapsed, "expired lease"), formatDuration(s.lapsedFor))}
		switch {
		case s.workerWait() != ok:
			stale.follows = checkWorkers
		case s.oldestDue > s.lapsedFor:
			stale.follows = checkBacklog
		}
		return stale
	}), "no expired lease has been left for long")
}

// retryVerdict is the verdict on a stage's subpartitions that fail and are tried again. A
// subpartition that nobody claims is not being tried.
func (s stage) retryVerdict() verdict {
	if unclaimedLimits.judge(s.failing.Late) != ok {
		return ok
	}
	return failingLimits.judge(s.failing.FailingFor)
}

func (f fleet) holds() finding {
	var held, retrying int
	found := f.overStages(func(s stage) finding {
		held, retrying = held+s.held, retrying+s.retrying
		if s.removesBranches() {
			return finding{}
		}
		return f.failure(s, s.name()+" has been failing on "+oneLine(cmp.Or(s.failing.Partition, "a message")))
	})
	return worst(found, fmt.Sprintf("%d held by their controllers, %d to be tried again", held, retrying))
}

func (s stage) removesBranches() bool {
	return s.Group == pipeline.Group(topickey.Runway, topickey.Sweep)
}

func (f fleet) candidateBranches() finding {
	return worst(f.overStages(func(s stage) finding {
		if !s.removesBranches() {
			return finding{}
		}
		return f.failure(s, "the branches of ended builds of "+oneLine(s.failing.Partition)+" could not be removed")
	}), "those of ended builds are removed")
}

// failure is the finding on a stage that keeps failing. Its reason starts with what.
func (f fleet) failure(s stage, what string) finding {
	cause := f.lastError(s)
	return finding{
		verdict: s.retryVerdict(), follows: cmp.Or(f.upstreamBehind(cause), f.remoteBehind(s.failing.Partition, cause)),
		reason: fmt.Sprintf("%s for %s%s", what, formatDuration(s.failing.FailingFor), cause),
	}
}

// lastError returns the stored cause of the stage's oldest failure, to append to a reason.
func (f fleet) lastError(s stage) string {
	i := slices.IndexFunc(f.stalls, func(st messagequeue.Stall) bool { return st.Topic == s.Name && st.Partition == s.failing.Partition })
	if i < 0 {
		return ""
	}
	return ": " + oneLine(f.stalls[i].LastError)
}

func (f fleet) delivery() finding {
	if missing := f.missingFigures(); len(missing) > 0 {
		return worst(missing, "")
	}
	var loads []*pb.Load
	for _, s := range f.stages {
		loads = append(loads, s.loads...)
	}
	n := int(*cmp.Or(deliveries(loads), new(0.0)))
	if n < minForP95 {
		return finding{reason: fmt.Sprintf("too few recent deliveries to judge: %d", n)}
	}
	p95 := seconds(*deliveryP95(loads))
	late := finding{verdict: deliveryLimits.judge(p95), reason: fmt.Sprintf("95%% of %d recent deliveries began within %s", n, formatDuration(p95))}
	if f.workers().alarms() {
		late.follows = checkWorkers
	} else if f.backlog().alarms() {
		late.follows = checkBacklog
	}
	return worst([]finding{late}, late.reason)
}

func (f fleet) deadLetters() finding {
	var all, recent int
	var most stage
	for _, s := range f.stages {
		if all, recent = all+s.DeadLetters, recent+s.RecentDeadLetters; s.DeadLetters > most.DeadLetters {
			most = s
		}
	}
	if all == 0 {
		return finding{reason: "there are none"}
	}
	found := finding{verdict: watch, reason: fmt.Sprintf(
		"%s, %d in the last hour; %s has %d; see sq dlq list", count(all, "dead letter"), recent, most.name(), most.DeadLetters)}
	if recent >= deadLetterBurst {
		found.verdict = bad
	}
	return found
}
