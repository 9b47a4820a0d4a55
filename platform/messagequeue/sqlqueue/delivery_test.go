package sqlqueue_test

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/internal/mqtest"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/platform/pipeline"
)

func TestAMessageThatCommitsLateIsDelivered(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		q, inbox := mqtest.Queues(t, db), mqtest.NewInbox()
		mqtest.Run(t, pipeline.Runtime{Queues: q}, inbox.Stage())
		var overtaker errgroup.Group
		var overtook int64
		require.NoError(t, db.InTx(t.Context(), func(ctx context.Context) error {
			require.NoError(t, q.Append(ctx, mqtest.Messages("p", "late")...))
			overtaker.Go(func() error { return q.Append(t.Context(), mqtest.Messages("p", "same subpartition")...) })
			// SQLite has one writer, so nothing can overtake there.
			if db.Dialect() == database.MySQL {
				mqtest.Publish(t, q, "other", "higher id")
				overtook = mqtest.Receive(t, inbox).ID
				mqtest.AwaitDrained(t, db)
			}
			return nil
		}))
		require.NoError(t, overtaker.Wait())

		late := mqtest.Receive(t, inbox)
		require.Equal(t, "late", string(late.Payload))
		require.Equal(t, db.Dialect() == database.MySQL, late.ID < overtook)
		inbox.Expect(t, "same subpartition")
	})
}

func TestConsumersStartBesideAnOpenTransaction(t *testing.T) {
	// scenario boots 16 replicas as a host does, and calls started before the producer commits.
	scenario := func(t *testing.T, db *database.DB, started func(*sqlqueue.Queues, mqtest.Inbox)) {
		q, inbox := sqlqueue.New(db), mqtest.NewInbox()
		stage := inbox.Stage()
		stage.Key = mqtest.Topic
		require.NoError(t, db.InTx(t.Context(), func(ctx context.Context) error {
			require.NoError(t, q.Append(ctx, mqtest.Messages("p", "open")...))
			var boots errgroup.Group
			for range 16 {
				replica, err := pipeline.Construct(pipeline.Runtime{Service: mqtest.Service, Queues: sqlqueue.New(db)}, []mqtest.Stage{stage})
				require.NoError(t, err)
				t.Cleanup(func() { mqtest.Stop(t, replica) })
				boots.Go(func() error { return errors.Join(db.Migrate(t.Context(), sqlqueue.Schema), replica.Start(t.Context())) })
			}
			require.NoError(t, boots.Wait())
			started(q, inbox)
			return q.Append(ctx, mqtest.Messages("p", "still open")...)
		}))
		inbox.Expect(t, "open", "still open")
	}

	t.Run("sqlite", func(t *testing.T) {
		db := dbtest.SQLite(t)
		version := func() (n int) {
			require.NoError(t, db.QueryRow(t.Context(), "PRAGMA schema_version").Scan(&n))
			return n
		}
		mqtest.Queues(t, db)
		before := version()
		scenario(t, db, func(*sqlqueue.Queues, mqtest.Inbox) {})
		require.Equal(t, before, version())
	})
	t.Run("mysql", func(t *testing.T) {
		db, wire := mqtest.Tap(t, dbtest.MySQLURL(t))
		ddl := regexp.MustCompile(`(?im)^(CREATE|ALTER|DROP|LOCK)\b|GET_LOCK`)
		mqtest.Queues(t, db)
		require.True(t, slices.ContainsFunc(wire.Drain(), ddl.MatchString), "the wire can see DDL")
		scenario(t, db, func(q *sqlqueue.Queues, inbox mqtest.Inbox) {
			mqtest.Publish(t, q, "other", "not blocked")
			inbox.Expect(t, "not blocked")
		})
		for _, statement := range wire.Drain() {
			require.NotRegexp(t, ddl, statement)
		}
	})
}

func TestWithEveryWakeUpDroppedAllArrivesInOrder(t *testing.T) {
	const partitions, each = 4, 15
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		inbox := mqtest.NewInbox()
		var producers errgroup.Group
		for p := range partitions {
			q := mqtest.Queues(t, db, sqlqueue.DropWakeUps)
			mqtest.Run(t, pipeline.Runtime{Queues: q}, inbox.Stage())
			producers.Go(func() error {
				for _, m := range mqtest.Messages(strconv.Itoa(p), mqtest.Numbers(each)...) {
					if err := q.Append(t.Context(), m); err != nil {
						return err
					}
				}
				return nil
			})
		}
		require.NoError(t, producers.Wait())

		got := map[string][]string{}
		for range partitions * each {
			d := mqtest.Receive(t, inbox)
			got[d.Partition] = append(got[d.Partition], string(d.Payload))
		}
		for _, payloads := range got {
			require.Equal(t, mqtest.Numbers(each), payloads)
		}
		mqtest.AwaitDrained(t, db)
		require.Empty(t, inbox)
	})
}

func TestWithinAProcessNothingWaitsForThePoll(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		q, inbox := mqtest.Queues(t, db, sqlqueue.DropPolls), mqtest.NewInbox()
		mqtest.Run(t, pipeline.Runtime{Queues: q}, inbox.Stage())
		for range 10 {
			mqtest.Publish(t, q, "p", "a", "b")
			inbox.Expect(t, "a", "b")
		}
	})
}
