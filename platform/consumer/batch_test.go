package consumer_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/internal/mqtest"
	"github.com/submitqueue/submitqueue/platform/pipeline"
)

func TestABatchKeepsOrderAndBuriesOnlyItsBadMessage(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		q, done, buried := mqtest.Queues(t, db), make(chan []string, 20), mqtest.NewInbox()
		mqtest.Publish(t, q, "p", mqtest.Numbers(11)...)
		mqtest.Run(t, pipeline.Runtime{Queues: q}, mqtest.Stage{
			Batch: 4, DLQ: buried.Stage().New,
			New: mqtest.Use(func(_ context.Context, d consumer.Delivery) error {
				batch := []string{string(d.Payload)}
				for _, payload := range d.Behind {
					batch = append(batch, string(payload))
				}
				if slices.Contains(batch, "6") {
					return errs.Permanent(errBoom)
				}
				done <- batch
				return nil
			}),
		})

		for _, want := range [][]string{{"0", "1", "2", "3"}, {"4", "5"}, {"7", "8", "9", "10"}} {
			require.Equal(t, want, mqtest.Receive(t, done))
		}
		buried.Expect(t, "6")
		mqtest.AwaitDrained(t, db)
		require.Empty(t, buried)
		require.Empty(t, done)
	})
}

func TestALimitedBatchLeavesTheRestInTheSubpartition(t *testing.T) {
	db := dbtest.SQLite(t)
	q, done := mqtest.Queues(t, db), make(chan string, 5)
	mqtest.Publish(t, q, "p", mqtest.Numbers(5)...)
	mqtest.Run(t, pipeline.Runtime{Queues: q}, mqtest.Stage{
		Batch: 64,
		New: mqtest.Use(func(_ context.Context, d consumer.Delivery) error {
			d.Limit(2)
			done <- string(d.Payload) + string(slices.Concat(d.Behind...))
			return nil
		}),
	})
	for _, want := range []string{"01", "23", "4"} {
		require.Equal(t, want, mqtest.Receive(t, done))
	}
	mqtest.AwaitDrained(t, db)
}
