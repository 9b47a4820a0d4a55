package scenario

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// A gitHost serves a remote over smart HTTP, and can be made to misbehave. Like a real
// host, it goes on with a push whose sender has died.
type gitHost struct {
	url string
	// stall is held to keep every call waiting.
	stall sync.RWMutex
	// stalled receives when a call has to wait.
	stalled chan struct{}
	// down makes it answer 503, and refused counts those answers.
	down    atomic.Bool
	refused atomic.Int32
	// pushing counts the pushes to trunk that it is working on.
	pushing atomic.Int32
	// drops is how many pushes to trunk it will accept, and then hang up on.
	drops atomic.Int32
}

func newGitHost(remote *gittest.Remote) *gitHost {
	h := &gitHost{stalled: make(chan struct{}, 1)}
	h.url = remote.Serve(h.handle)
	return h
}

func (h *gitHost) handle(w http.ResponseWriter, r *http.Request, backend http.Handler) {
	if !h.stall.TryRLock() {
		select {
		case h.stalled <- struct{}{}:
		default:
		}
		h.stall.RLock()
	}
	h.stall.RUnlock()
	body, err := io.ReadAll(r.Body)
	if err != nil || h.down.Load() {
		h.refused.Add(1)
		http.Error(w, "down for maintenance", http.StatusServiceUnavailable)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))

	toTrunk := gittest.IsPush(r) && bytes.Contains(body, []byte(" refs/heads/main"))
	if toTrunk {
		h.pushing.Add(1)
		defer h.pushing.Add(-1)
	}
	if toTrunk && h.drops.Add(-1) >= 0 {
		backend.ServeHTTP(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	}
	backend.ServeHTTP(w, r)
}
