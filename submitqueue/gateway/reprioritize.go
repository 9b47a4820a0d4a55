package gateway

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// withOptions returns an active request with the priority and the hotfix mark that a later call for
// the same changes names. It refuses a call with an option that cannot be changed.
func withOptions(ctx context.Context, call *pb.LandRequest, named entity.Submission, active entity.Request) (_ entity.Request, changed bool, _ error) {
	r := active
	if call.Priority != 0 || call.PriorityGiven {
		r.Priority = call.Priority
	}
	if call.Hotfix != nil {
		r.Hotfix = *call.Hotfix
	}
	if err := checkOptions(call, active); err != nil || r.Priority == active.Priority && r.Hotfix == active.Hotfix {
		return active, false, err
	}
	if err := checkControl(ctx, active); err != nil {
		return active, false, err
	}
	if len(active.Changes) > len(named.Changes) {
		return active, false, status.Errorf(codes.FailedPrecondition,
			"%s is already active for this change, and has others that would move with it; name them all, or cancel it (sq cancel %[1]s) and land this change alone", active.ID)
	}
	return r, true, nil
}

// applyOptions stores what [withOptions] gives. It needs the queue's lock.
func (s *server) applyOptions(ctx context.Context, call *pb.LandRequest, named entity.Submission, active entity.Request) (entity.Request, error) {
	r, changed, err := withOptions(ctx, call, named, active)
	if !changed {
		return active, err
	}
	if err := s.requests.Reprioritize(ctx, r.ID, r.Priority, r.Hotfix); err != nil {
		return active, err
	}
	if err := s.recordUrgency(ctx, named.Submitter, active.Submission, r.Submission); err != nil {
		return active, err
	}
	return r, stage.Send(ctx, s.publisher, r.ID.Queue, stage.Message{Topic: topickey.Start, Body: &pb.StartOrder{Request: wire.Request(r), Reprioritized: true}})
}
