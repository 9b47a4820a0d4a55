package gitea

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
)

// Comment implements [forge.Forge].
func (f *Forge) Comment(ctx context.Context, number, id int64, status forge.PullStatus) (int64, error) {
	body := forge.CommentMarker + status.Markdown(f.CommitURL(status.Commit), f.label)
	api := f.account.api(ctx)
	return forge.CommentCalls{
		Edit: func(id int64) (bool, error) {
			_, _, err := api.EditIssueComment(f.owner, f.name, id, sdk.EditIssueCommentOption{Body: body})
			return statusOf(err) == http.StatusNotFound, errs.Outage(err)
		},
		Find: func() (int64, error) { return f.findComment(ctx, number) },
		Add: func() (int64, error) {
			comment, _, err := api.CreateIssueComment(f.owner, f.name, number, sdk.CreateIssueCommentOption{Body: body})
			if err != nil {
				return 0, errs.Outage(err)
			}
			return comment.ID, nil
		},
	}.Write(id)
}

func (f *Forge) findComment(ctx context.Context, number int64) (int64, error) {
	self, err := f.account.self(ctx)
	if err != nil {
		return 0, err
	}
	for comment, err := range paged(fullPage, func(page sdk.ListOptions) ([]*sdk.Comment, *sdk.Response, error) {
		return f.account.api(ctx).ListIssueComments(f.owner, f.name, number, sdk.ListIssueCommentOptions{ListOptions: page})
	}) {
		if err != nil {
			return 0, err
		} else if loginOf(comment.Poster) == self && strings.HasPrefix(comment.Body, forge.CommentMarker) {
			return comment.ID, nil
		}
	}
	return 0, nil
}

// SetStatus implements [forge.Forge].
func (f *Forge) SetStatus(ctx context.Context, number, comment int64, status forge.PullStatus) error {
	state, description := status.CommitStatus()
	link := f.names().Page(number)
	if comment != 0 {
		link += fmt.Sprint("#issuecomment-", comment)
	}
	_, _, err := f.account.api(ctx).CreateStatus(f.owner, f.name, string(status.Head), sdk.CreateStatusOption{
		Context: forge.StatusName, State: sdk.StatusState(state), Description: description, TargetURL: link,
	})
	return errs.Outage(err)
}

// Release implements [forge.Forge]. A label is removed by its id, and both the repository and
// its organization may have one of that name.
func (f *Forge) Release(ctx context.Context, number int64) error {
	api := f.account.api(ctx)
	labels, _, err := api.GetIssueLabels(f.owner, f.name, number, sdk.ListLabelsOptions{})
	for _, label := range labels {
		if err == nil && strings.EqualFold(label.Name, f.label) {
			_, err = api.DeleteIssueLabel(f.owner, f.name, number, label.ID)
		}
	}
	return errs.Outage(err)
}

// Close implements [forge.Forge].
func (f *Forge) Close(ctx context.Context, number int64) error {
	_, _, err := f.account.api(ctx).EditPullRequest(f.owner, f.name, number, sdk.EditPullRequestOption{State: new(sdk.StateClosed)})
	if statusOf(err) == http.StatusPreconditionFailed {
		if pull, readErr := f.Pull(ctx, number); readErr == nil && !pull.Open {
			return nil // It has merged.
		}
	}
	return errs.Outage(err)
}
