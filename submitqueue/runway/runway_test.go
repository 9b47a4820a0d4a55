package runway

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"

	mergergit "github.com/submitqueue/submitqueue/submitqueue/extension/merger/git"
)

// sent is a publisher that keeps what it is given.
type sent []consumer.Message

func (s *sent) Publish(_ context.Context, messages ...consumer.Message) error {
	*s = append(*s, messages...)
	return nil
}

// newRunway returns a runway whose queue "main" lands on a new remote.
func newRunway(t *testing.T) (Deps, *gittest.Remote) {
	t.Helper()
	remote, db := gittest.NewRemote(t), dbtest.SQLite(t)
	require.NoError(t, db.Migrate(t.Context(), sqlstore.Schema))
	return Deps{Storage: sqlstore.New(db), Merger: extension.ByQueue[merger.Merger]{"main": mergergit.New(remote.Open())}}, remote
}

// newRequest pushes a branch that adds one file, and returns a request to land it.
func newRequest(remote *gittest.Remote, number int64, branch string) *pb.Request {
	return wire.Request(entity.Request{Submission: entity.Submission{
		ID:       entity.RequestID{Queue: "main", Number: number},
		Changes:  []entity.Change{remote.Write(branch, gittest.Files{branch: branch})},
		Strategy: entity.Rebase,
	}})
}

func TestADoubtfulRefusalIsBelievedOnlyOnceItHasLasted(t *testing.T) {
	d, remote := newRunway(t)
	const words = "no ticket in: Add a rate limit"
	remote.Hook("pre-receive", "cat >/dev/null; echo '"+words+"'; exit 1")
	base := string(remote.Head(gittest.Trunk))
	requests := []*pb.Request{newRequest(remote, 1, "a")}

	for name, deliver := range map[string]func(consumer.Delivery) error{
		"prepare": func(in consumer.Delivery) error {
			return d.prepare(t.Context(), in, &pb.PrepareOrder{Build: 1, Base: base, Requests: requests})
		},
		"merge": func(in consumer.Delivery) error {
			return d.merge(t.Context(), in, &pb.MergeOrder{Push: 1, Base: base, Requests: requests})
		},
	} {
		var answers sent
		in := consumer.Delivery{Partition: "main", Publisher: &answers, FailingFor: temporaryFor - time.Second}
		assert.True(t, errs.IsOutage(deliver(in)), name)
		assert.Empty(t, answers, name)

		in.FailingFor = temporaryFor
		require.NoError(t, deliver(in), name)
		require.Len(t, answers, 1, name)
		assert.Contains(t, string(answers[0].Payload), words)
	}
}
