package orchestrator

import (
	"cmp"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// inPush reports whether the request is part of the push in flight.
func (s *step) inPush(number int64) bool {
	return s.queue.Push != nil && slices.Contains(s.queue.Push.Requests(), number)
}

// handedOver reports whether runway has been told to push the request.
func (s *step) handedOver(number int64) bool { return s.inPush(number) && s.queue.Push.Handed }

// callOffPush drops the push in flight, which must be known never to land.
func (s *step) callOffPush() {
	if s.queue.Push != nil {
		s.queue.Push = nil
		s.tellPlanner(planner.Event{Trunk: planner.NotLanded})
	}
}

// sawTrunk records where a stage found trunk. known is where the queue had trunk when
// that stage looked. The result is ignored if trunk has been recorded elsewhere since, as
// it may be stale, or if runway has a push, as it may show that push. A later poll corrects both.
func (s *step) sawTrunk(known, seen entity.SHA) {
	if seen == "" || seen == known || known != s.queue.Trunk || (s.queue.Push != nil && s.queue.Push.Handed) {
		return
	}
	s.callOffPush()
	s.queue.Trunk, s.queue.Origin = seen, cmp.Or(s.queue.Origin, seen)
	s.tellPlanner(planner.Event{Outside: &planner.OutsidePush{From: planner.Commit(known), To: planner.Commit(seen)}})
}
