package scenario

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/internal/models/gitlabtest"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestPipelinesBuildOnGitLabsFreeTier(t *testing.T) {
	t.Parallel()
	site := gitlabtest.FreeSite.Serve(t).(*gitlabtest.Driver)
	site.Configure(func(c *gitlabtest.Settings) { c.CIConfig = "test: {script: make}" })
	site.Protect(forgetest.Protection{})
	w := forgeWorld{emptyWorld(t), site}
	w.Remote = site.Git()
	pulls := map[string]forgetest.Pull{}
	for _, name := range []string{"good", "moot", "broken"} {
		head := site.Push(name, gittest.Commit{Files: gittest.Files{name: "1"}, Message: "Add " + name + " [skip ci]"})
		pulls[name] = site.Open(forgetest.Proposal{Branch: name, Head: head})
		pulls[name].Approve(forgetest.Reviewer)
	}
	const runner = "gitlab_ci: {poll: 200ms}"
	w.config = filepath.Join(w.dir, "sq.yaml")
	require.NoError(t, os.WriteFile(w.config, fmt.Appendf(nil,
		"listen: 127.0.0.1:0\nqueues:\n  - {name: main, %s, strategy: squash, poll: 1s, build: {%s, retries: 0}, stovepipe: {%[2]s}}\n", site.Config(), runner), 0o600))
	w.addProcess()
	w.polls(1)

	// pipelineOf waits for the queue to have one of that status, for a commit that has a file.
	pipelineOf := func(branches, file, status string) (found gitlabtest.Pipeline) {
		t.Helper()
		w.eventually(fmt.Sprintf("a pipeline under %s with %s is %s", branches, file, status), func() bool {
			return slices.ContainsFunc(site.Pipelines(), func(p gitlabtest.Pipeline) bool {
				found = p
				return p.Source == "api" && strings.HasPrefix(p.Ref, branches) && p.Status() == status && slices.Contains(w.Paths(string(p.Commit)), file)
			})
		})
		return found
	}

	t.Log("Stovepipe builds a commit of trunk on a branch of its own.")
	site.SetJobs(pipelineOf("sq-trunk/", "README.md", "pending").ID, gitlabtest.Job{Name: "test", Status: "success"})

	t.Log("A pipeline is linked, outlives a crash, and lands its merge request as merged.")
	pulls["good"].Label(forgetest.Author)
	pipeline := pipelineOf("sq/", "good", "pending")
	w.says(pulls["good"], fmt.Sprint("/-/pipelines/", pipeline.ID))
	w.crash()
	w.restart()
	site.SetJobs(pipeline.ID, gitlabtest.Job{Name: "test", Status: "success"})
	w.landed(pulls["good"])
	assert.True(t, pulls["good"].State().Merged)
	pipelineOf("sq-trunk/", "good", "pending")

	t.Log("One that is no longer wanted is cancelled.")
	pulls["moot"].Comment(forgetest.Author, "/land")
	pipelineOf("sq/", "moot", "pending")
	pulls["moot"].Comment(forgetest.Author, "/cancel")
	pipelineOf("sq/", "moot", "canceled")

	t.Log("A rejection names the job and the test.")
	pulls["broken"].Label(forgetest.Author)
	failure := gitlabtest.Test{Class: "app", Name: "adds", Status: "failed", Output: "got 3"}
	site.SetJobs(pipelineOf("sq/", "broken", "pending").ID, gitlabtest.Job{Name: "test", Status: "failed", Tests: []gitlabtest.Test{failure}})
	assert.Contains(t, w.says(pulls["broken"], "**Rejected.**"), `job "test" failed; app.adds failed: got 3`)

	for _, p := range site.Pipelines() {
		assert.False(t, p.Source == "push" && strings.HasPrefix(p.Ref, "sq") && p.Status() != "skipped", "the push of %s started a pipeline too", p.Ref)
	}
	assert.NotContains(t, w.processes[0].output(), gitlabtest.Token)
}
