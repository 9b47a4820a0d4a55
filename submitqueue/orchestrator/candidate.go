package orchestrator

import (
	"context"
	"fmt"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/internal/landing"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// A candidateKind says what runway must do with the commit of each of a queue's builds, and
// whether a pull request's checks may make it needless.
type candidateKind struct{ standIn, noBranch, reuseChecks bool }

func (d Deps) candidateKind(queue string) (candidateKind, error) {
	runner, err := d.capabilities(queue)
	if err != nil || runner.NeedsStandIn || !runner.NeedsNoBranch {
		return candidateKind{standIn: runner.NeedsStandIn}, err
	}
	combiner, err := d.localCombiner(queue)
	return candidateKind{noBranch: combiner != nil}, err
}

// localCombiner returns nil if this process cannot make the queue's commits.
func (d Deps) localCombiner(queue string) (merger.LocalCombiner, error) {
	if d.LocalCombiner == nil {
		return nil, nil
	}
	combiner, err := d.LocalCombiner.For(merger.Config{QueueName: queue})
	return combiner, ignoreNotFound(err)
}

// withLocalCommit makes sure that this process has the commit of a build that has no branch.
// It has it already if runway shares its git cache. Otherwise it combines the requests again.
//
// If the two have different committers or keys, the commits differ, and the build that is
// returned names this process's own. Their content must be the same.
func (d Deps) withLocalCommit(ctx context.Context, b entity.Build) (entity.Build, error) {
	if !b.NoBranch || len(b.Requests) == 0 {
		return b, nil
	}
	combiner, err := d.localCombiner(b.ID.Queue)
	if err != nil || combiner == nil || combiner.Has(b.Commit) {
		return b, err
	}
	requests, err := readRequests(ctx, d.Storage.Orchestrator(), b.ID.Queue, b.Requests)
	if err != nil {
		return b, err
	}
	applied, err := combiner.Combine(ctx, merger.Recipe{
		Base: b.Trunk, Requests: submissions(requests...), Ledger: landing.QueueLedger{Store: d.Storage.Runway(), Queue: b.ID.Queue},
	})
	if err != nil {
		return b, err
	}
	if tree := applied[len(applied)-1].Tree; tree != b.Tree {
		return b, errs.Permanent(fmt.Errorf("runway combined the requests into tree %s, and the orchestrator into %s; "+
			"give both the same version of git", b.Tree.Short(), tree.Short()))
	}
	tips := []entity.SHA{b.Trunk}
	for _, a := range applied {
		tips = append(tips, a.Tip)
	}
	setCommits(&b, tips)
	return b, nil
}

// setCommits takes trunk's commit, followed by the commit after each of the build's requests.
func setCommits(b *entity.Build, tips []entity.SHA) {
	b.Commit, b.Base = tips[len(b.Requests)], tips[len(b.Requests)-b.Scope]
	if b.Targets.All() {
		// A pass will vouch for the whole tree, so none of it may be left out of the diff.
		b.Base = b.Trunk
	}
}

// sweepAfter has runway remove the candidate branches of all builds that are no longer
// running, if one of the builds that have just ended may have had a branch.
func (s *step) sweepAfter(ctx context.Context, plan *planner.State, ended []planner.BuildID) error {
	for _, id := range ended {
		b, err := s.build(ctx, int64(id))
		if ignorePruned(err) != nil {
			return err
		}
		if !b.NoBranch {
			s.send(topickey.Sweep, &pb.SweepOrder{Highest: int64(plan.LastBuild), Live: append(numbers(plan.Running()), s.tryBuilds()...)})
			break
		}
	}
	return nil
}
