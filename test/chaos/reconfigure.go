package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/test/internal/promises"
)

const reconfigurePace = time.Minute

// buildSettings counts the changes to the build's command and to its environment. A
// build reports their sum as the version of the settings that it ran under.
type buildSettings struct{ command, env int }

// reconfigureEarly changes the build settings at least once, and then about once a
// minute for the first quarter of a run. It stops there so that leaks have time to add up.
func (t *traffic) reconfigureEarly(ctx context.Context, r *rand.Rand, duration time.Duration) error {
	end := time.Now().Add(duration / 4)
	sleep(ctx, between(r, 0, min(duration/4, reconfigurePace)+time.Millisecond))
	for {
		if err := t.reconfigure(ctx, r); err != nil {
			return fmt.Errorf("%s: %w", fleetRestart, err)
		}
		if time.Until(end) < reconfigurePace {
			return nil
		}
		sleep(ctx, reconfigurePace)
	}
}

// reconfigure restarts the fleet with other build settings, under a pause. The pause
// leaves passes from the old settings waiting to land, and no push on its way, so there
// is no doubt about which settings each landing needs.
func (t *traffic) reconfigure(ctx context.Context, r *rand.Rand) error {
	defer t.longestFault.note(fleetRestart, time.Now())
	err := t.pauseOrResume(ctx, r, func(ctx context.Context, gateway pb.GatewayClient) (*pb.PauseResponse, error) {
		return gateway.Pause(ctx, &pb.PauseRequest{Reason: "the build settings are changing"})
	})
	if err == nil {
		err = t.leaveAPassWaiting(ctx, r)
	}
	if err == nil {
		err = t.restartAll(ctx, r)
	}
	return errors.Join(err, t.pauseOrResume(ctx, r, func(ctx context.Context, gateway pb.GatewayClient) (*pb.PauseResponse, error) {
		return gateway.Resume(ctx, &pb.ResumeRequest{})
	}))
}

// pauseOrResume repeats an order until the orchestrator has acted on it.
func (t *traffic) pauseOrResume(ctx context.Context, r *rand.Rand, order func(context.Context, pb.GatewayClient) (*pb.PauseResponse, error)) error {
	return persist(ctx, func(ctx context.Context) error {
		return t.call(ctx, r, func(ctx context.Context, gateway pb.GatewayClient) error {
			answer, err := order(ctx, gateway)
			if answer.GetPending() {
				return errors.New("the orchestrator has not acted on a pause or a resume")
			}
			return err
		})
	})
}

// leaveAPassWaiting submits a change to the paused queue. It returns when no push is on
// its way, and a build of the change has passed or has had time to.
func (t *traffic) leaveAPassWaiting(ctx context.Context, r *rand.Rand) error {
	c, err := t.write(ctx, nil, "good/"+t.unique())
	if err != nil {
		return err
	}
	id, err := t.submit(ctx, r, c)
	if err != nil {
		return err
	}
	// The gateway learns of a queue's steps in order. Once it knows of one that came
	// after the pause, it knows of every push that was begun before.
	if _, err := t.await(ctx, r, id, func(s entity.Status) bool { return s != entity.Accepted }); err != nil {
		return err
	}
	if err := persist(ctx, func(ctx context.Context) error {
		active, err := t.list(ctx, &pb.ListRequest{})
		if slices.ContainsFunc(active, func(r *pb.Request) bool { return entity.Status(r.Status) == entity.Landing }) {
			return errors.New("a request is still landing under a pause")
		}
		return err
	}); err != nil {
		return err
	}

	// Other faults or a red trunk may keep it from passing, and the restart goes ahead even so.
	waiting, cancel := context.WithTimeout(ctx, 2*lease)
	defer cancel()
	_ = persist(waiting, func(ctx context.Context) error {
		why, err := pick(r, t.gateways).Explain(ctx, &pb.ExplainRequest{Id: id})
		if why.GetBuild().GetStatus() != "passed" {
			return errors.Join(errors.New("no pass yet"), err)
		}
		return nil
	})
	return nil
}

// restartAll kills every process, changes the command or the environment of builds, and
// starts them all again.
func (t *traffic) restartAll(ctx context.Context, r *rand.Rand) error {
	for _, n := range t.nodes {
		n.busy.Lock()
		defer n.busy.Unlock()
		if !n.Running() {
			return fmt.Errorf("%s died by itself", n.name)
		}
	}
	for _, n := range t.nodes {
		n.Kill()
	}
	*pick(r, []*int{&t.settings.command, &t.settings.env})++
	t.chores.count(fleetRestart, 1)
	t.journal.Printf("fault: %s: %+v", fleetRestart, t.settings)
	err := t.witness.Reconfigured(promises.Settings(t.settings.command + t.settings.env))
	for _, n := range t.nodes {
		err = errors.Join(err, t.writeConfig(n), persist(ctx, n.Start))
	}
	return err
}
