package console

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

const resultsPerPage = 50

var (
	activeStatuses = []entity.Status{entity.Accepted, entity.Checking, entity.Waiting, entity.Queued, entity.Building, entity.Landing}
	endedStatuses  = []entity.Status{entity.Landed, entity.Rejected, entity.Cancelled, entity.Errored, entity.Passed, entity.Failed}
)

// anyActive stands for all of activeStatuses in a search.
const anyActive entity.Status = "active"

type searchForm struct {
	Queue, Author, Branch string
	Status                entity.Status
}

func (searchForm) Statuses() []entity.Status {
	return slices.Concat([]entity.Status{anyActive}, activeStatuses, endedStatuses)
}

type searchData struct {
	Form searchForm
	Rows []row
	// Older is the link to the next page, if there is one.
	Older string
}

func (c *console) searchPage(ctx context.Context, at visit) (page, error) {
	if _, err := c.Queues.Get(ctx, at.queue); err != nil {
		return page{}, err
	}
	field := func(name string) string { return strings.TrimSpace(at.query.Get(name)) }
	form := searchForm{Queue: at.queue, Author: field("author"), Branch: field("branch"), Status: entity.Status(field("status"))}
	query, err := form.query(field("before"))
	if err != nil {
		return page{}, err
	}
	found, err := c.Storage.Gateway().Search(ctx, at.queue, query)
	if err != nil {
		return page{}, err
	}
	d := searchData{Form: form}
	for _, r := range found[:min(len(found), resultsPerPage)] {
		d.Rows = append(d.Rows, rowOf(r))
	}
	if len(found) > resultsPerPage {
		d.Older = "?" + url.Values{
			"author": {form.Author}, "branch": {form.Branch}, "status": {string(form.Status)},
			"before": {strconv.FormatInt(d.Rows[resultsPerPage-1].ID.Number, 10)},
		}.Encode()
	}
	return page{Title: "Search " + at.queue, Data: d, template: "search", refresh: refreshEnded}, nil
}

func (f searchForm) query(before string) (q storage.Query, err error) {
	q = storage.Query{Person: f.Author, Change: f.Branch, Limit: resultsPerPage + 1}
	if q.Before, err = strconv.ParseInt(cmp.Or(before, "0"), 10, 64); err != nil {
		return q, entity.Errorf(entity.ErrInvalid, "before must be a request's number")
	}
	switch {
	case f.Status == anyActive:
		q.Statuses = activeStatuses
	case slices.Contains(f.Statuses(), f.Status):
		q.Statuses = []entity.Status{f.Status}
	case f.Status != "":
		var known []string
		for _, status := range f.Statuses() {
			known = append(known, string(status))
		}
		return q, entity.Errorf(entity.ErrInvalid, "there is no status %.50q; the statuses are %s", f.Status, strings.Join(known, ", "))
	}
	return q, cmp.Or(entity.CheckLength("the author", f.Author), entity.CheckLength("the branch", f.Branch))
}
