package gitlab

import (
	"context"
	"crypto/subtle"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/gitlab"
)

// alwaysRead is how many merge requests that have not settled are read at every call, even if they
// look the same. A label that is removed and added again then shows at once, unless the project
// is busy. There it can take a minute.
const alwaysRead = 2

// Orders implements [forge.Forge].
func (f *Forge) Orders(ctx context.Context, since time.Time) (orders []forge.Order, _ error) {
	comments, err := f.commentOrders(ctx, since)
	if err != nil {
		return nil, errs.Outage(err)
	}
	var unsettled int
	for mr, err := range f.list(ctx, variables{"since": since.Add(-touchInterval - time.Second).UTC().Format(time.RFC3339)}) {
		if err != nil {
			return nil, err
		}
		if !f.revisionOf(mr).settled && unsettled < alwaysRead {
			unsettled++
			f.labelOrders.Remove(mr.IID)
		}
		own, err := f.ordersOn(ctx, mr, comments[mr.IID], since)
		if err != nil {
			return nil, errs.Outage(err)
		}
		orders = append(orders, own...)
	}
	slices.SortStableFunc(orders, func(a, b forge.Order) int { return a.At.Compare(b.At) })
	for i := range orders {
		orders[i].At = orders[i].At.Truncate(time.Second)
	}
	return orders, nil
}

// ordersOn adds a merge request's orders by label to its orders by comment, and marks those that
// have been overtaken.
func (f *Forge) ordersOn(ctx context.Context, mr summary, comments []forge.Order, since time.Time) ([]forge.Order, error) {
	labels, err := recall(f.labelOrders, mr.IID, f.revisionOf(mr), func() ([]forge.Order, error) { return f.readLabelOrders(ctx, mr.IID) })
	orders := slices.DeleteFunc(slices.Concat(comments, labels), func(o forge.Order) bool { return o.At.Before(since) })
	if err != nil || len(orders) == 0 || !mr.pull().Open {
		return orders, err
	}
	// The history must be read after the newest order. If the head has been moved and put back
	// since then, it is the one that the order was meant for.
	newest := slices.MaxFunc(orders, func(a, b forge.Order) int { return a.At.Compare(b.At) })
	at := revision{head: mr.DiffHeadSHA, base: mr.TargetBranch, order: newest.ID}
	h, err := recall(f.histories, mr.IID, at, func() (history, error) { return f.readHistory(ctx, mr.IID) })
	for i, order := range orders {
		orders[i].Overtaken = h.changedSince(order.At)
	}
	return orders, err
}

// An event is an entry of the project's activity. The client library's type lacks the time at
// which the note was updated.
type event struct {
	CreatedAt time.Time `json:"created_at"`
	Note      gl.Note
}

// commentOrders reads the comments of the whole project, from the newest end.
func (f *Forge) commentOrders(ctx context.Context, since time.Time) (map[int64][]forge.Order, error) {
	orders := map[int64][]forge.Order{}
	// Without a day to start from, GitLab counts all of the project's events. It leaves that day out.
	filter := &gl.ListProjectVisibleEventsOptions{ListOptions: gitlab.FullPage, Action: new(gl.CommentedEventType), After: new(gl.ISOTime(since.AddDate(0, 0, -2)))}
	for e, err := range gitlab.All(ctx, func(o ...gl.RequestOptionFunc) (events []event, _ *gl.Response, _ error) {
		req, err := f.api.NewRequest(http.MethodGet, "projects/"+gl.PathEscape(f.api.Project)+"/events", filter, o)
		if err != nil {
			return nil, nil, err
		}
		response, err := f.api.Do(req, &events)
		return events, response, err
	}) {
		// An event is made a moment after its note, so every later one is of an older note.
		if err != nil || e.CreatedAt.Before(since) {
			return orders, err
		}
		note, at := e.Note, timeOf(e.Note.CreatedAt)
		order := forge.Order{
			ID: fmt.Sprint("note ", note.ID), Pull: note.NoteableIID, By: userPrefix + note.Author.Username, At: at,
			Edited: !timeOf(note.UpdatedAt).Equal(at),
		}
		if order.ReadComment(note.Body) && note.NoteableType == "MergeRequest" {
			orders[order.Pull] = slices.Insert(orders[order.Pull], 0, order)
		}
	}
	return orders, nil
}

func (f *Forge) readLabelOrders(ctx context.Context, number int64) (orders []forge.Order, _ error) {
	self, err := f.api.Account.Login(ctx)
	if err != nil {
		return nil, err
	}
	for e, err := range gitlab.All(ctx, func(o ...gl.RequestOptionFunc) ([]*gl.LabelEvent, *gl.Response, error) {
		return f.api.ResourceLabelEvents.ListMergeRequestsLabelEvents(f.api.Project, number, &gl.ListLabelEventsOptions{ListOptions: gitlab.FullPage}, o...)
	}) {
		if err != nil {
			return nil, err
		}
		// The queue takes the label off a request that has ended, which cancels nothing.
		cancel := e.Action == "remove" && e.User.Username != self
		if (cancel || e.Action == "add") && strings.EqualFold(e.Label.Name, f.config.Label) {
			orders = append(orders, forge.Order{ID: fmt.Sprint("label ", e.ID), Pull: number, By: userPrefix + e.User.Username, At: timeOf(e.CreatedAt), Cancel: cancel})
		}
	}
	return orders, nil
}

// Notice implements [forge.Forge]. GitLab sends the secret itself, and not a signature.
func (f *Forge) Notice(header http.Header, body []byte) (bool, error) {
	secret := f.config.WebhookSecret
	if secret == "" || subtle.ConstantTimeCompare([]byte(header.Get("X-Gitlab-Token")), []byte(secret)) != 1 {
		return false, forge.ErrUnsigned
	}
	var delivery struct {
		Kind    string `json:"object_kind"`
		Project struct {
			Path string `json:"path_with_namespace"`
		}
		Object  struct{ Action, Note, OldRev string } `json:"object_attributes"`
		Changes struct {
			Labels struct{ Previous, Current []label }
		}
	}
	if json.Unmarshal(body, &delivery) != nil {
		return false, entity.Errorf(entity.ErrInvalid, "the delivery is not GitLab's JSON; remove the webhook's custom template")
	}
	object, labels := delivery.Object, delivery.Changes.Labels
	switch {
	case !strings.EqualFold(delivery.Project.Path, f.api.Project):
		return false, nil
	case delivery.Kind == "note":
		return forge.IsOrder(object.Note), nil
	case delivery.Kind == "merge_request":
		// An order counts only for a head that was seen before it.
		newHead := object.Action == "open" || object.Action == "reopen" || object.OldRev != ""
		return newHead || f.isAmong(labels.Previous) != f.isAmong(labels.Current), nil
	}
	return false, nil
}

// isAmong reports whether the label that asks to land is one of some.
func (f *Forge) isAmong(labels []label) bool {
	return slices.ContainsFunc(labels, func(l label) bool { return strings.EqualFold(l.Title, f.config.Label) })
}
