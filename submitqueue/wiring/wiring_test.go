package wiring_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/fake"
	"github.com/submitqueue/submitqueue/submitqueue/gateway"
	"github.com/submitqueue/submitqueue/submitqueue/orchestrator"
	"github.com/submitqueue/submitqueue/submitqueue/runway"
	"github.com/submitqueue/submitqueue/submitqueue/wiring"
)

func TestNewNamesAllThatIsMissing(t *testing.T) {
	_, err := wiring.New(wiring.Shared{}, wiring.Queue{Settings: queueconfig.Default("main")})
	require.Error(t, err)
	assert.Equal(t, []string{
		"there is no Storage",
		"there is no MessageQueue",
		`queue "main": there is no BuildRunner`,
		`queue "main": there is no Repo; without git, give Changes, a Source and a Merger, and no Stovepipe`,
	}, strings.Split(err.Error(), "\n"))
}

// reviewed is a provider that brings a validator of its own, which objects to the change "unreviewed".
type reviewed struct{ *fake.Repo }

func (r reviewed) Capabilities() changeprovider.Capabilities {
	return changeprovider.Capabilities{Validators: validator.All{r}}
}

func (reviewed) Validate(_ context.Context, check validator.Check) (objections []validator.Objection, _ error) {
	for _, r := range check.Requests {
		if c := r.Changes[0]; c.Name == "unreviewed" {
			objections = append(objections, validator.Objection{Request: r.ID, Change: c, Reason: "nobody has reviewed it"})
		}
	}
	return objections, nil
}

func TestAHostOnlyDescribesItsQueuesAndStartsTheServices(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	db, repo := dbtest.SQLite(t), fake.NewChangeProvider() // the database has no tables
	set, err := wiring.New(wiring.Shared{Storage: sqlstore.New(db), Messages: sqlqueue.New(db)}, wiring.Queue{
		Settings: queueconfig.Default("main"), Changes: reviewed{repo}, Source: repo, Merger: repo, Runner: fake.NewBuildRunner(),
	})
	require.NoError(t, err)
	prefix := pipeline.TopicPrefix("ours_")
	middle, err := set.Orchestrator(orchestrator.Stages, prefix)
	require.NoError(t, err)
	back, err := set.Runway(runway.Stages, prefix)
	require.NoError(t, err)
	front, err := set.Gateway(gateway.Stages, prefix)
	require.NoError(t, err)
	services := lifecycle.NewGroup(middle, back, front)
	require.NoError(t, services.Start(ctx))
	defer func() { assert.NoError(t, services.Stop(ctx)) }()

	for change, want := range map[string]entity.Status{"change": entity.Landed, "unreviewed": entity.Cancelled} {
		r, err := front.Controllers.Gateway.Land(ctx, &pb.LandRequest{Changes: []string{change}})
		require.NoError(t, err)
		for tick := time.Tick(10 * time.Millisecond); !entity.Status(r.Status).Terminal(); <-tick {
			r, err = front.Controllers.Gateway.Get(ctx, &pb.GetRequest{Id: r.Id})
			require.NoError(t, err)
		}
		assert.EqualValues(t, want, r.Status, r.Reason)
	}
}
