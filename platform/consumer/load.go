package consumer

import (
	"math/bits"
	"sync"
	"time"

	"github.com/submitqueue/submitqueue/platform/messagequeue"
)

// loadWindow is the least time for which a delivery counts as recent. The most is
// twice that.
const loadWindow = time.Minute

// Load is what an engine is doing with one subscription.
type Load struct {
	Leases   int `json:"leases,omitzero"`    // subpartitions claimed, including those parked at a gate
	InFlight int `json:"in_flight,omitzero"` // subpartitions in the controller
	Capacity int `json:"capacity"`           // the most that can be

	// LeaseUsed is the share of a lease's term that has passed since the leases
	// were renewed. At 1 they have run out.
	LeaseUsed float64 `json:"lease_used,omitzero"`
	// LongestRunning is the age of the oldest delivery in flight.
	LongestRunning time.Duration `json:"longest_running,omitzero"`

	// Handled is the messages whose deliveries ended in the last minute or two, and
	// Busy the time that those took.
	Handled int           `json:"handled,omitzero"`
	Busy    time.Duration `json:"busy,omitzero"`
	// Lateness counts the deliveries that began in that time by how long they had
	// been due, rounded up to a power of two of milliseconds.
	Lateness map[time.Duration]int `json:"lateness,omitempty"`
}

// A meter keeps a worker's [Load] where other goroutines can read it, even while
// the worker waits for the database.
type meter struct {
	capacity int

	mu        sync.Mutex
	term      time.Duration
	leases    map[*messagequeue.Claim]lease
	renewedAt time.Time
	windows   [2]window // the current one and the one before
}

type lease struct {
	since  time.Time
	parked bool
}

type window struct {
	start    time.Time
	handled  int
	busy     time.Duration
	lateness map[time.Duration]int
}

func newMeter(capacity int) *meter {
	return &meter{capacity: capacity, leases: map[*messagequeue.Claim]lease{}}
}

func (m *meter) claimed(now time.Time, c *messagequeue.Claim, term time.Duration, parked bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.term, m.leases[c] = term, lease{now, parked}
	if !parked {
		m.window(now).lateness[time.Millisecond<<bits.Len64(uint64(max(c.Late-1, 0).Milliseconds()))]++
	}
}

func (m *meter) renewed(at time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.renewedAt = at
}

func (m *meter) settled(now time.Time, c *messagequeue.Claim) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if l := m.leases[c]; !l.parked {
		w := m.window(now)
		w.handled += 1 + len(c.Behind)
		w.busy += now.Sub(l.since)
	}
	delete(m.leases, c)
}

// window returns the current window, after dropping any that is too old.
func (m *meter) window(now time.Time) *window {
	switch age := now.Sub(m.windows[0].start); {
	case age >= 2*loadWindow:
		m.windows = [2]window{{start: now, lateness: map[time.Duration]int{}}}
	case age >= loadWindow:
		m.windows = [2]window{{start: m.windows[0].start.Add(loadWindow), lateness: map[time.Duration]int{}}, m.windows[0]}
	}
	return &m.windows[0]
}

func (m *meter) read(now time.Time) Load {
	m.mu.Lock()
	defer m.mu.Unlock()
	load := Load{Leases: len(m.leases), Capacity: m.capacity, Lateness: map[time.Duration]int{}}
	for _, l := range m.leases {
		age := now.Sub(l.since)
		load.LeaseUsed = max(load.LeaseUsed, float64(min(age, now.Sub(m.renewedAt)))/float64(m.term))
		if !l.parked {
			load.InFlight++
			load.LongestRunning = max(load.LongestRunning, age)
		}
	}
	m.window(now)
	for _, w := range m.windows {
		load.Handled += w.handled
		load.Busy += w.busy
		for late, n := range w.lateness {
			load.Lateness[late] += n
		}
	}
	return load
}
