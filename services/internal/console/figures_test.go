package console

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

type ids = []planner.ChangeID

// planOf has a change for each target, numbered from 1.
func planOf(targets ...planner.Target) *planner.State {
	plan := &planner.State{}
	for i, t := range targets {
		plan.Changes = append(plan.Changes, &planner.Change{ID: planner.ChangeID(i + 1), Targets: planner.Targets{t}})
	}
	return plan
}

func TestLanes(t *testing.T) {
	plan := planOf("api", "web", "api", "docs")
	plan.Sequence = ids{9, 3, 2}
	assert.Equal(t, []ids{{3, 1}, {2}, {4}}, lanesOf(plan))
	plan.Builds = []planner.Build{{Applied: ids{2, 4}}}
	assert.Equal(t, []ids{{3, 1}, {2, 4}}, lanesOf(plan), "a build joins lanes")
	assert.Equal(t, []ids{{1, 2, 3}}, lanesOf(planOf("api", "web", planner.Everything)))
}

func TestATrackRunsThroughWhatItAssumesToItsBatch(t *testing.T) {
	now, plan := time.Now(), planOf("api", "api", "api", "api", "api", "api")
	plan.History.BuildTime = time.Minute
	plan.Builds = []planner.Build{{ID: 7, Applied: ids{1, 3, 4, 6}, Scope: ids{3, 4, 6}, Started: now.Add(-15 * time.Second)}, {ID: 8, Bare: true}}
	d := planView{State: plan, now: now}.diagram("main")

	require.Len(t, d.Lanes, 2)
	assert.EqualValues(t, 8, d.Lanes[0].Tracks[0].Build)
	x := func(change int) string { return d.Lanes[1].Columns[change-1].X }
	assert.Equal(t, []track{{
		Build: 7, Status: "running", Words: "a batch of 3 on top of trunk and 1 pending request", Started: plan.Builds[0].Started,
		Assumed: []string{x(1)}, Batch: []string{x(3), x(4), x(6)}, Runs: []run{{x(3), x(4)}, {x(6), x(6)}}, End: x(6), Progress: 25,
	}}, d.Lanes[1].Tracks)
	assert.Equal(t, []string{x(2), x(5)}, d.Lanes[1].Waiting)
	assert.Zero(t, planView{State: plan, now: now.Add(time.Hour)}.diagram("main").Lanes[1].Tracks[0].Progress, "a build that is overdue does not look all but done")
}

func TestChartsWeighEachLandingAlike(t *testing.T) {
	samples := []sample{{landed: 1, waited: float64(time.Minute), ran: 4, flaky: 1}, {ran: 2}, {landed: 3, waited: float64(time.Minute), ran: 3}}
	var totals, peaks []string
	for _, m := range measures {
		c := m.chart(samples, storage.Periods{})
		totals, peaks = append(totals, c.Total), append(peaks, c.Peak)
	}
	assert.Equal(t, []string{"30 s", "4", "2.25", "1"}, totals)
	assert.Equal(t, []string{"1 min", "3", "4.00", "1"}, peaks)
	assert.Empty(t, measures[0].chart(samples[1:2], storage.Periods{}).Total, "there is no wait without a landing")
}

func TestAFigureThatIsNotKnownIsNotZero(t *testing.T) {
	html, err := page{template: "nodes", Data: fleetData{&pb.HealthResponse{
		Nodes: []*pb.NodeHealth{
			{Id: "old", Answered: true, Leases: new(int32(3))},
			{Id: "frozen", Verdict: "bad", Reason: "no answer"},
			{Id: "gone", Phase: "stopped"},
		},
		Totals: []*pb.Total{{Name: "leases", Withheld: "no answer from frozen"}, {Name: "delivery_p95_seconds", Value: new(0.0)}},
	}}}.render()
	require.NoError(t, err)
	assert.Regexp(t, `(?s)withheld.*No answer from frozen.*node-old.*>3<.*too old to report.*node-frozen.*No answer.*n muted">unknown.*node-gone.*n muted">–`, html)
	assert.NotContains(t, html, "0 ms")
	assert.NotContains(t, html, ">0<")
}

func TestLogsLoseTheirEscapes(t *testing.T) {
	assert.Equal(t, "red\n100%\nlink\nbell  \uFFFD\n",
		plainLog("\x1b[31mred\x1b[0m\r\n10%\r100%\n\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x1b\\\nbell\a \u202e \xff"))
}
