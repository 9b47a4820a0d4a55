package github

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
)

// Orders implements [forge.Forge]. It reads two lists of the whole repository,
// each from its newest end, so its cost does not grow with the queue.
func (f *Forge) Orders(ctx context.Context, since time.Time) ([]forge.Order, error) {
	comments, err := f.commentOrders(ctx, since)
	if err != nil {
		return nil, err
	}
	labels, rewritten, err := f.readEvents(ctx, since)
	orders := slices.Concat(comments, labels)
	for i, order := range orders {
		orders[i].Overtaken = !rewritten[order.Pull].Before(order.At)
	}
	slices.Reverse(orders)
	slices.SortStableFunc(orders, func(a, b forge.Order) int { return a.At.Compare(b.At) })
	return orders, err
}

func (f *Forge) commentOrders(ctx context.Context, since time.Time) (orders []forge.Order, _ error) {
	options := &gh.IssueListCommentsOptions{Sort: new("created"), Direction: new("desc"), ListOptions: gh.ListOptions{PerPage: fullPage}}
	for c, err := range f.api.Issues.ListCommentsIter(ctx, f.api.Owner, f.api.Repo, 0, options) {
		if err != nil || c.GetCreatedAt().Before(since) {
			return orders, err
		}
		number, _ := strconv.ParseInt(path.Base(c.GetIssueURL()), 10, 64)
		onPull := path.Base(path.Dir(c.GetHTMLURL())) == "pull"
		order := forge.Order{ID: fmt.Sprint("comment ", c.GetID()), Pull: number, By: userPrefix + c.GetUser().GetLogin(), At: c.GetCreatedAt().Time}
		if !order.ReadComment(c.GetBody()) || !onPull {
			continue
		}
		if order.Edited, err = f.wasEdited(ctx, c); err != nil {
			return nil, err
		}
		orders = append(orders, order)
	}
	return orders, nil
}

const editedQuery = `query($id: ID!) { node(id: $id) { ... on IssueComment { lastEditedAt } } }`

// wasEdited reports whether a comment's text has been changed. GitHub may stamp a new comment
// as updated a moment after it was created, and only GraphQL tells that from a quick edit.
func (f *Forge) wasEdited(ctx context.Context, c *gh.IssueComment) (bool, error) {
	const moment = 10 * time.Second
	if lag := c.GetUpdatedAt().Sub(c.GetCreatedAt().Time); lag == 0 || lag > moment {
		return lag != 0, nil
	}
	var found struct {
		Node struct{ LastEditedAt *time.Time }
	}
	err := f.query(ctx, "the comments", editedQuery, variables{"id": c.GetNodeID()}, &found)
	return found.Node.LastEditedAt != nil, err
}

// readEvents returns the orders given by label, and when each pull request was last
// force-pushed or given another base.
func (f *Forge) readEvents(ctx context.Context, since time.Time) (orders []forge.Order, rewritten map[int64]time.Time, _ error) {
	self, err := f.api.Account.Login(ctx)
	if err != nil {
		return nil, nil, err
	}
	rewritten = map[int64]time.Time{}
	for e, err := range f.api.Issues.ListRepositoryEventsIter(ctx, f.api.Owner, f.api.Repo, &gh.ListOptions{PerPage: fullPage}) {
		if err != nil || e.GetCreatedAt().Before(since) {
			return orders, rewritten, err
		}
		pull, by, at := int64(e.GetIssue().GetNumber()), e.GetActor().GetLogin(), e.GetCreatedAt().Time
		// The queue's own edits, which it makes to land a pull request, overtake no order.
		if (e.GetEvent() == "head_ref_force_pushed" || e.GetEvent() == "base_ref_changed") && by != self && at.After(rewritten[pull]) {
			rewritten[pull] = at
		}
		// The queue takes the label off a request that has ended, which cancels nothing.
		cancel := e.GetEvent() == "unlabeled" && by != self
		if (cancel || e.GetEvent() == "labeled") && f.isOurs(e.GetLabel()) && e.GetIssue().GetPullRequestLinks() != nil {
			orders = append(orders, forge.Order{ID: fmt.Sprint("event ", e.GetID()), Pull: pull, By: userPrefix + by, At: at, Cancel: cancel})
		}
	}
	return orders, rewritten, nil
}

func (f *Forge) isOurs(label *gh.Label) bool { return strings.EqualFold(label.GetName(), f.label) }

// Notice implements [forge.Forge].
func (f *Forge) Notice(header http.Header, body []byte) (bool, error) {
	signature := header.Get(gh.SHA256SignatureHeader)
	if f.secret == "" || !strings.HasPrefix(signature, "sha256=") || gh.ValidateSignature(signature, body, []byte(f.secret)) != nil {
		return false, forge.ErrUnsigned
	}
	var event struct {
		Action     string
		Label      *gh.Label
		Comment    struct{ Body string }
		Repository struct {
			FullName string `json:"full_name"`
		}
	}
	if json.Unmarshal(body, &event) != nil {
		return false, entity.Errorf(entity.ErrInvalid, "the delivery is not JSON; set the webhook's content type to application/json")
	}
	if !strings.EqualFold(event.Repository.FullName, f.fullName()) {
		return false, nil
	}
	switch header.Get(gh.EventTypeHeader) + " " + event.Action {
	case "pull_request labeled", "pull_request unlabeled":
		return f.isOurs(event.Label), nil
	case "pull_request opened", "pull_request reopened", "pull_request synchronize":
		// An order counts only for a head that was seen before it.
		return true, nil
	case "issue_comment created":
		return forge.IsOrder(event.Comment.Body), nil
	default:
		return false, nil
	}
}
