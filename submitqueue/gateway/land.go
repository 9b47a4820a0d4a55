package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

// resolveTimeout bounds the wait for a remote that neither answers nor refuses.
const resolveTimeout = 30 * time.Second

func (s *server) Land(ctx context.Context, call *pb.LandRequest) (_ *pb.Request, err error) {
	defer wire.AsStatus(&err)
	return s.landOrTry(ctx, call, false)
}

func (s *server) Try(ctx context.Context, call *pb.TryRequest) (_ *pb.Request, err error) {
	defer wire.AsStatus(&err)
	return s.landOrTry(forge.WithAnyBranch(ctx), &pb.LandRequest{
		Queue: call.Queue, Changes: call.Changes, Strategy: call.Strategy,
		IdempotencyKey: call.IdempotencyKey, Actor: call.Actor, ExpectedHeads: call.ExpectedHeads,
	}, true)
}

func (s *server) landOrTry(ctx context.Context, call *pb.LandRequest, try bool) (*pb.Request, error) {
	queue, err := s.queue(ctx, call.Queue)
	if err != nil {
		return nil, err
	}
	submission, err := readSubmission(ctx, call, queue)
	if err != nil {
		return nil, err
	}
	// A repeat gets its answer even if the branch has since moved or gone.
	key := idempotency{key: call.IdempotencyKey, digest: digestOf(call), call: call}
	if submission.Try = try; try {
		key.digest = "try " + key.digest
	}
	r, err := s.requestForKey(ctx, queue.Name, key)
	if !errors.Is(err, entity.ErrNotFound) {
		return wire.Request(r), err
	}
	if submission.Changes, err = s.resolve(ctx, queue.Name, call.Changes); err != nil {
		return nil, err
	}
	if err := checkHeads(call, submission.Changes); err != nil {
		return nil, err
	}
	return s.submit(ctx, submission, key)
}

func (s *server) Retry(ctx context.Context, call *pb.RetryRequest) (_ *pb.Request, err error) {
	defer wire.AsStatus(&err)
	old, err := s.request(ctx, call.Id)
	if err != nil {
		return nil, err
	}
	if err := checkControl(ctx, old); err != nil {
		return nil, err
	}
	if !old.Status.Terminal() || old.Status == entity.Landed {
		return nil, status.Errorf(codes.FailedPrecondition, "%s is %s; only a request that ended unlanded can be retried", old.ID, old.Status)
	}
	if old.Submitter, err = actor(ctx, call.Actor); err != nil {
		return nil, err
	}
	old.RetryOf = old.ID.Number
	return s.submit(ctx, old.Submission, idempotency{})
}

// readSubmission checks all of a call that can be checked without the remote.
func readSubmission(ctx context.Context, call *pb.LandRequest, queue queueconfig.Queue) (entity.Submission, error) {
	submitter, actorErr := actor(ctx, call.Actor)
	strategy, strategyErr := entity.ParseStrategy(cmp.Or(call.Strategy, string(queue.Strategy)))
	err := cmp.Or(actorErr, strategyErr,
		entity.CheckLength("the idempotency key", call.IdempotencyKey), checkText("the message", call.Message))
	switch {
	case err != nil:
	case len(call.Changes) == 0:
		err = entity.Errorf(entity.ErrInvalid, "name at least one change")
	case len(call.Changes) > entity.MaxChanges:
		err = entity.Errorf(entity.ErrLimit, "a stack of %d changes is past the limit of %d", len(call.Changes), entity.MaxChanges)
	case call.Message != "" && strategy == entity.Rebase:
		err = entity.Errorf(entity.ErrInvalid, "rebase keeps each commit's own message; a message needs the squash or merge strategy")
	}
	return entity.Submission{
		ID: entity.RequestID{Queue: queue.Name}, Strategy: strategy, Priority: call.Priority, Hotfix: call.GetHotfix(),
		Message: call.Message, Submitter: submitter,
	}, err
}

func (s *server) resolve(ctx context.Context, queue string, names []string) ([]entity.Change, error) {
	provider, err := s.ChangeProvider.For(changeprovider.Config{QueueName: queue})
	if err != nil {
		return nil, err
	}
	silent := errs.Outage(fmt.Errorf("the remote of queue %s has not answered in %s; nothing was submitted", queue, resolveTimeout))
	ctx, cancel := context.WithTimeoutCause(ctx, resolveTimeout, silent)
	defer cancel()
	changes, err := provider.Resolve(ctx, names)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	for i, c := range changes {
		if slices.ContainsFunc(changes[:i], func(earlier entity.Change) bool { return earlier.Ref == c.Ref }) {
			return nil, entity.Errorf(entity.ErrInvalid, "%q is named twice", c.Name)
		}
	}
	return changes, nil
}

// activeWithAll returns an active request that has every one of the changes. A try stands only
// for a try of just the same, and never for a request to land.
func (s *server) activeWithAll(ctx context.Context, submission entity.Submission) (entity.Request, error) {
	candidates, err := s.requests.ActiveWith(ctx, submission.ID.Queue, submission.Changes[0])
	if err != nil {
		return entity.Request{}, err
	}
	for _, r := range candidates {
		if r.Try != submission.Try || r.Try && r.Digest() != submission.Digest() {
			continue
		}
		lacks := func(c entity.Change) bool {
			return !slices.ContainsFunc(r.Changes, func(held entity.Change) bool { return held.URI == c.URI })
		}
		if !slices.ContainsFunc(submission.Changes, lacks) {
			return r, nil
		}
	}
	return entity.Request{}, entity.ErrNotFound
}

// idempotency is what tells a repeated submission from a different one. Each field may be empty.
type idempotency struct {
	// digest is stored with the caller's key, to detect its reuse for a different call.
	key, digest string
	// call has the options to apply if the changes already have an active request.
	call *pb.LandRequest
}

func digestOf(call *pb.LandRequest) string {
	text := fmt.Appendf(nil, "%q %q %d %q", call.Changes, call.Strategy, call.Priority, call.Message)
	if call.GetHotfix() { // digests are stored, so those of other calls must stay as they were
		text = append(text, " hotfix"...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

// requestForKey returns the request that an earlier call with the key got.
func (s *server) requestForKey(ctx context.Context, queue string, key idempotency) (entity.Request, error) {
	if key.key == "" {
		return entity.Request{}, entity.ErrNotFound
	}
	receipt, err := s.requests.Receipt(ctx, queue, key.key)
	if err != nil {
		return entity.Request{}, err
	}
	id := entity.RequestID{Queue: queue, Number: receipt.Request}
	if receipt.Digest != key.digest {
		return entity.Request{}, status.Errorf(codes.AlreadyExists, "idempotency key %q was used for %s, which asked for something else", key.key, id)
	}
	return s.requests.Request(ctx, id)
}
