package buildrunner_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/buildkitetest"
	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/buildkite"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/githubactions"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/githubchecks"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// A ci is a model of one service, in virtual time. Its states are GitHub's.
type ci interface {
	// newRunner returns the runner of a process that has just started.
	newRunner() buildrunner.BuildRunner
	// spec returns a build whose branch has been pushed.
	spec(number int64) buildrunner.Spec
	// states has an entry for each time that the build was started, oldest first.
	states(number int64) []string
	// set changes the state of its latest start.
	set(number int64, state string)
	// fail answers every call with status for a while, and counts those answers.
	fail(status int, length time.Duration) (refused func() int)
}

// candidates is a remote whose candidate branches are all at one commit.
type candidates struct {
	*gittest.Remote
	commit entity.SHA
}

func newCandidates(t *testing.T, branches int64) candidates {
	remote := gittest.NewRemote(t)
	c := candidates{remote, remote.Head(gittest.Trunk)}
	var script strings.Builder
	for n := range branches {
		fmt.Fprintf(&script, "create refs/heads/%s %s\n", c.spec(n+1).ID.Branch(), c.commit)
	}
	remote.Pipe(script.String(), "update-ref", "--stdin")
	return c
}

func (c candidates) spec(number int64) buildrunner.Spec {
	return buildrunner.Spec{
		ID: entity.BuildID{Queue: "main", Number: number}, Commit: c.commit, Base: "ba5e", Targets: planner.NewTargets("app", "lib"),
	}
}

func branch(number int64) string { return entity.BuildID{Queue: "main", Number: number}.Branch() }

// onEach runs a story on each named CI, or else on all of them.
func onEach(t *testing.T, story func(*testing.T, ci), names ...string) {
	t.Parallel()
	remote := newCandidates(t, 2)
	if names == nil {
		names = []string{"buildkite", "actions", "checks", "gitlab"}
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { story(t, newCI(t, name, remote)) })
		})
	}
}

func newCI(t *testing.T, name string, remote candidates) ci {
	if name == "buildkite" {
		server := buildkitetest.New()
		server.Limit(50)
		return kite{server, remote, t}
	}
	if name == "gitlab" {
		return newLab(t, remote)
	}
	server := githubtest.New(t)
	h := hub{server, server.AddRepo("acme", "app", remote.Remote), remote}
	if name == "checks" {
		return checks{h}
	}
	h.repo.CI.AddWorkflow("queue.yml")
	return h
}

type kite struct {
	*buildkitetest.Server
	candidates
	t *testing.T
}

var kiteStates = map[string]string{"queued": "scheduled", "in_progress": "running", "success": "passed", "failure": "failed", "cancelled": "canceled"}

func (k kite) newRunner() buildrunner.BuildRunner {
	client, err := buildkite.NewClient(buildkite.ClientConfig{Token: buildkitetest.Token, URL: "http://buildkite.test", Transport: k.Server})
	require.NoError(k.t, err)
	return buildkite.New(buildkite.Config{
		Client: client, Organization: buildkitetest.Organization, Pipeline: buildkitetest.Pipeline, Env: map[string]string{"SUITE": "fast"},
	})
}

func (k kite) states(number int64) (states []string) {
	for _, b := range k.Builds() {
		for ours, theirs := range kiteStates {
			if b.Branch == branch(number) && b.State == theirs {
				states = append(states, ours)
			}
		}
	}
	return states
}

func (k kite) set(number int64, state string) {
	var latest int
	for _, b := range k.Builds() {
		if b.Branch == branch(number) {
			latest = b.Number
		}
	}
	k.SetState(latest, kiteStates[state])
}

func (k kite) fail(status int, length time.Duration) func() int {
	k.Fail(status, length)
	return func() (n int) {
		for _, call := range k.Calls() {
			if call.Status == status {
				n++
			}
		}
		return n
	}
}

type hub struct {
	server *githubtest.Server
	repo   *githubtest.Repo
	candidates
}

func (h hub) newRunner() buildrunner.BuildRunner {
	return githubactions.New(githubactions.Config{Client: h.repo.Client(), Workflow: "queue.yml"})
}

func (h hub) states(number int64) (states []string) {
	for _, run := range h.repo.CI.Runs() {
		if run.Branch == branch(number) {
			states = append(states, run.State)
		}
	}
	return states
}

func (h hub) set(number int64, state string) {
	var latest int64
	for _, run := range h.repo.CI.Runs() {
		if run.Branch == branch(number) {
			latest = run.ID
		}
	}
	h.repo.CI.SetRun(latest, state)
}

func (h hub) fail(status int, length time.Duration) func() int {
	fault := githubtest.Fault{Status: status, Message: "Not now"}
	if status != 503 {
		fault.RetryAfter = length + time.Second
	}
	time.AfterFunc(length, h.server.Fail(fault))
	return func() (n int) {
		for _, call := range h.server.Calls() {
			if call.Status == status {
				n++
			}
		}
		return n
	}
}

type checks struct{ hub }

func (c checks) newRunner() buildrunner.BuildRunner { return c.requiring("test") }

func (c checks) requiring(names ...string) buildrunner.BuildRunner {
	return githubchecks.New(githubchecks.Config{Client: c.repo.Client(), Required: names})
}

// spec gives each build a commit of its own, as a stand-in is.
func (c checks) spec(number int64) buildrunner.Spec {
	spec := c.hub.spec(number)
	spec.Commit = entity.SHA(fmt.Sprintf("%040x", number))
	if len(c.states(number)) == 0 {
		c.repo.CI.Push(spec.ID.Branch(), spec.Commit, "test")
	}
	return spec
}

// A run is a call of Run in a goroutine.
type run struct {
	stop context.CancelCauseFunc
	done chan struct{}

	result buildrunner.Result
	err    error
	log    strings.Builder

	mu   sync.Mutex
	link string
	wait string
}

// start returns when the runner has nothing more to do for now.
func start(t *testing.T, runner buildrunner.BuildRunner, spec buildrunner.Spec) *run {
	ctx, stop := context.WithCancelCause(t.Context())
	r := &run{stop: stop, done: make(chan struct{})}
	spec.Link = func(url string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.link = url
	}
	spec.Waiting = func(what string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.wait = what
	}
	go func() {
		defer close(r.done)
		r.result, r.err = runner.Run(ctx, spec, &r.log)
	}()
	synctest.Wait()
	return r
}

// pass lets virtual time go by.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// endsWithin reports whether Run has returned by then.
func (r *run) endsWithin(d time.Duration) bool {
	defer synctest.Wait()
	select {
	case <-r.done:
		return true
	case <-time.After(d):
		return false
	}
}

// verdict is the result, which must come within a minute.
func (r *run) verdict(t *testing.T) buildrunner.Result {
	t.Helper()
	require.True(t, r.endsWithin(time.Minute), "the runner is still waiting")
	require.NoError(t, r.err)
	return r.result
}

func (r *run) end(cause error) error {
	r.stop(cause)
	<-r.done
	return r.err
}

func (r *run) linked() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.link
}

// waits reports whether the runner says that the build is waiting, once it has looked again.
func (r *run) waits() bool {
	pass(30 * time.Second)
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.wait != ""
}
