package console

import (
	"cmp"
	"context"
	"maps"
	"slices"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/stovepipe/search"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

const shownCommits, shownTargets, targetColumns = 30, 100, 6

type trunkData struct {
	Queue string
	// Trunk is nil if stovepipe does not watch the queue.
	Trunk   *pb.TrunkResponse
	Stopped []stoppedService
	Commits []trunkCommit
	// Targets has the red ones first. Columns is the first few, for which each commit has a cell.
	Targets, Columns []targetState
	MoreTargets      int
}

type trunkCommit struct {
	*pb.TrunkCommit
	Culprit bool
	Cells   []cell
}

// A cell is what is known of a target at a commit, and the build that shows it.
type cell struct {
	Verdict string
	Build   int64
}

type targetState struct {
	Name planner.Target
	// Health is the newest verdict: green, red or unknown.
	Health string
	Green  entity.SHA
}

func (c *console) trunkPage(ctx context.Context, at visit) (page, error) {
	d := &trunkData{Queue: at.queue}
	p := page{Title: "Trunk of " + at.queue, Data: d, template: "trunk"}
	queue, err := c.Queues.Get(ctx, at.queue)
	if err != nil || queue.Stovepipe == nil {
		return p, err
	}
	if d.Trunk, err = c.stovepipe.Trunk(ctx, &pb.TrunkRequest{Queue: at.queue, Limit: shownCommits}); err != nil {
		return p, err
	}
	if d.Stopped, err = c.stoppedServices(ctx, topickey.Stovepipe); err != nil {
		return p, err
	}
	stored, err := c.Storage.Stovepipe().Trunk(ctx, at.queue)
	if err != nil {
		return p, err
	}
	known, retries := &stored.State, queue.Stovepipe.Retries
	targets := targetStates(known, queue.Stovepipe.Targets, retries)
	d.MoreTargets = max(len(targets)-shownTargets, 0)
	d.Targets, d.Columns = targets[:len(targets)-d.MoreTargets], targets[:min(len(targets), targetColumns)]
	for _, commit := range d.Trunk.Commits {
		row := trunkCommit{TrunkCommit: commit}
		row.Culprit = slices.ContainsFunc(d.Trunk.Culprits, func(c *pb.Culprit) bool { return c.Commit.Commit == commit.Commit })
		var built search.Commit
		if i := known.Index(entity.SHA(commit.Commit)); i >= 0 {
			built = known.Commits[i]
		}
		for _, t := range d.Columns {
			verdict, build := known.Verdict(built, t.Name, retries)
			row.Cells = append(row.Cells, cell{verdict, build})
		}
		d.Commits = append(d.Commits, row)
	}
	return p, nil
}

// targetStates returns the newest verdict on each target, the red ones first. The API
// has verdicts only for the whole suite.
func targetStates(trunk *search.State, declared planner.Targets, retries int) (states []targetState) {
	names := slices.AppendSeq(slices.Clone(declared), maps.Keys(trunk.Green))
	for _, name := range planner.NewTargets(slices.DeleteFunc(names, func(t planner.Target) bool { return t == planner.Everything })...) {
		state := targetState{Name: name, Health: "unknown", Green: trunk.GreenFor(name)}
		for _, c := range slices.Backward(trunk.Commits) {
			if c.ID == state.Green || c.Passed(name) {
				state.Health = "green"
				break
			} else if c.Failed(name, retries) {
				state.Health = "red"
				break
			}
		}
		states = append(states, state)
	}
	rank := map[string]int{"red": 0, "unknown": 1, "green": 2}
	slices.SortStableFunc(states, func(a, b targetState) int { return cmp.Compare(rank[a.Health], rank[b.Health]) })
	return states
}
