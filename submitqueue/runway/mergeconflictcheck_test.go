package runway

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestACheckWaitsForAPushOnlyIfTrunkIsWhereTheQueueDidNotPutIt(t *testing.T) {
	d, remote := newRunway(t)
	in, base := consumer.Delivery{Partition: "main", Publisher: new(sent)}, remote.Head(gittest.Trunk)
	landing, orders := newRequest(remote, 1, "a"), []*pb.CheckOrder{{Request: newRequest(remote, 2, "b"), KnownTrunk: string(base)}}
	setPush := func(push *entity.Push) {
		require.NoError(t, d.Storage.InTx(t.Context(), func(ctx context.Context) error {
			queue, _, err := d.Storage.Orchestrator().Lock(ctx, "main")
			require.NoError(t, err)
			queue.Trunk, queue.Push = base, push
			return d.Storage.Orchestrator().SaveQueue(ctx, "main", queue)
		}))
	}
	answers := func(known, trunk entity.SHA) {
		t.Helper()
		results, err := d.tryAll(t.Context(), in, orders)
		require.NoError(t, err)
		assert.Equal(t, []string{string(known), string(trunk)}, []string{results[0].KnownTrunk, results[0].Trunk})
	}
	waits := func() {
		t.Helper()
		_, held := consumer.HoldDelay(d.check(t.Context(), in, orders))
		assert.True(t, held)
	}

	require.NoError(t, d.merge(t.Context(), in, &pb.MergeOrder{Push: 1, Base: string(base), Requests: []*pb.Request{landing}}))
	pushed := remote.Head(gittest.Trunk)
	require.NotEqual(t, base, pushed)
	setPush(&entity.Push{Number: 1, Base: base, Handed: true})
	answers(pushed, pushed)

	setPush(&entity.Push{Number: 1, Base: base, Handed: true, ByForge: true})
	waits()

	outside := remote.Write(gittest.Trunk, gittest.Files{"outside": "x"}).Head
	setPush(&entity.Push{Number: 1, Base: base, Handed: true})
	waits()

	setPush(nil)
	answers(base, outside)
}
