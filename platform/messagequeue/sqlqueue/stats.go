package sqlqueue

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
)

// Stats implements [messagequeue.Stores]. What other processes have moved in the
// last few seconds is not yet in the flow.
func (q *Queues) Stats(ctx context.Context, lateness ...time.Duration) (messagequeue.Stats, error) {
	subpartitions, err := q.subpartitionGroups(ctx, lateness)
	if err != nil {
		return messagequeue.Stats{}, err
	}
	topics, err := q.topicStats(ctx)
	if err != nil {
		return messagequeue.Stats{}, err
	}
	unsubscribed, err := database.Select(ctx, q.db, database.Column[string],
		"SELECT DISTINCT topic FROM mq_lanes WHERE topic NOT IN (SELECT topic FROM consumer_topics)")
	return messagequeue.Stats{Lanes: subpartitions, Topics: topics, NeverSubscribed: unsubscribed}, err
}

func (q *Queues) subpartitionGroups(ctx context.Context, lateness []time.Duration) ([]messagequeue.LaneGroup, error) {
	now := q.db.NowMicros()
	var bin strings.Builder
	for _, bound := range lateness {
		fmt.Fprintf(&bin, " + (%s - due_at > %d)", now, bound.Microseconds())
	}
	return database.Select(ctx, q.db, func(rows *sql.Rows) (messagequeue.LaneGroup, error) {
		var g messagequeue.LaneGroup
		var late, failing int64
		err := rows.Scan(&g.Topic, &g.Partition, &g.State, &g.Lanes, &g.Messages, &g.Deepest, &late, &failing)
		g.Late, g.FailingFor = time.Duration(max(late, 0))*time.Microsecond, time.Duration(failing)*time.Microsecond
		return g, err
	}, `SELECT topic, part, lane_state, COUNT(*), SUM(depth), MAX(depth), MAX(late), MAX(failing_for) FROM (
			SELECT topic, part, depth, `+now+` - due_at AS late, 0`+bin.String()+` AS late_bin, failing_since > 0 AS failing,
				`+q.failingFor()+` AS failing_for,
				CASE WHEN due_at > `+now+` THEN CASE WHEN token = 0 THEN ? ELSE ? END WHEN token = 0 THEN ? ELSE ? END AS lane_state
			FROM mq_lanes
		) l GROUP BY topic, part, lane_state, failing, late_bin`,
		messagequeue.Deferred, messagequeue.Leased, messagequeue.Due, messagequeue.Lapsed)
}

func (q *Queues) topicStats(ctx context.Context) (map[string]messagequeue.TopicStats, error) {
	topics := map[string]messagequeue.TopicStats{}
	since := fmt.Sprintf("%s - %d", q.db.NowMicros(), flowWindow.Microseconds())
	_, err := database.Select(ctx, q.db, func(rows *sql.Rows) (struct{}, error) {
		var topic string
		var t messagequeue.TopicStats
		err := rows.Scan(&topic, &t.In, &t.Out, &t.DeadLetters, &t.RecentDeadLetters)
		topics[topic] = t
		return struct{}{}, err
	}, `SELECT topic, SUM(appended), SUM(removed), SUM(dead), SUM(recent) FROM (
			SELECT topic, appended, removed, 0 AS dead, 0 AS recent FROM mq_flow WHERE minute_at > `+since+`
			UNION ALL SELECT topic, 0, 0, 1, failed_at > `+since+` FROM mq_dead_letters
		) t GROUP BY topic`)
	if err != nil {
		return nil, err
	}
	for topic, m := range q.flow.unflushed() {
		t := topics[topic]
		t.In, t.Out = t.In+m.in, t.Out+m.out
		topics[topic] = t
	}
	return topics, nil
}

// Subscribed lists the topics that have ever had a subscriber.
func (q *Queues) Subscribed(ctx context.Context) ([]string, error) {
	return database.Select(ctx, q.db, database.Column[string], "SELECT topic FROM consumer_topics")
}
