package orchestrator

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

func TestARetryDoesNotBringBackACancelledRequestThatWasPruned(t *testing.T) {
	db := dbtest.SQLite(t)
	require.NoError(t, db.Migrate(t.Context(), sqlstore.Schema))
	d := Deps{Storage: sqlstore.New(db)}
	in := consumer.Delivery{Partition: "main", Publisher: new(door)}
	id := func(number int64) entity.RequestID { return entity.RequestID{Queue: "main", Number: number} }
	commits := []string{fmt.Sprintf("%040d", 1), fmt.Sprintf("%040d", 2), fmt.Sprintf("%040d", 3)}
	// submit starts and checks a request for so many of the commits.
	submit := func(number int64, height int, retryOf int64) *pb.Request {
		head := commits[height-1]
		r := wire.Request(entity.Request{Progress: entity.Progress{Status: entity.Accepted}, Submission: entity.Submission{
			ID: id(number), Changes: []entity.Change{{Ref: head, Head: entity.SHA(head)}}, RetryOf: retryOf,
		}})
		require.NoError(t, d.start(t.Context(), in, []*pb.StartOrder{{Request: r}}))
		require.NoError(t, d.checked(t.Context(), in, []*pb.CheckResult{{Request: number, Commits: commits[:height]}}))
		return r
	}
	low := submit(1, 1, 0)
	submit(2, 2, 0)
	submit(3, 3, 0)
	require.NoError(t, d.cancel(t.Context(), in, &pb.CancelOrder{Request: low, Reason: "cancelled by a user"}))
	require.NoError(t, d.Storage.Orchestrator().PruneRequests(t.Context(), "main", 1))

	for _, number := range []int64{4, 5} {
		submit(number, 3, number-1)
		r, err := d.Storage.Orchestrator().Request(t.Context(), id(number))
		require.NoError(t, err)
		assert.Equal(t, entity.Cancelled, r.Status)
		assert.Contains(t, r.Reason, "main/1 (since pruned)")
	}
}
