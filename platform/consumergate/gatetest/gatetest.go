// Package gatetest is the contract of a [consumergate.Backend] that can close.
package gatetest

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/internal/mqtest"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
)

const lease = 200 * time.Millisecond

// Run checks the contract on the real engine. open returns a backend with no gate
// closed, and a new database for the message queue that it is to hold.
func Run(t *testing.T, open func(*testing.T) (consumergate.Backend, *database.DB)) {
	for name, test := range map[string]struct {
		run   func(*testing.T, mqtest.Gated)
		lease time.Duration // 0 for the usual one
	}{
		"it remembers who, why and when":                     {remembers, 0},
		"a thousand messages wait out many leases":           {holdsABacklog, lease},
		"it is a barrier and not preemption":                 {doesNotPreempt, 0},
		"a subpartition waits for every gate that covers it": {obeysEveryGate, 0},
		"a coalescing subpartition parks its newest message": {parksTheNewest, 0},
		"shutdown leaves a blocked message for redelivery":   {survivesShutdown, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			backend, db := open(t)
			test.run(t, mqtest.NewGated(t, db, backend, sqlqueue.Lease(test.lease)))
		})
	}
}

func remembers(t *testing.T, w mqtest.Gated) {
	want := []consumergate.Closure{
		{Group: "..", Partition: "../.."},
		{Group: "g", Reason: "incident", CreatedBy: "ana"},
		{Group: "g", Partition: "all"},
		{Group: "g", Partition: "team/main 100%", Reason: "früh", CreatedBy: "bo"},
	}
	require.NoError(t, w.Close(t.Context(), consumergate.Closure{Group: "g", Reason: "to be replaced"}))
	for _, c := range want {
		require.NoError(t, w.Close(t.Context(), c))
	}
	got := w.Closed()
	for i := range got {
		require.WithinDuration(t, time.Now(), got[i].CreatedAt, time.Minute)
		got[i].CreatedAt = time.Time{}
	}
	require.Equal(t, want, got)

	for i, c := range want {
		require.NoError(t, w.Open(t.Context(), c.Group, c.Partition))
		require.NoError(t, w.Open(t.Context(), c.Group, c.Partition), "opening twice is harmless")
		require.Len(t, w.Closed(), len(want)-i-1)
	}
	require.Error(t, w.Close(t.Context(), consumergate.Closure{}))
}

func holdsABacklog(t *testing.T, w mqtest.Gated) {
	inbox, backlog := mqtest.NewInbox(), mqtest.Numbers(1000)
	stage := inbox.Stage()
	stage.DLQ = stage.New
	stage.Concurrency = 1 // so that a blocked delivery which took a slot would starve the rest
	mqtest.Run(t, w.Runtime, stage)

	w.Shut("blocked")
	w.Publish("blocked", backlog...)
	head := w.AwaitParked(1)[0]
	require.WithinDuration(t, time.Now(), head.ParkedAt, time.Minute)
	require.Equal(t, consumergate.Entry{
		Group: mqtest.Group, Topic: mqtest.Topic, Partition: "blocked", Payload: []byte("0"),
		MessageID: head.MessageID, ParkedAt: head.ParkedAt,
	}, head)

	pace := time.Tick(lease / 2)
	for closed := time.Now(); time.Since(closed) < 11*lease; <-pace {
		w.Publish("other", "flowing")
		inbox.Expect(t, "flowing")
	}
	require.Equal(t, head.MessageID, w.AwaitParked(1)[0].MessageID)

	w.Lift("blocked")
	inbox.Expect(t, backlog...)
	mqtest.AwaitDrained(t, w.DB)
	require.Empty(t, inbox)
	require.Empty(t, w.Blocked())
	require.Zero(t, mqtest.Count(t, w.DB, "mq_dead_letters"))
}

func doesNotPreempt(t *testing.T, w mqtest.Gated) {
	inbox, proceed := mqtest.NewInbox(), make(chan struct{})
	mqtest.Run(t, w.Runtime, mqtest.Stage{New: mqtest.Use(func(ctx context.Context, d consumer.Delivery) error {
		inbox <- d
		select {
		case <-proceed:
		case <-ctx.Done():
		}
		return ctx.Err()
	})})
	w.Publish("p", "running", "next")
	inbox.Expect(t, "running")

	w.Shut("")
	require.Empty(t, w.Blocked(), "a delivery in progress is not blocked")
	close(proceed)
	require.Equal(t, "next", string(w.AwaitParked(1)[0].Payload))
	w.Lift("")
	inbox.Expect(t, "next")
}

func obeysEveryGate(t *testing.T, w mqtest.Gated) {
	inbox := mqtest.NewInbox()
	mqtest.Run(t, w.Runtime, inbox.Stage())
	require.NoError(t, w.Close(t.Context(), consumergate.Closure{Group: "another-group"}))
	w.Shut("")
	w.Shut("a")
	w.Publish("a", "a")
	w.Publish("A", "A")
	require.NoError(t, w.Runtime.Queues.Append(t.Context(),
		messagequeue.Message{Topic: mqtest.Topic, Partition: "a", Key: "k", Payload: []byte("a")}))
	w.AwaitParked(3)

	w.Lift("")
	inbox.Expect(t, "A")
	w.AwaitParked(2)
	require.Empty(t, inbox)
	w.Lift("a")
	inbox.Expect(t, "a", "a")
}

func parksTheNewest(t *testing.T, w mqtest.Gated) {
	inbox := mqtest.NewInbox()
	stage := inbox.Stage()
	stage.Coalesce = true
	mqtest.Run(t, w.Runtime, stage)
	w.Shut("")
	w.Publish("p", "old", "new")
	require.Equal(t, "new", string(w.AwaitParked(1)[0].Payload))

	w.Publish("p", "newer")
	w.Lift("")
	inbox.Expect(t, "newer")
	mqtest.AwaitDrained(t, w.DB)
	require.Empty(t, inbox)
}

func survivesShutdown(t *testing.T, w mqtest.Gated) {
	inbox := mqtest.NewInbox()
	first := mqtest.Run(t, w.Runtime, inbox.Stage())
	w.Shut("p")
	w.Publish("p", "x")
	w.AwaitParked(1)
	mqtest.Stop(t, first)
	if _, inClaim := w.Backend.(consumergate.InClaim); !inClaim {
		require.Empty(t, w.Blocked())
	}

	w.Lift("p")
	require.Empty(t, w.Blocked())
	mqtest.Run(t, w.Runtime, inbox.Stage())
	inbox.Expect(t, "x")
}
