// Package gitlabtest is a stateful stand-in for a GitLab server with one project, backed by a
// real git repository. The project is in a subgroup, and the server is installed under a path.
//
// Its behaviour is written from GitLab's documentation and source, and shares no type with the
// client library. It keeps what a client can get wrong:
//
//   - A push takes effect on merge requests only when a background job has run, and the jobs of
//     two pushes may run in either order.
//   - A label, comment or push moves a merge request's time of update at most once a minute.
//   - A commit status becomes a job of the commit's pipeline.
//   - A line of a comment can be a command.
//   - A merge that the user may not make is answered with 401, and other refusals give no reason.
//   - One push starts at most four pipelines.
package gitlabtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitlab"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

const (
	// Project is the full path of the server's project.
	Project = "acme/platform/app"
	// Token belongs to [Bot].
	Token = "glpat-of-the-model"

	root = "/gitlab"
)

// GitLab.com's limits for one user.
const (
	CallsPerMinute = 2000
	NotesPerMinute = 60
)

// A Server is one GitLab. Its methods are safe for concurrent use.
type Server struct {
	*gittest.Remote
	// URL is its address for browsers, which is what sq.yaml names.
	URL string

	t   testing.TB
	mux *http.ServeMux
	tap *forgetest.Tap

	// mu guards all that follows. Handlers run under it.
	mu       sync.Mutex
	settings Settings
	requests []*MergeRequest
	// comments has the notes of all users, in the order of their events.
	comments  []*note
	pipelines []*Pipeline
	// started has the times at which the API started a pipeline for each commit.
	started map[entity.SHA][]time.Time
	runJob  func(Pipeline) Job
	background
	hookURL string

	clock  time.Time
	lastID int64
	// calls and notesMade have the time of each call that the limits count.
	calls, notesMade []time.Time
	limited          int
	throttledUntil   time.Time
}

// New returns a server on the free tier, which does not listen yet.
func New(t testing.TB) *Server { return NewOn(t, gittest.NewRemote(t)) }

// NewOn is [New] for a project that has that git repository.
func NewOn(t testing.TB, remote *gittest.Remote) *Server {
	s := &Server{Remote: remote, URL: "http://gitlab.test" + root, t: t, mux: http.NewServeMux(), tap: forgetest.NewTap(topicOf), settings: defaultSettings()}
	s.started = map[entity.SHA][]time.Time{}
	s.watchPushes()
	s.routeProject()
	s.routeMergeRequests()
	s.routeNotes()
	s.routePipelines()
	s.route("POST /graphql", s.answerQuery)
	git := http.StripPrefix(root+"/"+Project+".git", remote.Handler())
	s.mux.HandleFunc(root+"/"+Project+".git/", func(w http.ResponseWriter, req *http.Request) {
		if _, password, _ := req.BasicAuth(); password != Token {
			w.Header().Set("WWW-Authenticate", `Basic realm="GitLab"`)
			http.Error(w, "HTTP Basic: Access denied.", http.StatusUnauthorized)
			return
		}
		git.ServeHTTP(w, req)
	})
	return s
}

// Listen serves on loopback until the test ends, and changes URL to match.
func (s *Server) Listen() *Server {
	listener := httptest.NewUnstartedServer(s.tap.Wrap(s.mux))
	s.URL = "http://" + listener.Listener.Addr().String() + root
	listener.Start()
	s.t.Cleanup(listener.Close)
	return s
}

// Page is the address of the project's page.
func (s *Server) Page() string { return s.URL + "/" + Project }

// Client returns a new client that calls in memory.
func (s *Server) Client() *gitlab.Client {
	account, err := gitlab.NewAccount(gitlab.Config{URL: s.URL, Token: Token, Transport: forgetest.InMemory{Handler: s.tap.Wrap(s.mux)}})
	require.NoError(s.t, err)
	return account.Client(Project)
}

// Tap is where all calls pass.
func (s *Server) Tap() *forgetest.Tap { return s.tap }

// now has GitLab's precision of a millisecond, and never gives the same time twice.
func (s *Server) now() time.Time {
	s.clock = slices.MaxFunc([]time.Time{time.Now().UTC().Truncate(time.Millisecond), s.clock.Add(time.Millisecond)}, time.Time.Compare)
	return s.clock
}

// nextID returns a number that nothing on the server has yet.
func (s *Server) nextID() int64 {
	s.lastID++
	return 1000 + s.lastID
}

// An object is JSON.
type object = map[string]any

// raw is a body that is not JSON.
type raw string

type reply struct {
	status int
	// body is paged if it is a []object.
	body any
}

func ok(body any) reply      { return reply{http.StatusOK, body} }
func created(body any) reply { return reply{http.StatusCreated, body} }

// refuse has a message that is a text, a list, or a list for each field.
func refuse(status int, message any) reply { return reply{status, object{"message": message}} }

// plainly refuses without a reason.
func plainly(status int) reply {
	return refuse(status, fmt.Sprint(status, " ", http.StatusText(status)))
}

func notFound(thing string) reply { return refuse(http.StatusNotFound, "404 "+thing+" Not Found") }

// route adds a handler of the REST API, or of the path /graphql.
func (s *Server) route(pattern string, handler func(*http.Request) reply) {
	method, path, _ := strings.Cut(pattern, " ")
	if path != "/graphql" {
		path = "/v4" + path
	}
	s.mux.HandleFunc(method+" "+root+"/api"+path, func(w http.ResponseWriter, req *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Date", time.Now().UTC().Format(http.TimeFormat))
		answer, admitted := s.admit(w.Header(), req)
		if admitted {
			s.runDueJobs()
			answer = handler(req)
		}
		if list, isList := answer.body.([]object); isList {
			answer.body = page(w.Header(), req, list)
		}
		w.WriteHeader(answer.status)
		if text, isRaw := answer.body.(raw); isRaw {
			_, _ = io.WriteString(w, string(text)) // The caller may have gone.
			return
		}
		_ = json.NewEncoder(w).Encode(answer.body) // The caller may have gone.
	})
}

// inProject is route for a path below the project's.
func (s *Server) inProject(pattern string, handler func(*http.Request) reply) {
	method, path, _ := strings.Cut(pattern, " ")
	s.route(method+" /projects/{project}"+path, func(req *http.Request) reply {
		if !s.shows(req.PathValue("project")) {
			return notFound("Project")
		}
		return handler(req)
	})
}

func (s *Server) shows(project string) bool {
	return strings.EqualFold(project, Project) && s.settings.Members[Bot] > 0
}

// admit checks the token and the limit on all calls.
func (s *Server) admit(header http.Header, req *http.Request) (_ reply, admitted bool) {
	if cmp.Or(req.Header.Get("Private-Token"), strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")) != Token {
		return plainly(http.StatusUnauthorized), false
	}
	used, limit, reset := countSince(s.calls, time.Now().Truncate(time.Minute)), s.settings.CallsPerMinute, time.Now().Truncate(time.Minute).Add(time.Minute)
	if time.Now().Before(s.throttledUntil) {
		used, reset = limit, s.throttledUntil
	}
	header.Set("RateLimit-Limit", strconv.Itoa(limit))
	header.Set("RateLimit-Remaining", strconv.Itoa(max(0, limit-used-1)))
	header.Set("RateLimit-Reset", strconv.FormatInt(reset.Unix(), 10))
	if used >= limit {
		s.limited++
		header.Set("Retry-After", strconv.Itoa(int(time.Until(reset).Seconds())+1))
		return reply{http.StatusTooManyRequests, "Retry later"}, false
	}
	s.calls = append(s.calls, time.Now())
	if req.Method != http.MethodGet && !strings.HasSuffix(req.URL.Path, "/graphql") && !slices.Contains(s.settings.Scopes, "api") {
		return reply{http.StatusForbidden, object{"error": "insufficient_scope", "scope": "api"}}, false
	}
	return reply{}, true
}

func countSince(times []time.Time, since time.Time) int {
	first, _ := slices.BinarySearchFunc(times, since, time.Time.Compare)
	return len(times) - first
}

// Throttle has every call answered with 429 for a while.
func (s *Server) Throttle(length time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.throttledUntil = time.Now().Add(length)
}

// Usage is what the token has used of the limits.
type Usage struct {
	// Calls counts those to the API, and Limited those that were refused for a limit.
	Calls, Limited int
	// CallsPerMinute and NotesPerMinute are the most in any minute.
	CallsPerMinute, NotesPerMinute int
}

// Usage returns the usage so far.
func (s *Server) Usage() Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	peak := func(times []time.Time) (most int) {
		for i, t := range times {
			most = max(most, countSince(times[:i+1], t.Add(1-time.Minute)))
		}
		return most
	}
	return Usage{len(s.calls), s.limited, peak(s.calls), peak(s.notesMade)}
}

// page gives 20 items unless it is asked for more, and at most 100.
func page(header http.Header, req *http.Request, list []object) []object {
	size, number := min(cmp.Or(intValue(req.FormValue("per_page")), 20), 100), max(intValue(req.FormValue("page")), 1)
	from := min((number-1)*size, len(list))
	to := min(from+size, len(list))
	if header.Set("X-Next-Page", ""); to < len(list) {
		header.Set("X-Next-Page", strconv.Itoa(number+1))
	}
	return append([]object{}, list[from:to]...)
}

// intValue is 0 for what is no number.
func intValue(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// decode leaves a field of into as it is if the request lacks it.
func (s *Server) decode(req *http.Request, into any) {
	if err := json.NewDecoder(req.Body).Decode(into); err != nil {
		s.t.Errorf("%s %s: %v", req.Method, req.URL.Path, err)
	}
}

// orNull gives null for an empty text, as GitLab does.
func orNull[T ~string](text T) any {
	if text == "" {
		return nil
	}
	return text
}
