package sqlqueue

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
)

const (
	flowWindow   = time.Hour
	flushEvery   = 5 * time.Second
	flushTimeout = 2 * time.Second
)

// moved is how many messages came into a topic and went out of it.
type moved struct{ in, out int }

// A flow counts the messages that enter and leave each topic, for Stats. It counts in
// memory and adds to mq_flow every few seconds, so that no message costs a statement.
// A crash loses the counts that have not been added.
type flow struct {
	db *database.DB

	mu      sync.Mutex
	pending map[string]moved

	// prunedAt starts at such a time that a process first prunes after a minute. Only run uses it.
	prunedAt time.Time
}

func newFlow(db *database.DB) *flow {
	return &flow{db: db, pending: map[string]moved{}, prunedAt: time.Now().Add(time.Minute - flowWindow)}
}

// count takes effect if ctx's transaction commits.
func (f *flow) count(ctx context.Context, topic string, m moved) {
	f.db.AfterCommit(ctx, func() { f.add(topic, m) })
}

func (f *flow) add(topic string, m moved) {
	f.mu.Lock()
	defer f.mu.Unlock()
	sum := moved{f.pending[topic].in + m.in, f.pending[topic].out + m.out}
	if f.pending[topic] = sum; sum == (moved{}) {
		delete(f.pending, topic)
	}
}

func (f *flow) unflushed() map[string]moved {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.pending)
}

// run flushes until ctx ends, and once more then.
func (f *flow) run(ctx context.Context) {
	for ended := false; !ended; {
		ended = lifecycle.Sleep(ctx, flushEvery) != nil
		f.flush(context.WithoutCancel(ctx))
	}
}

// flush keeps what it cannot write for next time. The consumers report the outage.
func (f *flow) flush(ctx context.Context) {
	counts := f.unflushed()
	if len(counts) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, flushTimeout)
	defer cancel()
	if f.write(ctx, counts) != nil {
		return
	}
	for topic, m := range counts {
		f.add(topic, moved{-m.in, -m.out})
	}
	if time.Since(f.prunedAt) > flowWindow {
		if _, err := f.db.Exec(ctx, "DELETE FROM mq_flow WHERE minute_at < "+f.db.NowMicros()+" - ?", flowWindow.Microseconds()); err == nil {
			f.prunedAt = time.Now()
		}
	}
}

func (f *flow) write(ctx context.Context, counts map[string]moved) error {
	var rows []string
	var args []any
	// Processes that lock rows in the same order cannot deadlock each other.
	for _, topic := range slices.Sorted(maps.Keys(counts)) {
		rows = append(rows, "("+f.db.NowMicros()+" - "+f.db.NowMicros()+" % 60000000, ?, ?, ?)")
		args = append(args, topic, counts[topic].in, counts[topic].out)
	}
	sums := "appended = appended + " + f.db.Proposed("appended") + ", removed = removed + " + f.db.Proposed("removed")
	_, err := f.db.Exec(ctx, "INSERT INTO mq_flow (minute_at, topic, appended, removed) VALUES "+
		strings.Join(rows, ", ")+f.db.Upsert([]string{"minute_at", "topic"}, sums), args...)
	return err
}
