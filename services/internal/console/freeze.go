package console

import (
	"context"
	"net/url"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// freezeWarning is how long before a scheduled freeze the Queue view announces it.
const freezeWarning = day

// readFreezes finds the freeze that is in force, or else one that begins soon.
func (c *console) readFreezes(ctx context.Context, d *queueData) error {
	list, err := c.gateway.ListQueues(ctx, &pb.ListQueuesRequest{})
	for _, q := range list.GetQueues() {
		if q.Name != d.Queue.Name {
			continue
		}
		if d.Freeze = q.Freeze; q.Freeze == nil && q.NextFreeze != nil && time.Until(q.NextFreeze.At.AsTime()) < freezeWarning {
			d.NextFreeze = q.NextFreeze
		}
	}
	return err
}

func (c *console) freeze(ctx context.Context, form url.Values) (outcome, error) {
	call := &pb.FreezeRequest{Queue: form.Get("queue"), Reason: form.Get("reason"), Actor: anonymous}
	if length := form.Get("for"); length != "" {
		d, err := time.ParseDuration(length)
		if err != nil {
			return outcome{}, entity.Errorf(entity.ErrInvalid, "the length of a freeze must be a time such as 4h")
		}
		call.Until = timestamppb.New(time.Now().Add(d))
	}
	answer, err := c.gateway.Freeze(ctx, call)
	return pauseOutcome(answer, "frozen"), err
}

func (c *console) unfreeze(ctx context.Context, form url.Values) (outcome, error) {
	answer, err := c.gateway.Unfreeze(ctx, &pb.UnfreezeRequest{Queue: form.Get("queue"), Actor: anonymous})
	done := pauseOutcome(answer, "no longer frozen")
	if form.Has("from-queue") {
		done.Location = link("/queues/", answer.GetQueue().GetName())
	}
	return done, err
}
