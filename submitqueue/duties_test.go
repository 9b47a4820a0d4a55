package submitqueue_test

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/local"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/ontrunk"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	gitchanges "github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/noop"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	gitsource "github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol/git"
	"github.com/submitqueue/submitqueue/submitqueue/fake"
	"github.com/submitqueue/submitqueue/submitqueue/gateway"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/orchestrator"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe"
)

// A bareEngine is a host that calls Construct and Start, and nothing else.
type bareEngine struct {
	*site
	repo     *gitrepo.Repo
	settings queueconfig.Queue
	source   sourcecontrol.SourceControl
	provider changeprovider.Provider
	runner   buildrunner.BuildRunner
	forge    *forge.Target
}

func newBareEngine(t *testing.T) *bareEngine {
	t.Parallel()
	e := &bareEngine{site: newSite(t), settings: queueconfig.Default("main"), runner: noop.New()}
	e.repo = e.open(&queueSetup{})
	e.source, e.provider = gitsource.New(e.repo), gitchanges.New(e.repo)
	e.settings.Stovepipe = &queueconfig.Stovepipe{Parallel: 1, Timeout: time.Hour}
	return e
}

func forMain[T any](seam T) extension.ByQueue[T] { return extension.ByQueue[T]{"main": seam} }

func (e *bareEngine) start(service lifecycle.Component, err error) error {
	require.NoError(e.t, err)
	e.t.Cleanup(func() { assert.NoError(e.t, service.Stop(e.ctx)) })
	return service.Start(e.ctx)
}

func (e *bareEngine) startGateway() error {
	d := gateway.Deps{
		Storage: e.store, Queues: e.queues, Counter: e.store, QueueConfig: queueconfig.Static{e.settings},
		SourceControl: forMain(e.source), ChangeProvider: forMain(e.provider), Forge: forMain(e.forge),
	}
	e.gateway = gateway.NewControllers(d).Gateway
	return e.start(pipeline.Construct(d, gateway.Stages))
}

func (e *bareEngine) startOrchestrator() error {
	return e.start(pipeline.Construct(orchestrator.Deps{
		Storage: e.store, Queues: e.queues, QueueConfig: queueconfig.Static{e.settings},
		SourceControl: forMain(e.source), ChangeProvider: forMain(e.provider), BuildRunner: forMain(e.runner),
	}, orchestrator.Stages))
}

func (e *bareEngine) startStovepipe() error {
	return e.start(pipeline.Construct(stovepipe.Deps{
		Storage: e.store, Queues: e.queues, QueueConfig: queueconfig.Static{e.settings},
		SourceControl: forMain(e.source), Promoter: forMain[sourcecontrol.Promoter](gitsource.New(e.repo)), BuildRunner: forMain(e.runner),
	}, stovepipe.Stages))
}

func TestTheEngineChecksImplementationsAtStart(t *testing.T) {
	e := newBareEngine(t)
	e.runner = local.New(local.Command(""))
	assert.ErrorContains(t, e.startOrchestrator(), `queue "main": BuildRunner: the command is empty`)
	assert.ErrorContains(t, e.startStovepipe(), `queue "main": BuildRunner: the command is empty`)
}

func TestTheEngineRefusesAWrapperThatHidesTheRepository(t *testing.T) {
	e := newBareEngine(t)
	e.source = struct{ sourcecontrol.SourceControl }{e.source}
	starts := []func() error{e.startGateway, e.startOrchestrator, e.startStovepipe}
	for _, start := range starts {
		assert.ErrorContains(t, start(), "set the Locator")
	}
	e.settings.Locator = e.repo
	for _, start := range starts {
		assert.NoError(t, start())
	}
}

func TestTheEngineNeedsNoLocatorWithoutGit(t *testing.T) {
	e := newBareEngine(t)
	e.source = fake.NewRepo()
	assert.NoError(t, e.startOrchestrator())
}

func TestTheEngineRefusesAForgeWithNoValidator(t *testing.T) {
	e := newBareEngine(t)
	e.provider = fake.NewForge()
	assert.ErrorContains(t, e.startOrchestrator(), "a validator from package pullrequest")
}

func TestTheEngineAppliesItsConfigAtStart(t *testing.T) {
	e := newBareEngine(t)
	require.NoError(t, e.startOrchestrator())
	assert.NotEmpty(t, must(e.store.Orchestrator().Queue(e.ctx, "main")).Config.Settings)
}

func TestTheEngineReadsOrdersAndPrunes(t *testing.T) {
	e := newBareEngine(t)
	hub := fake.NewForge()
	e.forge = &forge.Target{Forge: hub, Source: e.source, Trunks: []forge.Trunk{e.repo.TrunkRef}}
	e.settings.Poll, e.settings.Keep = 20*time.Millisecond, time.Second
	number := hub.Propose(entity.Change{Name: "change", Head: e.Write("change", gittest.Files{"f": "x"}).Head}, gittest.Trunk)
	require.NoError(t, e.startGateway())
	require.NoError(t, hub.Ask(number, "ada"))
	until(t, "the order is a request", func() bool { return must(hub.PullStatus(number)).Request.Number == 1 })

	_, err := e.gateway.Cancel(e.ctx, &pb.CancelRequest{Id: "main/1"})
	require.NoError(t, err)
	require.NoError(t, e.startOrchestrator())
	until(t, "the request is pruned", func() bool {
		_, err := e.store.Gateway().Request(e.ctx, entity.RequestID{Queue: "main", Number: 1})
		return errors.Is(err, entity.ErrNotFound)
	})
}

// specs is a runner that passes every build, and tells the test what it was given.
type specs chan buildrunner.Spec

func (s specs) Run(_ context.Context, spec buildrunner.Spec, _ io.Writer) (buildrunner.Result, error) {
	s <- spec
	return buildrunner.Result{Passed: true}, nil
}

func TestStovepipeOnTheEnginePollsTrunkNamesItsBranchAndPrunes(t *testing.T) {
	e := newBareEngine(t)
	given := make(specs, 10)
	e.runner, e.settings.Keep = given, time.Second
	require.NoError(t, e.startStovepipe())
	until(t, "trunk is built", func() bool { return len(given) > 0 })
	spec := <-given
	assert.Equal(t, gittest.Trunk, spec.Branch)
	assert.True(t, spec.MayHaveResults, "a CI that reports by commit must refuse it")
	until(t, "the build is pruned", func() bool {
		_, err := e.store.Stovepipe().Build(e.ctx, spec.ID)
		return errors.Is(err, entity.ErrNotFound)
	})
}

func TestStovepipeOnTheEngineRefusesACIThatNeedsStandIns(t *testing.T) {
	e := newBareEngine(t)
	_, q, _ := onChecks(t)
	e.runner = q.runner
	assert.ErrorContains(t, e.startStovepipe(), "ontrunk.Pushed")
	e.runner = ontrunk.Pushed{CI: declaringRunner{q.runner}, Repo: e.repo}
	assert.NoError(t, e.startStovepipe())
}
