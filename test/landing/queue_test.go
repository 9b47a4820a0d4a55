package landing

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/submitqueue"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	gitmerger "github.com/submitqueue/submitqueue/submitqueue/extension/merger/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/pullrequest"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/inmemory"
)

const (
	trunk = gittest.Trunk
	// A build fails if it finds the file broken without the file mended.
	broken, mended = "broken", "mended"
	// patience is only there so that a hang gets a report.
	patience = 3 * time.Minute
)

// A queue is a running queue, together with its repository on a site.
type queue struct {
	forgetest.Repo
	t       *testing.T
	ctx     context.Context
	app     *submitqueue.App
	gateway pb.GatewayServer
	git     *gitrepo.Repo
	// movesHeads is set if the site needs that to show a pull request as merged.
	movesHeads bool

	mu     sync.Mutex
	passed []entity.SHA // trees
	// beforePush has what to do before each of the coming pushes to trunk. An error takes its place.
	beforePush []func() error
	// trunkBuilds, if it is not nil, holds up the builds of trunk alone until it is closed.
	trunkBuilds chan struct{}
}

func newRepo(t *testing.T, site forgetest.Site) forgetest.Repo {
	if site.InMemory != nil {
		return site.InMemory(t) // Git is much cheaper without HTTP.
	}
	return site.Serve(t)
}

// newRepoMergingBy returns a repository whose merge call can land by a strategy.
func newRepoMergingBy(t *testing.T, site forgetest.Site, strategy entity.Strategy) forgetest.Repo {
	repo := newRepo(t, site)
	if site.MergeBy != nil {
		site.MergeBy(repo, strategy)
	}
	return repo
}

// An option changes a queue's description before it starts.
type option func(*queue, submitqueue.QueueBuilder) submitqueue.QueueBuilder

func settings(edit func(*queueconfig.Queue)) option {
	return func(_ *queue, b submitqueue.QueueBuilder) submitqueue.QueueBuilder { return b.Settings(edit) }
}

func landingBy(method entity.LandingMethod) option {
	return settings(func(s *queueconfig.Queue) { s.Landing = method })
}

// withPushHooks makes [queue.atNextPush] work, and checks that each push is of a tree that has passed.
func withPushHooks(q *queue, b submitqueue.QueueBuilder) submitqueue.QueueBuilder {
	return b.Merger(hookedMerger{gitmerger.New(q.git), q})
}

func start(t *testing.T, repo forgetest.Repo, options ...option) *queue {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	remote, site := repo.Remote(), repo.Forge()
	remote.Branch = trunk
	q := &queue{Repo: repo, t: t, ctx: ctx, git: gittest.Open(t, remote), movesHeads: forge.MergingOf(site).MarkMerged == nil}
	described := submitqueue.NewQueue("main").OpenRepository(q.git).Forge(site).BuildRunner(runner{q}).PullRequestRules(pullrequest.Usual(0)...).
		Settings(func(s *queueconfig.Queue) { s.Poll, s.Retries = 2*time.Second, 0 })
	for _, apply := range options {
		described = apply(q, described)
	}
	store, messages := inmemory.NewStorage(), inmemory.NewQueues()
	app, err := submitqueue.New().Logger(zaptest.NewLogger(t, zaptest.Level(zap.WarnLevel)).Sugar()).Storage(store).MessageQueue(messages).Queue(described).Create()
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, app.Stop(context.WithoutCancel(ctx)))
		assert.NoError(t, messages.Close())
		assert.NoError(t, store.Close())
	})
	require.NoError(t, app.Start(ctx))
	q.app, q.gateway = app, app.Gateway()
	return q
}

type runner struct{ *queue }

func (runner) Capabilities() buildrunner.Capabilities {
	return buildrunner.Capabilities{NeedsNoBranch: true}
}

func (r runner) Run(ctx context.Context, spec buildrunner.Spec, _ io.Writer) (buildrunner.Result, error) {
	r.mu.Lock()
	held := r.trunkBuilds
	r.mu.Unlock()
	if held != nil && spec.Commit == spec.Base {
		select {
		case <-held:
		case <-ctx.Done():
		}
	}
	// This lists the commit's tree, and then its files, by id and name.
	out, err := r.git.Git(ctx, "", "rev-list", "--objects", "--no-walk", string(spec.Commit))
	words := strings.Fields(out)
	if err != nil || slices.Contains(words, broken) && !slices.Contains(words, mended) {
		return buildrunner.Result{Summary: broken}, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.passed = append(r.passed, entity.SHA(words[1]))
	return buildrunner.Result{Passed: true}, nil
}

type hookedMerger struct {
	merger.Merger
	*queue
}

func (m hookedMerger) Land(ctx context.Context, observed merger.Remote, commit entity.SHA) error {
	tree, err := m.git.Git(ctx, "", "rev-parse", string(commit)+"^{tree}")
	if err != nil {
		return err
	}
	hook := func() error { return nil }
	m.mu.Lock()
	assert.Contains(m.t, m.passed, entity.SHA(strings.TrimSpace(tree)), "trunk is pushed to %s, which was never built", commit)
	if len(m.beforePush) > 0 {
		hook, m.beforePush = m.beforePush[0], m.beforePush[1:]
	}
	m.mu.Unlock()
	if err := hook(); err != nil {
		return err
	}
	return m.Merger.Land(ctx, observed, commit)
}

func (q *queue) atNextPush(hook func() error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.beforePush = append(q.beforePush, hook)
}

func (q *queue) eventually(what string, holds func() bool) {
	q.t.Helper()
	for pause := 10 * time.Millisecond; !holds(); pause = min(pause*3/2, time.Second) {
		select {
		case <-time.After(pause):
		case <-q.ctx.Done():
			q.t.Fatalf("it never came true that %s", what)
		}
	}
}

// open opens a pull request that adds one file, named as its branch is.
func open(repo forgetest.Repo, branch, base string) forgetest.Pull {
	return repo.Open(forgetest.Proposal{Branch: branch, Base: base})
}

func (q *queue) submit(pull forgetest.Pull, strategy entity.Strategy) (id string) {
	q.t.Helper()
	r, err := q.gateway.Land(q.ctx, &pb.LandRequest{Changes: []string{fmt.Sprint(pull.Number())}, Strategy: string(strategy)})
	require.NoError(q.t, err)
	return r.Id
}

// ends waits for a request to end, and checks how.
func (q *queue) ends(id string, want entity.Status) *pb.Request {
	q.t.Helper()
	r, err := q.app.Wait(q.ctx, id)
	require.NoError(q.t, err)
	require.EqualValues(q.t, want, r.Status, "%s: %s", id, r.Reason)
	return r
}

func (q *queue) waitsUntil(id, words string) {
	q.t.Helper()
	q.eventually(id+" says "+words, func() bool {
		r, err := q.gateway.Get(q.ctx, &pb.GetRequest{Id: id})
		require.NoError(q.t, err)
		require.False(q.t, entity.Status(r.Status).Terminal(), "%s is %s: %s", id, r.Status, r.Reason)
		return strings.Contains(r.Reason, words)
	})
}

// whilePaused calls submit, and holds back landings until the requests that it returns have all passed.
func (q *queue) whilePaused(submit func() []string) []string {
	q.t.Helper()
	_, err := q.gateway.Pause(q.ctx, &pb.PauseRequest{})
	require.NoError(q.t, err)
	ids := submit()
	for _, id := range ids {
		q.waitsUntil(id, "when the queue is resumed")
	}
	_, err = q.gateway.Resume(q.ctx, &pb.ResumeRequest{})
	require.NoError(q.t, err)
	return ids
}

// closes waits for a pull request to be closed, and reports whether it shows as merged.
func (q *queue) closes(pull forgetest.Pull) (merged bool) {
	q.t.Helper()
	q.eventually(fmt.Sprintf("#%d is closed", pull.Number()), func() bool { return pull.State().Closed })
	return pull.State().Merged
}

// finishes waits for the queue to have finished with so many pull requests. The last thing that it
// does for each is to try to remove the label.
func (q *queue) finishes(pulls int) {
	q.t.Helper()
	q.eventually("the queue has finished with the pull requests", func() bool { return q.Tap().Count(forgetest.RemoveLabel) >= pulls })
}

func (q *queue) audit() *pb.AuditResponse {
	q.t.Helper()
	audit, err := q.gateway.Audit(q.ctx, &pb.AuditRequest{})
	require.NoError(q.t, err)
	return audit
}

// wasBuilt reports whether a build has passed on the tree of a commit.
func (q *queue) wasBuilt(commit string) bool {
	tree := q.Git().Git("rev-parse", commit+"^{tree}")
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Contains(q.passed, entity.SHA(tree))
}
