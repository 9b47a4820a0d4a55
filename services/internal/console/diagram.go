package console

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// To stay legible, a diagram leaves out what is past these limits, and says so.
const (
	mostLanes, mostTracks, mostColumns = 6, 10, 64
	// Requests that are in no build are drawn only while the lane has fewer columns than this.
	leastColumns = 12
	// There is room for the names of so many columns, and for the numbers of so many.
	namedColumns, numberedColumns = 7, 16
	labelWidth                    = 15
)

// A diagram shows the plan: a column for each request and a track for each build.
type diagram struct {
	Queue     string
	Lanes     []lane
	MoreLanes int
}

// A lane is a set of requests that are linked by shared targets, or by a build.
type lane struct {
	Title    string
	Requests int
	Columns  []column
	Tracks   []track
	// Waiting has the x positions of the columns that no track reaches.
	Waiting                 []string
	MoreColumns, MoreTracks int
}

type column struct {
	Number  int64
	X, Name string
	// Label is the part of Name that there is room for. Major columns keep their
	// numbers on a narrow screen.
	Label           string
	Numbered, Major bool
}

// A track is a build. It runs from trunk through the requests that it assumes will
// land, to the batch that it verifies.
type track struct {
	Build         int64
	Status, Words string
	Started       time.Time
	// These are x positions. Runs are lines that join neighbours in Batch, and the track stops at End.
	Assumed, Batch []string
	Runs           []run
	End            string
	// Progress is a percentage, or 0 if it cannot be told.
	Progress int
}

type run struct{ From, To string }

// A planView is the plan at one moment, with what else is needed to draw it.
type planView struct {
	*planner.State
	now   time.Time
	names map[planner.ChangeID]string
	// parked has the numbers of the builds that wait at a gate.
	parked []int64
}

func (plan planView) diagram(queue string) diagram {
	d := diagram{Queue: queue}
	for _, b := range plan.Builds {
		if len(b.Applied) == 0 && b.Outcome == planner.Running {
			if d.Lanes == nil {
				d.Lanes = []lane{{Title: "Trunk by itself"}}
			}
			d.Lanes[0].Tracks = append(d.Lanes[0].Tracks, plan.track(b, nil))
		}
	}
	groups := lanesOf(plan.State)
	d.MoreLanes = max(len(groups)-mostLanes, 0)
	for _, changes := range groups[:len(groups)-d.MoreLanes] {
		d.Lanes = append(d.Lanes, plan.lane(changes))
	}
	return d
}

// lanesOf groups the pending changes, each group in the order in which it should land.
func lanesOf(plan *planner.State) (lanes [][]planner.ChangeID) {
	// This is a union-find, in which the lowest id of each lane is its leader.
	leaders := map[planner.ChangeID]planner.ChangeID{}
	leaderOf := func(id planner.ChangeID) planner.ChangeID {
		for leaders[id] != 0 {
			id = leaders[id]
		}
		return id
	}
	unite := func(a, b planner.ChangeID) {
		if a, b = leaderOf(a), leaderOf(b); a != b {
			leaders[max(a, b)] = min(a, b)
		}
	}
	firstWith := map[planner.Target]planner.ChangeID{}
	for _, c := range plan.Changes {
		for _, t := range c.Targets {
			firstWith[t] = cmp.Or(firstWith[t], c.ID)
			unite(firstWith[t], c.ID)
		}
	}
	order := slices.Clone(plan.Sequence)
	for _, c := range plan.Changes {
		unite(cmp.Or(firstWith[planner.Everything], c.ID), c.ID)
		order = append(order, c.ID)
	}
	for _, b := range plan.Builds {
		for _, id := range b.Applied {
			unite(b.Applied[0], id)
		}
	}
	places, placed := map[planner.ChangeID]int{}, map[planner.ChangeID]bool{}
	for _, id := range order {
		if placed[id] || plan.Change(id) == nil {
			continue
		}
		leader := leaderOf(id)
		if _, known := places[leader]; !known {
			places[leader], lanes = len(lanes), append(lanes, nil)
		}
		lanes[places[leader]], placed[id] = append(lanes[places[leader]], id), true
	}
	return lanes
}

func (plan planView) lane(changes []planner.ChangeID) lane {
	l := lane{Title: describeTargets(plan.TargetsOf(changes)), Requests: len(changes)}
	builds := slices.DeleteFunc(slices.Clone(plan.Builds), func(b planner.Build) bool {
		return len(b.Applied) == 0 || !slices.Contains(changes, b.Applied[0])
	})
	// If there are too many builds, the oldest that have ended are left out first.
	for len(builds) > mostTracks {
		i := max(slices.IndexFunc(builds, func(b planner.Build) bool { return b.Outcome != planner.Running }), 0)
		builds, l.MoreTracks = slices.Delete(builds, i, i+1), l.MoreTracks+1
	}
	built := map[planner.ChangeID]bool{}
	for _, b := range builds {
		for _, id := range b.Applied {
			built[id] = true
		}
	}
	var shown []planner.ChangeID
	for room := leastColumns - len(built); len(changes) > 0 && len(shown) < mostColumns; changes = changes[1:] {
		if built[changes[0]] {
			shown = append(shown, changes[0])
		} else if room > 0 {
			shown, room = append(shown, changes[0]), room-1
		}
	}
	l.MoreColumns = l.Requests - len(shown)
	every := (len(shown) + numberedColumns - 1) / numberedColumns
	majorEvery := every * ((max(len(shown), namedColumns) + 4*every - 1) / (4 * every))
	for i, id := range shown {
		// The columns run from 12% to 94%, which leaves room for trunk and for the last label.
		x := percent(12+82*float64(i)/float64(max(len(shown), namedColumns)-1), 100)
		c := column{Number: int64(id), X: x, Name: plan.names[id], Numbered: i%every == 0, Major: i%majorEvery == 0}
		if len(shown) <= namedColumns {
			c.Label = ansi.Truncate(c.Name, labelWidth, "…")
		}
		if l.Columns = append(l.Columns, c); !built[id] {
			l.Waiting = append(l.Waiting, x)
		}
	}
	for _, b := range builds {
		l.Tracks = append(l.Tracks, plan.track(b, l.Columns))
	}
	return l
}

// Crowded reports whether a phone has no room to mark each column.
func (l lane) Crowded() bool { return len(l.Columns) > numberedColumns }

func (plan planView) track(b planner.Build, columns []column) track {
	t := track{Build: int64(b.ID), Status: string(b.Outcome), Started: b.Started, Words: "trunk by itself"}
	switch {
	case b.Outcome == planner.Unbuildable:
		t.Status = "conflict"
	case b.Outcome == planner.Running && slices.Contains(plan.parked, t.Build):
		t.Status = "preparing"
	case b.Outcome == planner.Running:
		t.Status = "running"
		if elapsed := plan.now.Sub(b.Started); plan.History.BuildTime > 0 && elapsed > 0 && !plan.Late(&b, plan.now) {
			t.Progress = max(int(100*elapsed/(elapsed+plan.Remaining(&b, plan.now))), 1)
		}
	}
	if len(b.Applied) > 0 {
		t.Words = fmt.Sprintf("a batch of %d on top of trunk", len(b.Scope))
	}
	if assumed := len(b.Applied) - len(b.Scope); assumed > 0 {
		t.Words += " and " + count(assumed, "pending request")
	}
	for i, c := range columns {
		switch id := planner.ChangeID(c.Number); {
		case slices.Contains(b.Scope, id):
			if len(t.Runs) == 0 || t.Runs[len(t.Runs)-1].To != columns[i-1].X {
				t.Runs = append(t.Runs, run{From: c.X})
			}
			t.Batch, t.Runs[len(t.Runs)-1].To, t.End = append(t.Batch, c.X), c.X, c.X
		case slices.Contains(b.Applied, id):
			t.Assumed, t.End = append(t.Assumed, c.X), c.X
		}
	}
	return t
}

func describeTargets(targets planner.Targets) string {
	const named = 3
	if targets.All() {
		return "Whole repository"
	}
	var names []string
	for _, t := range targets[:min(len(targets), named)] {
		names = append(names, string(t))
	}
	if len(targets) > named {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(targets)-named)
	}
	return strings.Join(names, ", ")
}
