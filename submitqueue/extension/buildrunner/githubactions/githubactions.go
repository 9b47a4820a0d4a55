// Package githubactions runs builds by dispatching a workflow.
// docs/github-actions.md describes the set-up.
package githubactions

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/internal/remote"
	"github.com/submitqueue/submitqueue/submitqueue/github"
)

// Config says which workflow builds.
type Config struct {
	Client *github.Client
	// Workflow is the name of a file in .github/workflows.
	Workflow string
	// Poll is how often to ask about the builds. The default is 10 s.
	Poll time.Duration
}

// New returns a runner, which is also a [buildrunner.Canceller].
func New(c Config) buildrunner.BuildRunner {
	return remote.NewRunner(workflow{c.Client, c.Workflow}, c.Poll)
}

// inputs returns what the workflow is given for a build. It must declare them all.
func inputs(spec buildrunner.Spec) map[string]any {
	return map[string]any{"name": remote.Name(spec), "commit": spec.Commit, "base": spec.Base, "targets": remote.Targets(spec)}
}

type workflow struct {
	*github.Client
	file string
}

func (w workflow) Check() error {
	if w.Client == nil || w.file == "" {
		return errors.New("GitHub's Config needs a Client and a Workflow")
	}
	return nil
}

// Find goes by the branch, if the build has one to itself, and else by the title.
func (w workflow) Find(ctx context.Context, spec buildrunner.Spec) ([]remote.Build, error) {
	if spec.Branch == "" {
		return w.latest(ctx, gh.ListWorkflowRunsOptions{Branch: spec.ID.Branch(), HeadSHA: string(spec.Commit)}, "")
	}
	return w.latest(ctx, gh.ListWorkflowRunsOptions{Branch: spec.Branch}, remote.Name(spec))
}

func (w workflow) Recent(ctx context.Context) ([]remote.Build, error) {
	return w.latest(ctx, gh.ListWorkflowRunsOptions{}, "")
}

// latest returns the newest hundred dispatched runs. If title is not empty, it keeps
// only those with that title.
func (w workflow) latest(ctx context.Context, filter gh.ListWorkflowRunsOptions, title string) (builds []remote.Build, _ error) {
	filter.Event, filter.ExcludePullRequests, filter.PerPage = "workflow_dispatch", true, 100
	page, _, err := w.Actions.ListWorkflowRunsByFileName(ctx, w.Owner, w.Repo, w.file, &filter)
	if github.Status(err) == http.StatusNotFound {
		return nil, fmt.Errorf("%s/%s has no workflow %s on its default branch, or the token cannot see it", w.Owner, w.Repo, w.file)
	} else if err != nil {
		return nil, err
	}
	for _, run := range page.WorkflowRuns {
		if title == "" || run.GetDisplayTitle() == title {
			builds = append(builds, describe(run))
		}
	}
	return builds, nil
}

func (w workflow) Start(ctx context.Context, spec buildrunner.Spec) (remote.Build, error) {
	dispatch := gh.CreateWorkflowDispatchEventRequest{Ref: remote.Branch(spec), Inputs: inputs(spec), ReturnRunDetails: new(true)}
	run, _, err := w.Actions.CreateWorkflowDispatchEventByFileName(ctx, w.Owner, w.Repo, w.file, dispatch)
	// An older Enterprise server does not know the key. Its run is found in the listing.
	if github.Status(err) == http.StatusUnprocessableEntity && strings.Contains(err.Error(), "return_run_details") {
		dispatch.ReturnRunDetails = nil
		run, _, err = w.Actions.CreateWorkflowDispatchEventByFileName(ctx, w.Owner, w.Repo, w.file, dispatch)
	}
	return remote.Build{ID: run.GetWorkflowRunID(), URL: run.GetHTMLURL(), QueuedFor: aRunner}, err
}

func (w workflow) Get(ctx context.Context, id int64) (remote.Build, error) {
	run, _, err := w.Actions.GetWorkflowRunByID(ctx, w.Owner, w.Repo, id)
	if github.Status(err) == http.StatusNotFound {
		return remote.Build{State: remote.Cancelled}, nil
	}
	return describe(run), err
}

func (w workflow) Cancel(ctx context.Context, id int64) error { return w.CancelRun(ctx, id) }

const aRunner = "a runner on GitHub Actions"

func describe(run *gh.WorkflowRun) remote.Build {
	build := remote.Build{ID: run.GetID(), URL: run.GetHTMLURL(), Summary: "the workflow's conclusion is " + run.GetConclusion()}
	switch {
	case run.GetStatus() != "completed":
		build.Summary = "the workflow's status is " + run.GetStatus()
		if github.IsQueued(run.GetStatus()) {
			build.QueuedFor = aRunner
		}
	case run.GetConclusion() == "success":
		build.State = remote.Passed
	case run.GetConclusion() == "cancelled":
		build.State = remote.Cancelled
	default:
		build.State = remote.Failed
	}
	return build
}

func (w workflow) Fingerprint() entity.Digest { return entity.DigestOf("github_actions", w.file) }
