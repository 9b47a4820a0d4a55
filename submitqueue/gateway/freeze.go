package gateway

import (
	"cmp"
	"context"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/freeze"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

func (s *server) Freeze(ctx context.Context, call *pb.FreezeRequest) (_ *pb.PauseResponse, err error) {
	defer wire.AsStatus(&err)
	by, err := actor(ctx, call.Actor)
	if err := cmp.Or(err, checkText("the reason", call.Reason)); err != nil {
		return nil, err
	}
	if until := call.Until; until != nil && (!until.IsValid() || !until.AsTime().After(time.Now())) {
		return nil, entity.Errorf(entity.ErrInvalid, "a freeze must end in the future, and %s is not", until.AsTime().Format(time.RFC3339))
	}
	made := &pb.Freeze{By: by, Reason: call.Reason, Until: call.Until}
	action := entity.Action{Kind: entity.ActionFreeze, By: by, Detail: call.Reason}
	if call.Until != nil {
		action.Subject = "until " + call.Until.AsTime().Format(time.RFC3339)
	}
	return s.sendPauseOrder(ctx, call.Queue, &pb.PauseOrder{Freeze: &pb.FreezeOrder{Freeze: made}}, action)
}

func (s *server) Unfreeze(ctx context.Context, call *pb.UnfreezeRequest) (_ *pb.PauseResponse, err error) {
	defer wire.AsStatus(&err)
	by, err := actor(ctx, call.Actor)
	if err != nil {
		return nil, err
	}
	return s.sendPauseOrder(ctx, call.Queue, &pb.PauseOrder{Freeze: &pb.FreezeOrder{}}, entity.Action{Kind: entity.ActionUnfreeze, By: by})
}

func freezeToWire(f *freeze.Freeze) *pb.Freeze {
	if f == nil {
		return nil
	}
	return &pb.Freeze{By: f.By, Reason: f.Reason, At: wire.Time(f.From), Until: wire.Time(f.Until), Scheduled: f.Scheduled}
}
