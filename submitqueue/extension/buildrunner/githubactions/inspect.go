package githubactions

import (
	"context"
	"slices"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/internal/artifacts"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/internal/remote"
	"github.com/submitqueue/submitqueue/submitqueue/testreport"
)

func (w workflow) Inspect(ctx context.Context, build remote.Build, spec buildrunner.Spec, reports *testreport.Collector) (failedJobs []string, _ error) {
	if build.State == remote.Failed {
		failedJobs = w.failedJobs(ctx, build.ID)
	}
	if len(spec.Reports) == 0 {
		return failedJobs, nil
	}
	run, _, err := w.Actions.GetWorkflowRunByID(ctx, w.Owner, w.Repo, build.ID)
	if err != nil {
		return failedJobs, err
	}
	return failedJobs, artifacts.Read(ctx, w.Client, []*gh.WorkflowRun{run}, spec.Reports, reports)
}

// failedJobs names each failed job of a run, with the step at which it failed. If the
// jobs cannot be listed, the run's conclusion has to do.
func (w workflow) failedJobs(ctx context.Context, run int64) (names []string) {
	failed := func(conclusion string) bool { return conclusion == "failure" || conclusion == "timed_out" }
	for job, err := range w.Actions.ListWorkflowJobsIter(ctx, w.Owner, w.Repo, run, &gh.ListWorkflowJobsOptions{ListOptions: gh.ListOptions{PerPage: 100}}) {
		if err != nil || !failed(job.GetConclusion()) {
			continue
		}
		name := job.GetName()
		if i := slices.IndexFunc(job.Steps, func(step *gh.TaskStep) bool { return failed(step.GetConclusion()) }); i >= 0 {
			name += " / " + job.Steps[i].GetName()
		}
		names = append(names, name)
	}
	return names
}
