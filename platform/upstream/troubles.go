package upstream

import (
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"
)

// A Kind is a kind of trouble.
type Kind string

// The kinds.
const (
	// Revoked means that the service does not accept the credential.
	Revoked Kind = "revoked"
	// Forbidden means that it accepts the credential, which may not make some call.
	Forbidden Kind = "forbidden"
	// NoAccess means that it accepts the credential, which cannot see a repository.
	NoAccess    Kind = "no_access"
	RateLimited Kind = "rate_limited"
	// Down means that it cannot be reached, or fails.
	Down Kind = "down"
)

// A Trouble is something that has been going wrong with a service. It holds durations and
// no times, since it is read on another machine.
type Trouble struct {
	Kind Kind `json:"kind"`
	// Error is the text of the latest error.
	Error string `json:"error"`
	// Call is the method and the path of a call that is forbidden, the reading that was given to
	// [Transport.NoteWithheld], or the name of a repository that cannot be seen.
	Call string `json:"call,omitempty"`
	// For is the time from the first error to the latest.
	For time.Duration `json:"for"`
	// Wait is how long it will be, at least, until the next call.
	Wait time.Duration `json:"wait,omitempty"`
}

const (
	// lastingAfter is how many times in a row a call must be forbidden for that to be [Refusal.Lasting].
	lastingAfter = 3
	// forgetAfter ends a trouble that has not recurred, since nothing may ever repeat its call.
	forgetAfter = 10 * time.Minute
)

// A streak is a run of failures, with no success between them.
type streak struct {
	err error
	// No call is due before next.
	first, last, next time.Time
	failures          int
}

func (s streak) extend(err error, wait time.Duration) streak {
	now := time.Now()
	if s.forgotten() {
		s = streak{first: now}
	}
	return streak{err, s.first, now, now.Add(wait), s.failures + 1}
}

func (s streak) forgotten() bool { return time.Since(s.next) > forgetAfter }

func (s streak) trouble(kind Kind, call string) Trouble {
	return Trouble{Kind: kind, Error: s.err.Error(), Call: call, For: s.last.Sub(s.first), Wait: max(time.Until(s.next), 0)}
}

// troubles is what has been going wrong for one credential.
type troubles struct {
	service string

	mu sync.Mutex
	// lastAnswered is when the latest call that was not refused began.
	lastAnswered time.Time
	byKind       map[Kind]streak
	// forbidden is by call, since the credential may be refused one call and allowed the rest.
	// Likewise hidden is by repository.
	forbidden, hidden map[string]streak
}

func newTroubles(service string) *troubles {
	return &troubles{service: service, byKind: map[Kind]streak{}, forbidden: map[string]streak{}, hidden: map[string]streak{}}
}

func callOf(req *http.Request) string { return req.Method + " " + req.URL.EscapedPath() }

func (t *troubles) note(kind Kind, err error, wait time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.byKind[kind] = t.byKind[kind].extend(err, wait)
}

// answered ends the troubles that an answer to req disproves.
func (t *troubles) answered(req *http.Request, began time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if began.After(t.lastAnswered) {
		t.lastAnswered = began
	}
	delete(t.forbidden, callOf(req))
	// One limit may be used up while the calls that count against another go through.
	maps.DeleteFunc(t.byKind, func(kind Kind, s streak) bool { return kind != RateLimited || !time.Now().Before(s.next) })
}

// hide records that the credential cannot see a repository.
func (t *troubles) hide(repository string, refused *Refusal) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.hidden[repository] = t.hidden[repository].extend(refused, 0)
}

// seen records that the credential can see a repository.
func (t *troubles) seen(repository string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.hidden, repository)
}

// forbid records that req was forbidden, and returns its error.
func (t *troubles) forbid(req *http.Request, refused *Refusal) error {
	if req.Context().Value(optionalKey{}) != nil {
		return refused
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byKind, Down)
	delete(t.byKind, Revoked)
	maps.DeleteFunc(t.forbidden, func(_ string, s streak) bool { return s.forgotten() })
	before := t.forbidden[callOf(req)]
	s := before.extend(refused, backoff(before.failures))
	refused.Lasting = s.failures >= lastingAfter && t.lastAnswered.After(before.last)
	t.forbidden[callOf(req)] = s
	return refused
}

// noteWithheld records that a reading was forbidden or, if err is nil, that it no longer is.
func (t *troubles) noteWithheld(reading string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err == nil {
		delete(t.forbidden, reading)
	} else {
		t.forbidden[reading] = t.forbidden[reading].extend(err, 0)
	}
}

// stillForbidden returns the last refusal of req, if it is too soon to try again.
func (t *troubles) stillForbidden(req *http.Request) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if s := t.forbidden[callOf(req)]; time.Now().Before(s.next) {
		return s.err
	}
	return nil
}

// report has at most one trouble of each kind.
func (t *troubles) report() Report {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := Report{Service: t.service}
	for _, kind := range slices.Sorted(maps.Keys(t.byKind)) {
		if s := t.byKind[kind]; !s.forgotten() {
			r.Troubles = append(r.Troubles, s.trouble(kind, ""))
		}
	}
	r.Troubles = slices.Concat(r.Troubles, longest(Forbidden, t.forbidden), longest(NoAccess, t.hidden))
	return r
}

// longest returns the trouble of the call that has been refused for longest, or none.
func longest(kind Kind, byCall map[string]streak) (found []Trouble) {
	for _, call := range slices.Sorted(maps.Keys(byCall)) {
		if s := byCall[call]; !s.forgotten() && (found == nil || s.last.Sub(s.first) > found[0].For) {
			found = []Trouble{s.trouble(kind, call)}
		}
	}
	return found
}
