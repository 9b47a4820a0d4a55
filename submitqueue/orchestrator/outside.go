package orchestrator

import (
	"context"
	"slices"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// analysisRounds is how often one pass of the planner stops to analyze outside pushes. A push
// that arrives after that affects everything, so a slow analyzer cannot keep the pass from ending.
const analysisRounds = 3

// A trunkMove is the two ends of an outside push.
type trunkMove struct{ from, to entity.SHA }

// A pushAnalysis is what was found out about an outside push. Its zero value affects everything.
type pushAnalysis struct {
	targets planner.Targets
	link    planner.Link
	authors []string
}

// applyEvents gives the stored events to the planner, with the analysis of each outside push.
// If it meets a push that is worth analyzing and has no analysis, and mayAsk is set, it returns
// that push. The plan must then be discarded.
func (d Deps) applyEvents(s *step, plan *planner.State, analyses map[trunkMove]pushAnalysis, mayAsk bool) (missing []trunkMove) {
	setbacks := s.queue.Setbacks
	for _, event := range s.queue.PlannerEvents {
		if event.Outside == nil {
			plan.Apply(event)
			continue
		}
		move := trunkMove{entity.SHA(event.Outside.From), entity.SHA(event.Outside.To)}
		found, known := analyses[move]
		// With no analyzer, only the authors are to be learned. They are of interest once
		// pushes have begun to set a request back.
		if mayAsk && !known && move.from != "" && len(plan.Changes) > 0 && (d.analyzes(s.name) || s.queue.Setbacks.Count > 0) {
			missing = append(missing, move)
		}
		before := totalSetbacks(plan)
		plan.Apply(planner.Event{Outside: &planner.OutsidePush{Targets: found.targets, Link: found.link}})
		if totalSetbacks(plan) > before {
			setbacks.Authors = withAuthors(setbacks.Authors, found.authors)
		}
	}
	if len(missing) == 0 {
		s.queue.Setbacks = setbacks
	}
	return missing
}

// analyzePush never fails. A push that cannot be analyzed affects everything, which costs only builds.
func (d Deps) analyzePush(ctx context.Context, in consumer.Delivery, move trunkMove) pushAnalysis {
	found, err := d.readPush(ctx, in.Partition, move)
	if err != nil {
		if ctx.Err() == nil {
			in.Logger.Warnw("cannot analyze an outside push, so it affects everything", "commit", move.to, "error", err)
		}
		found.targets = nil
	}
	return found
}

func (d Deps) readPush(ctx context.Context, queue string, move trunkMove) (found pushAnalysis, _ error) {
	source, err := d.SourceControl.For(sourcecontrol.Config{QueueName: queue})
	if err != nil {
		return found, err
	}
	commits, err := source.History(ctx, move.to, move.from)
	if err != nil {
		return found, err
	}
	for _, c := range slices.Backward(commits) {
		found.authors = withAuthors(found.authors, []string{c.Author})
	}
	// An analyzer sees what a push adds. After a force-push, it would miss what was removed.
	if extends, err := source.Contains(ctx, move.to, move.from); err != nil || !extends {
		return found, err
	}
	analyzer, err := d.analyzer(queue)
	if err != nil {
		return found, err
	}
	diff := sourcecontrol.Diff{Source: source, Base: move.from, Heads: []entity.SHA{move.to}}
	if graph, ok := analyzer.(conflict.GraphAnalyzer); ok {
		if found.link, err = graph.Link(ctx, diff); err != nil {
			return found, err
		}
	}
	targets, err := analyzer.Analyze(ctx, diff)
	found.targets = planner.NewTargets(targets...)
	return found, err
}

// withAuthors adds authors to the end of a list, and keeps the last few distinct ones.
func withAuthors(list, authors []string) []string {
	const most, longest = 5, 200
	for _, author := range authors {
		name := []rune(author)
		author = string(name[:min(len(name), longest)])
		list = append(slices.DeleteFunc(slices.Clone(list), func(a string) bool { return a == author }), author)
	}
	return list[max(0, len(list)-most):]
}

func totalSetbacks(plan *planner.State) (total int) {
	for _, c := range plan.Changes {
		total += c.Setbacks
	}
	return total
}

// noteSetbacks stores which pending request outside pushes have set back most often.
func (s *step) noteSetbacks(plan *planner.State) {
	var worst storage.Setbacks
	for _, c := range plan.Changes {
		if c.Setbacks > worst.Count {
			worst = storage.Setbacks{Request: int64(c.ID), Count: c.Setbacks, Authors: s.queue.Setbacks.Authors}
		}
	}
	s.queue.Setbacks = worst
}
