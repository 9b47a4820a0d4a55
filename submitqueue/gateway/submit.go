package gateway

import (
	"context"
	"errors"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/metrics"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// submit returns the request for a submission, making one if there is none.
func (s *server) submit(ctx context.Context, submission entity.Submission, key idempotency) (*pb.Request, error) {
	queue := submission.ID.Queue
	settings, err := s.queue(ctx, queue)
	if err != nil {
		return nil, err
	}
	if err := s.checkSubmission(ctx, submission); err != nil {
		return nil, err
	}
	submission.Owner = access.CallerOf(ctx).ID
	if submission.Destination, err = s.destinationFor(ctx, settings, submission); err != nil {
		return nil, err
	}
	submission.Changes = withoutUnusedMessages(submission)
	if settings.Landing == entity.ByForge && !submission.Try {
		if err := s.submitLower(ctx, submission); err != nil {
			return nil, err
		}
	}
	var r entity.Request
	var fresh bool
	err = s.Storage.InTx(ctx, func(ctx context.Context) error {
		fresh = false
		log, err := s.requests.Lock(ctx, queue)
		if err != nil {
			return err
		}
		if r, err = s.requestForKey(ctx, queue, key); !errors.Is(err, entity.ErrNotFound) {
			return err
		}
		// An active request for another destination is about to be cancelled.
		if r, err = s.activeWithAll(ctx, submission); errors.Is(err, entity.ErrNotFound) || r.Destination.Contradicts(submission.Destination) {
			r, err = s.accept(ctx, submission, log)
			fresh = true
		} else if err == nil && key.call != nil {
			r, err = s.applyOptions(ctx, key.call, submission, r)
		}
		if err != nil || key.key == "" {
			return err
		}
		return s.requests.SaveReceipt(ctx, queue, key.key, storage.Receipt{Digest: key.digest, Request: r.ID.Number})
	})
	if err != nil {
		return nil, err
	}
	if fresh && !r.Try {
		metrics.Accepted.In(s.Scope, queue).Inc(1)
	}
	return wire.Request(r), nil
}

func (s *server) accept(ctx context.Context, submission entity.Submission, log storage.Log) (r entity.Request, err error) {
	queue := submission.ID.Queue
	if err := s.checkStillLands(ctx, submission); err != nil {
		return r, err
	}
	if log.Active >= entity.MaxActiveRequests {
		return r, entity.Errorf(entity.ErrLimit, "queue %s is at its limit of %d active requests", queue, entity.MaxActiveRequests)
	}
	if submission.ID.Number, err = s.Counter.Next(ctx, queue); err != nil {
		return r, err
	}
	submission.AcceptedAt = log.Now
	r = entity.Request{
		Submission: submission,
		Progress:   entity.Progress{Version: 1, Status: entity.Accepted, Reason: "waiting for the orchestrator", UpdatedAt: log.Now},
	}
	if err := s.requests.Accept(ctx, r); err != nil {
		return r, err
	}
	if err := s.recordNew(ctx, submission); err != nil {
		return r, err
	}
	if err := s.pullHandler().AddRequest(ctx, r); err != nil {
		return r, err
	}
	return r, stage.Send(ctx, s.publisher, queue, stage.Message{Topic: topickey.Start, Body: &pb.StartOrder{Request: wire.Request(r)}})
}

// withoutUnusedMessages drops the messages of a submission's pull requests unless they are to be
// squashed. A description can be long, and it would travel with every message about the request.
func withoutUnusedMessages(submission entity.Submission) []entity.Change {
	return wire.Map(submission.Changes, func(c entity.Change) entity.Change {
		if submission.Strategy != entity.Squash {
			c.Message = ""
		}
		return c
	})
}
