package githubchecks

import (
	"context"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/internal/namedchecks"
	"github.com/submitqueue/submitqueue/submitqueue/github"
)

const perPage = 100

// list returns the check runs and the commit statuses.
func list(ctx context.Context, c *github.Client, commit entity.SHA) ([]namedchecks.Check, error) {
	runs, err := checkRuns(ctx, c, commit)
	if err != nil {
		return nil, err
	}
	statuses, err := statuses(ctx, c, commit)
	return append(runs, statuses...), err
}

// checkRuns lists every run, and not only the latest of each name. Two jobs may share a name
// and a suite, and GitHub would then take one for a rerun of the other.
func checkRuns(ctx context.Context, c *github.Client, commit entity.SHA) (checks []namedchecks.Check, _ error) {
	all := &gh.ListCheckRunsOptions{Filter: new("all"), ListOptions: gh.ListOptions{PerPage: perPage}}
	for run, err := range c.Checks.ListCheckRunsForRefIter(ctx, c.Owner, c.Repo, string(commit), all) {
		if err != nil {
			return nil, err
		}
		found := namedchecks.Check{Name: run.GetName(), URL: run.GetHTMLURL(), App: run.GetApp().GetID()}
		if found.Queued = github.IsQueued(run.GetStatus()); run.GetStatus() == "completed" {
			found.Result = run.GetConclusion()
		}
		checks = append(checks, found)
	}
	return checks, nil
}

func statuses(ctx context.Context, c *github.Client, commit entity.SHA) (checks []namedchecks.Check, _ error) {
	for page := 1; page != 0; {
		combined, response, err := c.Repositories.GetCombinedStatus(ctx, c.Owner, c.Repo, string(commit), &gh.ListOptions{Page: page, PerPage: perPage})
		if err != nil {
			return nil, err
		}
		for _, status := range combined.Statuses {
			found := namedchecks.Check{Name: status.GetContext(), URL: status.GetTargetURL()}
			if status.GetState() != "pending" {
				found.Result = status.GetState()
			}
			if !namedchecks.IsOurs(found.Name) {
				checks = append(checks, found)
			}
		}
		page = response.NextPage
	}
	return checks, nil
}
