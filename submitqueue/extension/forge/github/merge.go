package github

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/upstream"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/github"
)

// Merging declares how GitHub merges. It has no call that marks a pull request as merged.
func (f *Forge) Merging() forge.Merging { return forge.Merging{Merger: f, Lag: time.Minute} }

// Merge implements [forge.Merger]. GitHub's names for the methods are those of the strategies.
func (f *Forge) Merge(ctx context.Context, m forge.Merge) error {
	options := &gh.PullRequestOptions{SHA: string(m.Head), MergeMethod: string(m.Strategy), CommitTitle: m.Subject, DontDefaultIfBlank: m.Subject != ""}
	_, _, err := f.api.PullRequests.Merge(ctx, f.api.Owner, f.api.Repo, int(m.Number), m.Body, options)
	refusal, refused := errors.AsType[*forge.Refusal](asRefusal(err))
	if !refused {
		return errs.Outage(err)
	}
	says := func(phrase string) bool { return strings.Contains(strings.ToLower(refusal.Words), phrase) }
	if says("already in progress") {
		return nil // An earlier call is still at work.
	}
	// GitHub works out mergeability, and takes in a new status, some time after the event.
	refusal.Temporary = slices.ContainsFunc([]string{"try the merge again", "not mergeable", "is out of date", "status check"}, says)
	return refusal
}

// Retarget implements [forge.Merger].
func (f *Forge) Retarget(ctx context.Context, number int64, base string) error {
	_, _, err := f.api.PullRequests.Edit(ctx, f.api.Owner, f.api.Repo, int(number), &gh.PullRequest{Base: &gh.PullRequestBranch{Ref: &base}})
	return asRefusal(err)
}

// Propose implements [forge.Merger].
func (f *Forge) Propose(ctx context.Context, p forge.Proposal) (forge.Pull, error) {
	pull, _, err := f.api.PullRequests.Create(ctx, f.api.Owner, f.api.Repo, gh.CreatePullRequest{Head: p.Branch, Base: p.Base, Title: &p.Title, Body: &p.Description})
	return toPull(pull), asRefusal(err)
}

// Protects implements [forge.Merger]. GitHub calls a branch protected if any ruleset covers it,
// even one that only asks for signatures on every branch, so the rules themselves are read.
func (f *Forge) Protects(ctx context.Context, branch string) (bool, error) {
	repository, _, err := f.api.Repositories.Get(ctx, f.api.Owner, f.api.Repo)
	if err != nil || repository.GetDefaultBranch() == branch {
		return true, errs.Outage(err)
	}
	var summary struct{ Protection struct{ Enabled bool } }
	err = f.api.Call(ctx, http.MethodGet, "branches/"+url.PathEscape(branch), nil, &summary)
	if err != nil && github.Status(err) != http.StatusNotFound || summary.Protection.Enabled {
		return true, errs.Outage(err)
	}
	rules, err := f.listRules(ctx, branch)
	if err != nil {
		return true, errs.Outage(err)
	}
	return slices.ContainsFunc(rules, func(r rule) bool {
		return slices.Contains([]string{"non_fast_forward", "deletion", "update", "pull_request"}, r.Type)
	}), nil
}

// DeletesBranch implements [forge.Merger].
func (f *Forge) DeletesBranch(ctx context.Context, _ int64) (bool, error) {
	repository, _, err := f.api.Repositories.Get(upstream.Deferrable(ctx), f.api.Owner, f.api.Repo)
	return repository.GetDeleteBranchOnMerge(), errs.Outage(err)
}

// asRefusal turns GitHub's answer that it will not do something into a [*forge.Refusal], and
// any other error into an outage.
func asRefusal(err error) error {
	answer, ok := errors.AsType[*gh.ErrorResponse](err)
	refusals := []int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusConflict, http.StatusUnprocessableEntity}
	if !ok || !slices.Contains(refusals, github.Status(err)) {
		return errs.Outage(err)
	}
	words := answer.Message
	for _, detail := range answer.Errors {
		words += " " + detail.Message
	}
	return &forge.Refusal{Words: strings.Join(strings.Fields(words), " ")}
}
