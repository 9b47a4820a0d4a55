// Package buildkitetest is a stateful model of Buildkite's REST API, with one
// pipeline. It keeps the documented paging, filters, scopes, limits and errors.
package buildkitetest

import (
	"context"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	api "github.com/buildkite/go-buildkite/v4"
)

// What the model answers to.
const (
	Organization = "acme"
	Pipeline     = "app"
	Token        = "bkua_model_0123456789abcdef"
)

// A Server is the model. Its builds run until the test ends them.
type Server struct {
	mux    *http.ServeMux
	agents sync.WaitGroup

	mu        sync.Mutex
	changed   chan struct{}
	builds    []*api.Build
	artifacts []artifact
	pipeline  api.Pipeline
	scopes    []string
	agent     func(api.Build) string

	calls     []Call
	perMinute int
	outage    outage
	drops     int
}

// A Call is one request that the model answered.
type Call struct {
	At     time.Time
	Status int
}

type outage struct {
	status int
	until  time.Time
}

// New returns a model without a rate limit. It is an [http.Handler], and, for
// virtual time, an [http.RoundTripper].
func New() *Server {
	s := &Server{
		changed: make(chan struct{}), scopes: []string{"read_builds", "write_builds"},
		pipeline: api.Pipeline{Slug: Pipeline, Provider: api.Provider{ID: "github", Settings: &api.GitHubSettings{TriggerMode: "none"}}},
	}
	s.route()
	return s
}

// Listen serves the model on loopback until the test ends, and returns its URL.
func (s *Server) Listen(t testing.TB) string {
	listener := httptest.NewServer(s)
	t.Cleanup(s.agents.Wait)
	t.Cleanup(listener.Close)
	return listener.URL
}

// RoundTrip answers without a network.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	return w.Result(), nil
}

// edit makes a change, and wakes whoever waits for one.
func (s *Server) edit(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	close(s.changed)
	s.changed = make(chan struct{})
}

// Agent has each new build run by a goroutine, which returns its final state.
func (s *Server) Agent(run func(api.Build) (state string)) { s.edit(func() { s.agent = run }) }

// SetState moves a build on, unless it has been cancelled.
func (s *Server) SetState(number int, state string) {
	s.edit(func() {
		if b := s.builds[number-1]; b.State != "canceled" {
			b.State, b.Blocked = state, false
		}
	})
}

// SetJobs gives a build a job in each of the states.
func (s *Server) SetJobs(number int, states ...string) {
	jobs := make([]api.Job, len(states))
	for i, state := range states {
		jobs[i] = api.Job{Type: "script", State: state}
	}
	s.edit(func() { s.builds[number-1].Jobs = jobs })
}

// Block stops a build at a block step, where it reads as passed.
func (s *Server) Block(number int) {
	s.edit(func() { s.builds[number-1].State, s.builds[number-1].Blocked = "passed", true })
}

// SetScopes replaces those of the token.
func (s *Server) SetScopes(scopes ...string) { s.edit(func() { s.scopes = scopes }) }

// EditPipeline changes the pipeline's settings.
func (s *Server) EditPipeline(change func(*api.Pipeline)) { s.edit(func() { change(&s.pipeline) }) }

// Limit allows so many calls in each minute of the clock.
func (s *Server) Limit(perMinute int) { s.edit(func() { s.perMinute = perMinute }) }

// Fail answers every call with status for a while. A 429 says for how long.
func (s *Server) Fail(status int, length time.Duration) {
	s.edit(func() { s.outage = outage{status, time.Now().Add(length)} })
}

// LoseAnswer has the next build be created, and answered with a gateway's error.
func (s *Server) LoseAnswer() { s.edit(func() { s.drops++ }) }

// Calls returns every call so far.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// Builds returns every build, oldest first.
func (s *Server) Builds() []api.Build {
	builds, _ := s.snapshot()
	return builds
}

// Await returns the builds once they satisfy done, or nil when ctx ends.
func (s *Server) Await(ctx context.Context, done func([]api.Build) bool) []api.Build {
	for {
		builds, changed := s.snapshot()
		if done(builds) {
			return builds
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

func (s *Server) snapshot() (builds []api.Build, changed <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, b := range s.builds {
		builds = append(builds, *b)
	}
	return builds, s.changed
}
