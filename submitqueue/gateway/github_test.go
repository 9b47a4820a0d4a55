package gateway

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/pullrequest"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

func TestLabelsAndDeletedCommentsOnGitHub(t *testing.T) {
	withGitHub(t, func(t *testing.T, w *forgeWorld, repo *githubtest.Repo) {
		pull := repo.Propose("topic", "main", nil)
		w.open()
		pull.Label(githubtest.Writer, "landscape")
		pull.Label(githubtest.Outsider, "land") // One who may only triage can do that.
		w.pass(pollInterval)
		require.Empty(t, w.list(true))
		assert.Equal(t, []string{"landscape"}, pull.State().Labels)

		pull.DeleteComments()
		pull.Label(githubtest.Writer, "land")
		w.pass(pollInterval)
		require.Len(t, pull.Replies(), 1)
		assert.Contains(t, pull.Replies()[0], "In the queue")
	})
}

func TestNamesOfPullRequestsOnGitHub(t *testing.T) {
	withGitHub(t, func(t *testing.T, w *forgeWorld, repo *githubtest.Repo) {
		low := repo.Propose("low", "main", nil).State().Head
		repo.Propose("high", "low", nil)
		repo.OpenPull(githubtest.PullState{Branch: "low", Head: low, Fork: true})
		repo.OpenPull(githubtest.PullState{Branch: "ring", Base: "ring", Head: low})
		uri := "github://github.test/acme/app/pull/1/" + string(low)
		for names, want := range map[string]string{
			"1": "#1", "#2": "#1 #2", "1 2": "#1 #2", "3 topic": "#3 topic", uri: "#1",
			"https://GitHub.test/Acme/App/pull/1/files?w=1#top": "#1",

			"2 1": `"#1" is named twice`, "9": "acme/app has no pull request #9", "4": `#4 targets "ring"`,
			"https://github.test/acme/other/pull/1": "not in this queue's repository",
			"https://example.com/acme/app/pull/1":   "not in this queue's repository",
			"https://github.test/acme/app/issues/1": "is not a pull request",
			uri[:len(uri)-1]:                        "not a full SHA-1",
		} {
			changes, err := w.resolve(w.ctx, "main", strings.Fields(names))
			if err != nil && strings.Count(want, " ") > 1 {
				assert.ErrorContains(t, err, want)
			} else if assert.NoError(t, err, names) {
				assert.Equal(t, want, strings.Join(wire.Map(changes, func(c entity.Change) string { return c.Name }), " "))
			}
		}
		// A repository that cannot be seen is no fault of the name's.
		repo.Server().Fail(githubtest.Fault{Status: http.StatusNotFound})
		_, err := w.Land(w.ctx, &pb.LandRequest{Changes: []string{"1"}})
		assert.ErrorContains(t, err, "GitHub answered 404: the credential cannot see acme/app")
	})
}

func TestTheLastCheckStepsAroundAForbiddenPullRequestWithinSeconds(t *testing.T) {
	withGitHub(t, func(t *testing.T, w *forgeWorld, repo *githubtest.Repo) {
		head := w.commit("topic")
		check := validator.Check{Landing: true, Requests: []entity.Submission{{Changes: []entity.Change{w.target.Change(w.propose(head).Number(), head)}}}}
		repo.Server().Fail(githubtest.Fault{Path: "/pulls/1", Status: http.StatusForbidden, Message: "Not this one"})
		for range 3 {
			_, err := pullrequest.New(w.target).Validate(w.ctx, check)
			require.True(t, errs.IsOutage(err), "it keeps its place at first")
			w.pass(time.Second)
		}
		objections, err := pullrequest.New(w.target).Validate(w.ctx, check)
		require.NoError(t, err)
		require.Len(t, objections, 1)
		assert.True(t, objections[0].Waits)
		assert.Contains(t, objections[0].Reason, "Not this one")
	})
}
