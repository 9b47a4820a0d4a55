package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/freeze"
	"github.com/submitqueue/submitqueue/submitqueue/internal/routing"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// A hold is something outside the plan that keeps requests waiting, such as a closed gate.
// The gateway adds it to their reasons, since the orchestrator may itself be what is held.
type hold struct {
	statuses []entity.Status
	text     string
}

type holds struct {
	all []hold
	// pushed has the requests of the push in flight.
	pushed []int64
	// pause is empty unless the queue is paused, and freeze is nil unless it is frozen.
	pause  string
	freeze *freeze.Freeze
	// buildsHeld is set if a build whose stored status is running may not have started.
	buildsHeld bool
	// parked has the builds that are known to wait at a gate.
	parked []int64
	// buildWaits has the builds that wait for a machine.
	buildWaits entity.BuildWaits
}

// holdsTimeout keeps a message queue that hangs in a database of its own from holding up a status.
const holdsTimeout = 5 * time.Second

// beforeLanding has the statuses of the requests that a pause or a freeze holds.
var beforeLanding = []entity.Status{entity.Accepted, entity.Checking, entity.Waiting, entity.Queued, entity.Building}

// holdsOn finds a queue's pause and freeze, the services that are down, its gates that block a
// delivery, and its stages and outboxes that keep failing. What cannot be read in time is left out: the
// status is still worth having.
func (s *server) holdsOn(ctx context.Context, queue string) holds {
	ctx, cancel := context.WithTimeout(ctx, holdsTimeout)
	defer cancel()
	var found []hold
	var pause string
	var buildsHeld bool
	state, stateErr := s.orchestrator.Queue(ctx, queue)
	if p := state.Pause; p != nil {
		pause = byWhomAndWhy("the queue is paused", p.By, p.Reason)
	}

	entries, nodesErr := s.monitor.Nodes(ctx)
	for _, service := range []string{topickey.Orchestrator, topickey.Runway} {
		// If the gateways seem down too, it is heartbeats that cannot be written.
		if isDown(entries, service) && !isDown(entries, topickey.Gateway) {
			found = append(found, hold{routing.Pending, "no " + service + " is running"})
			buildsHeld = true
		}
	}
	stalled, outboxErr := s.stalledOutbox(ctx, queue)
	if stalled != "" {
		found, buildsHeld = append(found, hold{routing.Pending, stalled}), true
	}
	gates, gatesErr := s.gates(ctx, entries)
	for _, gate := range gates.GetGates() {
		blocking := slices.ContainsFunc(gates.Parked, func(p *pb.Parked) bool { return p.Group == gate.Group && p.Partition == queue })
		if blocking && cmp.Or(gate.Partition, queue) == queue {
			found = append(found, hold{route()[gate.Group], byWhomAndWhy("held by the gate on "+gate.Group+", closed", gate.By, gate.Reason)})
			buildsHeld = buildsHeld || startsBuilds(gate.Group)
		}
	}

	stalls, stallsErr := s.Queues.Stalled(ctx, queue)
	groups, listed := map[string]string{}, map[string]bool{}
	for _, topic := range nodes.Topics(entries) {
		groups[topic.Name] = topic.Group // a reconciler has the same group as its stage
	}
	for _, stall := range stalls {
		if group := groups[stall.Topic]; !listed[group] {
			listed[group] = true
			found = append(found, hold{route()[group], group + " is trying again after: " + stall.LastError})
			buildsHeld = buildsHeld || startsBuilds(group)
		}
	}
	if err := errors.Join(stateErr, nodesErr, outboxErr, gatesErr, stallsErr); err != nil && s.Logger != nil {
		s.Logger.Warnw("cannot tell all that holds the queue", "queue", queue, "error", err)
	}
	hs := holds{all: found, pause: pause, buildsHeld: buildsHeld, parked: ParkedBuilds(gates, queue), buildWaits: state.BuildWaits}
	settings, _ := s.QueueConfig.Get(ctx, queue) // a queue that has been removed has no schedule
	hs.freeze = state.Freezes.At(settings.Freezes, time.Now())
	if state.Push != nil {
		hs.pushed = state.Push.Requests()
	}
	return hs
}

// stalledOutbox says why the queue's messages are not getting from an outbox to the message
// queue's own database. It returns "" if they are, or if there is no such database.
func (s *server) stalledOutbox(ctx context.Context, queue string) (string, error) {
	outbox := s.Storage.Outbox()
	if outbox == nil || outbox.Database() == s.Queues.Database() {
		return "", nil
	}
	stalls, err := outbox.Stalled(ctx, queue)
	if len(stalls) == 0 {
		return "", err
	}
	return "the outbox is stalled, so no message reaches the next stage: " + stalls[0].LastError, nil
}

// isDown reports whether a service has registered nodes, and none is live. A service with
// no registered node may still be running, since a library host need not register.
func isDown(entries []nodes.Entry, service string) (down bool) {
	for _, e := range entries {
		if _, runs := e.Service(service); runs && e.Live() {
			return false
		} else if runs {
			down = true
		}
	}
	return down
}

// reasons returns the holds that concern a request, and then its own reason.
func (hs holds) reasons(r entity.Request) []string {
	var texts []string
	toLand := !r.Try && slices.Contains(beforeLanding, r.Status)
	if hs.pause != "" && toLand {
		texts = append(texts, hs.pause)
	}
	for _, h := range hs.all {
		if slices.Contains(h.statuses, r.Status) {
			texts = append(texts, h.text)
		}
	}
	if hs.freeze != nil && !r.Hotfix && toLand {
		texts = append(texts, "the queue is "+hs.freeze.String())
	}
	if r.Status == entity.Building && slices.Contains(hs.pushed, r.ID.Number) {
		return append(texts, "it has passed, and is about to land") // this state is too brief to be logged
	}
	// The orchestrator wrote the reason when it ordered the build.
	build := fmt.Sprintf("build %d", r.Build)
	if wait, waiting := hs.buildWaits[r.Build]; waiting && !hs.buildsHeld {
		waits := build + " is waiting for " + wait.For
		r.Reason = strings.NewReplacer(build+" is running", waits, build+" tries it again", waits+", and will then try it again").Replace(r.Reason)
	}
	if r.Status == entity.Building && hs.buildsHeld {
		r.Reason = strings.NewReplacer(build+" is running", "waiting for "+build, build+" tries it", "waiting for "+build+" to try it").Replace(r.Reason)
	}
	return append(texts, r.Reason)
}

// showBuild returns a build's message. One that waits at a gate or for a machine is not running yet.
func (hs holds) showBuild(b entity.Build) *pb.Build {
	if b.Status == entity.BuildRunning && slices.Contains(hs.parked, b.ID.Number) {
		b.Status = entity.BuildPreparing
	}
	if wait, waiting := hs.buildWaits[b.ID.Number]; waiting && b.Status.Live() {
		b.Status, b.Summary = entity.BuildPreparing, "waiting for "+wait.For
	}
	return wire.Build(b)
}

// show returns a request's message, with its holds at the front of its reason.
func (hs holds) show(r entity.Request) *pb.Request {
	r.Reason = strings.Join(hs.reasons(r), "; ")
	return wire.Request(r)
}
