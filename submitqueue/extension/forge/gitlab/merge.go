package gitlab

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/upstream"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/gitlab"
)

// Merging declares how GitLab merges. It has no call that marks a merge request as merged.
func (f *Forge) Merging() forge.Merging { return forge.Merging{Merger: f, Lag: time.Minute} }

// Merge implements [forge.Merger].
func (f *Forge) Merge(ctx context.Context, m forge.Merge) error {
	if err := f.prepareMerge(ctx, m); err != nil {
		return err
	}
	options := &gl.AcceptMergeRequestOptions{SHA: new(string(m.Head)), Squash: new(m.Strategy == entity.Squash), ShouldRemoveSourceBranch: new(false)}
	if m.Subject != "" {
		// Unless the method is a fast-forward, a squash gets a merge commit as well.
		message := m.Subject + "\n\n" + m.Body
		options.SquashCommitMessage, options.MergeCommitMessage = &message, &message
	}
	_, _, err := f.api.MergeRequests.AcceptMergeRequest(f.api.Project, m.Number, options, gl.WithContext(ctx))
	if status := gitlab.Status(err); status != http.StatusMethodNotAllowed && status != http.StatusUnprocessableEntity {
		return asRefusal(err)
	}
	// GitLab gives no reason with these two answers.
	mr, err := f.mergeRequest(ctx, m.Number)
	switch {
	case err != nil:
		return errs.Outage(err)
	case mr.State == "locked" || mr.State == "merged" && mr.SHA == string(m.Head):
		return nil // An earlier call is at work, or has finished.
	case mr.DetailedMergeStatus == "mergeable":
		return &forge.Refusal{Words: cmp.Or(mr.MergeError, "it could not be merged just then"), Temporary: true}
	}
	// A conflict may be left over from before trunk last moved.
	passing := []string{"unchecked", "checking", "preparing", "approvals_syncing", "ci_still_running", "conflict"}
	return &forge.Refusal{Words: "its merge status is " + mr.DetailedMergeStatus, Temporary: slices.Contains(passing, mr.DetailedMergeStatus)}
}

// prepareMerge sees to it that the merge call does what m asks for.
func (f *Forge) prepareMerge(ctx context.Context, m forge.Merge) error {
	project, err := f.project(ctx)
	if err != nil {
		return err
	}
	if flaw := flawInMethod(project, m.Strategy); flaw != "" {
		return &forge.Refusal{Words: flaw}
	}
	mr, _, err := f.api.MergeRequests.GetMergeRequest(f.api.Project, m.Number, nil, gl.WithContext(ctx))
	switch {
	case err != nil:
		return asRefusal(err)
	case !mr.User.CanMerge:
		// The call would be answered with 401, which otherwise means that the token is revoked.
		return &forge.Refusal{Words: fmt.Sprintf("the queue's account may not merge into %q", mr.TargetBranch)}
	case mr.Squash && m.Strategy != entity.Squash && mr.State == "opened":
		// The call can switch squashing on, but not off.
		return asRefusal(f.update(ctx, m.Number, gl.UpdateMergeRequestOptions{Squash: new(false)}))
	}
	return nil
}

// flawInMethod says why GitLab cannot merge by a strategy. The method is a setting of the
// project, and no call can choose another. A squash is made before it, and so fits any method.
func flawInMethod(project *gl.Project, strategy entity.Strategy) string {
	switch {
	case slices.Contains(forbiddenBy(project), strategy):
		return fmt.Sprintf("the project's settings do not allow the strategy %s", strategy)
	case strategy == entity.Rebase && project.MergeMethod != gl.FastForwardMerge:
		return "the project's merge method makes merge commits, so GitLab cannot land by the strategy rebase"
	}
	return ""
}

// Retarget implements [forge.Merger].
func (f *Forge) Retarget(ctx context.Context, number int64, base string) error {
	return asRefusal(f.update(ctx, number, gl.UpdateMergeRequestOptions{TargetBranch: &base}))
}

// Propose implements [forge.Merger].
func (f *Forge) Propose(ctx context.Context, p forge.Proposal) (forge.Pull, error) {
	const maxTitle = 255
	mr, _, err := f.api.MergeRequests.CreateMergeRequest(f.api.Project, &gl.CreateMergeRequestOptions{
		SourceBranch: &p.Branch, TargetBranch: &p.Base, RemoveSourceBranch: new(true),
		Title: new(fmt.Sprintf("%.*s", maxTitle, p.Title)), Description: new(withoutQuickActions(p.Description)),
	}, gl.WithContext(ctx))
	if err != nil {
		return forge.Pull{}, asRefusal(err)
	}
	return toPull(mr), nil
}

// Protects implements [forge.Merger].
func (f *Forge) Protects(ctx context.Context, name string) (bool, error) {
	branch, err := f.branch(ctx, name)
	if gitlab.Status(err) == http.StatusNotFound {
		return false, nil
	}
	return err != nil || branch.Protected || branch.Default, err
}

// DeletesBranch implements [forge.Merger]. The project's setting only ticks the box on new merge requests.
func (f *Forge) DeletesBranch(ctx context.Context, number int64) (bool, error) {
	mr, err := f.mergeRequest(upstream.Deferrable(ctx), number)
	return err == nil && mr.ForceRemoveSourceBranch, err
}

// asRefusal turns GitLab's answer that it will not do something into a [*forge.Refusal], and
// any other error into an outage.
func asRefusal(err error) error {
	refusals := []int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusConflict, http.StatusUnprocessableEntity}
	if slices.Contains(refusals, gitlab.Status(err)) {
		return &forge.Refusal{Words: gitlab.Words(err)}
	}
	return errs.Outage(err)
}
