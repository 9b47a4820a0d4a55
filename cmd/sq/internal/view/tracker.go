package view

import (
	"fmt"
	"slices"
	"sync"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/client"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
)

// keptEnded is how many ended requests a tracker remembers: a tall screen's worth.
const keptEnded = 100

// Reconnecting is the message that is shown while the server cannot be reached.
const Reconnecting = "Lost the connection to the server; trying again for a minute."

// A Tracker shows requests as their statuses change. On a terminal it keeps the latest
// state of each, for [Tracker.Table] or [Tracker.Summaries] to draw. In a pipe it prints
// a line for each change.
type Tracker struct {
	view View

	mu       sync.Mutex
	requests map[string]*pb.Request
	// order lists the ids in the order of arrival, and ended in the order in which they ended.
	order, ended []string
	disconnected bool
}

// Tracker returns an empty tracker.
func (v View) Tracker() *Tracker { return &Tracker{view: v, requests: map[string]*pb.Request{}} }

// Update records a request's state, unless the tracker has seen a later one.
func (t *Tracker) Update(r *pb.Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old, known := t.requests[r.GetId()]
	if known && (r.GetVersion() < old.GetVersion() || client.Ended(old)) {
		return
	}
	t.requests[r.GetId()] = r
	if !known {
		t.order = append(t.order, r.GetId())
	}
	if client.Ended(r) {
		t.ended = append(t.ended, r.GetId())
	}
	if len(t.ended) > keptEnded {
		oldest := t.ended[0]
		t.ended = t.ended[1:]
		t.order = slices.DeleteFunc(t.order, func(id string) bool { return id == oldest })
		delete(t.requests, oldest)
	}
	if !t.view.Terminal() && (r.GetStatus() != old.GetStatus() || detail(r) != detail(old)) {
		t.view.Print(step(r))
	}
}

// Connected records whether the server can be reached.
func (t *Tracker) Connected(connected bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.disconnected = !connected
}

// Summaries is a frame that gives each request in full.
func (t *Tracker) Summaries(int) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := t.notice()
	for _, id := range t.order {
		lines = append(lines, t.view.summary(t.requests[id], true)...)
		lines = append(lines, t.view.extentLines(t.requests[id])...)
	}
	return lines
}

// Table is a frame that gives each request a row. When they do not all fit,
// the active ones come before those that have ended.
func (t *Tracker) Table(height int) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := t.notice()
	if len(t.order) == 0 {
		return append(lines, t.view.Paint(screen.Faint, "No active requests. Waiting for one; Ctrl-C stops."))
	}
	room, active := max(height-len(lines)-1, 1), len(t.order)-len(t.ended)
	recent := t.ended[len(t.ended)-min(len(t.ended), max(room-active, 0)):]
	var more []string
	if active > room {
		room--
		more = []string{t.view.Paint(screen.Faint, fmt.Sprintf("and %d more", active-room))}
	}
	var shown []*pb.Request
	for _, id := range t.order {
		if len(shown) == room {
			break
		}
		if r := t.requests[id]; !client.Ended(r) || slices.Contains(recent, id) {
			shown = append(shown, r)
		}
	}
	return slices.Concat(lines, t.view.requestTable(shown, true), more)
}

func (t *Tracker) notice() []string {
	if t.disconnected {
		return []string{t.view.Paint(screen.Yellow, Reconnecting)}
	}
	return nil
}
