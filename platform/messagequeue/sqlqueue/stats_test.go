package sqlqueue_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/internal/mqtest"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
)

func TestStatsSayWhatEachSubpartitionWaitsFor(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		ctx, q := t.Context(), mqtest.Queues(t, db, sqlqueue.Lease(time.Hour))
		sub := q.Subscribe(messagequeue.Subscription{Topic: mqtest.Topic, Group: mqtest.Group})
		defer sub.Close()
		for partition, outcome := range map[string]messagequeue.Outcome{
			"held": {Action: messagequeue.Hold, Delay: time.Hour}, "failing": {Action: messagequeue.Wait, Delay: time.Hour, Cause: "away"},
			"leased": {}, "lapsed": {},
		} {
			mqtest.Publish(t, q, partition, "1", "2")
			claims, err := sub.Claim(ctx, 1, false)
			require.NoError(t, err)
			require.Len(t, claims, 1)
			if outcome.Action != "" {
				require.NoError(t, sub.Settle(ctx, claims[0], outcome))
			}
		}
		for _, key := range []string{"a", "a", "b", "old"} {
			require.NoError(t, q.Append(ctx, messagequeue.Message{Topic: mqtest.Topic, Partition: "due", Key: key}))
		}
		_, err := db.Exec(ctx, "UPDATE mq_lanes SET due_at = due_at - ? WHERE part = 'lapsed' OR lane_key = 'old'", (5 * time.Hour).Microseconds())
		require.NoError(t, err)

		stats, err := q.Stats(ctx, time.Hour)
		require.NoError(t, err)
		var groups []string
		for _, g := range stats.Lanes {
			groups = append(groups, fmt.Sprintf("%s is %s: %d subpartitions, %d messages, %d deep, %.0fh late, failing %t",
				g.Partition, g.State, g.Lanes, g.Messages, g.Deepest, g.Late.Hours(), g.FailingFor > 0))
		}
		assert.ElementsMatch(t, []string{
			"held is deferred: 1 subpartitions, 2 messages, 2 deep, 0h late, failing false",
			"failing is deferred: 1 subpartitions, 2 messages, 2 deep, 0h late, failing true",
			"leased is leased: 1 subpartitions, 2 messages, 2 deep, 0h late, failing false",
			"lapsed is lapsed: 1 subpartitions, 2 messages, 2 deep, 4h late, failing false",
			"due is due: 2 subpartitions, 3 messages, 2 deep, 0h late, failing false",
			"due is due: 1 subpartitions, 1 messages, 1 deep, 5h late, failing false",
		}, groups)
	})
}

func TestFlowOutlivesItsProcessForAnHour(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		ctx := t.Context()
		for _, action := range []messagequeue.Action{messagequeue.Ack, messagequeue.Bury} {
			q := mqtest.Queues(t, db)
			sub := q.Subscribe(messagequeue.Subscription{Topic: mqtest.Topic, Group: mqtest.Group})
			mqtest.Publish(t, q, "p", "1", "2", "3")
			require.Error(t, db.InTx(ctx, func(ctx context.Context) error {
				return errors.Join(q.Append(ctx, mqtest.Messages("p", "rolled back")...), errors.New("undo"))
			}))
			claims, err := sub.Claim(ctx, 1, false)
			require.NoError(t, err)
			require.NoError(t, sub.Settle(ctx, claims[0], messagequeue.Outcome{Action: action, Cause: "broken"}))
			sub.Close()
		}
		flow := func() messagequeue.TopicStats {
			stats, err := sqlqueue.New(db).Stats(ctx)
			require.NoError(t, err)
			return stats.Topics[mqtest.Topic]
		}
		assert.Equal(t, messagequeue.TopicStats{In: 6, Out: 2, DeadLetters: 1, RecentDeadLetters: 1}, flow())

		for _, age := range []string{"UPDATE mq_flow SET minute_at = minute_at - ?", "UPDATE mq_dead_letters SET failed_at = failed_at - ?"} {
			_, err := db.Exec(ctx, age, (61 * time.Minute).Microseconds())
			require.NoError(t, err)
		}
		assert.Equal(t, messagequeue.TopicStats{DeadLetters: 1}, flow())
	})
}

func TestStatsNameTheTopicsThatNeverHadASubscriber(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		q := mqtest.Queues(t, db)
		subscribe(t, q, plain).claim()
		require.NoError(t, q.Append(t.Context(), messagequeue.Message{Topic: mqtest.Topic}, messagequeue.Message{Topic: "misspelt"}))
		stats, err := q.Stats(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []string{"misspelt"}, stats.NeverSubscribed)
	})
}
