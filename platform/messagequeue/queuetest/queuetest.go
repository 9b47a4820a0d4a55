// Package queuetest is the contract that every [mq.Stores] must keep.
package queuetest

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/internal/mqtest"
	mq "github.com/submitqueue/submitqueue/platform/messagequeue"
)

// A Subject is an empty store whose leases outlast the test.
type Subject struct {
	mq.Stores
	// Expire makes every lease and every delay run out.
	Expire func()
}

// Run checks the contract.
func Run(t *testing.T, open func(*testing.T) Subject) {
	for name, test := range map[string]func(*testing.T, Subject){
		"only the head of each subpartition is claimed":       claimsHeads,
		"a token fences out an expired claim":                 fences,
		"coalescing merges signals and loses none":            coalesces,
		"failing subpartitions are listed until they recover": listsStalls,
		"dead letters are listed and replayed once":           keepsDeadLetters,
		"one invalid message refuses all":                     refusesAll,
		"one claim takes several messages in order":           claimsSeveral,
		"a subscriber hears of a message":                     wakes,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

// A manualConsumer drives a subscriber one step at a time, in place of the engine.
type manualConsumer struct {
	mq.Subscriber
	t *testing.T
}

func subscribe(t *testing.T, q mq.Stores, sub mq.Subscription) manualConsumer {
	s := q.Subscribe(sub)
	t.Cleanup(s.Close)
	return manualConsumer{s, t}
}

var (
	plain      = mq.Subscription{Topic: mqtest.Topic, Group: mqtest.Group}
	coalescing = mq.Subscription{Topic: mqtest.Topic, Group: mqtest.Group, Coalesce: true}
	ack        = mq.Outcome{Action: mq.Ack}
	holdLong   = mq.Outcome{Action: mq.Hold, Delay: time.Hour}
)

// claim requires that exactly these payloads are due.
func (h manualConsumer) claim(want ...string) []*mq.Claim {
	h.t.Helper()
	claims, err := h.Claim(h.t.Context(), 1000, false)
	require.NoError(h.t, err)
	var got []string
	for _, c := range claims {
		got = append(got, string(c.Payload))
	}
	require.ElementsMatch(h.t, want, got)
	return claims
}

func (h manualConsumer) settle(c *mq.Claim, o mq.Outcome) {
	h.t.Helper()
	require.NoError(h.t, h.Settle(h.t.Context(), c, o))
}

func claimsHeads(t *testing.T, q Subject) {
	h := subscribe(t, q, plain)
	mqtest.Publish(t, q, "p", "first", "second")
	first := h.claim("first")[0]
	h.claim()

	require.NoError(t, q.Append(t.Context(),
		mq.Message{Topic: mqtest.Topic, Partition: "p", Key: "k", Payload: []byte("keyed \x00\xff")},
		mq.Message{Topic: mqtest.Topic, Partition: "P"},
		mq.Message{Topic: "elsewhere", Partition: "p", Payload: []byte("other topic")}))
	h.claim("keyed \x00\xff", "")

	h.settle(first, ack)
	h.settle(h.claim("second")[0], holdLong)
	mqtest.Publish(t, q, "p", "third")
	h.claim()
}

func fences(t *testing.T, q Subject) {
	h := subscribe(t, q, plain)
	mqtest.Publish(t, q, "p", "x")
	stale := h.claim("x")[0]
	q.Expire()
	fresh := h.claim("x")[0]
	require.Zero(t, fresh.Attempts)

	require.ErrorIs(t, h.Settle(t.Context(), stale, ack), mq.ErrLeaseLost)
	q.Expire()
	lost, err := h.Renew(t.Context(), []*mq.Claim{stale, fresh})
	require.NoError(t, err)
	require.Equal(t, []*mq.Claim{stale}, lost)
	h.claim()

	h.settle(fresh, ack)
	mqtest.Publish(t, q, "p", "the subpartition's next life")
	require.ErrorIs(t, h.Settle(t.Context(), fresh, ack), mq.ErrLeaseLost)
}

func coalesces(t *testing.T, q Subject) {
	h := subscribe(t, q, coalescing)
	mqtest.Publish(t, q, "p", "1", "2", "3")
	c := h.claim("3")[0]
	mqtest.Publish(t, q, "p", "during a pass that acknowledges")
	h.claim()
	h.settle(c, ack)

	c = h.claim("during a pass that acknowledges")[0]
	require.Equal(t, 1, c.Depth)
	mqtest.Publish(t, q, "p", "during a pass that holds")
	h.settle(c, holdLong)
	h.settle(h.claim("during a pass that holds")[0], holdLong)
	h.claim()

	mqtest.Publish(t, q, "p", "during a hold")
	c = h.claim("during a hold")[0]
	require.Equal(t, 2, c.Depth, "a hold keeps only the newest of the signals that it stands for")
	h.settle(c, mq.Outcome{Action: mq.Retry, Delay: time.Hour, Cause: "boom"})
	mqtest.Publish(t, q, "p", "during a backoff")
	h.claim()

	q.Expire()
	h.settle(h.claim("during a backoff")[0], ack)
	q.Expire()
	h.claim()
}

func listsStalls(t *testing.T, q Subject) {
	h := subscribe(t, q, plain)
	stalled := func(partition string) []mq.Stall {
		stalls, err := q.Stalled(t.Context(), partition)
		require.NoError(t, err)
		return stalls
	}
	mqtest.Publish(t, q, "p", "x", "y")
	h.settle(h.claim("x")[0], mq.Outcome{Action: mq.Retry, Cause: "first"})
	since := stalled("p")[0].Since
	require.WithinDuration(t, time.Now(), since, time.Minute)

	h.settle(h.claim("x")[0], mq.Outcome{Action: mq.Wait, Cause: "remote is down"})
	h.settle(h.claim("x")[0], mq.Outcome{Action: mq.Release})
	require.Equal(t, []mq.Stall{{
		Topic: mqtest.Topic, Partition: "p", LastError: "remote is down", Since: since, Attempts: 1, Depth: 2,
	}}, stalled(""))
	require.Empty(t, stalled("other"))

	h.settle(h.claim("x")[0], ack)
	require.Empty(t, stalled("p"))
	require.Zero(t, h.claim("y")[0].Attempts)
}

func keepsDeadLetters(t *testing.T, q Subject) {
	h := subscribe(t, q, plain)
	list := func(f mq.DeadLetterFilter) []mq.DeadLetter {
		dead, err := q.DeadLetters(t.Context(), f)
		require.NoError(t, err)
		return dead
	}
	for _, partition := range []string{"a", "b"} {
		mqtest.Publish(t, q, partition, partition)
		h.settle(h.claim(partition)[0], mq.Outcome{Action: mq.Bury, Cause: "bad " + partition})
	}
	all := list(mq.DeadLetterFilter{})
	require.Len(t, all, 2)
	require.Equal(t, mqtest.Messages("a", "a")[0], all[0].Message)
	require.Equal(t, "bad a", all[0].Cause)
	require.Equal(t, all[:1], list(mq.DeadLetterFilter{Limit: 1}))
	require.Equal(t, all[1:], list(mq.DeadLetterFilter{AfterID: all[0].ID}))
	require.Equal(t, all[1:], list(mq.DeadLetterFilter{Topic: mqtest.Topic, Partition: "b"}))
	require.Empty(t, list(mq.DeadLetterFilter{Topic: "other"}))

	require.NoError(t, q.Replay(t.Context(), all[0].ID))
	require.ErrorIs(t, q.Replay(t.Context(), all[0].ID), mq.ErrNoDeadLetter)
	require.Empty(t, h.claim("a")[0].Cause)
	require.Equal(t, all[1:], list(mq.DeadLetterFilter{}))
}

func refusesAll(t *testing.T, q Subject) {
	for _, bad := range []mq.Message{{}, {Topic: "t", Partition: strings.Repeat("p", database.MaxKeyLen+1)}} {
		require.True(t, errs.IsPermanent(q.Append(t.Context(), mq.Message{Topic: mqtest.Topic}, bad)))
	}
	subscribe(t, q, plain).claim()
}

func claimsSeveral(t *testing.T, q Subject) {
	h := subscribe(t, q, mq.Subscription{Topic: mqtest.Topic, Group: mqtest.Group, Batch: 3})
	mqtest.Publish(t, q, "p", "1", "2", "3", "4")
	c := h.claim("1")[0]
	require.Equal(t, [][]byte{[]byte("2"), []byte("3")}, c.Behind)
	c.Behind = c.Behind[:1]
	h.settle(c, ack)
	h.settle(h.claim("3")[0], mq.Outcome{Action: mq.Retry, Cause: "boom"})
	require.Empty(t, h.claim("3")[0].Behind, "a head that is failing comes alone")
}

func wakes(t *testing.T, q Subject) {
	h := subscribe(t, q, plain)
	h.claim()
	mqtest.Publish(t, q, "p", "x")
	mqtest.Receive(t, h.Ready())
	h.claim("x")
}
