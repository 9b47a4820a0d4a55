package console

import (
	"bufio"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	gh "github.com/google/go-github/v93/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// This follows the opening of docs/github.md. The model refuses whatever the App did not ask for.
func TestSetupLeadsFromNothingToAMergedPullRequest(t *testing.T) {
	w := newDesk(t)
	hub := githubtest.New(t).Listen()
	repo := hub.NewRepo("acme", "app")
	repo.Write(gittest.Trunk, gittest.Files{"Makefile": "test:\n\ttest -e feature\n"})
	repo.Git("clone", "--quiet", repo.Dir, w.dir)
	repo.Git("-C", w.dir, "remote", "set-url", "origin", repo.CloneURL())
	repo.Configure(githubtest.Settings{Protection: &gh.Protection{}, Rulesets: []githubtest.Ruleset{
		{Rule: "pull_request", Bypass: "exempt", Parameters: &gh.PullRequestRuleParameters{RequiredApprovingReviewCount: 1}},
		{Rule: "required_status_checks", Bypass: "exempt", Parameters: &gh.RequiredStatusChecksRuleParameters{RequiredStatusChecks: []*gh.RuleStatusCheck{{Context: "lint"}}}},
	}})
	inClone := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), w.binary, args...)
		cmd.Dir, cmd.Env, cmd.Stderr = w.dir, gittest.Env(), t.Output()
		return cmd
	}

	setup := inClone("setup", "github", "--no-browser")
	stdout, err := setup.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, setup.Start())
	lines := bufio.NewScanner(stdout)
	address := func(prefix string) string {
		for lines.Scan() && !strings.HasPrefix(lines.Text(), "  "+prefix) {
			t.Log(lines.Text())
		}
		require.Contains(t, lines.Text(), prefix)
		return strings.TrimSpace(lines.Text())
	}
	// The first address is for a browser on this machine, and the second for one on any other.
	for _, page := range []string{address("http://127.0.0.1"), address("data:")} {
		w.do(chromedp.Navigate(page))
		w.sees("h1", "Make an App for acme/app")
		w.click("button")
		w.sees("h1", "Create GitHub App for acme")
	}
	w.click("button")
	w.sees("h1", "Install on acme")
	w.click("button")
	w.sees("h1", "Installed")
	for lines.Scan() {
		t.Log(lines.Text())
	}
	require.NoError(t, setup.Wait())
	assert.Equal(t, []string{"land"}, repo.DefinedLabels())

	findings, err := inClone("doctor").Output()
	require.NoError(t, err, "%s", findings)
	assert.NotRegexp(t, `(?m)^warn`, string(findings))
	assert.Contains(t, string(findings), "landing: push fits")

	// The only edit spares the test the usual wait of 30 s for a poll.
	path := filepath.Join(w.dir, "sq.yaml")
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, append(text, "    poll: 1s\n"...), 0o600))
	w.start("127.0.0.1:0")
	t.Cleanup(func() { w.stop(syscall.SIGTERM) })
	require.Eventually(t, func() bool {
		polls := slices.DeleteFunc(hub.Calls(), func(c githubtest.Call) bool { return !strings.HasSuffix(c.Path, "/issues/comments") })
		return len(polls) >= 2
	}, patience, 100*time.Millisecond)

	pull := repo.Propose("feature", gittest.Trunk, gittest.Files{"feature": "1\n"}).Approve()
	repo.CI.AddCheck(pull.State().Head, 1, "lint", "success")
	// Trunk moves on, so that the commit which lands is not the pull request's own.
	repo.Write(gittest.Trunk, gittest.Files{"other": "1\n"})
	pull.Label(githubtest.Writer, "land")
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		assert.Contains(t, strings.Join(pull.Replies(), ""), "Landed")
		assert.True(t, pull.State().Merged)
		assert.Empty(t, pull.State().Labels)
	}, patience, 100*time.Millisecond)
	assert.Contains(t, repo.Paths(gittest.Trunk), "feature")
	for _, call := range hub.Calls() {
		assert.NotEqual(t, http.StatusForbidden, call.Status, call.Pattern)
	}
}
