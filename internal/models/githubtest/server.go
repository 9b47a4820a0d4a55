// Package githubtest is a stateful stand-in for a GitHub Enterprise server, backed
// by real git repositories.
//
// It keeps the behaviour that GitHub documents and that a client can get wrong:
// credentials that expire, paging, ETags, both kinds of rate limit, and the shapes
// of errors. A [Server] answers on loopback once it is told to [Server.Listen], and
// is also an [http.RoundTripper], for tests in virtual time.
package githubtest

import (
	"crypto/rsa"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/submitqueue/github"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// A Server is one GitHub. Its methods, and those of its repositories, are safe for
// concurrent use.
type Server struct {
	// URL is its address for browsers, which is what sq.yaml names.
	URL string

	t   testing.TB
	mux *http.ServeMux
	tap *forgetest.Tap

	// mu guards all state, that of the repositories included. Handlers run under it.
	mu     sync.Mutex
	repos  map[string]*Repo
	tokens map[string]grant
	appKey *rsa.PrivateKey
	registration
	signIns  signIns
	accounts map[string]*account
	faults   []*Fault
	calls    []Call
	lastID   int64
	// deniedField is forbidden in every GraphQL query.
	deniedField string
	// changed is closed and replaced after each call.
	changed chan struct{}
}

// New returns a server with no repository, which does not listen yet.
func New(t testing.TB) *Server {
	s := &Server{
		URL: "http://github.test", t: t, mux: http.NewServeMux(), tap: forgetest.NewTap(topicOf), changed: make(chan struct{}),
		repos: map[string]*Repo{}, tokens: map[string]grant{}, accounts: map[string]*account{},
	}
	s.routeAuth()
	s.routeManifests()
	s.routeSignIn()
	s.routeRepos()
	s.routePulls()
	s.routeMerges()
	s.routeIssues()
	s.routeChecks()
	s.routeActions()
	s.routeSettings()
	s.routeGraphQL()
	return s
}

// Listen serves on loopback until the test ends, and changes URL to match.
func (s *Server) Listen() *Server {
	listener := httptest.NewUnstartedServer(s.tap.Wrap(s.mux))
	s.URL = "http://" + listener.Listener.Addr().String()
	listener.Start()
	s.t.Cleanup(listener.Close)
	return s
}

// RoundTrip answers a request in memory.
func (s *Server) RoundTrip(req *http.Request) (*http.Response, error) {
	return forgetest.InMemory{Handler: s.tap.Wrap(s.mux)}.RoundTrip(req)
}

// Await returns once done does, asking it again after each call to the server.
func (s *Server) Await(done func() bool) {
	for {
		s.mu.Lock()
		changed := s.changed
		s.mu.Unlock()
		if done() {
			return
		}
		<-changed
	}
}

func (s *Server) announce() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// nextID returns a number that nothing on the server has yet.
func (s *Server) nextID() int64 {
	s.lastID++
	return 1000 + s.lastID
}

// A Repo is a repository on a server.
type Repo struct {
	*gittest.Remote
	Owner, Name string
	CI          CI

	server *Server
	conversation
	settings Settings
	labels   []string
}

// NewRepo adds a repository whose trunk has one commit.
func (s *Server) NewRepo(owner, name string) *Repo {
	return s.AddRepo(owner, name, gittest.NewRemote(s.t))
}

// AddRepo puts a git repository on the server.
func (s *Server) AddRepo(owner, name string, remote *gittest.Remote) *Repo {
	r := &Repo{Remote: remote, Owner: owner, Name: name, server: s}
	s.mu.Lock()
	defer s.mu.Unlock()
	r.CI.repo, s.repos[r.FullName()] = r, r
	s.routeGit(r)
	return r
}

// FullName is "owner/name".
func (r *Repo) FullName() string { return r.Owner + "/" + r.Name }

// CloneURL serves git to the holder of any token, once the server listens.
func (r *Repo) CloneURL() string { return r.server.URL + "/" + r.FullName() + ".git" }

// Client returns a client that calls in memory, with a new token of [Bot].
func (r *Repo) Client() *github.Client {
	account, err := github.NewAccount(github.Config{URL: r.server.URL, Token: r.server.Token(Bot), Transport: r.server})
	require.NoError(r.server.t, err)
	return account.Client(r.Owner, r.Name)
}
