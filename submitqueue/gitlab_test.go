package submitqueue_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/internal/models/gitlabtest"
	"github.com/submitqueue/submitqueue/submitqueue"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/gitlabci"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge/gitlab"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestGitLabBringsItsRepositoryAndACandidateIsBuiltOnce(t *testing.T) {
	t.Parallel()
	site := gitlabtest.FreeSite.Serve(t).(*gitlabtest.Driver)
	site.Configure(func(c *gitlabtest.Settings) { c.CIConfig = "test: {script: make}" })
	site.Runners(func(gitlabtest.Pipeline) gitlabtest.Job { return gitlabtest.Job{Status: "success"} })
	site.Open(forgetest.Proposal{Branch: "topic"}).Approve(forgetest.Reviewer)
	client := site.Client()
	r := start(t, inMemory(t).Queue(submitqueue.NewQueue("main").
		Repository(gitrepo.Config{Env: gittest.Env(), CacheDir: t.TempDir()}).
		ChangeProvider(gitlab.New(gitlab.Config{Client: client})).
		BuildRunner(gitlabci.New(gitlabci.Config{Client: client, Poll: 200 * time.Millisecond}))))
	r.ends(r.submit("main", "!1"), entity.Landed)

	var pipelines []string
	for _, p := range site.Pipelines() {
		if p.Source != "external" {
			pipelines = append(pipelines, p.Source+" "+p.Ref+" "+p.Status())
		}
	}
	assert.Equal(t, []string{"push sq/main/build-1 skipped", "api sq/main/build-1 success", "push main pending"}, pipelines)
}
