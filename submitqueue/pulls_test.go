package submitqueue_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/submitqueue"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/fake"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// A pullQueue is an App with the queue "main", on a repository of some forge.
type pullQueue struct {
	running
	forgetest.Repo
	runner *fake.BuildRunner
	// committer is the queue's, if it is set before the start.
	committer gitrepo.Committer
}

func newPullQueue(t *testing.T, site forgetest.Site) *pullQueue {
	return &pullQueue{running: running{t: t}, Repo: site.New(t), runner: fake.NewBuildRunner()}
}

// start returns once the queue has seen the heads of the pull requests so far.
func (q *pullQueue) start(options ...func(submitqueue.QueueBuilder) submitqueue.QueueBuilder) {
	remote := q.Remote()
	remote.Env, remote.CacheDir, remote.Committer = gittest.Env(), q.t.TempDir(), q.committer
	// Polling any faster would use up a forge's limit for a minute.
	queue := submitqueue.NewQueue("main").Repository(remote).Forge(q.Forge()).BuildRunner(q.runner).
		Settings(func(s *queueconfig.Queue) { s.Poll, s.Parallel = time.Second, 1 })
	for _, option := range options {
		queue = option(queue)
	}
	q.running = start(q.t, inMemory(q.t).Queue(queue))
	until(q.t, "the forge is polled", func() bool { return q.Tap().Count(forgetest.Poll) > 0 })
}

// approved opens a pull request that Reviewer has approved.
func (q *pullQueue) approved(p forgetest.Proposal) forgetest.Pull {
	pull := q.Open(p)
	pull.Approve(forgetest.Reviewer)
	return pull
}

func (q *pullQueue) land(pull forgetest.Pull) string {
	return q.submit("main", fmt.Sprint(pull.Number()))
}

// reaches waits for the newest request of a pull request to have a status, and a reason with these words.
func (q *pullQueue) reaches(pull forgetest.Pull, status entity.Status, words string) (newest *pb.Request) {
	q.t.Helper()
	name := q.Forge().Change(pull.Number(), "").Name
	until(q.t, fmt.Sprintf("%s is %s with %q", name, status, words), func() bool {
		list, err := q.Gateway().List(q.ctx, &pb.ListRequest{Queue: "main", All: true})
		require.NoError(q.t, err)
		for _, r := range list.Requests {
			if r.Changes[len(r.Changes)-1].Name == name && (newest == nil || !r.AcceptedAt.AsTime().Before(newest.AcceptedAt.AsTime())) {
				newest = r
			}
		}
		reached := newest.GetStatus() == string(status) && strings.Contains(newest.GetReason(), words)
		require.False(q.t, !reached && entity.Status(newest.GetStatus()).Terminal(), "expected %s with %q: %v", status, words, newest)
		return reached
	})
	return newest
}

// says waits for a pull request's comment to hold these words.
func (q *pullQueue) says(pull forgetest.Pull, words string) {
	q.t.Helper()
	until(q.t, fmt.Sprintf("the comment on %d says %q", pull.Number(), words), func() bool {
		return strings.Contains(strings.Join(pull.State().Replies, ""), words)
	})
}

// trunkHas checks that exactly these files have landed, apart from those that a site makes.
func (q *pullQueue) trunkHas(files ...string) {
	q.t.Helper()
	given := func(path string) bool { return path == "README.md" || strings.HasSuffix(path, "CODEOWNERS") }
	assert.ElementsMatch(q.t, files, slices.DeleteFunc(q.Git().Paths(gittest.Trunk), given))
}

// exemptions audits the queue, and returns what the audit says was exempt.
func (q *pullQueue) exemptions() (notes []string) {
	q.t.Helper()
	audit, err := q.Gateway().Audit(q.ctx, &pb.AuditRequest{Queue: "main"})
	require.NoError(q.t, err)
	assert.Empty(q.t, audit.Problems)
	for _, note := range audit.Exemptions {
		notes = append(notes, note.Text)
	}
	return notes
}

// waitsFor waits until a request is waiting outside the plan, with these words in its reason.
func (r running) waitsFor(id, words string) {
	r.t.Helper()
	until(r.t, id+" waits for "+words, func() bool {
		request, err := r.Gateway().Get(r.ctx, &pb.GetRequest{Id: id})
		require.NoError(r.t, err)
		require.False(r.t, entity.Status(request.Status).Terminal(), request)
		return request.Status == string(entity.Waiting) && strings.Contains(request.Reason, words)
	})
}
