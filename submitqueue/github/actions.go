package github

import (
	"context"
	"errors"
	"net/http"

	gh "github.com/google/go-github/v93/github"
)

// CancelRun asks for a workflow run to be stopped. One that has ended is no error.
func (c *Client) CancelRun(ctx context.Context, id int64) error {
	_, err := c.Actions.CancelWorkflowRunByID(ctx, c.Owner, c.Repo, id)
	if _, accepted := errors.AsType[*gh.AcceptedError](err); accepted || Status(err) == http.StatusConflict {
		return nil
	}
	return err
}

// IsQueued reports whether the status of a workflow run or a check run means that it waits for a
// machine, or for its concurrency group. One that is "waiting" waits for a person's approval.
func IsQueued(status string) bool {
	return status == "queued" || status == "requested" || status == "pending"
}
