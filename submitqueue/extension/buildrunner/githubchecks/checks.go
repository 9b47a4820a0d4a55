package githubchecks

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/internal/remote"
	"github.com/submitqueue/submitqueue/submitqueue/github"
)

const perPage = 100

// A check is a check run or a commit status.
type check struct {
	name string
	// result is its conclusion or its state, and empty until it has ended.
	result string
	url    string
	// queued is set for a check run that waits for a machine. A commit status cannot say so.
	queued bool
	// suite and app are 0 for a status.
	suite, app int64
}

// isOurs reports whether name is that of a status that a queue sets.
func isOurs(name string) bool {
	first, _, _ := strings.Cut(name, "/")
	return strings.EqualFold(first, github.StatusContext)
}

func list(ctx context.Context, c *github.Client, commit entity.SHA) ([]check, error) {
	runs, err := checkRuns(ctx, c, commit)
	if err != nil {
		return nil, err
	}
	statuses, err := statuses(ctx, c, commit)
	return append(runs, statuses...), err
}

// checkRuns lists every run, and not only the latest of each name. Two jobs may share a name
// and a suite, and GitHub would then take one for a rerun of the other.
func checkRuns(ctx context.Context, c *github.Client, commit entity.SHA) (checks []check, _ error) {
	all := &gh.ListCheckRunsOptions{Filter: new("all"), ListOptions: gh.ListOptions{PerPage: perPage}}
	for run, err := range c.Checks.ListCheckRunsForRefIter(ctx, c.Owner, c.Repo, string(commit), all) {
		if err != nil {
			return nil, err
		}
		found := check{name: run.GetName(), url: run.GetHTMLURL(), suite: run.GetCheckSuite().GetID(), app: run.GetApp().GetID()}
		if found.queued = github.IsQueued(run.GetStatus()); run.GetStatus() == "completed" {
			found.result = run.GetConclusion()
		}
		checks = append(checks, found)
	}
	return checks, nil
}

func statuses(ctx context.Context, c *github.Client, commit entity.SHA) (checks []check, _ error) {
	for page := 1; page != 0; {
		combined, response, err := c.Repositories.GetCombinedStatus(ctx, c.Owner, c.Repo, string(commit), &gh.ListOptions{Page: page, PerPage: perPage})
		if err != nil {
			return nil, err
		}
		for _, status := range combined.Statuses {
			found := check{name: status.GetContext(), url: status.GetTargetURL()}
			if status.GetState() != "pending" {
				found.result = status.GetState()
			}
			if !isOurs(found.name) {
				checks = append(checks, found)
			}
		}
		page = response.NextPage
	}
	return checks, nil
}

func anyRunning(checks []check) bool {
	return slices.ContainsFunc(checks, func(c check) bool { return c.result == "" })
}

// onlyQueued reports whether the build waits for a machine: some of its unfinished checks are
// queued, and none runs. Other checks count only while no required one is unfinished, since a
// required job that needs them has no check until they end.
func onlyQueued(required []string, checks []check) bool {
	unfinished := slices.DeleteFunc(slices.Clone(checks), func(c check) bool { return c.result != "" })
	if slices.ContainsFunc(unfinished, func(c check) bool { return c.isAmong(required) }) {
		unfinished = slices.DeleteFunc(unfinished, func(c check) bool { return !c.isAmong(required) })
	}
	return len(unfinished) > 0 && !slices.ContainsFunc(unfinished, func(c check) bool { return !c.queued })
}

func (c check) isAmong(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, c.name) })
}

// judge passes a build only when every check of every required name has
// succeeded, and fails it as soon as one has not. It also names those that are absent.
func judge(required []string, checks []check) (_ remote.Build, absent string) {
	var missing, running []string
	var worst check
	for _, name := range required {
		named := slices.DeleteFunc(slices.Clone(checks), func(c check) bool { return !strings.EqualFold(c.name, name) })
		if len(named) == 0 {
			missing = append(missing, name)
		} else if anyRunning(named) {
			running = append(running, name)
		}
		for _, c := range named {
			if severity(c.result) > severity(worst.result) {
				worst = c
			}
		}
	}
	switch {
	case severity(worst.result) == cancelled:
		return remote.Build{State: remote.Cancelled, Summary: quote(worst.name) + " was cancelled from the CI side", URL: webPage(worst.url)}, ""
	case severity(worst.result) != harmless:
		return remote.Build{State: remote.Failed, Summary: fmt.Sprintf("%s ended as %s", quote(worst.name), worst.result), URL: webPage(worst.url)}, ""
	case len(missing) > 0:
		return remote.Build{Summary: quote(missing...) + " did not report yet"}, quote(missing...)
	case len(running) > 0:
		return remote.Build{Summary: "waiting for " + quote(running...)}, ""
	}
	return remote.Build{State: remote.Passed}, ""
}

// The severities of a check's result. The highest is reported, since it may have caused the
// lower ones: a failure cancels the other jobs, and a job is skipped when one that it needs is cancelled.
const (
	harmless = iota
	notRun
	cancelled
	failed
)

func severity(result string) int {
	switch result {
	case "", "success":
		return harmless
	case "skipped", "neutral":
		return notRun
	case "cancelled", "stale":
		return cancelled
	}
	return failed
}

func quote(names ...string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	if len(names) == 1 {
		return "check " + quoted[0]
	}
	return "checks " + strings.Join(quoted, ", ")
}

// webPage drops a link that a browser should not follow.
func webPage(url string) string {
	if strings.HasPrefix(url, "https://") || strings.HasPrefix(url, "http://") {
		return url
	}
	return ""
}
