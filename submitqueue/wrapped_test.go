package submitqueue_test

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	api "github.com/buildkite/go-buildkite/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/internal/models/buildkitetest"
	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/internal/models/phabtest"
	"github.com/submitqueue/submitqueue/submitqueue"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/buildkite"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/githubchecks"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	gitchanges "github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge/github"
	"github.com/submitqueue/submitqueue/submitqueue/extension/noop"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/phabricator"
)

// A wrappedRunner passes on Run and nothing else, as a wrapper for logging would.
type wrappedRunner struct{ buildrunner.BuildRunner }

// A declaringRunner is a wrapper that also passes on the capabilities.
type declaringRunner struct{ buildrunner.BuildRunner }

func (r declaringRunner) Capabilities() buildrunner.Capabilities {
	return buildrunner.CapabilitiesOf(r.BuildRunner)
}

// onChecks returns a site on GitHub, and a queue that waits for the check "test". The
// branch "stale" has a green check already, and every check from now on fails.
func onChecks(t *testing.T) (s *site, q queueSetup, passes *atomic.Bool) {
	repo := githubtest.New(t).Listen().NewRepo("acme", "app")
	s, passes = newSite(t), new(atomic.Bool)
	s.Remote = repo.Remote
	s.Write("stale", gittest.Files{"f": "x"})
	stale := s.Head("stale")
	repo.CI.SetStatus(stale, "test", "success")
	repo.CI.Automate(func(commit entity.SHA) string {
		if tree := s.Git("ls-tree", "--name-only", string(commit)); commit == stale || passes.Load() || !strings.Contains(tree, "f") {
			return "success"
		}
		return "failure"
	}, "test")
	runner := githubchecks.New(githubchecks.Config{Client: repo.Client(), Required: []string{"test"}, Poll: 20 * time.Millisecond})
	return s, queueSetup{runner: runner}, passes
}

func TestNothingLandsOnAStaleCheck(t *testing.T) {
	t.Parallel()
	for name, wrap := range map[string]bool{"a wrapper passes the capabilities on": true, "runway knows nothing of the runner": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, q, passes := onChecks(t)
			if wrap {
				q.runner = declaringRunner{q.runner}
				s.restart(onBuilder, q)
			} else {
				s.restart(onEngine, q)
			}
			s.ends(s.landAgain("stale"), entity.Rejected)
			passes.Store(true)
			s.ends(s.landAgain("stale"), entity.Landed)
			for _, b := range s.builds() {
				assert.NotEqual(t, string(s.Head("stale")), b.Commit)
			}
		})
	}
}

func TestAWrapperThatHidesTheNeedForAStandInLandsNothingOnChecks(t *testing.T) {
	t.Parallel()
	s, q, _ := onChecks(t)
	q.runner = wrappedRunner{q.runner}
	s.restart(onBuilder, q)
	s.ends(s.landAgain("stale"), entity.Errored, "give the wrapper a Capabilities method")
}

func TestAMergerThatMakesNoStandInLandsNothingOnChecks(t *testing.T) {
	t.Parallel()
	s, q, _ := onChecks(t)
	q.runway = &queueSetup{} // its merger is behind a wrapper
	s.restart(onEngine, q)
	s.ends(s.landAgain("stale"), entity.Errored, "needs a stand-in")
}

func TestAWrappedRunnerCancelsABuildThatNobodyFollows(t *testing.T) {
	t.Parallel()
	s, kite := newSite(t), buildkitetest.New()
	q := queueSetup{runner: wrappedRunner{buildkite.New(kiteConfig(t, kite))}}
	s.restart(onBuilder, q)
	id := s.land("a")
	until(t, "the build has a page", func() bool { return len(s.builds()) > 0 && s.builds()[0].Url != "" })
	_, err := s.gateway.CloseGate(s.ctx, &pb.CloseGateRequest{Group: "orchestrator-build", Actor: "tester", Reason: "a test"})
	require.NoError(t, err)
	s.restart(onBuilder, q)
	_, err = s.gateway.Cancel(s.ctx, &pb.CancelRequest{Id: id})
	require.NoError(t, err)
	s.ends(id, entity.Cancelled)
	_, err = s.gateway.OpenGate(s.ctx, &pb.OpenGateRequest{Group: "orchestrator-build"})
	require.NoError(t, err)
	until(t, "the CI has cancelled it", func() bool { return cancelled(kite.Builds()[0]) })
}

func cancelled(b api.Build) bool { return strings.HasPrefix(b.State, "cancel") }

// providerFunc is a wrapper that has no method but Resolve.
type providerFunc func(context.Context, []string) ([]entity.Change, error)

func (f providerFunc) Resolve(ctx context.Context, names []string) ([]entity.Change, error) {
	return f(ctx, names)
}

// A declaringProvider is a wrapper that also passes on the capabilities of inner.
type declaringProvider struct {
	providerFunc
	inner changeprovider.Provider
}

func (p declaringProvider) Capabilities() changeprovider.Capabilities {
	return changeprovider.CapabilitiesOf(p.inner)
}

func TestAnUnacceptedRevisionNeverLandsHoweverItsProviderIsWrapped(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	model := phabtest.New(t, remote)
	site := must(phabricator.New(model.Config()))
	repo := gittest.Open(t, gitrepo.Config{URL: remote.Dir, Queue: "main", CacheDir: t.TempDir(), Env: gittest.Env(), MakeTree: site.MakeTree})
	provider := site.Provider(repo, gitchanges.New(repo))
	queue := submitqueue.NewQueue("main").OpenRepository(repo).BuildRunner(noop.New())
	opaque := providerFunc(provider.Resolve)
	revision := model.Propose("change", gittest.Files{"change": "new"}, phabtest.Diff{})
	model.Edit(revision, func(r *phabtest.Revision) { r.Status = "needs-review" })

	for _, c := range []struct {
		queue  submitqueue.QueueBuilder
		reason string
	}{
		{queue.ChangeProvider(provider), "is not accepted"},
		{queue.ChangeProvider(declaringProvider{opaque, provider}), "is not accepted"},
		{queue.ChangeProvider(opaque).Validator(site.Validator(repo)), "is not accepted"},
		{queue.ChangeProvider(opaque), "has no validator for the reviews of " + revision},
	} {
		app := start(t, inMemory(t).Queue(c.queue))
		assert.Contains(t, app.ends(app.submit("main", revision), entity.Cancelled).Reason, c.reason)
	}
}

func TestAWrappedForgeKeepsItsRulesAndStacks(t *testing.T) {
	t.Parallel()
	repo := githubtest.New(t).Listen().NewRepo("acme", "app")
	hub := github.New(github.Config{Client: repo.Client()})
	wrapper := providerFunc(func(ctx context.Context, names []string) ([]entity.Change, error) {
		if slices.Contains(names, "#99") {
			return nil, entity.Errorf(entity.ErrInvalid, "the wrapper forbids it")
		}
		return hub.Resolve(ctx, names)
	})
	app := start(t, inMemory(t).Queue(submitqueue.NewQueue("main").ChangeProvider(declaringProvider{wrapper, hub}).BuildRunner(noop.New())))

	unapproved := repo.Propose("hasty", "main", gittest.Files{"hasty": "new"})
	app.waitsFor(app.submit("main", nameOf(unapproved)), "1 more approval")
	repo.Propose("lower", "main", gittest.Files{"lower": "new"}).Approve()
	upper := repo.Propose("upper", "lower", gittest.Files{"upper": "new"}).Approve()
	assert.Len(t, app.ends(app.submit("main", nameOf(upper)), entity.Landed).Changes, 2)
	_, err := app.Gateway().Land(app.ctx, &pb.LandRequest{Changes: []string{"#99"}})
	assert.ErrorContains(t, err, "the wrapper forbids it")
}

func TestAForgeThatCannotBeFoundLandsNothingUntilItIsGiven(t *testing.T) {
	t.Parallel()
	repo := githubtest.New(t).Listen().NewRepo("acme", "app")
	hub := github.New(github.Config{Client: repo.Client()})
	opaque := providerFunc(hub.Resolve)
	queue := submitqueue.NewQueue("main").Repository(hub.Remote()).ChangeProvider(opaque).BuildRunner(noop.New())
	pull := repo.Propose("change", "main", gittest.Files{"change": "new"})

	app := start(t, inMemory(t).Queue(queue))
	assert.Contains(t, app.ends(app.submit("main", nameOf(pull)), entity.Cancelled).Reason, "must give the queue its Forge")
	app = start(t, inMemory(t).Queue(queue.Forge(hub).Settings(func(s *queueconfig.Queue) { s.Poll = time.Second })))
	app.waitsFor(app.submit("main", nameOf(pull)), "1 more approval")
	app.ends(app.submit("main", nameOf(pull.Approve())), entity.Landed)
}
