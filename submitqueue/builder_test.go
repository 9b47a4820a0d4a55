package submitqueue_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	api "github.com/buildkite/go-buildkite/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/uber-go/tally/v4"
	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/internal/models/buildkitetest"
	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/internal/models/tangotest"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	mqmysql "github.com/submitqueue/submitqueue/platform/messagequeue/mysql"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/buildkite"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/local"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/fileoverlap"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/golang"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/tango"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge/github"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/extension/noop"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer/constant"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer/heuristic"
	storagemysql "github.com/submitqueue/submitqueue/submitqueue/extension/storage/mysql"
	"github.com/submitqueue/submitqueue/submitqueue/fake"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/inmemory"
)

func problems(t *testing.T, b *submitqueue.Builder) []string {
	t.Helper()
	app, err := b.Create()
	require.Error(t, err)
	assert.Nil(t, app)
	return strings.Split(err.Error(), "\n")
}

func TestCreateReportsEveryProblemAtOnce(t *testing.T) {
	assert.Equal(t, []string{"there is no Storage", "there is no MessageQueue", "there is no Queue"}, problems(t, submitqueue.New()))

	mq, receiver := closing(t, inmemory.NewQueues()), hook.Receiver{Name: "chat", Hook: fake.NewHook()}
	git := submitqueue.NewQueue("").Repository(gitrepo.Config{URL: "app.git", Branch: "main", Env: gittest.Env()}).BuildRunner(noop.New())
	assert.Equal(t, []string{
		"MessageQueue is given twice",
		`hook "chat" is given twice`,
		"there is no Storage",
		`queue "bare": there is no BuildRunner`,
		`queue "bare": there is no Repository with a URL; without git, give a ChangeProvider, a SourceControl and a Merger`,
		"queue 2: it has no name; give a template one with Named",
		`queue "a" is given twice`,
		`queue "b": queue "a" lands on the same branch of the same repository; give one of them another Branch`,
		`queue "c": Settings: MaxBatch and Parallel must be at least 1`,
		`queue "c": ChangeProvider: GitHub's Config needs a Client`,
		`queue "c": BuildRunner: the command is empty, so every build would pass`,
		`queue "c": Scorer: constant must be a chance above 0 and at most 1, such as 0.9`,
		`queue "c": ConflictAnalyzer: tango's address must be a host and a port, such as tango.example.com:8081, after https:// for TLS`,
		`queue "d": BuildRunner: Buildkite's Config needs a Client, an Organization and a Pipeline`,
	}, problems(t, submitqueue.New().MessageQueue(mq).MessageQueue(mq).Hook(receiver).Hook(receiver).
		Queue(submitqueue.NewQueue("bare")).Queue(git).Queue(git.Named("a")).Queue(git.Named("a")).Queue(git.Named("b")).
		Queue(git.Named("c").Branch("c").Settings(func(q *queueconfig.Queue) { q.Parallel = 0 }).ChangeProvider(github.New(github.Config{})).
			BuildRunner(local.New(local.Command(" "))).Scorer(constant.New(2)).ConflictAnalyzer(tango.New(tango.Config{}))).
		Queue(git.Named("d").Branch("d").BuildRunner(buildkite.New(buildkite.Config{})))))
}

type brokenValidator struct{ *fake.Validator }

func (brokenValidator) Check() error { return errors.New("it has no rules") }

func TestCreateRefusesWhatWouldFailOrDoNothingLater(t *testing.T) {
	queue := fakeQueue("main", fake.NewRepo())
	assert.Equal(t, []string{
		`queue "main": Settings: an edit is nil`,
		`queue "main": one of the PullRequestRules is nil`,
		`queue "main": Validator: it has no rules`,
	}, problems(t, inMemory(t).Queue(queue.Settings(nil).PullRequestRules(nil).Validator(brokenValidator{}))))

	assert.Equal(t, []string{
		`hook "chat": there is no type of event "landed"`,
		`hook "chat": there is no queue "mian"`,
	}, problems(t, inMemory(t).Queue(queue).Hook(hook.Receiver{
		Name: "chat", Hook: fake.NewHook(), Types: []hook.Type{hook.TrunkRed, "landed"}, Queues: []string{"main", "mian"},
	})))

	assert.Equal(t, []string{"a db Gate must be in the database of the MessageQueue"},
		problems(t, inMemory(t).Queue(queue).Gate(closing(t, inmemory.NewQueues()).Gate())))
}

func TestOneProblemHidesNoOther(t *testing.T) {
	git := submitqueue.NewQueue("a").Repository(gitrepo.Config{URL: "app.git", Branch: "main", Env: gittest.Env()}).BuildRunner(noop.New())
	assert.Equal(t, []string{
		"an Option is nil",
		"a hook needs a Name and a Hook",
		`queue "b": ChangeProvider: GitHub's Config needs a Client`,
		`queue "b": queue "a" lands on the same branch of the same repository; give one of them another Branch`,
		`the stages orchestrator-start and gateway-log have the same topic, "start"; give each its own in TopicNames`,
	}, problems(t, inMemory(t).Option(nil).Hook(hook.Receiver{}).
		Queue(git).Queue(git.Named("b").ChangeProvider(github.New(github.Config{}))).
		Option(pipeline.TopicNames(map[consumer.TopicKey]string{"log": "start"}))))
}

// These do not say that they are in an SQL database, as an outsider's need not be.
type (
	foreignQueues  struct{ messagequeue.Stores }
	foreignStorage struct{ *inmemory.Storage }
)

func (foreignQueues) Database() *database.DB         { return nil }
func (s foreignStorage) Outbox() messagequeue.Stores { return foreignQueues{s.Storage.Outbox()} }

func TestAnAppNeedsNoSQLDatabase(t *testing.T) {
	store := foreignStorage{closing(t, inmemory.NewStorage())}
	app := start(t, submitqueue.New().Storage(store).MessageQueue(store.Outbox()).Queue(fakeQueue("main", fake.NewChangeProvider())))
	app.ends(app.submit("main", "change"), entity.Landed)
}

func TestATemplateLandsPullRequestsThroughEachRunner(t *testing.T) {
	repo, kite := githubtest.New(t).Listen().NewRepo("acme", "app"), buildkitetest.New()
	repo.Write("main", gittest.Files{"Makefile": "test:\n\ttest -f exp-change\n"})
	repo.ForcePush("exp", "main")
	repo.ForcePush("test", "main")
	kite.Agent(func(api.Build) string { return "passed" })
	var cfg struct {
		GitHub github.Config
		CI     buildkite.Config
		Tango  tango.Config
	}
	cfg.GitHub, cfg.CI = github.Config{Client: repo.Client()}, kiteConfig(t, kite)
	cfg.Tango = tango.Config{Address: tangotest.New(t, repo.Remote).Address, Remote: tangotest.Remote}
	logger, scope := zap.NewNop().Sugar(), tally.NewTestScope("", nil)

	base := submitqueue.NewQueue("").
		ChangeProvider(github.New(cfg.GitHub)).
		Scorer(heuristic.New())
	app := start(t, submitqueue.New().
		Logger(logger).
		Scope(scope).
		Storage(storagemysql.New(dbtest.MySQL(t), logger, scope)).
		MessageQueue(mqmysql.New(dbtest.MySQL(t), logger, scope)).
		Queue(base.Named("go-code").
			BuildRunner(buildkite.New(cfg.CI)).
			ConflictAnalyzer(tango.New(cfg.Tango)),
		).
		Queue(base.Named("monorepo/exp").Branch("exp").
			BuildRunner(local.New()).
			ConflictAnalyzer(fileoverlap.New()),
		).
		Queue(base.Named("monorepo/test").Branch("test").
			BuildRunner(noop.New()).
			ConflictAnalyzer(noop.NewAnalyzer()),
		).
		Option(pipeline.TopicNames(map[consumer.TopicKey]string{"start": "land_requests"})).
		Option(pipeline.Classifiers(func(err error) error { return err })))

	for queue, trunk := range map[string]string{"go-code": "main", "monorepo/exp": "exp", "monorepo/test": "test"} {
		pull := repo.Propose(trunk+"-change", trunk, gittest.Files{trunk + "-change": "new"}).Approve()
		app.ends(app.submit(queue, nameOf(pull)), entity.Landed)
		assert.Equal(t, []string{"Makefile", "README.md", trunk + "-change"}, repo.Paths(trunk))
		until(t, "the pull request is told", func() bool { return strings.Contains(strings.Join(pull.Replies(), ""), "Landed") })
	}
	assert.Len(t, kite.Builds(), 1)
	unapproved := repo.Propose("hasty", "test", gittest.Files{"hasty": "new"})
	app.waitsFor(app.submit("monorepo/test", nameOf(unapproved)), "1 more approval")

	metrics := scope.Snapshot()
	assert.GreaterOrEqual(t, metrics.Counters()["messages_appended_total+topic=land_requests"].Value(), int64(4))
	assert.NotEmpty(t, metrics.Timers()["storage_transaction_seconds+"].Values())
}

func TestAnOrderOnTheFakeForgeLands(t *testing.T) {
	repo, site := fake.NewRepo(), fake.NewForge()
	start(t, inMemory(t).Queue(fakeQueue("main", nil).ChangeProvider(site).SourceControl(repo).Merger(repo).
		Settings(func(q *queueconfig.Queue) { q.Poll = 50 * time.Millisecond })))
	change := repo.Write("change", map[string]string{"f": "new"})
	number := site.Propose(change, fake.Trunk)
	require.NoError(t, site.Approve(number, "reviewer"))
	status := func() forge.PullStatus { return must(site.PullStatus(number)) }
	require.NoError(t, site.Ask(number, "author"))
	until(t, "the order is answered", func() bool { return status() != forge.PullStatus{} })
	if status().Request.Number == 0 { // it came before the queue had seen the head
		require.NoError(t, site.Ask(number, "author"))
	}
	until(t, "the pull request has landed", func() bool { return status().Status == entity.Landed })
	assert.Equal(t, change.Head, repo.Head(fake.Trunk))
}

func TestAnOpenRepositoryIsSharedAndLeftOpen(t *testing.T) {
	remote := gittest.NewRemote(t)
	remote.Write("main", gittest.Files{"go.mod": "module m"})
	repo, runner := remote.Open(), fake.NewBuildRunner()
	queue := submitqueue.NewQueue("main").OpenRepository(repo).ConflictAnalyzer(golang.New(repo)).BuildRunner(runner)
	_, err := inMemory(t).Queue(queue.Named("other")).Create()
	assert.ErrorContains(t, err, `opened for queue "main"`)

	app := start(t, inMemory(t).Queue(queue))
	remote.Write("change", gittest.Files{"lib/lib.go": "package lib"})
	app.ends(app.submit("main", "change"), entity.Landed)
	assert.True(t, runner.Builds()[0].Targets.Covers("./lib"))
	require.NoError(t, app.Stop(t.Context()))
	assert.NoError(t, repo.Close())
}
