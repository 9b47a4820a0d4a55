package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/gateway"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

const shownActive, shownEnded = 50, 10

type queueData struct {
	Queue queueconfig.Queue
	State storage.Queue
	// Trunk is green, red or unknown, by the queue's builds. Verified is the same by stovepipe's builds.
	Trunk, Verified string
	Gates           []*pb.Gate
	// NextFreeze is set if there is no Freeze, and one begins soon.
	Freeze, NextFreeze *pb.Freeze
	Stopped            []stoppedService
	// Active counts all the requests that have not ended, and Unlisted some of them.
	Active, Unlisted        int
	Running                 int
	TypicalBuild            time.Duration
	Building, Waiting, Done []row
	Diagram                 diagram
	Range                   timeRange
	Ranges                  []timeRange
	Charts                  charts
	Search                  searchForm

	parked []int64
}

func (c *console) queuePage(ctx context.Context, at visit) (page, error) {
	queue, err := c.Queues.Get(ctx, at.queue)
	if err != nil {
		return page{}, err
	}
	d := &queueData{Queue: queue, Search: searchForm{Queue: queue.Name}}
	if err := c.readCondition(ctx, d); err != nil {
		return page{}, err
	}
	if err := c.readFreezes(ctx, d); err != nil {
		return page{}, err
	}
	if err := c.readActive(ctx, d); err != nil {
		return page{}, err
	}
	if err := c.readEnded(ctx, d, at.query.Get("range")); err != nil {
		return page{}, err
	}
	p := page{Title: queue.Name, Data: d, template: "queue"}
	if d.Active > 0 {
		p.Title = fmt.Sprintf("(%d) %s", d.Active, queue.Name)
	}
	return p, nil
}

func (c *console) readActive(ctx context.Context, d *queueData) error {
	name := d.Queue.Name
	active, err := c.gateway.List(ctx, &pb.ListRequest{Queue: name, PageSize: shownActive})
	if err != nil {
		return err
	}
	plan, err := c.Storage.Orchestrator().Plan(ctx, name)
	if err != nil {
		return err
	}
	rows := make([]row, len(active.Requests))
	for i, r := range active.Requests {
		rows[i] = rowOfMessage(r)
	}
	if err := c.estimateAll(ctx, d.Queue, plan, rows); err != nil {
		return err
	}
	view := planView{State: plan, now: time.Now(), names: map[planner.ChangeID]string{}, parked: d.parked}
	for _, r := range rows {
		view.names[planner.ChangeID(r.ID.Number)] = r.Name
		if r.Estimate = r.Estimate.unlessStopped(d.Stopped); tone(r.Status) == "busy" {
			d.Building = append(d.Building, r)
		} else {
			d.Waiting = append(d.Waiting, r)
		}
	}
	if d.Active = len(rows); active.NextPageToken != "" {
		if _, d.Active, err = c.Storage.Gateway().Position(ctx, entity.RequestID{Queue: name}); err != nil {
			return err
		}
		d.Unlisted = max(d.Active-len(rows), 0)
	}
	for _, b := range plan.Builds {
		if b.Outcome == planner.Running && !slices.Contains(d.parked, int64(b.ID)) {
			d.Running++
		}
	}
	for _, try := range d.State.Tries {
		if try.Build != 0 && !slices.Contains(d.parked, try.Build) {
			d.Running++
		}
	}
	d.TypicalBuild, d.Diagram = plan.History.BuildTime, view.diagram(name)
	return nil
}

// readCondition finds what may be wrong with the queue as a whole.
func (c *console) readCondition(ctx context.Context, d *queueData) error {
	name := d.Queue.Name
	gates, err := c.gateway.ListGates(ctx, &pb.ListGatesRequest{})
	if err != nil {
		return err
	}
	d.parked = gateway.ParkedBuilds(gates, name)
	d.Gates = slices.DeleteFunc(gates.Gates, func(g *pb.Gate) bool { return g.Partition != "" && g.Partition != name })
	if d.Stopped, err = c.stoppedServices(ctx, servicesOf(d.Queue)...); err != nil {
		return err
	}
	if d.State, err = c.Storage.Orchestrator().Queue(ctx, name); err != nil {
		return err
	}
	d.Trunk = cmp.Or(string(d.State.Health), "unknown")
	if d.Queue.Stovepipe == nil {
		return nil
	}
	trunk, err := c.stovepipe.Trunk(ctx, &pb.TrunkRequest{Queue: name, Limit: 1})
	d.Verified = trunk.GetHealth()
	return err
}

func (c *console) readEnded(ctx context.Context, d *queueData, chosenRange string) error {
	ended, err := c.Storage.Gateway().JustEnded(ctx, d.Queue.Name, shownEnded)
	if err != nil {
		return err
	}
	var age time.Duration
	for _, r := range ended {
		d.Done, age = append(d.Done, rowOf(r)), time.Since(r.UpdatedAt)
	}
	d.Range, d.Ranges = chooseRange(chosenRange, age), timeRanges
	d.Charts, err = c.readCharts(ctx, d.Queue.Name, d.Range.periods())
	d.Charts.Start, d.Charts.End = d.Range.Start, "now"
	return err
}
