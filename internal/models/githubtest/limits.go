package githubtest

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	graph "github.com/submitqueue/submitqueue/internal/models/graphqltest"
)

// The limits that GitHub documents, which the server holds each login to. It
// takes every POST to create content.
const (
	CallsPerHour       = 5000
	PointsPerMinute    = 900
	CreationsPerMinute = 80
	CreationsPerHour   = 500
	// QueryPointsPerHour is the limit of GraphQL, which is counted apart.
	QueryPointsPerHour = 5000
)

// A Call is a record of one call to the API.
type Call struct {
	// Pattern is its route, such as "GET /repos/{owner}/{repo}".
	Pattern, Path, Login string
	Status               int
	At                   time.Time
	// Limited is set if it was refused for passing a limit.
	Limited bool
}

// Calls returns every call so far, oldest first.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

// Usage is what one login has used.
type Usage struct {
	// Counted leaves out the calls that were answered "not modified".
	Calls, Counted, Limited int
	// QueryPoints is what its calls to GraphQL have cost.
	QueryPoints int
	// The most that any one minute or hour saw.
	PointsPerMinute, CreationsPerMinute, CreationsPerHour int
}

// Usage returns what login has used so far.
func (s *Server) Usage(login string) Usage {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.account(login).Usage
}

// Exhaust uses up all but left of login's calls for the hour.
func (s *Server) Exhaust(login string, left int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.account(login).used = CallsPerHour - left
}

type account struct {
	Usage
	used, queried     int
	reset             time.Time
	points, creations []time.Time
}

func (s *Server) account(login string) *account {
	a := s.accounts[login]
	if a == nil {
		a = &account{}
		s.accounts[login] = a
	}
	if now := time.Now(); !now.Before(a.reset) {
		a.used, a.queried, a.reset = 0, 0, now.Add(time.Hour).Truncate(time.Second)
	}
	return a
}

func within(times []time.Time, span time.Duration) int {
	first, _ := slices.BinarySearchFunc(times, time.Now().Add(-span), time.Time.Compare)
	return len(times) - first
}

// admit refuses a call that passes a limit.
func (s *Server) admit(r *request) (refusal reply, limited bool) {
	a, now := s.account(r.login), time.Now()
	if isGraphQL(r) {
		return ok(graph.Answer{Errors: []graph.Error{{Type: "RATE_LIMITED", Message: "API rate limit exceeded"}}}), a.queried >= QueryPointsPerHour
	}
	if a.used >= CallsPerHour {
		return refuse(http.StatusForbidden, "API rate limit exceeded"), true
	}
	if a.points = append(a.points, now); r.Method != http.MethodGet {
		a.points = append(a.points, now, now, now, now)
	}
	points := within(a.points, time.Minute)
	a.PointsPerMinute, limited = max(a.PointsPerMinute, points), points > PointsPerMinute
	if r.Method == http.MethodPost {
		a.creations = append(a.creations, now)
		minute, hour := within(a.creations, time.Minute), within(a.creations, time.Hour)
		a.CreationsPerMinute, a.CreationsPerHour = max(a.CreationsPerMinute, minute), max(a.CreationsPerHour, hour)
		limited = limited || minute > CreationsPerMinute || hour > CreationsPerHour
	}
	return refuse(http.StatusForbidden, "You have exceeded a secondary rate limit"), limited
}

func (s *Server) charge(r *request, call Call) {
	s.calls = append(s.calls, call)
	if call.Login == "" {
		return
	}
	a := s.account(call.Login)
	a.Calls++
	if call.Limited {
		a.Limited++
	} else if call.Status != http.StatusNotModified && !isGraphQL(r) {
		a.Counted++
		a.used++
	}
	r.header.Set("X-RateLimit-Limit", strconv.Itoa(CallsPerHour))
	r.header.Set("X-RateLimit-Remaining", strconv.Itoa(CallsPerHour-a.used))
	if isGraphQL(r) {
		r.header.Set("X-RateLimit-Remaining", strconv.Itoa(max(0, QueryPointsPerHour-a.queried)))
	}
	r.header.Set("X-RateLimit-Reset", strconv.FormatInt(a.reset.Unix(), 10))
}

// A Fault makes calls fail.
type Fault struct {
	// Match is any part of a route's pattern, such as "POST" or "/comments", and
	// Path any part of the path that is called. Empty ones match every call.
	Match, Path string
	Status      int
	Message     string
	RetryAfter  time.Duration
	// Times is how many calls fail. With 0 they fail until the fault is mended.
	Times int
	// After has the call take effect first, so that only its answer is lost.
	After bool
}

// Fail injects a fault, and returns the function that mends it.
func (s *Server) Fail(f Fault) (mend func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = append(s.faults, &f)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.faults = slices.DeleteFunc(s.faults, func(other *Fault) bool { return other == &f })
	}
}

func (s *Server) unlessFaulty(pattern string, r *request, handler func(*request) reply) reply {
	i := slices.IndexFunc(s.faults, func(f *Fault) bool {
		return strings.Contains(pattern, f.Match) && strings.Contains(r.URL.Path, f.Path)
	})
	if i < 0 {
		return s.dispatch(r, handler)
	}
	f := s.faults[i]
	if f.Times--; f.Times == 0 {
		s.faults = slices.Delete(s.faults, i, i+1)
	}
	if f.After {
		s.dispatch(r, handler)
	}
	if f.RetryAfter > 0 {
		r.header.Set("Retry-After", strconv.Itoa(int(f.RetryAfter.Seconds())))
	}
	return refuse(f.Status, f.Message)
}
