package gitea

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
)

// Merging declares how Gitea merges.
func (f *Forge) Merging() forge.Merging {
	return forge.Merging{Merger: f, MarkMerged: f.markMerged, Lag: time.Minute}
}

// markMerged cannot pin the head, since the server ignores head_commit_id in this call.
func (f *Forge) markMerged(ctx context.Context, number int64, commit entity.SHA) error {
	return asRefusal(f.merge(ctx, number, sdk.MergePullRequestOption{Style: sdk.MergeStyleManuallyMerged, MergeCommitID: string(commit)}))
}

// Merge implements [forge.Merger]. Gitea's names for the styles are those of the strategies.
func (f *Forge) Merge(ctx context.Context, m forge.Merge) error {
	err := asRefusal(f.merge(ctx, m.Number, sdk.MergePullRequestOption{
		Style: sdk.MergeStyle(m.Strategy), HeadCommitId: string(m.Head), Title: m.Subject, Message: m.Body,
	}))
	if refusal, refused := errors.AsType[*forge.Refusal](err); refused {
		// After any push to either branch, the server tests the pull request for conflicts again.
		refusal.Temporary = strings.Contains(refusal.Words, "try again later") || strings.Contains(refusal.Words, "push out of date")
	}
	return err
}

func (f *Forge) merge(ctx context.Context, number int64, options sdk.MergePullRequestOption) error {
	options.DeleteBranchAfterMerge = new(false) // Newer servers follow the repository's setting unless they are told.
	_, _, err := f.account.api(ctx).MergePullRequest(f.owner, f.name, number, options)
	return err
}

// Retarget implements [forge.Merger].
func (f *Forge) Retarget(ctx context.Context, number int64, base string) error {
	_, _, err := f.account.api(ctx).EditPullRequest(f.owner, f.name, number, sdk.EditPullRequestOption{Base: base})
	return asRefusal(err)
}

// Propose implements [forge.Merger].
func (f *Forge) Propose(ctx context.Context, p forge.Proposal) (forge.Pull, error) {
	options := sdk.CreatePullRequestOption{Head: p.Branch, Base: p.Base, Title: p.Title, Body: p.Description}
	created, _, err := f.account.api(ctx).CreatePullRequest(f.owner, f.name, options)
	if err != nil {
		return forge.Pull{}, asRefusal(err)
	}
	return f.Pull(ctx, created.Index)
}

// Protects implements [forge.Merger].
func (f *Forge) Protects(ctx context.Context, name string) (bool, error) {
	repository, err := f.repository(ctx)
	if err != nil || repository.DefaultBranch == name {
		return true, err
	}
	branch, _, err := f.account.api(ctx).GetRepoBranch(f.owner, f.name, name)
	if statusOf(err) == http.StatusNotFound {
		return false, nil
	}
	return err != nil || branch.Protected, errs.Outage(err)
}

// DeletesBranch implements [forge.Merger].
func (f *Forge) DeletesBranch(ctx context.Context, _ int64) (bool, error) {
	repository, err := f.repository(ctx)
	return err == nil && repository.DefaultDeleteBranchAfterMerge, err
}

// asRefusal turns the server's answer that it will not do something into a [*forge.Refusal], and
// any other error into an outage.
func asRefusal(err error) error {
	refusals := []int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusConflict, http.StatusPreconditionFailed, http.StatusUnprocessableEntity}
	if answer, ok := errors.AsType[*statusError](err); ok && slices.Contains(refusals, answer.status) {
		return &forge.Refusal{Words: answer.message}
	}
	return errs.Outage(err)
}
