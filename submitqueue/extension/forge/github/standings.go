package github

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
)

// pullsPerQuery keeps a query at one point of the hourly limit, and far from GitHub's timeout.
const pullsPerQuery = 25

// standingsQuery is completed with one field for each pull request. What the rules do not ask
// about is left out, because check runs need a permission that a fine-grained token cannot
// have, and the merge state is slow to compute.
const standingsQuery = `query($owner: String!, $name: String!, $withThreads: Boolean!, $withRuns: Boolean!, $withMergeState: Boolean!,
		$reviews: String, $threads: String, $runs: String) {
	repository(owner: $owner, name: $name) { %s }
}
fragment standing on PullRequest {
	number headRefOid reviewDecision
	mergeStateStatus @include(if: $withMergeState)
	latestOpinionatedReviews(first: 100, after: $reviews) {
		nodes { state authorCanPushToRepository author { __typename login } commit { oid } }
		pageInfo { hasNextPage endCursor }
	}
	reviewThreads(first: 100, after: $threads) @include(if: $withThreads) {
		nodes { isResolved }
		pageInfo { hasNextPage endCursor }
	}
	commits(last: 1) { nodes { commit {
		oid
		status { contexts { context state targetUrl } }
		statusCheckRollup @include(if: $withRuns) {
			contexts(first: 100, after: $runs) {
				nodes { ... on CheckRun {
					databaseId name status conclusion permalink
					checkSuite { databaseId app { databaseId } workflowRun { event workflow { databaseId } } }
				} }
				pageInfo { hasNextPage endCursor }
			}
		}
	} } }
}`

// A standingPage is the fragment "standing".
type standingPage struct {
	Number                           int64
	HeadRefOid                       entity.SHA
	ReviewDecision, MergeStateStatus string
	LatestOpinionatedReviews         connection[review]
	ReviewThreads                    connection[struct{ IsResolved bool }]
	Commits                          connection[struct{ Commit commit }]
}

type review struct {
	State                     string
	AuthorCanPushToRepository bool
	Author                    struct {
		Type  string `json:"__typename"`
		Login string
	}
	Commit struct{ Oid entity.SHA }
}

type commit struct {
	Oid    entity.SHA
	Status struct {
		Contexts []struct{ Context, State, TargetURL string }
	}
	StatusCheckRollup struct{ Contexts connection[checkRun] }
}

type checkRun struct {
	DatabaseID                          int64
	Name, Status, Conclusion, Permalink string
	CheckSuite                          struct {
		DatabaseID  int64
		App         struct{ DatabaseID int64 }
		WorkflowRun struct {
			Event    string
			Workflow struct{ DatabaseID int64 }
		}
	}
}

// Standings implements [forge.Forge].
func (f *Forge) Standings(ctx context.Context, rules forge.Rules, pulls []forge.Pull) (map[int64]forge.Standing, error) {
	standings := map[int64]forge.Standing{}
	for some := range slices.Chunk(pulls, pullsPerQuery) {
		pages, err := f.standingPages(ctx, wantedFor(rules), some...)
		if err != nil {
			return nil, err
		}
		for _, first := range pages {
			if standings[first.Number], err = f.readStanding(ctx, wantedFor(rules), first); err != nil {
				return nil, err
			}
		}
	}
	return standings, nil
}

func wantedFor(rules forge.Rules) variables {
	return variables{
		"withThreads":    rules.ResolvedThreads,
		"withRuns":       len(rules.OtherChecks()) > 0,
		"withMergeState": len(rules.ReviewRules)+len(rules.Others) > 0,
	}
}

func (f *Forge) standingPages(ctx context.Context, v variables, pulls ...forge.Pull) (pages map[string]standingPage, _ error) {
	var fields strings.Builder
	for _, pull := range pulls {
		fmt.Fprintf(&fields, "pull%d: pullRequest(number: %[1]d) { ...standing } ", pull.Number)
	}
	err := f.queryRepository(ctx, "the reviews and checks", fmt.Sprintf(standingsQuery, &fields), v, &pages, "workflowRun")
	return pages, err
}

// readStanding translates a pull request's first page, and fetches any others.
func (f *Forge) readStanding(ctx context.Context, v variables, page standingPage) (forge.Standing, error) {
	s := forge.Standing{Head: page.HeadRefOid, Mergeable: slices.Contains([]string{"CLEAN", "HAS_HOOKS", "UNSTABLE"}, page.MergeStateStatus)}
	if page.ReviewDecision == "APPROVED" {
		s.Reviewed = forge.Met
	} else if page.ReviewDecision != "" {
		s.Reviewed = forge.Unmet
	}
	var runs []checkRun
	for {
		// Just after a push, the list of commits may still end with the old head.
		var head commit
		if last := page.Commits.Nodes; len(last) == 1 && last[0].Commit.Oid == s.Head {
			head = last[0].Commit
		}
		s.Reviews = append(s.Reviews, toReviews(page.LatestOpinionatedReviews.Nodes)...)
		for _, thread := range page.ReviewThreads.Nodes {
			if !thread.IsResolved {
				s.OpenThreads++
			}
		}
		runs = append(runs, head.StatusCheckRollup.Contexts.Nodes...)
		more := []bool{page.LatestOpinionatedReviews.advance(v, "reviews"), page.ReviewThreads.advance(v, "threads"), head.StatusCheckRollup.Contexts.advance(v, "runs")}
		if !slices.Contains(more, true) {
			s.Checks = append(statusesOf(head), latestRuns(runs)...)
			return s, nil
		}
		next, err := f.standingPages(ctx, v, forge.Pull{Number: page.Number})
		if err != nil {
			return forge.Standing{}, err
		}
		if page = next[fmt.Sprint("pull", page.Number)]; page.HeadRefOid != s.Head {
			return forge.Standing{Head: page.HeadRefOid, Reviewed: forge.Unmet}, nil
		}
	}
}

func toReviews(nodes []review) (reviews []forge.Review) {
	for _, r := range nodes {
		by := userPrefix + r.Author.Login
		if r.Author.Type == "Bot" {
			by += "[bot]" // as the REST API writes it
		}
		if r.State == "APPROVED" || r.State == "CHANGES_REQUESTED" {
			reviews = append(reviews, forge.Review{By: by, Writer: r.AuthorCanPushToRepository, Approves: r.State == "APPROVED", Head: r.Commit.Oid})
		}
	}
	return reviews
}

func statusesOf(c commit) (checks []forge.Check) {
	for _, status := range c.Status.Contexts {
		checks = append(checks, forge.Check{Name: status.Context, State: checkStates[status.State], URL: status.TargetURL})
	}
	return checks
}

// checkStates has the states of statuses and the conclusions of check runs. A run that was
// cancelled is pending, since a newer run of its workflow usually follows.
var checkStates = map[string]forge.CheckState{
	"SUCCESS": forge.Passed, "NEUTRAL": forge.Skipped, "SKIPPED": forge.Skipped,
	"FAILURE": forge.Failed, "ERROR": forge.Failed, "TIMED_OUT": forge.Failed, "STARTUP_FAILURE": forge.Failed,
}

// latestRuns leaves out the check runs that were run again, in their own suite or by a later
// run of their workflow. Jobs of different workflows all count, even if they share a name.
func latestRuns(runs []checkRun) (checks []forge.Check) {
	type job struct {
		name, event     string
		workflow, suite int64
	}
	seen := map[job]bool{}
	slices.SortFunc(runs, func(a, b checkRun) int { return cmp.Compare(b.DatabaseID, a.DatabaseID) })
	for _, run := range runs {
		suite := run.CheckSuite
		j := job{name: run.Name, event: suite.WorkflowRun.Event, workflow: suite.WorkflowRun.Workflow.DatabaseID}
		if j.workflow == 0 {
			j.suite = suite.DatabaseID
		}
		if run.Name == "" || seen[j] {
			continue // An empty node is a commit status.
		}
		seen[j] = true
		check := forge.Check{Name: run.Name, App: suite.App.DatabaseID, URL: run.Permalink}
		if run.Status == "COMPLETED" {
			check.State = checkStates[run.Conclusion]
		}
		checks = append(checks, check)
	}
	return checks
}
