package gateway

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/internal/models/forgetest/sites"
	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	gitsource "github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

const pollInterval = 30 * time.Second

const writer, reviewer, outsider = forgetest.Author, forgetest.Reviewer, forgetest.Outsider

// A forgeWorld is a gateway and a model of a forge, in virtual time. The test plays the
// orchestrator. The message queue uses the database's clock, which is real, so the
// forgeWorld delivers the messages of the listen and report stages itself.
type forgeWorld struct {
	*server
	t      *testing.T
	site   forgetest.Repo
	target *forge.Target
	// proposed counts the pull requests that propose has opened.
	proposed int

	ctx     context.Context
	running sync.WaitGroup
	mu      sync.Mutex
	lanes   map[string]chan struct{}
}

// withForge runs a test on the model of each forge.
func withForge(t *testing.T, test func(*testing.T, *forgeWorld)) {
	sites.EachModel(t, func(t *testing.T, site forgetest.Site) { withSite(t, site, test) })
}

// withGitHub runs a test that needs more of the model than every forge has.
func withGitHub(t *testing.T, test func(*testing.T, *forgeWorld, *githubtest.Repo)) {
	withSite(t, githubtest.ClassicSite, func(t *testing.T, w *forgeWorld) { test(t, w, w.site.(githubtest.Driver).Repo) })
}

// withSite runs a test on the queue "main". The repository has a second queue, for
// the branch "release".
func withSite(t *testing.T, site forgetest.Site, test func(*testing.T, *forgeWorld)) {
	synctest.Test(t, func(t *testing.T) {
		db := dbtest.SQLite(t)
		require.NoError(t, db.Migrate(t.Context(), sqlstore.Schema, sqlqueue.Schema))
		ctx, stop := context.WithCancel(t.Context())
		w := &forgeWorld{site: site.InMemory(t), t: t, ctx: ctx, lanes: map[string]chan struct{}{}}
		repo, store, cfg := gittest.Open(t, w.site.Remote()), sqlstore.New(db), queueconfig.Default("main")
		cfg.Poll = pollInterval
		release := func(context.Context) (string, error) { return "refs/heads/release", nil }
		w.target = &forge.Target{Forge: w.site.Forge(), Trunks: []forge.Trunk{repo.TrunkRef, release}, Source: gitsource.New(repo)}
		w.server = newServer(Deps{
			Storage: store, Queues: store.Outbox(), Counter: store, QueueConfig: queueconfig.Static{cfg},
			Forge:          extension.ByQueue[*forge.Target]{"main": w.target},
			ChangeProvider: extension.ByQueue[changeprovider.Provider]{"main": w.target.Provider(anyBranch{})},
		}, w)
		defer w.running.Wait()
		defer stop()
		test(t, w)
	})
}

// open starts polling, and returns after the first poll.
func (w *forgeWorld) open() {
	w.pass(time.Second)
	require.NoError(w.t, w.requests.SavePollState(w.ctx, "main", storage.PollState{Since: time.Now()}))
	require.NoError(w.t, w.pullHandler().StartListening(w.ctx))
	w.pass(time.Second)
}

func (w *forgeWorld) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// Publish wakes the lane of each message, as a stage that coalesces would.
func (w *forgeWorld) Publish(_ context.Context, messages ...consumer.Message) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, m := range messages {
		if m.Topic != topickey.Listen && m.Topic != topickey.Report {
			continue
		}
		if w.lanes[m.Key] == nil {
			wake := make(chan struct{}, 1)
			w.lanes[m.Key] = wake
			w.running.Go(func() { w.serveLane(m, wake) })
		}
		select {
		case w.lanes[m.Key] <- struct{}{}:
		default:
		}
	}
	return nil
}

func (w *forgeWorld) serveLane(m consumer.Message, wake <-chan struct{}) {
	handle := w.report
	if m.Topic == topickey.Listen {
		handle = w.listen
	}
	var hold <-chan time.Time
	for {
		select {
		case <-wake:
			time.Sleep(time.Millisecond) // Time stands still until the publisher has committed.
		case <-hold:
		case <-w.ctx.Done():
			return
		}
		err := handle(w.ctx, consumer.Delivery{Partition: m.Partition, Key: m.Key, Publisher: w, Logger: zap.NewNop().Sugar()}, nil)
		if delay, held := consumer.HoldDelay(err); held {
			hold = time.After(delay)
		} else if hold = nil; w.ctx.Err() == nil {
			assert.NoError(w.t, err)
		}
	}
}

func (w *forgeWorld) list(all bool) []entity.Request {
	requests, err := w.requests.Requests(w.ctx, "main", all, storage.Page{Limit: 1000})
	require.NoError(w.t, err)
	return requests
}

// move reports a request's progress, as the orchestrator does.
func (w *forgeWorld) move(r entity.Request, p entity.Progress) {
	p.Version, p.UpdatedAt = r.Version+1, time.Now()
	r.Progress = p
	require.NoError(w.t, w.log(w.ctx, consumer.Delivery{Partition: "main", Publisher: w}, []*pb.LogOrder{{Requests: []*pb.Request{wire.Request(r)}}}))
}

// commit pushes a branch, and returns its head.
func (w *forgeWorld) commit(branch string) entity.SHA { return w.site.Push(branch, gittest.Commit{}) }

func (w *forgeWorld) trunk() entity.SHA { return w.site.Git().Head(gittest.Trunk) }

// propose opens an approved pull request of a commit that many may share.
func (w *forgeWorld) propose(head entity.SHA) forgetest.Pull {
	w.proposed++
	pull := w.site.Open(forgetest.Proposal{Title: "<b>@everyone</b>", Branch: fmt.Sprint("topic-", w.proposed), Head: head})
	pull.Approve(reviewer)
	return pull
}

// reply returns a pull request's one comment.
func (w *forgeWorld) reply(pull forgetest.Pull) string {
	w.t.Helper()
	replies := pull.State().Replies
	require.Len(w.t, replies, 1)
	return replies[0]
}

// status returns the queue's status on a pull request, which must have one.
func (w *forgeWorld) status(pull forgetest.Pull) forge.CheckState {
	w.t.Helper()
	state, found := w.site.Check(pull.State().Head, forge.StatusName)
	require.True(w.t, found)
	return state
}
