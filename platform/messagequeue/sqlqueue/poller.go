package sqlqueue

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
)

// Within a process, wake-ups do the work. The poll speeds up only while messages
// pass between this process and others: its pause is then a third of the time since
// the last one did, within these bounds.
const (
	busyPoll = 30 * time.Millisecond
	idlePoll = 200 * time.Millisecond
)

// A poll reads at most this many rows, and the messages of lanes no deeper than this.
const (
	pollRows  = 64
	pollDepth = 8
)

// A poller tells a process's subscribers what to claim, with one query for all
// of them. It runs while there are any.
type poller struct {
	query    func(context.Context, []*subscriber) ([]dueLane, error)
	beside   func(context.Context) // runs for as long as the poller does
	activity chan struct{}

	mu          sync.Mutex
	subscribers []*subscriber
	stop        func()
}

// A dueLane is one that the poll found. Its sighting may lack messages.
type dueLane struct {
	sighting
	depth   int
	failing bool
	foreign bool // another process has just published to it
	early   bool // it is not due, and was found because it waits too long
}

func newPoller(query func(context.Context, []*subscriber) ([]dueLane, error), beside func(context.Context)) *poller {
	return &poller{query: query, beside: beside, activity: make(chan struct{}, 1)}
}

func (p *poller) add(s *subscriber) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.subscribers = append(p.subscribers, s)
	if p.stop == nil {
		ctx, cancel := context.WithCancel(context.Background())
		var running sync.WaitGroup
		running.Go(func() { p.run(ctx) })
		running.Go(func() { p.beside(ctx) })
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

// wake tells of a lane that this process has published to, or has let fall due.
func (p *poller) wake(l sighting) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l.dueAt = time.Now()
	local := false
	for _, s := range p.subscribers {
		if s.Topic == l.topic {
			s.lookout.notice(l)
			local = true
		}
	}
	if !local {
		p.noteActivity() // an answer may follow
	}
}

// taker returns a subscriber that could claim a new lane of the topic at once, if any.
func (p *poller) taker(topic string) *subscriber {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.subscribers {
		if s.Topic == topic && s.lookout.hasRoom() {
			return s
		}
	}
	return nil
}

func (p *poller) noteActivity() {
	select {
	case p.activity <- struct{}{}:
	default:
	}
}

func (p *poller) run(ctx context.Context) {
	active := time.Now()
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
			next = time.Now().Add(min(max(time.Since(active)/3, busyPoll), idlePoll))
		}
		timer.Reset(time.Until(next))
	}
}

func (p *poller) poll(ctx context.Context) {
	p.mu.Lock()
	waiting := slices.DeleteFunc(slices.Clone(p.subscribers), func(s *subscriber) bool { return s.lookout.awaitsSearch() })
	p.mu.Unlock()
	if len(waiting) == 0 {
		return
	}
	due, err := p.query(ctx, waiting)
	for _, s := range waiting {
		if err != nil {
			s.lookout.callSearch() // each finds out for itself, and can report it
			continue
		}
		var sightings []sighting
		whole := true
		for _, l := range due {
			if l.topic != s.Topic {
				continue
			}
			sightings, whole = append(sightings, l.sighting), whole && len(l.messages) == l.depth && !l.failing
			if l.foreign {
				p.noteActivity()
			}
		}
		s.lookout.polled(sightings, whole)
	}
}

// dueLanes reads the lanes and their messages in one snapshot. Now and then the same
// query looks for signs that the clock has been set back.
func (q *Queues) dueLanes(ctx context.Context, subscribers []*subscriber) ([]dueLane, error) {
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
	// The CASE is part of the key, so that a deep lane's messages are not even visited.
	rows, err := database.Select(ctx, q.db, q.scanDue,
		`SELECT l.topic, l.part, l.lane_key, l.stamp, l.depth, l.failing_since > 0, l.wakeable, `+now+` - l.due_at, m.id, m.payload, m.cause
		FROM mq_lanes l`+q.db.UseIndex("mq_lanes_due")+` LEFT JOIN mq_messages m`+q.db.UseIndex("mq_messages_lane")+`
			ON m.topic = CASE WHEN l.depth <= `+strconv.Itoa(pollDepth)+` THEN l.topic END AND m.part = l.part AND m.lane_key = l.lane_key
		WHERE l.topic IN (`+database.Placeholders(len(subscribers))+`) AND `+wanted+` LIMIT `+strconv.Itoa(pollRows), topics...)
	if early := func(l dueLane) bool { return l.early }; err == nil && slices.ContainsFunc(rows, early) {
		rows, err = slices.DeleteFunc(rows, early), q.restartWaits(ctx)
	}

	var lanes []dueLane
	for _, row := range rows {
		i := slices.IndexFunc(lanes, func(l dueLane) bool { return l.laneID == row.laneID })
		if i < 0 {
			lanes = append(lanes, row)
			continue
		}
		lanes[i].messages = append(lanes[i].messages, row.messages...)
		slices.SortFunc(lanes[i].messages, func(a, b stored) int { return cmp.Compare(a.id, b.id) })
	}
	return lanes, err
}

// scanDue reads a lane with at most one of its messages.
func (q *Queues) scanDue(rows *sql.Rows) (l dueLane, err error) {
	var (
		held    bool
		late    int64
		id      sql.NullInt64
		payload []byte
		cause   sql.NullString
	)
	err = rows.Scan(&l.topic, &l.partition, &l.key, &l.stamp, &l.depth, &l.failing, &held, &late, &id, &payload, &cause)
	l.dueAt, l.foreign = time.Now().Add(-time.Duration(late)*time.Microsecond), !held && !q.stamps.issued(l.stamp)
	l.early = late < 0
	if id.Valid {
		l.messages = []stored{{id.Int64, payload, cause.String}}
	}
	return l, err
}
