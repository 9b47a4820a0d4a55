package sqlqueue

import (
	"context"
	"database/sql"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
)

// A publish wakes the subscribers in its own process directly, so the poll is needed only
// for other processes' messages and for delays that end. It speeds up while this process
// exchanges messages with others. Its pause is a third of the time since the last such
// message, within these bounds.
const (
	busyPoll = 30 * time.Millisecond
	idlePoll = 350 * time.Millisecond
)

// pollRows is the most subpartitions that one poll reads.
const pollRows = 64

// A poller tells a process's subscribers when to claim, with one query for all
// of them. It runs while there are any.
type poller struct {
	query      func(context.Context, []*subscriber) ([]dueSubpartition, error)
	background func(context.Context) // runs for as long as the poller does
	activity   chan struct{}

	mu          sync.Mutex
	subscribers []*subscriber
	stop        func()
}

// A dueSubpartition is a subpartition that the poll found.
type dueSubpartition struct {
	topic   string
	foreign bool // another process has just published to it
	early   bool // it is not due, and was found because it waits too long
}

func newPoller(query func(context.Context, []*subscriber) ([]dueSubpartition, error), background func(context.Context)) *poller {
	return &poller{query: query, background: background, activity: make(chan struct{}, 1)}
}

func (p *poller) add(s *subscriber) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.subscribers = append(p.subscribers, s)
	if p.stop == nil {
		ctx, cancel := context.WithCancel(context.Background())
		var running sync.WaitGroup
		running.Go(func() { p.run(ctx) })
		running.Go(func() { p.background(ctx) })
		p.stop = func() { cancel(); running.Wait() }
	}
}

func (p *poller) remove(s *subscriber) {
	p.mu.Lock()
	p.subscribers = slices.DeleteFunc(p.subscribers, func(other *subscriber) bool { return other == s })
	var stop func()
	if len(p.subscribers) == 0 {
		stop, p.stop = p.stop, nil
	}
	p.mu.Unlock()
	if stop != nil {
		stop()
	}
}

// wake signals the subscribers of a topic in which this process has made a subpartition due.
func (p *poller) wake(topic string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	local := false
	for _, s := range p.subscribers {
		if s.Topic == topic {
			s.signal()
			local = true
		}
	}
	if !local {
		p.noteActivity() // another process consumes the topic, and may soon answer
	}
}

func (p *poller) noteActivity() {
	select {
	case p.activity <- struct{}{}:
	default:
	}
}

func (p *poller) run(ctx context.Context) {
	active := time.Now() // when a message last passed to or from another process
	next := active.Add(busyPoll)
	timer := time.NewTimer(busyPoll)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.activity:
			if active = time.Now(); next.Sub(active) > busyPoll {
				next = active.Add(busyPoll)
			}
		case <-timer.C:
			p.poll(ctx)
			// The random part keeps one replica from always polling just before another.
			pause := min(max(time.Since(active)/3, busyPoll), idlePoll)
			next = time.Now().Add(pause*3/4 + rand.N(pause/2))
		}
		timer.Reset(time.Until(next))
	}
}

func (p *poller) poll(ctx context.Context) {
	p.mu.Lock()
	// A subscriber that has not taken its last signal is busy, and needs no other.
	waiting := slices.DeleteFunc(slices.Clone(p.subscribers), func(s *subscriber) bool { return len(s.ready) > 0 })
	p.mu.Unlock()
	if len(waiting) == 0 {
		return
	}
	due, err := p.query(ctx, waiting)
	for _, s := range waiting {
		// After an error each subscriber tries a claim, so that it can report the error.
		if err != nil || slices.ContainsFunc(due, func(l dueSubpartition) bool { return l.topic == s.Topic }) {
			s.signal()
		}
	}
	if slices.ContainsFunc(due, func(l dueSubpartition) bool { return l.foreign }) {
		p.noteActivity()
	}
}

// dueSubpartitions finds subpartitions that the subscribers could claim. Now and then
// the same query looks for signs that the clock has been set back.
func (q *Queues) dueSubpartitions(ctx context.Context, subscribers []*subscriber) ([]dueSubpartition, error) {
	var topics, ungated []any
	for _, s := range subscribers {
		if topics = append(topics, s.Topic); !s.Gated {
			ungated = append(ungated, s.Topic)
		}
	}
	gate := ""
	switch {
	case len(ungated) == 0:
		gate = " AND " + gateIsOpen
	case len(ungated) < len(topics):
		gate = " AND (l.topic IN (" + database.Placeholders(len(ungated)) + ") OR " + gateIsOpen + ")"
		topics = append(topics, ungated...)
	}
	now := q.db.NowMicros()
	wanted := "l.due_at <= " + now + gate
	if last := q.clockCheckedAt.Load(); last == nil || time.Since(*last) >= clockCheckEvery {
		q.clockCheckedAt.Store(new(time.Now()))
		wanted = "(" + wanted + " OR " + q.waitsTooLong() + ")"
	}
	subpartitions, err := database.Select(ctx, q.db, q.scanDue,
		`SELECT l.topic, l.stamp, l.wakeable, l.due_at > `+now+` FROM mq_lanes l`+q.db.UseIndex("mq_lanes_due")+`
		WHERE l.topic IN (`+database.Placeholders(len(subscribers))+`) AND `+wanted+` LIMIT `+strconv.Itoa(pollRows), topics...)
	if early := func(l dueSubpartition) bool { return l.early }; err == nil && slices.ContainsFunc(subpartitions, early) {
		return slices.DeleteFunc(subpartitions, early), q.restartWaits(ctx)
	}
	return subpartitions, err
}

func (q *Queues) scanDue(rows *sql.Rows) (l dueSubpartition, err error) {
	var stamp int64
	var held bool
	err = rows.Scan(&l.topic, &stamp, &held, &l.early)
	l.foreign = !held && !q.stamps.issued(stamp)
	return l, err
}
