package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/platform/upstream"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/github"
)

// Comment implements [forge.Forge].
func (f *Forge) Comment(ctx context.Context, number, id int64, status forge.PullStatus) (int64, error) {
	ctx = upstream.Deferrable(ctx)
	body := gh.IssueCommentRequest{Body: forge.CommentMarker + status.Markdown(f.api.WebURL("commit", string(status.Commit)), f.label)}
	return forge.CommentCalls{
		Edit: func(id int64) (bool, error) {
			_, _, err := f.api.Issues.UpdateComment(ctx, f.api.Owner, f.api.Repo, id, body)
			return github.Status(err) == http.StatusNotFound, err
		},
		Find: func() (int64, error) { return f.findComment(ctx, number) },
		Add: func() (int64, error) {
			comment, _, err := f.api.Issues.CreateComment(ctx, f.api.Owner, f.api.Repo, int(number), body)
			return comment.GetID(), err
		},
	}.Write(id)
}

// findComment goes by the author too, since anyone can write the marker.
func (f *Forge) findComment(ctx context.Context, number int64) (int64, error) {
	self, err := f.api.Account.Login(ctx)
	if err != nil {
		return 0, err
	}
	options := &gh.IssueListCommentsOptions{ListOptions: gh.ListOptions{PerPage: fullPage}}
	for c, err := range f.api.Issues.ListCommentsIter(ctx, f.api.Owner, f.api.Repo, int(number), options) {
		if err != nil || c.GetUser().GetLogin() == self && strings.HasPrefix(c.GetBody(), forge.CommentMarker) {
			return c.GetID(), err
		}
	}
	return 0, nil
}

// SetStatus implements [forge.Forge].
func (f *Forge) SetStatus(ctx context.Context, number, comment int64, status forge.PullStatus) error {
	state, description := status.CommitStatus()
	link := f.api.WebURL("pull", fmt.Sprint(number))
	if comment != 0 {
		link += fmt.Sprint("#issuecomment-", comment)
	}
	if !status.Cleared {
		ctx = upstream.Deferrable(ctx)
	}
	_, _, err := f.api.Repositories.CreateStatus(ctx, f.api.Owner, f.api.Repo, string(status.Head), gh.RepoStatus{
		Context: new(github.StatusContext), State: new(string(state)), Description: &description, TargetURL: &link,
	})
	return err
}

// Release implements [forge.Forge].
func (f *Forge) Release(ctx context.Context, number int64) error {
	_, err := f.api.Issues.RemoveLabelForIssue(upstream.Deferrable(ctx), f.api.Owner, f.api.Repo, int(number), url.PathEscape(f.label))
	if github.Status(err) == http.StatusNotFound {
		return nil
	}
	return err
}

// Close implements [forge.Forge].
func (f *Forge) Close(ctx context.Context, number int64) error {
	_, _, err := f.api.PullRequests.Edit(upstream.Deferrable(ctx), f.api.Owner, f.api.Repo, int(number), &gh.PullRequest{State: new("closed")})
	return err
}
