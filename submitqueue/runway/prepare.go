package runway

import (
	"context"
	"errors"
	"fmt"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/internal/destination"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// prepare makes a build's commit, and pushes it to the build's branch if it is to have one.
func (d Deps) prepare(ctx context.Context, in consumer.Delivery, m *pb.PrepareOrder) error {
	result, err := d.makeCandidate(destination.Expect(ctx, destinationOf(m.Requests)), in, m)
	if isTemporary(in, err) {
		return errs.Outage(err)
	}
	if fault := faultOf(err); fault != nil {
		result = &pb.PrepareResult{Build: m.Build, Fault: wire.Fault(fault)}
	} else if err != nil {
		return err
	}
	return answerPrepare(ctx, in, result)
}

func (d Deps) makeCandidate(ctx context.Context, in consumer.Delivery, m *pb.PrepareOrder) (*pb.PrepareResult, error) {
	git, err := d.awaitMerger(ctx, in)
	if err != nil {
		return nil, err
	}
	tip := entity.SHA(m.Base)
	applied, err := d.combine(ctx, git, in.Partition, tip, m.Requests...)
	if err != nil {
		return nil, err
	}
	result := &pb.PrepareResult{Build: m.Build, Tips: []string{m.Base}}
	for _, a := range applied {
		tip = a.Tip
		result.Tips, result.Tree = append(result.Tips, string(a.Tip)), string(a.Tree)
	}
	build := entity.BuildID{Queue: in.Partition, Number: m.Build}
	commit, err := git.Candidate(ctx, build, entity.SHA(m.Base), tip)
	if err == nil && m.StandIn && commit == tip {
		commit, err = makeStandIn(ctx, git, build, entity.SHA(m.Base), tip)
	}
	if err != nil {
		return nil, err
	}
	result.Tips[len(applied)], result.NoStandIn = string(commit), commit == tip
	if m.NoBranch {
		return result, nil
	}
	return result, git.Publish(ctx, build.Branch(), commit)
}

// makeStandIn fails if the merger cannot make one, since a build of tip itself could
// pass on a stale check.
func makeStandIn(ctx context.Context, git merger.Merger, build entity.BuildID, base, tip entity.SHA) (entity.SHA, error) {
	maker, ok := git.(merger.StandInMaker)
	if !ok {
		return "", errs.Permanent(errors.New("the build runner needs a stand-in commit, and the merger made none; " +
			"have the merger's Candidate return one, as the git merger does with StandIns set"))
	}
	return maker.StandIn(ctx, build, base, tip)
}

func (Deps) prepareFailed(ctx context.Context, in consumer.Delivery, m *pb.PrepareOrder) error {
	fault := wire.GaveUp(fmt.Sprintf("make the commit for build %d", m.Build), in.Cause)
	return answerPrepare(ctx, in, &pb.PrepareResult{Build: m.Build, Fault: wire.Fault(fault)})
}

func answerPrepare(ctx context.Context, in consumer.Delivery, result *pb.PrepareResult) error {
	return stage.Send(ctx, in.Publisher, in.Partition, stage.Message{Topic: topickey.PrepareSignal, Body: result})
}
