package submitqueue_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"testing"
	"time"

	api "github.com/buildkite/go-buildkite/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/buildkitetest"
	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/internal/models/tangotest"
	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/consumergate/gatetest"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/messagequeue/queuetest"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/buildkite"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/githubactions"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/githubchecks"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/local"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	gitchanges "github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/all"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/command"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/fileoverlap"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/golang"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/paths"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/tango"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge/github"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook/webhook"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	gitmerger "github.com/submitqueue/submitqueue/submitqueue/extension/merger/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer/constant"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer/heuristic"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer/learned"
	"github.com/submitqueue/submitqueue/submitqueue/extension/seamtest"
	gitsource "github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/storagetest"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/pullrequest"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/samehead"
	"github.com/submitqueue/submitqueue/submitqueue/fake"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/inmemory"
	"github.com/submitqueue/submitqueue/submitqueue/sandbox"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func nameOf(pull *githubtest.Pull) string { return fmt.Sprint("#", pull.Number) }

func kiteConfig(t *testing.T, kite *buildkitetest.Server) buildkite.Config {
	return buildkite.Config{
		Client:       must(buildkite.NewClient(buildkite.ClientConfig{Token: buildkitetest.Token, URL: kite.Listen(t)})),
		Organization: buildkitetest.Organization, Pipeline: buildkitetest.Pipeline, Poll: 10 * time.Millisecond,
	}
}

func TestInMemoryKeepsTheContracts(t *testing.T) {
	storagetest.Run(t, func(t *testing.T) storage.Storage { return closing(t, inmemory.NewStorage()) })
	queuetest.Run(t, func(t *testing.T) queuetest.Subject {
		q := closing(t, inmemory.NewQueues(sqlqueue.Lease(time.Hour)))
		return queuetest.Subject{Stores: q, Expire: func() { must(q.Database().Exec(t.Context(), "UPDATE mq_lanes SET due_at = 0")) }}
	})
	gatetest.Run(t, func(t *testing.T) (consumergate.Backend, *database.DB) {
		q := closing(t, inmemory.NewQueues())
		return q.Gate(), q.Database()
	})
}

func TestCounterAndQueueConfigContracts(t *testing.T) {
	seamtest.QueueConfig(t, queueconfig.Static{queueconfig.Default("main"), queueconfig.Default("team/main")})
	seamtest.Counter(t, closing(t, inmemory.NewStorage()))
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		store := sqlstore.New(db)
		require.NoError(t, store.Migrate(t.Context()))
		seamtest.Counter(t, store)
	})
}

func TestRepositoryContracts(t *testing.T) {
	t.Run("git", func(t *testing.T) {
		read, promoted := gittest.NewRemote(t), gittest.NewRemote(t)
		seamtest.SourceControl(t, gitsource.New(read.Open()), read)
		seamtest.Promoter(t, gitsource.New(promoted.Open()), promoted)
		seamtest.Merger(t, func(t *testing.T) (merger.Merger, seamtest.Remote) {
			remote := gittest.NewRemote(t)
			return gitmerger.New(remote.Open()), remote
		})
	})
	t.Run("fake", func(t *testing.T) {
		read, promoted := fake.NewRepo(), fake.NewRepo()
		seamtest.SourceControl(t, read, read)
		seamtest.Promoter(t, promoted, promoted)
		seamtest.Merger(t, func(*testing.T) (merger.Merger, seamtest.Remote) {
			repo := fake.NewRepo()
			return repo, repo
		})
	})
}

func TestChangeProviderAndValidatorContracts(t *testing.T) {
	var edits int
	edit := func() map[string]string { edits++; return map[string]string{"f": fmt.Sprint(edits)} }
	branches := func(remote seamtest.Remote) func(string) (entity.Change, func()) {
		return func(label string) (entity.Change, func()) {
			return remote.Write(label, edit()), func() { remote.Write(label, edit()) }
		}
	}
	remote, memory := gittest.NewRemote(t), fake.NewChangeProvider()
	memory.Delete("absent")
	for provider, remote := range map[changeprovider.Provider]seamtest.Remote{gitchanges.New(remote.Open()): remote, memory: memory} {
		seamtest.ChangeProvider(t, provider, seamtest.Changes{Absent: "absent", Push: func(label string) (string, entity.SHA) {
			return label, remote.Write(label, edit()).Head
		}})
		seamtest.Validator(t, samehead.ByName(provider), branches(remote))
	}
	seamtest.Validator(t, samehead.New(remote.Open()), branches(remote))
	objector := fake.NewValidator()
	seamtest.Validator(t, objector, func(label string) (entity.Change, func()) {
		return fake.Change(label), func() { objector.Object(label, "no") }
	})

	repo, pulls := githubtest.New(t).NewRepo("acme", "app"), map[string]*githubtest.Pull{}
	site := github.New(github.Config{Client: repo.Client()})
	seamtest.ChangeProvider(t, site, seamtest.Changes{Absent: "#999", Push: func(label string) (string, entity.SHA) {
		if pulls[label] == nil {
			pulls[label] = repo.Propose(label, "main", edit())
		}
		pulls[label].Push(edit())
		return nameOf(pulls[label]), pulls[label].State().Head
	}})
	target := &forge.Target{Forge: site, Trunks: []forge.Trunk{repo.Open().TrunkRef}}
	seamtest.Validator(t, pullrequest.New(target, pullrequest.Usual(1)...), func(label string) (entity.Change, func()) {
		pull := repo.Propose(label, "main", edit()).Approve()
		return site.Change(int64(pull.Number), pull.State().Head), pull.Dismiss
	})
}

// The real forges keep this contract, and more, in the tests of package forge.
func TestForgeContract(t *testing.T) {
	site := fake.NewForge()
	seamtest.Forge(t, site, func(branch string) (int64, entity.SHA) {
		number := site.Propose(fake.Change(branch), fake.Trunk)
		require.NoError(t, site.Approve(number, "reviewer"))
		require.NoError(t, site.Ask(number, "author"))
		return number, fake.Change(branch).Head
	})
}

func TestAnalyzerAndScorerContracts(t *testing.T) {
	remote := gittest.NewRemote(t)
	remote.Write("main", gittest.Files{"go.mod": "module m"})
	repo := remote.Open()
	for name, a := range map[string]conflict.Analyzer{
		"all": all.New(), "fileoverlap": fileoverlap.New(), "go": golang.New(repo),
		"paths":   must(paths.New(map[string]paths.Target{"lib": {Files: []string{"lib/**"}}})),
		"command": command.New(command.Config{Command: "ls -d */", Dir: t.TempDir(), Env: gittest.Env()}),
		"tango":   tango.New(tango.Config{Address: tangotest.New(t, remote).Address, Remote: tangotest.Remote}),
		"fake":    fake.Analyzer{"first": {"lib"}, "second": {"app", "lib"}},
	} {
		t.Run(name, func(t *testing.T) { seamtest.Analyzer(t, a, remote, gitsource.New(repo)) })
	}
	for name, s := range map[string]scorer.Scorer{
		"constant": constant.New(1), "heuristic": heuristic.New(), "fake scorer": fake.Scorer{"first": {Good: 0.5}},
		"learned": learned.New(closing(t, inmemory.NewStorage()).Orchestrator(), "main"),
	} {
		t.Run(name, func(t *testing.T) { seamtest.Scorer(t, s, remote, gitsource.New(repo)) })
	}
}

func TestBuildRunnerContract(t *testing.T) {
	// Each CI is given a job that passes, fails or waits for the test to end.
	type job = func(commit entity.SHA) (passed bool)
	conclude := func(run job) func(entity.SHA) string {
		return func(commit entity.SHA) string { return map[bool]string{true: "success", false: "failure"}[run(commit)] }
	}
	const poll = 10 * time.Millisecond
	for name, open := range map[string]func(*testing.T, *githubtest.Repo, job) buildrunner.BuildRunner{
		"buildkite": func(t *testing.T, _ *githubtest.Repo, run job) buildrunner.BuildRunner {
			kite := buildkitetest.New()
			kite.Agent(func(b api.Build) string {
				return map[bool]string{true: "passed", false: "failed"}[run(entity.SHA(b.Commit))]
			})
			return buildkite.New(kiteConfig(t, kite))
		},
		"actions": func(_ *testing.T, repo *githubtest.Repo, run job) buildrunner.BuildRunner {
			repo.CI.AddWorkflow("queue.yml")
			repo.CI.Automate(conclude(run))
			return githubactions.New(githubactions.Config{Client: repo.Client(), Workflow: "queue.yml", Poll: poll})
		},
		"checks": func(_ *testing.T, repo *githubtest.Repo, run job) buildrunner.BuildRunner {
			repo.CI.Automate(conclude(run), "test")
			return githubchecks.New(githubchecks.Config{Client: repo.Client(), Required: []string{"test"}, Poll: poll})
		},
	} {
		t.Run(name, func(t *testing.T) {
			repo, started := githubtest.New(t).NewRepo("acme", "app"), make(chan struct{})
			b, announce := newBuilds(repo.Remote), sync.OnceFunc(func() { close(started) })
			b.Started = func() { <-started }
			b.Runner = open(t, repo, func(commit entity.SHA) bool {
				if commit == b.Stuck.Commit {
					announce()
					<-t.Context().Done()
				}
				return commit == b.Passing.Commit
			})
			seamtest.BuildRunner(t, b)
		})
	}
	t.Run("local", func(t *testing.T) {
		b, dir := newBuilds(gittest.NewRemote(t)), t.TempDir()
		b.Runner = local.New(local.Command(". ./build"), local.Env(append(gittest.Env(), "SIGN="+dir+"/started")), local.Sandbox(sandbox.Policy{Write: []string{dir}}))
		b.Started = func() { until(t, "the build starts", func() bool { return len(must(os.ReadDir(dir))) > 0 }) }
		seamtest.BuildRunner(t, b)
	})
	t.Run("fake", func(t *testing.T) {
		b, runner := newBuilds(gittest.NewRemote(t)), fake.NewBuildRunner()
		b.Runner = runner.Decide(func(ctx context.Context, spec buildrunner.Spec) bool {
			if spec.ID == b.Stuck.ID {
				<-ctx.Done()
			}
			return spec.ID != b.Failing.ID
		})
		b.Started = func() { until(t, "the build starts", func() bool { return len(runner.Builds()) > 0 }) }
		seamtest.BuildRunner(t, b)
	})
}

func newBuilds(remote *gittest.Remote) seamtest.Builds {
	source := gitsource.New(remote.Open())
	spec := func(number int64, script string) buildrunner.Spec {
		id := entity.BuildID{Queue: "main", Number: number}
		return buildrunner.Spec{ID: id, Base: remote.Head("main"), Commit: remote.Write(id.Branch(), gittest.Files{"build": script}).Head, Source: source}
	}
	return seamtest.Builds{Passing: spec(1, "true"), Failing: spec(2, "false"), Stuck: spec(3, `touch "$SIGN"; sleep 600`)}
}

func TestHookContract(t *testing.T) {
	heard := fake.NewHook()
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var e hook.Event
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&e))
		heard <- e
	}))
	defer receiver.Close()
	seamtest.Hook(t, must(webhook.New(webhook.Config{URL: receiver.URL, Secret: "a secret of enough bytes"})), func() hook.Event { return <-heard })
	direct := fake.NewHook()
	seamtest.Hook(t, direct, func() hook.Event { return <-direct })
}
