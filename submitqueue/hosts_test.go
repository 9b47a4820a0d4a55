package submitqueue_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	gitchanges "github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/all"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	gitmerger "github.com/submitqueue/submitqueue/submitqueue/extension/merger/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	gitsource "github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol/git"
	"github.com/submitqueue/submitqueue/submitqueue/gateway"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/inmemory"
	"github.com/submitqueue/submitqueue/submitqueue/orchestrator"
	"github.com/submitqueue/submitqueue/submitqueue/runway"
)

// A site is a remote and a database that outlive the hosts that are run on them.
type site struct {
	*gittest.Remote
	t      *testing.T
	ctx    context.Context
	store  *inmemory.Storage
	queues *inmemory.Queues

	gateway pb.GatewayServer
	stop    func()
	// queue is the one that requests go to, if there are several.
	queue string
}

func newSite(t *testing.T) *site {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), patience)
	t.Cleanup(cancel)
	return &site{
		Remote: gittest.NewRemote(t), t: t, ctx: ctx,
		store: closing(t, inmemory.NewStorage()), queues: closing(t, inmemory.NewQueues()), stop: func() {},
	}
}

// A queueSetup is one queue of a host. Only the runner is required.
type queueSetup struct {
	name, url, branch string
	// runway, if set, is the setup that runway has on the engine.
	runway   *queueSetup
	runner   buildrunner.BuildRunner
	analyzer conflict.Analyzer
}

func (s *site) open(q *queueSetup) *gitrepo.Repo {
	if q.name == "" {
		q.name = "main"
	}
	if q.url == "" {
		q.url = s.Dir
	}
	if q.analyzer == nil {
		q.analyzer = all.New()
	}
	return gittest.Open(s.t, gitrepo.Config{URL: q.url, Branch: q.branch, Queue: q.name, CacheDir: s.t.TempDir(), Env: gittest.Env()})
}

// A host returns a merge queue on the site's database.
type host func(*site, ...queueSetup) (lifecycle.Component, pb.GatewayServer)

var hosts = map[string]host{"builder": onBuilder, "engine": onEngine}

func onBuilder(s *site, queues ...queueSetup) (lifecycle.Component, pb.GatewayServer) {
	b := submitqueue.New().Storage(s.store).MessageQueue(s.queues).Gate(s.queues.Gate())
	for _, q := range queues {
		repo := s.open(&q)
		wrapped := struct{ sourcecontrol.SourceControl }{gitsource.New(repo)} // no rule may depend on its type
		b.Queue(submitqueue.NewQueue(q.name).OpenRepository(repo).SourceControl(wrapped).BuildRunner(q.runner).ConflictAnalyzer(q.analyzer))
	}
	app, err := b.Create()
	require.NoError(s.t, err)
	return app, app.Gateway()
}

// onEngine does no more than the examples do, and starts runway first as they do.
func onEngine(s *site, queues ...queueSetup) (lifecycle.Component, pb.GatewayServer) {
	var settings queueconfig.Static
	sources, providers := extension.ByQueue[sourcecontrol.SourceControl]{}, extension.ByQueue[changeprovider.Provider]{}
	mergers, runners, analyzers := extension.ByQueue[merger.Merger]{}, extension.ByQueue[buildrunner.BuildRunner]{}, extension.ByQueue[conflict.Analyzer]{}
	for _, q := range queues {
		repo := s.open(&q)
		settings = append(settings, queueconfig.Default(q.name))
		sources[q.name], providers[q.name], mergers[q.name] = gitsource.New(repo), gitchanges.New(repo), gitmerger.New(repo)
		runners[q.name], analyzers[q.name] = q.runner, q.analyzer
		if q.runway != nil {
			mergers[q.name] = struct{ merger.Merger }{gitmerger.New(s.open(q.runway))}
		}
	}
	log, gate := zap.NewNop().Sugar(), s.queues.Gate()
	front := gateway.Deps{
		Logger: log, Storage: s.store, Queues: s.queues, Gate: gate, Counter: s.store,
		QueueConfig: settings, SourceControl: sources, ChangeProvider: providers,
	}
	back, err := pipeline.Construct(runway.Deps{Logger: log, Storage: s.store, Queues: s.queues, Gate: gate, Merger: mergers}, runway.Stages)
	require.NoError(s.t, err)
	logs, err := pipeline.Construct(front, gateway.Stages)
	require.NoError(s.t, err)
	middle, err := pipeline.Construct(orchestrator.Deps{
		Logger: log, Storage: s.store, Queues: s.queues, Gate: gate,
		QueueConfig: settings, SourceControl: sources, ChangeProvider: providers, BuildRunner: runners, Analyzer: analyzers,
	}, orchestrator.Stages)
	require.NoError(s.t, err)
	return lifecycle.NewGroup(back, logs, middle), gateway.NewControllers(front).Gateway
}

// run starts a host beside any that is running.
func (s *site) run(on host, queues ...queueSetup) error {
	component, server := on(s, queues...)
	stop := func() { assert.NoError(s.t, component.Stop(s.ctx)) }
	s.t.Cleanup(stop)
	s.gateway, s.stop = server, stop
	return component.Start(s.ctx)
}

// restart stops the last host that was started, and starts another.
func (s *site) restart(on host, queues ...queueSetup) {
	s.t.Helper()
	s.stop()
	require.NoError(s.t, s.run(on, queues...))
}

// land submits a new branch that adds a file of its own name.
func (s *site) land(branch string) string {
	s.t.Helper()
	s.Write(branch, gittest.Files{branch: "x"})
	return s.landAgain(branch)
}

func (s *site) landAgain(branch string) string {
	s.t.Helper()
	r, err := s.gateway.Land(s.ctx, &pb.LandRequest{Queue: s.queue, Changes: []string{branch}})
	require.NoError(s.t, err)
	return r.Id
}

func (s *site) until(id string, done func(entity.Request) bool) (r entity.Request) {
	s.t.Helper()
	parsed, err := entity.ParseRequestID(id)
	require.NoError(s.t, err)
	until(s.t, id+" gets there", func() bool {
		r, err = s.store.Gateway().Request(s.ctx, parsed)
		require.NoError(s.t, err)
		return done(r) || r.Status.Terminal()
	})
	return r
}

func (s *site) untilSays(id, words string) {
	s.t.Helper()
	require.Contains(s.t, s.until(id, func(r entity.Request) bool { return strings.Contains(r.Reason, words) }).Reason, words)
}

func (s *site) ends(id string, status entity.Status, words ...string) {
	s.t.Helper()
	r := s.until(id, func(entity.Request) bool { return false })
	require.Equal(s.t, status, r.Status, r.Reason)
	for _, word := range words {
		assert.Contains(s.t, r.Reason, word)
	}
}

// passUnderPause pauses the queue, and submits a branch that passes.
func (s *site) passUnderPause(branch string) string {
	s.t.Helper()
	until(s.t, "the queue is paused", func() bool {
		answer, err := s.gateway.Pause(s.ctx, &pb.PauseRequest{Queue: s.queue})
		require.NoError(s.t, err)
		return !answer.Pending
	})
	id := s.land(branch)
	s.untilSays(id, "when the queue is resumed")
	return id
}

func (s *site) resume() {
	s.t.Helper()
	_, err := s.gateway.Resume(s.ctx, &pb.ResumeRequest{Queue: s.queue})
	require.NoError(s.t, err)
}

// landUpTo submits a branch, and returns once it is held at a closed gate.
func (s *site) landUpTo(group, branch string) (id string, open func()) {
	s.t.Helper()
	_, err := s.gateway.CloseGate(s.ctx, &pb.CloseGateRequest{Group: group, Actor: "tester", Reason: "a test"})
	require.NoError(s.t, err)
	id = s.land(branch)
	until(s.t, "a delivery is parked at "+group, func() bool {
		list, err := s.gateway.ListGates(s.ctx, &pb.ListGatesRequest{})
		require.NoError(s.t, err)
		return slices.ContainsFunc(list.Parked, func(p *pb.Parked) bool { return p.Group == group })
	})
	return id, func() {
		_, err := s.gateway.OpenGate(s.ctx, &pb.OpenGateRequest{Group: group})
		require.NoError(s.t, err)
	}
}

func (s *site) audit() *pb.AuditResponse {
	s.t.Helper()
	report, err := s.gateway.Audit(s.ctx, &pb.AuditRequest{})
	require.NoError(s.t, err)
	return report
}

func (s *site) builds() []*pb.Build {
	s.t.Helper()
	list, err := s.gateway.ListBuilds(s.ctx, &pb.ListBuildsRequest{PageSize: 1000})
	require.NoError(s.t, err)
	return list.Builds
}
