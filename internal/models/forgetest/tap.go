package forgetest

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
)

// A Topic is what a call is about.
type Topic string

// The topics. A call that has none of them has the empty one.
const (
	// ReadRules and ReadStandings are the calls that only Rules and Standings make.
	ReadRules     Topic = "read rules"
	ReadStandings Topic = "read standings"
	// Poll is a call that each look for orders makes exactly once.
	Poll Topic = "poll"
	// ReadPull reads one pull request.
	ReadPull Topic = "read pull"
	// AddComment, EditComment, SetStatus and RemoveLabel are the queue's reports.
	AddComment  Topic = "add comment"
	EditComment Topic = "edit comment"
	SetStatus   Topic = "set status"
	RemoveLabel Topic = "remove label"
	// Git is git's own traffic, which is no call to the API.
	Git Topic = "git"
)

// A Call is one request of the queue's to a site.
type Call struct {
	Method, Path string
	Topic        Topic
}

// A Fault disturbs calls.
type Fault struct {
	// Topic picks the calls. If it is empty, every call but git's is picked. Match, if it is set, narrows that.
	Topic Topic
	Match func(Call) bool
	// Skip is how many of those calls go through first. Times is how many are then
	// disturbed. With 0 they all are, until the fault is mended.
	Skip, Times int

	// Before, if it is set, runs before the site gets the call. It may act on the site.
	Before func()
	// Status, unless it is 0, is the answer that the queue gets in place of the site's.
	Status int
	// After has the call take effect all the same, so that only its answer is lost.
	After bool
}

// A Tap stands between the queue and a site. It records the calls, and makes some of them fail.
type Tap struct {
	topicOf func(req *http.Request, body []byte) Topic

	mu     sync.Mutex
	calls  []Call
	faults []*Fault
}

// NewTap returns a tap that has topicOf tell it what each call is about.
func NewTap(topicOf func(req *http.Request, body []byte) Topic) *Tap { return &Tap{topicOf: topicOf} }

// Wrap puts the tap in front of a model's handler, or of a proxy to a real server.
func (t *Tap) Wrap(site http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, err := io.ReadAll(req.Body)
		if err != nil {
			return // The caller has gone.
		}
		req.Body = io.NopCloser(bytes.NewReader(body))
		fault := t.record(Call{Method: req.Method, Path: req.URL.Path, Topic: t.topicOf(req, body)})
		if fault.Before != nil {
			fault.Before()
		}
		if fault.Status == 0 {
			site.ServeHTTP(w, req)
			return
		}
		if fault.After {
			site.ServeHTTP(httptest.NewRecorder(), req)
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(fault.Status)
		_, _ = io.WriteString(w, `{"message": "the test made this call fail"}`) // The caller may have gone.
	})
}

// record returns the fault that disturbs the call, or the zero value.
func (t *Tap) record(call Call) Fault {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.calls = append(t.calls, call)
	for i, f := range t.faults {
		if picked := f.Topic == call.Topic || f.Topic == "" && call.Topic != Git; !picked || f.Match != nil && !f.Match(call) {
			continue
		}
		if f.Skip--; f.Skip >= 0 {
			continue
		}
		if f.Times--; f.Times == 0 {
			t.faults = slices.Delete(t.faults, i, i+1)
		}
		return *f
	}
	return Fault{}
}

// Fail injects a fault, and returns the function that mends it.
func (t *Tap) Fail(f Fault) (mend func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.faults = append(t.faults, &f)
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.faults = slices.DeleteFunc(t.faults, func(other *Fault) bool { return other == &f })
	}
}

// Calls returns every call so far, oldest first.
func (t *Tap) Calls() []Call {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.calls)
}

// Count returns how many calls so far had a topic.
func (t *Tap) Count(topic Topic) int {
	return len(slices.DeleteFunc(t.Calls(), func(c Call) bool { return c.Topic != topic }))
}
