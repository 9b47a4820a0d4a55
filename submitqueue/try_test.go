package submitqueue_test

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/internal/models/forgetest/sites"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/fake"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func (r running) try(change string) string {
	r.t.Helper()
	request, err := r.Gateway().Try(r.ctx, &pb.TryRequest{Queue: "main", Changes: []string{change}})
	require.NoError(r.t, err)
	return request.Id
}

// comesTo waits until a request has a status, with these words in its reason.
func (r running) comesTo(id string, status entity.Status, words string) (request *pb.Request) {
	r.t.Helper()
	until(r.t, fmt.Sprintf("%s is %s with %q", id, status, words), func() bool {
		var err error
		request, err = r.Gateway().Get(r.ctx, &pb.GetRequest{Id: id})
		require.NoError(r.t, err)
		reached := request.Status == string(status) && strings.Contains(request.Reason, words)
		require.False(r.t, !reached && entity.Status(request.Status).Terminal(), request)
		return reached
	})
	return request
}

func (r running) cancel(id string) {
	r.t.Helper()
	_, err := r.Gateway().Cancel(r.ctx, &pb.CancelRequest{Id: id})
	require.NoError(r.t, err)
	r.ends(id, entity.Cancelled)
}

// holdingQueue starts a queue whose builds fail on a file named broken, and last until release is
// closed if they have one whose name starts with slow.
func holdingQueue(t *testing.T, workers int) (_ running, repo *fake.Repo, events fake.Hook, release chan struct{}) {
	repo, events, release = fake.NewChangeProvider(), fake.NewHook(), make(chan struct{})
	runner := fake.NewBuildRunner().Decide(func(ctx context.Context, spec buildrunner.Spec) bool {
		files := repo.Tree(spec.Commit)
		for name := range files {
			if strings.HasPrefix(name, "slow") {
				select {
				case <-release:
				case <-ctx.Done():
				}
			}
		}
		return files["broken"] == ""
	})
	queue := fakeQueue("main", repo).BuildRunner(runner).Settings(func(s *queueconfig.Queue) { s.Parallel, s.MaxBatch = workers, 1 })
	return start(t, inMemory(t).Queue(queue).Hook(hook.Receiver{Name: "all", Hook: events})), repo, events, release
}

func TestATryIsNeverTakenForARequestToLand(t *testing.T) {
	t.Parallel()
	app, repo, events, release := holdingQueue(t, 4)
	trunk := repo.Head(fake.Trunk)
	_, err := app.Gateway().Pause(app.ctx, &pb.PauseRequest{})
	require.NoError(t, err)
	assert.Equal(t, "Change good", app.ends(app.try("good"), entity.Passed).Title)
	failed := app.ends(app.try("broken"), entity.Failed)
	assert.Contains(t, failed.Reason, "the test failed it")
	again, err := app.Gateway().Retry(app.ctx, &pb.RetryRequest{Id: failed.Id})
	require.NoError(t, err)
	assert.True(t, app.ends(again.Id, entity.Failed).Try)

	try := app.try("slow")
	assert.NotContains(t, app.comesTo(try, entity.Building, "is running").Reason, "paused")
	assert.Equal(t, try, app.try("slow"))
	landing := app.submit("main", "slow")
	require.NotEqual(t, try, landing)
	app.comesTo(landing, entity.Building, "")
	newer, err := app.Gateway().Try(app.ctx, &pb.TryRequest{Changes: []string{"slow"}, Strategy: "squash"})
	require.NoError(t, err)
	found, err := app.Gateway().Find(app.ctx, &pb.FindRequest{Name: "slow"})
	require.NoError(t, err)
	assert.Equal(t, landing, found.Id)
	app.cancel(newer.Id)
	app.cancel(landing)
	assert.NotContains(t, app.ends(landing, entity.Cancelled).Reason, "may still land")

	// A request that includes the head of a try is not stacked on it.
	repo.Write("slow", map[string]string{"more": "x"})
	upper := app.submit("main", "slow")
	app.comesTo(upper, entity.Building, "")
	app.cancel(try)
	assert.Equal(t, trunk, repo.Head(fake.Trunk))
	close(release)
	_, err = app.Gateway().Resume(app.ctx, &pb.ResumeRequest{})
	require.NoError(t, err)
	app.ends(upper, entity.Landed)
	assert.NotContains(t, repo.Tree(repo.Head(fake.Trunk)), "good")

	assert.Equal(t, landing, (<-events).Request.ID)
	landed := (<-events).Request
	assert.Equal(t, []any{upper, "Change slow", 2}, []any{landed.ID, landed.Title, landed.CommitCount})
	stats, err := app.Gateway().Stats(app.ctx, &pb.StatsRequest{})
	require.NoError(t, err)
	assert.Equal(t, []int32{1, 0, 1, 5}, []int32{stats.Landed, stats.Rejected, stats.Cancelled, stats.Tries})
}

func TestATryOfABranchThatHasMovedIsNotToldToLand(t *testing.T) {
	t.Parallel()
	app, repo, _, _ := holdingQueue(t, 1)
	failed := app.ends(app.try("broken"), entity.Failed)
	repo.Write("broken", map[string]string{"more": "x"})
	again, err := app.Gateway().Retry(app.ctx, &pb.RetryRequest{Id: failed.Id})
	require.NoError(t, err)
	assert.Regexp(t, "has a new head.*; try it again$", app.ends(again.Id, entity.Cancelled).Reason)
	_, err = app.Gateway().Revert(app.ctx, &pb.RevertRequest{Request: 1})
	require.ErrorContains(t, err, "main/1 is a try")
}

func TestALandingTakesTheWorkerOfATry(t *testing.T) {
	t.Parallel()
	app, _, _, release := holdingQueue(t, 1)
	try := app.try("slow")
	first := app.comesTo(try, entity.Building, "").Build
	app.ends(app.submit("main", "good"), entity.Landed)
	close(release)
	assert.Greater(t, app.ends(try, entity.Passed).Build, first)
}

func TestTriesGetAQuarterOfABusyQueueAndHalfOfAnIdleOne(t *testing.T) {
	t.Parallel()
	app, _, _, _ := holdingQueue(t, 4)
	tries := []string{app.try("slow-a"), app.try("slow-b"), app.try("slow-c")}
	app.comesTo(tries[1], entity.Building, "")
	app.comesTo(tries[2], entity.Queued, "waiting for a worker")
	for i := range 6 {
		app.submit("main", fmt.Sprint("slow-", i))
	}
	app.comesTo(tries[1], entity.Queued, "gave its worker to a landing")
	app.comesTo(tries[0], entity.Building, "build 1 is running")
	app.cancel(tries[0])
	app.comesTo(tries[1], entity.Building, "")

	builds, err := app.Gateway().ListBuilds(app.ctx, &pb.ListBuildsRequest{})
	require.NoError(t, err)
	live := map[bool]int{}
	for _, b := range builds.Builds {
		if entity.BuildStatus(b.Status).Live() {
			live[b.Try]++
		}
	}
	assert.Equal(t, map[bool]int{true: 1, false: 3}, live)
}

func TestATryIsBuiltAgainUnderNewSettings(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.restart(onBuilder, runs("sleep 600"))
	s.Write("lint", gittest.Files{"lint": "x"})
	try, err := s.gateway.Try(s.ctx, &pb.TryRequest{Changes: []string{"lint"}})
	require.NoError(t, err)
	s.until(try.Id, func(r entity.Request) bool { return r.Status == entity.Building })
	s.restart(onBuilder, runs("test ! -e lint"))
	ended := s.until(try.Id, func(r entity.Request) bool { return r.Status.Terminal() })
	assert.Equal(t, entity.Failed, ended.Status)
	assert.EqualValues(t, 2, ended.Build)
}

func TestAPullRequestIsTriedWithoutReviewUnlessItIsAFork(t *testing.T) {
	t.Parallel()
	sites.Each(t, func(t *testing.T, site forgetest.Site) {
		q := newPullQueue(t, site)
		own := q.Open(forgetest.Proposal{Branch: "own", Title: "Mend the login form"})
		fork := q.approved(forgetest.Proposal{Branch: "fork", Fork: true})
		fork.Push(gittest.Files{"after": "the approval"})
		q.start()
		fork.Comment(forgetest.Outsider, "/try")
		own.Comment(forgetest.Author, "/try hotfix")
		q.says(fork, "may not have a change built")
		q.says(own, "/try may be followed only by")

		fork.Comment(forgetest.Author, "/try")
		own.Comment(forgetest.Author, "/Try")
		q.says(own, "The try passed")
		q.says(fork, "1 more approval of its head commit")
		assert.Len(t, q.runner.Builds(), 1)
		waiting := q.reaches(fork, entity.Waiting, "")
		until(t, "the commits of a waiting request are known", func() bool { return q.reaches(fork, entity.Waiting, "").GetCommitCount() > 0 })
		fork.Approve(forgetest.Reviewer)
		q.ends(waiting.Id, entity.Passed)

		for _, name := range []string{"own", own.URL(), fmt.Sprint("#", own.Number())} {
			r, err := q.Gateway().Find(q.ctx, &pb.FindRequest{Name: name})
			require.NoError(t, err, name)
			assert.Equal(t, "Mend the login form", r.Title)
			_, page, _ := strings.Cut(own.URL(), "://") // the model of GitHub has no TLS, and GitHub always has
			assert.Regexp(t, "^https?://"+regexp.QuoteMeta(page)+"$", r.Changes[0].Url)
		}
		preview, err := q.Gateway().Preview(q.ctx, &pb.LandRequest{Changes: []string{"own"}})
		require.NoError(t, err)
		require.Len(t, preview.Obstacles, 1)
		assert.Contains(t, preview.Obstacles[0].Text, "waits for 1 more approval")
		assert.False(t, preview.Obstacles[0].Fatal)

		_, hasStatus := q.Check(own.State().Head, forge.StatusName)
		assert.False(t, hasStatus)
		assert.Len(t, own.State().Replies, 1)
		assert.NotContains(t, own.State().Replies[0], "turned away")
		q.trunkHas()
	})
}

func TestATryAndALandingShareAPullRequestsComment(t *testing.T) {
	t.Parallel()
	sites.Sample(t, func(t *testing.T, site forgetest.Site) {
		q := newPullQueue(t, site)
		pull := q.Open(forgetest.Proposal{Branch: "own"})
		q.Push("bare", gittest.Commit{Files: gittest.Files{"bare": "x"}})
		q.Protect(forgetest.Protection{})
		q.start()
		q.ends(q.try("bare"), entity.Passed)
		preview, err := q.Gateway().Preview(q.ctx, &pb.LandRequest{Changes: []string{"bare"}})
		require.NoError(t, err)
		require.Len(t, preview.Obstacles, 1)
		assert.True(t, preview.Obstacles[0].Fatal, "the rules call for a pull request")

		q.runner.Decide(func(ctx context.Context, _ buildrunner.Spec) bool { <-ctx.Done(); return false })
		pull.Comment(forgetest.Author, "/land")
		pull.Comment(forgetest.Author, "/try")
		q.says(pull, "**Waiting.**")
		q.says(pull, "**Trying**")
		pull.Comment(forgetest.Author, "/cancel")
		q.says(pull, "**Cancelled.**")
		q.says(pull, "The try ended with no result")
		assert.Len(t, pull.State().Replies, 1)
	})
}
