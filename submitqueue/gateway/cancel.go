package gateway

import (
	"cmp"
	"context"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// The verdicts on a cancel.
const (
	verdictCancelled = "cancelled"
	verdictTooLate   = "too_late"
	verdictPending   = "pending"
)

func (s *server) Cancel(ctx context.Context, call *pb.CancelRequest) (_ *pb.CancelResponse, err error) {
	defer wire.AsStatus(&err)
	by, err := actor(ctx, call.Actor)
	if err := cmp.Or(err, checkText("the reason", call.Reason)); err != nil {
		return nil, err
	}
	r, err := s.request(ctx, call.Id)
	if err != nil {
		return nil, err
	}
	if err := checkControl(ctx, r); err != nil {
		return nil, err
	}
	if verdictOn(r) == verdictPending {
		order := &pb.CancelOrder{Request: wire.Request(r), Reason: byWhomAndWhy("cancelled", cmp.Or(by, "a user"), call.Reason)}
		action := entity.Action{Queue: r.ID.Queue, Kind: entity.ActionCancel, Subject: r.ID.String(), Detail: call.Reason, By: by}
		err := s.recordedOnce(ctx, action, func(ctx context.Context) error {
			return stage.Send(ctx, s.publisher, r.ID.Queue, stage.Message{Topic: topickey.Cancel, Body: order})
		})
		if err != nil {
			return nil, err
		}
		r = s.awaitVerdict(ctx, r)
	}
	return &pb.CancelResponse{Request: wire.Request(r), Verdict: verdictOn(r)}, nil
}

// awaitVerdict returns the request as it stands at the verdict, or when the wait
// is over. The cancel is stored, so a failure here only leaves it pending.
func (s *server) awaitVerdict(ctx context.Context, r entity.Request) entity.Request {
	ctx, cancel := context.WithTimeout(ctx, verdictWait)
	defer cancel()
	for page := (storage.Page{Limit: maxPageSize}); verdictOn(r) == verdictPending; {
		events, err := s.requests.AwaitEvents(ctx, r.ID, page)
		if err != nil {
			break
		}
		last := events[len(events)-1]
		r, page.After = last.Request, last.Sequence
	}
	return r
}

func verdictOn(r entity.Request) string {
	switch {
	case r.Status == entity.Cancelled:
		return verdictCancelled
	case r.Status.Terminal() || r.TooLate:
		return verdictTooLate
	default:
		return verdictPending
	}
}

// byWhomAndWhy writes "what by who: why", leaving out what is not known.
func byWhomAndWhy(what, who, why string) string {
	if who != "" {
		what += " by " + who
	}
	if why != "" {
		what += ": " + why
	}
	return what
}
