package view

import (
	"fmt"
	"slices"
	"sync"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/client"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
)

// keptEnded is how many ended requests a board remembers: a tall screen's worth.
const keptEnded = 100

// Reconnecting is what is said while the server is away.
const Reconnecting = "Lost the connection to the server; trying again for a minute."

// A Board shows requests as they move. On a terminal it holds their state for
// one of its frames to draw; in a pipe it prints a line for each step.
type Board struct {
	view View

	mu       sync.Mutex
	requests map[string]*pb.Request
	// order holds the keys of requests by arrival, and ended by their end.
	order, ended []string
	away         bool
}

// Board returns an empty board.
func (v View) Board() *Board { return &Board{view: v, requests: map[string]*pb.Request{}} }

// Update takes in a request's state, unless the board has seen a later one.
func (b *Board) Update(r *pb.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	old, known := b.requests[r.GetId()]
	if known && (r.GetVersion() < old.GetVersion() || client.Ended(old)) {
		return
	}
	b.requests[r.GetId()] = r
	if !known {
		b.order = append(b.order, r.GetId())
	}
	if client.Ended(r) {
		b.ended = append(b.ended, r.GetId())
	}
	if len(b.ended) > keptEnded {
		oldest := b.ended[0]
		b.ended = b.ended[1:]
		b.order = slices.DeleteFunc(b.order, func(id string) bool { return id == oldest })
		delete(b.requests, oldest)
	}
	if !b.view.Terminal() && (r.GetStatus() != old.GetStatus() || detail(r) != detail(old)) {
		b.view.Print(step(r))
	}
}

// Connected takes in whether the server is there.
func (b *Board) Connected(connected bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.away = !connected
}

// Summaries is a frame that gives each request in full.
func (b *Board) Summaries(int) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	lines := b.notice()
	for _, id := range b.order {
		lines = append(lines, b.view.summary(b.requests[id], true)...)
	}
	return lines
}

// Table is a frame that gives each request a row. When they do not all fit,
// the active ones come before those that have ended.
func (b *Board) Table(height int) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	lines := b.notice()
	if len(b.order) == 0 {
		return append(lines, b.view.Paint(screen.Faint, "No active requests. Waiting for one; Ctrl-C stops."))
	}
	room, active := max(height-len(lines)-1, 1), len(b.order)-len(b.ended)
	recent := b.ended[len(b.ended)-min(len(b.ended), max(room-active, 0)):]
	var more []string
	if active > room {
		room--
		more = []string{b.view.Paint(screen.Faint, fmt.Sprintf("and %d more", active-room))}
	}
	var shown []*pb.Request
	for _, id := range b.order {
		if len(shown) == room {
			break
		}
		if r := b.requests[id]; !client.Ended(r) || slices.Contains(recent, id) {
			shown = append(shown, r)
		}
	}
	return slices.Concat(lines, b.view.requestTable(shown, true), more)
}

func (b *Board) notice() []string {
	if b.away {
		return []string{b.view.Paint(screen.Yellow, Reconnecting)}
	}
	return nil
}
