package console

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

const (
	shownMineEnded = 20
	// refreshMine is longer than usual, because each drawing searches the history of every queue.
	refreshMine = 5 * time.Second
)

type mineData struct {
	// Name is whose requests these are. Chosen is set if it is from the URL, and not the viewer's own.
	Name          string
	Chosen        bool
	Active, Ended []row
	Queues        []string
}

// minePage lists, from all of the viewer's queues, the requests that one person submitted or wrote.
func (c *console) minePage(ctx context.Context, at visit) (page, error) {
	chosen := strings.TrimSpace(at.query.Get("name"))
	d := &mineData{Name: cmp.Or(chosen, at.viewer.Name), Chosen: chosen != ""}
	p := page{Title: "My requests", Data: d, template: "mine", refresh: refreshMine}
	if err := entity.CheckLength("the name", d.Name); err != nil || d.Name == "" {
		return p, err
	}
	for _, q := range at.viewer.queues {
		d.Queues = append(d.Queues, q.Name)
		active, activeErr := c.Storage.Gateway().Search(ctx, q.Name, storage.Query{Whose: d.Name, Statuses: activeStatuses, Limit: shownActive})
		ended, endedErr := c.Storage.Gateway().Search(ctx, q.Name, storage.Query{Whose: d.Name, Statuses: endedStatuses, Limit: shownMineEnded})
		if err := cmp.Or(activeErr, endedErr); err != nil {
			return page{}, err
		}
		for _, r := range ended {
			// A request that ended between the two searches is in both.
			active = slices.DeleteFunc(active, func(other entity.Request) bool { return other.ID == r.ID })
			d.Ended = append(d.Ended, rowAmong(r, len(at.viewer.queues)))
		}
		for _, r := range active {
			d.Active = append(d.Active, rowAmong(r, len(at.viewer.queues)))
		}
	}
	slices.SortStableFunc(d.Active, func(a, b row) int { return a.AcceptedAt.Compare(b.AcceptedAt) })
	slices.SortStableFunc(d.Ended, func(a, b row) int { return b.EndedAt.Compare(a.EndedAt) })
	d.Ended = d.Ended[:min(len(d.Ended), shownMineEnded)]
	return p, nil
}

func rowAmong(r entity.Request, queues int) row {
	made := rowOf(r)
	made.WithQueue = queues > 1
	return made
}
