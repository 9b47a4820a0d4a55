package gitea

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
)

// Standings implements [forge.Forge]. The server has no call for several pull requests at once.
func (f *Forge) Standings(ctx context.Context, rules forge.Rules, pulls []forge.Pull) (map[int64]forge.Standing, error) {
	assignees := sync.OnceValues(func() (users, error) { return f.assignees(ctx) })
	standings := map[int64]forge.Standing{}
	for _, pull := range pulls {
		// No rule has to be left to the server's verdict, since those that only it can judge bind the queue's push too.
		s := forge.Standing{Head: pull.Head, Mergeable: true}
		err := f.addReviews(ctx, pull, rules, assignees, &s)
		if err == nil {
			err = f.addDependencies(ctx, pull, &s)
		}
		if err == nil && (len(rules.Checks) > 0 || pull.Branch == "") {
			err = f.addChecks(ctx, &s)
		}
		if err != nil {
			return nil, err
		}
		standings[pull.Number] = s
	}
	return standings, nil
}

// addReviews adds each reviewer's last verdict, and the reviews that are still to come. A review
// is official if the rules let its author approve at the time, and it stays so if they lose that right.
func (f *Forge) addReviews(ctx context.Context, pull forge.Pull, rules forge.Rules, assignees func() (users, error), s *forge.Standing) error {
	last := map[string]*sdk.PullReview{}
	for review, err := range paged(fullPage, func(page sdk.ListOptions) ([]*sdk.PullReview, *sdk.Response, error) {
		return f.account.api(ctx).ListPullReviews(f.owner, f.name, pull.Number, sdk.ListPullReviewsOptions{ListOptions: page})
	}) {
		if err != nil {
			return err
		}
		login := loginOf(review.Reviewer)
		switch review.State {
		case sdk.ReviewStateApproved, sdk.ReviewStateRequestChanges:
			if last[login] == nil || last[login].ID < review.ID {
				last[login] = review
			}
		case sdk.ReviewStateRequestReview:
			if review.ReviewerTeam != nil {
				login = "the team " + review.ReviewerTeam.Name
			}
			if rules.RequestedReviews && review.Official {
				s.Awaits = append(s.Awaits, "the requested review of "+login)
			}
		default:
		}
	}
	for _, login := range slices.Sorted(maps.Keys(last)) {
		if review := last[login]; !review.Dismissed {
			writers, err := assignees()
			if err != nil {
				return err
			}
			s.Reviews = append(s.Reviews, forge.Review{
				By: userPrefix + login, Writer: review.Official && writers.has(login), Approves: review.State == sdk.ReviewStateApproved, Head: entity.SHA(review.CommitID),
			})
		}
	}
	return nil
}

// addDependencies adds the open issues that a pull request depends on. The server neither merges
// nor closes it until they are closed.
func (f *Forge) addDependencies(ctx context.Context, pull forge.Pull, s *forge.Standing) error {
	for issue, err := range paged(fullPage, func(page sdk.ListOptions) ([]*sdk.Issue, *sdk.Response, error) {
		return f.account.api(ctx).ListIssueDependencies(f.owner, f.name, pull.Number, sdk.ListIssueDependenciesOptions{ListOptions: page})
	}) {
		if statusOf(err) == http.StatusNotFound {
			return nil // The repository has dependencies turned off.
		} else if err != nil {
			return err
		}
		name := fmt.Sprint("#", issue.Index)
		if issue.Repository == nil || issue.Repository.FullName != f.fullName() {
			name = "in another repository" // Its name may be one that the pull request's readers may not see.
		}
		if awaited := "its dependency " + name + " to be closed"; issue.State != sdk.StateClosed && !slices.Contains(s.Awaits, awaited) {
			s.Awaits = append(s.Awaits, awaited)
		}
	}
	return nil
}

// checkStates leaves every other state pending. The server stores any word that it is given.
var checkStates = map[sdk.StatusState]forge.CheckState{
	sdk.StatusSuccess: forge.Passed, "skipped": forge.Skipped,
	"cancelled": forge.Failed, sdk.StatusFailure: forge.Failed, sdk.StatusError: forge.Failed, sdk.StatusWarning: forge.Failed,
}

func (f *Forge) addChecks(ctx context.Context, s *forge.Standing) error {
	statuses, err := f.Statuses(ctx, s.Head)
	for _, status := range statuses {
		s.Checks = append(s.Checks, forge.Check{Name: status.Context, State: checkStates[status.State], URL: status.TargetURL})
	}
	return err
}

// endings has the descriptions by which the server's own Actions tell how a job really ended. They
// report one that was skipped as a success, and one that was cancelled as a failure.
var endings = map[string]sdk.StatusState{"Has been skipped": "skipped", "Has been cancelled": "cancelled"}

// Statuses returns the last status of each name on a commit. Its state may also be "skipped" or "cancelled".
//
// It reads their whole history, oldest first, which only grows at its end. In the combined
// status, one that changes between two pages moves to the first, and is missed.
func (f *Forge) Statuses(ctx context.Context, commit entity.SHA) (latest []*sdk.Status, _ error) {
	last := map[string]*sdk.Status{}
	for status, err := range paged(fullPage, func(page sdk.ListOptions) (statuses []*sdk.Status, _ *sdk.Response, _ error) {
		query := pageQuery(page)
		query.Set("sort", "highestindex") // which, in spite of its name, starts at the lowest
		response, err := f.account.get(ctx, f.path("commits/%s/statuses", commit), query, &statuses)
		return statuses, response, err
	}) {
		if err != nil {
			return nil, err
		}
		if last[status.Context] == nil || last[status.Context].ID < status.ID {
			last[status.Context] = status
		}
	}
	for _, name := range slices.Sorted(maps.Keys(last)) {
		status := last[name]
		// The server's own Actions give a link with no host.
		if link, err := f.account.site.Parse(status.TargetURL); err == nil && status.TargetURL != "" {
			status.TargetURL = link.String()
		}
		status.State = cmp.Or(endings[status.Description], status.State)
		latest = append(latest, status)
	}
	return latest, nil
}
