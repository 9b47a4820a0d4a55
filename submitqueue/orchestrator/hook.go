package orchestrator

import (
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

func (d Deps) hooks() []hook.Receiver {
	if d.CurrentHooks != nil {
		return d.CurrentHooks()
	}
	return d.Hooks
}

// announce sends an event to the hooks, if the step commits.
func (s *step) announce(e hook.Event) {
	e.Source, e.Queue, e.At = topickey.Orchestrator, s.name, s.now
	s.hookEvents = append(s.hookEvents, e)
}

// announceHealth tells the hooks when trunk turns red, and when it is green again. Every
// outside push makes trunk's health unknown for a while, which is not worth an event.
func (s *step) announceHealth(trunk planner.Trunk) {
	switch {
	case trunk.Health == planner.Red && !s.queue.AnnouncedRed:
		s.queue.AnnouncedRed = true
		s.announce(hook.Event{Type: hook.TrunkRed, Trunk: &hook.Trunk{
			Commit: s.queue.Trunk, Reason: "it fails with no change applied", Build: int64(trunk.Check),
		}})
	case trunk.Health == planner.Green && s.queue.AnnouncedRed:
		s.queue.AnnouncedRed = false
		s.announce(hook.Event{Type: hook.TrunkGreen, Trunk: &hook.Trunk{Commit: s.queue.Trunk}})
	}
}
