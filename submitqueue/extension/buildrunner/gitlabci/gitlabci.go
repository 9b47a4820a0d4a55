// Package gitlabci runs builds as pipelines of GitLab CI/CD. docs/gitlab.md describes the set-up.
//
// It asks for each pipeline, and does not rely on the push of the candidate. One push starts at
// most four pipelines, and a commit's message can tell GitLab to start none.
package gitlabci

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/internal/remote"
	"github.com/submitqueue/submitqueue/submitqueue/gitlab"
	"github.com/submitqueue/submitqueue/submitqueue/testreport"
)

// Config says where to build.
type Config struct {
	Client *gitlab.Client
	// Variables gives each pipeline SQ_QUEUE, SQ_BUILD_ID, SQ_COMMIT, SQ_BASE and SQ_TARGETS. It is
	// off by default, because a new project on gitlab.com lets nobody set a pipeline's variables.
	Variables bool
	// Env has more variables, and implies Variables.
	Env map[string]string
	// Secrets are masked in what is shown of the test reports.
	Secrets []string
	// Poll is how often to ask about the builds. The default is 10 s.
	Poll time.Duration
}

// New returns a runner, which is also a [buildrunner.Canceller].
func New(c Config) buildrunner.BuildRunner { return runner{remote.NewRunner(pipelines{c}, c.Poll)} }

type runner struct{ *remote.Runner }

// Run needs no patterns for the reports, since GitLab has read those that the jobs declare.
func (r runner) Run(ctx context.Context, spec buildrunner.Spec, log io.Writer) (buildrunner.Result, error) {
	spec.Reports = testreport.Patterns{"**"}
	result, err := r.Runner.Run(ctx, spec, log)
	if tests := result.Tests; tests != nil && tests.Ran == 0 && tests.Problem == "" {
		result.Tests = nil
	}
	return result, err
}

// Capabilities asks for stand-ins, since they come with a branch even for an old commit of trunk.
// GitLab builds only the head of a branch.
func (r runner) Capabilities() buildrunner.Capabilities {
	c := r.Runner.Capabilities()
	c.NeedsStandIn = true
	return c
}

type pipelines struct{ Config }

func (p pipelines) Check() error {
	if p.Client == nil {
		return errors.New("GitLab's Config needs a Client")
	}
	return nil
}

func (p pipelines) Find(ctx context.Context, spec buildrunner.Spec) ([]remote.Build, error) {
	return p.latest(ctx, gl.ListProjectPipelinesOptions{Ref: new(remote.Branch(spec)), SHA: new(string(spec.Commit))})
}

func (p pipelines) Recent(ctx context.Context) ([]remote.Build, error) {
	return p.latest(ctx, gl.ListProjectPipelinesOptions{})
}

// latest returns the newest hundred pipelines that the queue asked for. Any Developer can start
// one on the queue's branch too, with variables that leave out the tests.
func (p pipelines) latest(ctx context.Context, filter gl.ListProjectPipelinesOptions) (builds []remote.Build, _ error) {
	self, err := p.Client.Account.Login(ctx)
	if err != nil {
		return nil, err
	}
	filter.Source, filter.Username, filter.ListOptions = new("api"), &self, gitlab.FullPage
	page, _, err := p.Client.Pipelines.ListProjectPipelines(p.Client.Project, &filter, gl.WithContext(ctx))
	for _, pipeline := range page {
		builds = append(builds, describe(pipeline.ID, pipeline.Status, pipeline.WebURL))
	}
	return builds, err
}

// GitLab answers 400 whenever it makes no pipeline, and only its words say why.
var (
	overLimit     = regexp.MustCompile(`(?i)^(too many pipelines|project has too many active jobs)`)
	misconfigured = regexp.MustCompile(`(?i)^((reference|commit) not found|insufficient permissions|you do not have sufficient permission|pipelines are disabled|identity verification|external validation)`)
)

func (p pipelines) Start(ctx context.Context, spec buildrunner.Spec) (remote.Build, error) {
	branch := remote.Branch(spec)
	check := configCheck{Client: p.Client, commit: spec.Commit, ref: branch, buildBranch: branch}
	flaw, advice, err := check.flaw(ctx)
	if words, ok := errors.AsType[unreadableError](err); ok {
		return refused(string(words))
	} else if err != nil {
		return remote.Build{}, err
	} else if flaw != "" {
		return remote.Build{State: remote.Failed, Summary: flaw + "; " + advice}, nil
	}
	options := &gl.CreatePipelineOptions{Ref: &branch}
	if p.setsVariables() {
		options.Variables = new(p.variables(spec))
	}
	pipeline, _, err := p.Client.Pipelines.CreatePipeline(p.Client.Project, options, gl.WithContext(ctx))
	switch {
	case err == nil && pipeline.SHA != string(spec.Commit):
		wrong := fmt.Errorf("the branch %s is at %.10s on GitLab, and not at the build's commit", branch, pipeline.SHA)
		return remote.Build{}, errors.Join(wrong, p.Cancel(ctx, pipeline.ID))
	case err == nil:
		return describe(pipeline.ID, pipeline.Status, pipeline.WebURL), nil
	case gitlab.Status(err) != http.StatusBadRequest:
		return remote.Build{}, err
	}
	return refused(gitlab.Words(err))
}

// refused returns what it means for a build that GitLab makes no pipeline, by the reason for that.
func refused(words string) (remote.Build, error) {
	switch {
	case overLimit.MatchString(words):
		return remote.Build{}, errs.Outage(fmt.Errorf("GitLab cannot make the pipeline yet: %s", words))
	case misconfigured.MatchString(words):
		return remote.Build{}, fmt.Errorf("GitLab made no pipeline; run sq doctor: %s", words)
	default:
		// The candidate's own .gitlab-ci.yml is invalid, or has no job for it.
		return remote.Build{State: remote.Failed, Summary: "GitLab made no pipeline: " + words}, nil
	}
}

func (p pipelines) setsVariables() bool { return p.Variables || len(p.Env) > 0 }

func (p pipelines) variables(spec buildrunner.Spec) (list []*gl.PipelineVariableOptions) {
	all := remote.Variables(spec, p.Env)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		// GitLab would expand a "$" in a target's name to one of the project's secrets.
		list = append(list, &gl.PipelineVariableOptions{Key: &name, Value: new(strings.ReplaceAll(all[name], "$", "$$"))})
	}
	return list
}

func (p pipelines) Get(ctx context.Context, id int64) (remote.Build, error) {
	pipeline, _, err := p.Client.Pipelines.GetPipeline(p.Client.Project, id, gl.WithContext(ctx))
	if gitlab.Status(err) == http.StatusNotFound {
		return remote.Build{State: remote.Cancelled}, nil
	} else if err != nil {
		return remote.Build{}, err
	}
	return describe(id, pipeline.Status, pipeline.WebURL), nil
}

func (p pipelines) Cancel(ctx context.Context, id int64) error {
	_, _, err := p.Client.Pipelines.CancelPipelineBuild(p.Client.Project, id, gl.WithContext(ctx))
	if gitlab.Status(err) == http.StatusNotFound {
		return nil
	}
	return err
}

func describe(id int64, status, page string) remote.Build {
	build := remote.Build{ID: id, URL: page, Summary: "the pipeline's status is " + status}
	switch status {
	case "success":
		build.State = remote.Passed
	case "failed":
		build.State = remote.Failed
	case "skipped":
		build.State, build.Summary = remote.Failed, "the pipeline ran no job"
	case "canceled":
		build.State = remote.Cancelled
	case "manual":
		build.Summary = "the pipeline is blocked by a manual job"
	case "created", "waiting_for_resource", "preparing", "pending":
		build.QueuedFor = "a runner on GitLab"
	}
	return build
}

func (p pipelines) Fingerprint() entity.Digest {
	parts := []string{"gitlab_ci", strconv.FormatBool(p.setsVariables())}
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		parts = append(parts, name, p.Env[name])
	}
	return entity.DigestOf(parts...)
}
