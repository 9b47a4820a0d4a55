package console

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/charmbracelet/x/ansi"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

const (
	shownBuilds, shownSteps = 12, 100
	// A request's page has this much of the end of the log that matters, and of each other.
	mainLogBytes, otherLogBytes = 32 << 10, 4 << 10
)

type requestData struct {
	Row     row
	Request *pb.Request
	// Lines explain it, the most important first.
	Lines   []string
	Steps   []*pb.Event
	Builds  []build
	Stopped []stoppedService
	// EarlierSteps and EarlierBuilds count what is left out.
	EarlierSteps, EarlierBuilds int
}

// EarlierCommits counts the commits that are not listed.
func (d requestData) EarlierCommits() int { return d.Row.Commits - len(d.Request.Commits) }

// After returns the time from the request's acceptance to one of its events.
func (d requestData) After(e *pb.Event) time.Duration {
	return e.Request.UpdatedAt.AsTime().Sub(d.Row.AcceptedAt)
}

func (c *console) requestPage(ctx context.Context, at visit) (page, error) {
	id := entity.RequestID{Queue: at.queue, Number: at.number}
	history, err := c.gateway.History(ctx, &pb.HistoryRequest{Id: id.String()})
	if err != nil {
		return page{}, err
	}
	explained, err := c.gateway.Explain(ctx, &pb.ExplainRequest{Id: id.String()})
	if err != nil {
		return page{}, err
	}
	r := explained.Request
	d := requestData{Row: rowOfMessage(r), Request: r, Lines: explained.Lines}
	d.EarlierSteps = max(len(history.Events)-shownSteps, 0)
	d.Steps = history.Events[d.EarlierSteps:]
	if d.Builds, d.EarlierBuilds, err = c.buildsOf(ctx, r, history.Events); err != nil {
		return page{}, err
	}
	p := page{Title: fmt.Sprintf("%s · %s %s", r.Status, r.Id, ansi.Truncate(d.Row.Title, 60, "…")), Data: &d, template: "request", refresh: refreshEnded}
	if slices.ContainsFunc(d.Builds, func(b build) bool { return b.Status.Live() }) {
		p.refresh = refreshRunning
	} else if d.Row.EndedAt.IsZero() {
		p.refresh = refreshUsual
	}
	if !d.Row.EndedAt.IsZero() {
		return p, nil
	}
	for i := range d.Builds {
		if err := c.markIfParked(ctx, &d.Builds[i]); err != nil {
			return page{}, err
		}
	}
	d.Stopped, err = c.stoppedServices(ctx, landingServices()...)
	d.Row.Estimate = estimateOf(explained).unlessStopped(d.Stopped)
	return p, err
}

// buildsOf returns the builds that a request has waited on: the one to open, and
// then the newest.
func (c *console) buildsOf(ctx context.Context, r *pb.Request, history []*pb.Event) (builds []build, more int, _ error) {
	numbers := []int64{r.Build}
	for _, e := range slices.Backward(history) {
		if !slices.Contains(numbers, e.Request.Build) {
			numbers = append(numbers, e.Request.Build)
		}
	}
	numbers = slices.DeleteFunc(numbers, func(n int64) bool { return n == 0 })
	more = max(len(numbers)-shownBuilds, 0)
	for _, number := range numbers[:len(numbers)-more] {
		id, logBytes := entity.BuildID{Queue: r.Queue, Number: number}, otherLogBytes
		if number == r.Build {
			logBytes = mainLogBytes
		}
		b, err := c.queueBuilds().read(ctx, id, logBytes)
		if errors.Is(err, entity.ErrNotFound) {
			b.ID, b.Pruned = id, true
		} else if err != nil {
			return nil, 0, err
		}
		b.Open = number == r.Build
		b.Proof = b.Open && entity.Status(r.Status) == entity.Landed
		builds = append(builds, b)
	}
	return builds, more, nil
}
