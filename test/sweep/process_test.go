package sweep

import (
	"context"
	"errors"
	"path/filepath"
	"sync"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	gitchanges "github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	gitmerger "github.com/submitqueue/submitqueue/submitqueue/extension/merger/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	gitsource "github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/pullrequest"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/samehead"
	"github.com/submitqueue/submitqueue/submitqueue/gateway"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/orchestrator"
	"github.com/submitqueue/submitqueue/submitqueue/runway"
)

var (
	errCrashed   = errors.New("the process has crashed")
	errReplyLost = errs.Outage(errors.New("the reply was lost"))
)

// A process is one life of the three services. All that it leaves to the next is
// the database, the remote and the git cache on disk.
type process struct {
	run      *run
	db       *database.DB
	repo     *gitrepo.Repo
	forge    forge.Forge
	services lifecycle.Component
	// gateway is for the story's client, and inspector for checks, which take no turn.
	gateway, inspector pb.GatewayServer

	yielded chan struct{}
	dead    chan struct{}
	// die leaves the process no way to write: it has no connection to the database, and gets no turn at the remote.
	die    func()
	client sync.WaitGroup

	mu     sync.Mutex
	actors map[string]*actor
}

func (r *run) boot() *process {
	p := &process{
		run: r, db: r.database.open(r.t),
		yielded: make(chan struct{}), dead: make(chan struct{}), actors: map[string]*actor{},
	}
	p.die = sync.OnceFunc(func() {
		assert.NoError(r.t, p.db.Close())
		close(p.dead)
	})
	var err error
	p.repo, err = gitrepo.Open(gitrepo.Config{
		URL: r.server.url, Branch: gittest.Trunk, Queue: queue, CacheDir: filepath.Join(r.dir, "cache"), Env: gittest.Env(),
	})
	require.NoError(r.t, err)

	settings := queueconfig.Default(queue)
	settings.Parallel, settings.Retries, settings.Recheck = r.parallel, 0, time.Hour
	settings.Landing, settings.Poll = r.landing, time.Hour
	config := queueconfig.Static{settings}
	store, queues, source := sqlstore.New(p.db), sqlqueue.New(p.db, sqlqueue.Lease(lease)), gitsource.New(p.repo)

	var (
		provider changeprovider.Provider = gitchanges.New(p.repo)
		checks   validator.Validator     = samehead.New(p.repo)
		target   *forge.Target
	)
	if r.site != nil {
		p.forge = sweptForge{r.site.Forge(), p}
		target = &forge.Target{
			Forge: p.forge, Trunks: []forge.Trunk{p.repo.TrunkRef}, Source: sweptSource{source, p},
			Repo: sweptPullRepo{gitmerger.New(p.repo), p}, Ledger: ledger{store.Runway()},
		}
		provider, checks = target.Provider(provider), pullrequest.New(target, pullrequest.Usual(0)...)
	}

	front := gateway.Deps{
		Logger: r.logger, Storage: store, Queues: queues, Counter: store, QueueConfig: config,
		ChangeProvider: only[changeprovider.Provider](sweptProvider{provider, p}),
		Forge:          only(target),
		SourceControl:  only[sourcecontrol.SourceControl](source),
	}
	p.inspector = gateway.NewControllers(front).Gateway
	front.Storage, front.Queues = sweptStorage{store, p}, sweptQueues{queues, p}
	front.SourceControl = only[sourcecontrol.SourceControl](sweptSource{source, p})
	p.gateway = gateway.NewControllers(front).Gateway

	p.services = lifecycle.NewGroup(
		construct(p, front, gateway.Stages),
		construct(p, orchestrator.Deps{
			Logger: r.logger, Storage: front.Storage, Queues: front.Queues, QueueConfig: config, SourceControl: front.SourceControl,
			Validator:   only[validator.Validator](sweptValidator{checks, p}),
			BuildRunner: only[buildrunner.BuildRunner](runner{p}),
		}, orchestrator.Stages),
		construct(p, runway.Deps{
			Logger: r.logger, Storage: front.Storage, Queues: front.Queues,
			Forge: front.Forge, Tickets: store,
			Merger: only[merger.Merger](sweptMerger{gitmerger.New(p.repo), p}),
		}, runway.Stages),
	)
	require.NoError(r.t, p.services.Start(r.t.Context()))
	return p
}

func only[T any](seam T) extension.ByQueue[T] { return extension.ByQueue[T]{queue: seam} }

func construct[D pipeline.Deps](p *process, deps D, stages []pipeline.Stage[D]) lifecycle.Component {
	// The node is never run: heartbeats go by the clock, and no request depends on them.
	node := nodes.New(p.db, nodes.Identity{}, p.run.logger)
	component, err := pipeline.Construct(deps, swept(p, stages), pipeline.OnNode(node))
	require.NoError(p.run.t, err)
	return component
}

// bury ends the goroutines of a process, and frees its cache as the kernel would.
func (p *process) bury() {
	p.die()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	require.NoError(p.run.t, p.services.Stop(ctx))
	p.client.Wait()
	require.NoError(p.run.t, p.repo.Close())
}

type insideKey struct{}

// perform waits for the operation's turn, and has its effect with any fault that
// is due. If doom is not nil, effect must leave no trace and return it.
func (p *process) perform(ctx context.Context, k kind, call string, effect func(ctx context.Context, doom error) error) error {
	if ctx.Value(insideKey{}) != nil {
		return effect(ctx, nil)
	}
	a, ok := ctx.Value(actorKey{}).(*actor)
	if !ok {
		p.run.t.Errorf("%s was called outside any delivery, where the sweep cannot give it a turn", call)
		return errCrashed
	}
	a.serial.Lock()
	defer a.serial.Unlock()
	if !p.await(a, k, call) {
		return errCrashed
	}

	var doom error
	f := p.run.begin(a.operation)
	if f == crashBefore {
		doom = errCrashed
	}
	attempt := func() error { return effect(context.WithValue(ctx, insideKey{}, true), doom) }
	var err error
	if k == remoteRead || k == remoteWrite {
		err = p.run.server.whileOpen(attempt)
	} else {
		err = attempt()
	}
	p.run.end()

	switch f {
	case crashBefore, crashAfter:
		p.die()
		return errCrashed
	case loseReply:
		return errReplyLost
	default:
		return err
	}
}

// do is perform for an effect that cannot be undone, and so must not be begun.
func (p *process) do(ctx context.Context, k kind, call string, effect func(context.Context) error) error {
	return p.perform(ctx, k, call, func(ctx context.Context, doom error) error {
		if doom != nil {
			return doom
		}
		return effect(ctx)
	})
}

// ask is do for a call with an answer, which a fault withholds.
func ask[T any](ctx context.Context, p *process, k kind, call string, effect func(context.Context) (T, error)) (T, error) {
	var answer, none T
	err := p.do(ctx, k, call, func(ctx context.Context) (err error) {
		answer, err = effect(ctx)
		return err
	})
	if errors.Is(err, errCrashed) || errors.Is(err, errReplyLost) {
		return none, err
	}
	return answer, err
}
