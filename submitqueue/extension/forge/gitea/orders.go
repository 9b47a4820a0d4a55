package gitea

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
)

const (
	cachedTimelines = 1024
	// settleTime is how old a pull request's last update must be for its timeline to be cached.
	// Times are in whole seconds, and an event can be stored a little after the time that it has.
	settleTime = 10 * time.Second
	// hiddenPages is the most pages in a row of a timeline that are taken to be hidden.
	hiddenPages = 4
)

// A timeline is the orders that were given on a pull request from since until its last update.
type timeline struct {
	since, updated time.Time
	orders         []forge.Order
}

// An event is an entry of a timeline. The SDK's type for it fails on an entry with a label.
type event struct {
	ID      int64
	Type    string
	Body    string
	User    *sdk.User
	Label   *sdk.Label
	Created time.Time `json:"created_at"`
	Updated time.Time `json:"updated_at"`
}

// Orders implements [forge.Forge]. Only a pull request's own timeline says who added a label,
// so it reads the timeline of each one that has been updated.
func (f *Forge) Orders(ctx context.Context, since time.Time) ([]forge.Order, error) {
	var now time.Time
	updated := paged(fullPage, func(page sdk.ListOptions) ([]*sdk.Issue, *sdk.Response, error) {
		options := sdk.ListIssueOption{ListOptions: page, State: sdk.StateAll, Type: sdk.IssueTypePull, Since: since.UTC()}
		issues, response, err := f.account.api(ctx).ListRepoIssues(f.owner, f.name, options)
		if err == nil {
			now = answeredAt(response)
		}
		return issues, response, err
	})
	var orders []forge.Order
	seen := map[int64]bool{}
	for pull, err := range updated {
		if err != nil {
			return nil, err
		} else if seen[pull.Index] {
			continue
		}
		seen[pull.Index] = true
		t, cached := f.timelines.Get(pull.Index)
		if !cached || !t.updated.Equal(pull.Updated) || t.since.After(since) {
			t = timeline{since: since, updated: pull.Updated}
			settled := now.Sub(pull.Updated) > settleTime
			if t.orders, err = f.readOrders(ctx, pull, since, settled); err != nil {
				return nil, err
			} else if settled {
				f.timelines.Add(pull.Index, t)
			}
		}
		orders = append(orders, t.orders...)
	}
	orders = slices.DeleteFunc(orders, func(order forge.Order) bool { return order.At.Before(since) })
	// Within one second, the ids give the order. A longer one has a higher number.
	slices.SortFunc(orders, func(a, b forge.Order) int {
		return cmp.Or(a.At.Compare(b.At), cmp.Compare(len(a.ID), len(b.ID)), cmp.Compare(a.ID, b.ID))
	})
	return orders, nil
}

func (f *Forge) readOrders(ctx context.Context, pull *sdk.Issue, since time.Time, settled bool) (orders []forge.Order, _ error) {
	self, err := f.account.self(ctx)
	if err != nil {
		return nil, err
	}
	events, err := f.readEvents(ctx, pull, since, settled)
	if err != nil {
		return nil, err
	}
	for _, e := range events {
		order := forge.Order{ID: fmt.Sprint("event ", e.ID), Pull: pull.Index, By: userPrefix + loginOf(e.User), At: e.Created}
		var isOrder bool
		switch {
		case e.Type == "comment":
			isOrder = order.ReadComment(e.Body)
			order.Edited = e.Updated.After(e.Created)
		case e.Type == "label" && e.Label != nil && strings.EqualFold(e.Label.Name, f.label):
			// The queue takes the label off a request that has ended, which cancels nothing.
			order.Cancel = e.Body != "1"
			isOrder = !order.Cancel || loginOf(e.User) != self
		case e.Type == "change_target_branch", e.Type == "pull_push" && isForcePush(e):
			for i := range orders {
				orders[i].Overtaken = true
			}
		}
		if isOrder {
			orders = append(orders, order)
		}
	}
	return orders, nil
}

func isForcePush(e event) bool {
	var push struct {
		Forced bool `json:"is_force_push"`
	}
	return json.Unmarshal([]byte(e.Body), &push) != nil || push.Forced
}

// readEvents returns the timeline from since on, oldest first.
//
// The server cuts a page, and then hides its comments on code. So neither a short page nor the
// stated total marks the end. An empty page is taken for it if the second of the last update has
// been reached, unless the timeline has settled and so will not be read again.
func (f *Forge) readEvents(ctx context.Context, pull *sdk.Issue, since time.Time, settled bool) (events []event, _ error) {
	for page, empty := 1, 0; ; page++ {
		query := pageQuery(sdk.ListOptions{Page: page, PageSize: fullPage})
		if !since.IsZero() {
			query.Set("since", since.UTC().Format(time.RFC3339))
		}
		var listed []event
		if _, err := f.account.get(ctx, f.path("issues/%d/timeline", pull.Index), query, &listed); err != nil {
			return nil, errs.Outage(err)
		}
		events = append(events, listed...)
		reached := len(events) > 0 && !events[len(events)-1].Created.Before(pull.Updated)
		if len(listed) > 0 {
			empty = 0
		} else if empty++; empty > hiddenPages || reached && !settled {
			return events, nil
		}
	}
}

// Notice implements [forge.Forge]. Forgejo sends Gitea's headers beside its own.
func (f *Forge) Notice(header http.Header, body []byte) (bool, error) {
	if signed, _ := sdk.VerifyWebhookSignature(f.secret, header.Get("X-Gitea-Signature"), body); !signed || f.secret == "" {
		return false, forge.ErrUnsigned
	}
	var delivery struct {
		Action     string
		Comment    struct{ Body string }
		Repository struct {
			FullName string `json:"full_name"`
		}
	}
	if json.Unmarshal(body, &delivery) != nil {
		return false, entity.Errorf(entity.ErrInvalid, "the delivery is not JSON; set the webhook's content type to application/json")
	}
	if !strings.EqualFold(delivery.Repository.FullName, f.fullName()) {
		return false, nil
	}
	switch header.Get("X-Gitea-Event") + " " + delivery.Action {
	case "pull_request label_updated", "pull_request label_cleared":
		// The delivery does not say which label was added or removed.
		return true, nil
	case "pull_request opened", "pull_request reopened", "pull_request synchronized":
		// An order counts only for a head that was seen before it.
		return true, nil
	case "issue_comment created":
		return forge.IsOrder(delivery.Comment.Body), nil
	default:
		return false, nil
	}
}
