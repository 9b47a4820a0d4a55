package orchestrator

import (
	"context"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// reprioritize gives a request the priority and the hotfix mark that the gateway now has for it. They
// are not taken from the message, so a message that is repeated or late cannot undo a newer one.
func (d Deps) reprioritize(ctx context.Context, s *step, m *pb.Request) error {
	r, err := s.findOrAdd(ctx, m)
	if err != nil || r.Status.Terminal() {
		return ignorePruned(err)
	}
	asked, err := d.Storage.Gateway().Request(ctx, r.ID)
	if err != nil || asked.Priority == r.Priority && asked.Hotfix == r.Hotfix {
		return err
	}
	r.Priority, r.Hotfix = asked.Priority, asked.Hotfix
	if r.Admitted {
		s.tellPlanner(planner.Event{Reprioritized: &planner.Reprioritization{
			Change: planner.ChangeID(r.ID.Number), Priority: int(r.Priority), Hotfix: r.Hotfix,
		}})
	}
	if r.Place == storage.InBacklog && skipsBacklog(r) {
		return s.leaveBacklog(ctx, r)
	}
	if err := s.save(ctx, r); err != nil {
		return err
	}
	if r.Hotfix {
		return d.reorderIfWaiting(ctx, s, r.Build)
	}
	// It may have been on its way past a freeze.
	schedule, err := d.freezeSchedule(ctx, s.name)
	if err != nil {
		return err
	}
	return s.stopFrozenPush(ctx, schedule)
}

func (s *step) leaveBacklog(ctx context.Context, r storage.Request) error {
	below, err := s.below(ctx, r)
	if err != nil {
		return err
	}
	if err := s.sendToPlan(ctx, r, below, string(s.queue.Trunk)); err != nil {
		return err
	}
	if r, err = s.request(ctx, r.ID.Number); err != nil {
		return err
	}
	return s.save(ctx, r) // so that those who watch it see the change
}

// reorderIfWaiting stops a new hotfix's build if that still waits for a slot on this machine.
// The planner then orders an urgent one, which does not wait.
func (d Deps) reorderIfWaiting(ctx context.Context, s *step, build int64) error {
	if _, waiting := s.queue.BuildWaits[build]; !waiting {
		return nil
	}
	if runner, err := d.capabilities(s.name); err != nil || !runner.Local {
		return err
	}
	s.tellPlanner(planner.Event{Finished: &planner.Result{Build: planner.BuildID(build), Outcome: planner.Aborted}})
	return s.stopBuild(ctx, build)
}
