package githubchecks

import (
	"context"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/internal/artifacts"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/internal/remote"
	"github.com/submitqueue/submitqueue/submitqueue/testreport"
)

// inspect is a [remote.Inspector]. Only the checks that GitHub Actions runs have artifacts.
// It names no job, because the summary has the failed check already.
func (r *Runner) inspect(ctx context.Context, _ remote.Build, spec buildrunner.Spec, reports *testreport.Collector) ([]string, error) {
	if len(spec.Reports) == 0 {
		return nil, nil
	}
	c := r.config.Client
	runs, _, err := c.Actions.ListRepositoryWorkflowRuns(ctx, c.Owner, c.Repo, &gh.ListWorkflowRunsOptions{
		HeadSHA: string(spec.Commit), ListOptions: gh.ListOptions{PerPage: perPage},
	})
	if err != nil {
		return nil, err
	}
	return nil, artifacts.Read(ctx, c, runs.WorkflowRuns, spec.Reports, reports)
}
