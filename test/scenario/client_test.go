package scenario

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/test/internal/promises"
)

// add makes a branch that adds one file of its own name.
func (w *world) add(branch string) entity.Change {
	return w.Write(branch, gittest.Files{branch: branch + "\n"})
}

// addBroken makes a branch that fails the usual build.
func (w *world) addBroken(branch string) {
	w.Write(branch, gittest.Files{branch: "BROKEN\n"})
}

// land submits one request, and returns its id.
func (w *world) land(changes ...string) string {
	w.t.Helper()
	return w.submit(&pb.LandRequest{Changes: changes})
}

func (w *world) submit(call *pb.LandRequest) string {
	w.t.Helper()
	r, err := w.gateway.Land(w.ctx, call)
	require.NoError(w.t, err)
	return r.Id
}

// landEach submits a request for each branch.
func (w *world) landEach(branches ...string) []string {
	w.t.Helper()
	ids := make([]string, len(branches))
	for i, branch := range branches {
		ids[i] = w.land(branch)
	}
	return ids
}

// until follows a request to the first event that satisfies done.
func (w *world) until(id string, done func(*pb.Request) bool) *pb.Request {
	w.t.Helper()
	ctx, cancel := context.WithCancel(w.ctx)
	defer cancel()
	events, err := w.gateway.Watch(ctx, &pb.WatchRequest{Id: id})
	require.NoError(w.t, err)
	for last := (*pb.Request)(nil); ; {
		event, err := events.Recv()
		require.NoError(w.t, err, "%s was last %s: %s", id, last.GetStatus(), last.GetReason())
		if last = event.Request; done(last) {
			return last
		}
	}
}

// untilSays follows a request until its reason holds these words.
func (w *world) untilSays(id, words string) {
	w.t.Helper()
	w.until(id, func(r *pb.Request) bool { return strings.Contains(r.Reason, words) })
}

func (w *world) ended(id string) *pb.Request {
	w.t.Helper()
	return w.until(id, func(r *pb.Request) bool { return entity.Status(r.Status).Terminal() })
}

// ends waits for a request to end, in that status and for a reason with these words.
func (w *world) ends(id string, status entity.Status, words ...string) *pb.Request {
	w.t.Helper()
	r := w.ended(id)
	require.EqualValues(w.t, status, r.Status, "%s: %s", id, r.Reason)
	for _, word := range words {
		assert.Contains(w.t, r.Reason, word)
	}
	return r
}

func (w *world) allLand(ids ...string) {
	w.t.Helper()
	for _, id := range ids {
		w.ends(id, entity.Landed)
	}
}

func (w *world) get(id string) *pb.Request {
	w.t.Helper()
	r, err := w.gateway.Get(w.ctx, &pb.GetRequest{Id: id})
	require.NoError(w.t, err)
	return r
}

// cancel returns the verdict.
func (w *world) cancel(id string) string {
	w.t.Helper()
	answer, err := w.gateway.Cancel(w.ctx, &pb.CancelRequest{Id: id})
	require.NoError(w.t, err)
	return answer.Verdict
}

func (w *world) pause() {
	w.t.Helper()
	w.eventually("the queue is paused", func() bool {
		answer, err := w.gateway.Pause(w.ctx, &pb.PauseRequest{Actor: "tester", Reason: "an incident"})
		require.NoError(w.t, err)
		return !answer.Pending
	})
}

func (w *world) resume() {
	w.t.Helper()
	_, err := w.gateway.Resume(w.ctx, &pb.ResumeRequest{})
	require.NoError(w.t, err)
}

// landTogether submits a request for each branch, and lets none land before all have passed.
func (w *world) landTogether(branches ...string) []string {
	w.t.Helper()
	w.pause()
	ids := w.landEach(branches...)
	for _, id := range ids {
		w.untilSays(id, "when the queue is resumed")
	}
	w.resume()
	return ids
}

func (w *world) closeGate(group string) {
	w.t.Helper()
	_, err := w.gateway.CloseGate(w.ctx, &pb.CloseGateRequest{Group: group, Partition: "main", Actor: "tester", Reason: "a test"})
	require.NoError(w.t, err)
}

func (w *world) openGate(group string) {
	w.t.Helper()
	_, err := w.gateway.OpenGate(w.ctx, &pb.OpenGateRequest{Group: group, Partition: "main"})
	require.NoError(w.t, err)
}

// untilParked waits for a gate to block a delivery.
func (w *world) untilParked(group string) {
	w.t.Helper()
	w.eventually("a delivery is parked at "+group, func() bool {
		list, err := w.gateway.ListGates(w.ctx, &pb.ListGatesRequest{})
		require.NoError(w.t, err)
		return slices.ContainsFunc(list.Parked, func(p *pb.Parked) bool { return p.Group == group })
	})
}

// eventually polls for a state that has no event to announce it. The pauses grow, so that
// a long wait does not take the processor from the server.
func (w *world) eventually(what string, holds func() bool) {
	w.t.Helper()
	for pause := 20 * time.Millisecond; !holds(); pause = min(pause*3/2, gentlePoll) {
		select {
		case <-time.After(pause):
		case <-w.ctx.Done():
			w.t.Fatalf("it never came true that %s", what)
		}
	}
}

func (w *world) listBuilds() []*pb.Build {
	w.t.Helper()
	list, err := w.gateway.ListBuilds(w.ctx, &pb.ListBuildsRequest{PageSize: 1000})
	require.NoError(w.t, err)
	return list.Builds
}

func (w *world) deadLetters() []*pb.DeadLetter {
	w.t.Helper()
	list, err := w.gateway.ListDeadLetters(w.ctx, &pb.ListDeadLettersRequest{})
	require.NoError(w.t, err)
	return list.DeadLetters
}

func (w *world) candidateBranches() []string {
	return strings.Fields(w.Git("for-each-ref", "--format=%(refname:short)", "refs/heads/sq/"))
}

// trunkHas ends a story: trunk holds exactly these files beside its README, and no
// promise was broken on the way.
func (w *world) trunkHas(files ...string) {
	w.t.Helper()
	require.NoError(w.t, promises.Await(w.ctx, w.gateway, ""))
	if w.witness != nil { // a real forge's repository has none
		violations, err := w.witness.Check(w.ctx, w.gateway)
		require.NoError(w.t, err)
		assert.Empty(w.t, violations)
	}
	assert.ElementsMatch(w.t, append(files, "README.md"), w.Paths(gittest.Trunk))
}

// onceEach checks that trunk has exactly one commit with each of these subjects.
func (w *world) onceEach(subjects ...string) {
	w.t.Helper()
	log := w.Log(gittest.Trunk)
	for _, subject := range subjects {
		others := slices.DeleteFunc(slices.Clone(log), func(s string) bool { return s == subject })
		assert.Equal(w.t, 1, len(log)-len(others), "commits %q in %q", subject, log)
	}
}
