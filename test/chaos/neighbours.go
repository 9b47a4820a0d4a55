package main

import (
	"context"
	"fmt"
	"math/rand/v2"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

const (
	// A build hangs if its commit has hungDir. With killedDir, it ends as a shell does whose
	// child was killed.
	hungDir, killedDir = "hung", "killed"
	misbehave          = `test ! -e ` + killedDir + ` || exit 137; test ! -e ` + hungDir + ` || sleep 7200`

	landedPastHung = "a change landed past a hung build"
	killedRejected = "a change was rejected for its killed builds"

	// Only one draw in hangEvery submits a hung change, because each holds the queue until its
	// build overruns.
	hangEvery = 4
)

// hungAndGood requires a good change to land while the hung one ahead of it is still pending.
// The build's timeout is the default hour, which is far longer than the run's patience.
func (t *traffic) hungAndGood(ctx context.Context, r *rand.Rand) error {
	if t.hangs.Add(1)%hangEvery != 1 {
		return nil
	}
	hung, err := t.landBehind(ctx, r, hungDir)
	if err != nil {
		return err
	}
	t.chores.count(landedPastHung, 1)
	if err := t.call(ctx, r, func(ctx context.Context, gateway pb.GatewayClient) error {
		answer, err := gateway.Cancel(ctx, &pb.CancelRequest{Id: hung})
		t.witness.Cancelled(hung, answer.GetVerdict())
		return err
	}); err != nil {
		return err
	}
	return t.awaitEnding(ctx, r, hung, entity.Cancelled)
}

func (t *traffic) killedAndGood(ctx context.Context, r *rand.Rand) error {
	killed, err := t.landBehind(ctx, r, killedDir)
	if err == nil {
		err = t.awaitEnding(ctx, r, killed, entity.Rejected)
	}
	if err == nil {
		t.chores.count(killedRejected, 1)
	}
	return err
}

// landBehind submits a bad change that adds a file to dir, and then a good one. It returns the
// bad one's id once the good one has landed.
func (t *traffic) landBehind(ctx context.Context, r *rand.Rand, dir string) (string, error) {
	var ids []string
	for _, dir := range []string{dir, "good"} {
		c, err := t.write(ctx, nil, dir+"/"+t.unique())
		if err != nil {
			return "", err
		}
		id, err := t.submit(ctx, r, c)
		if err != nil {
			return "", err
		}
		ids = append(ids, id)
	}
	return ids[0], t.awaitEnding(ctx, r, ids[1], entity.Landed)
}

func (t *traffic) awaitEnding(ctx context.Context, r *rand.Rand, id string, wanted entity.Status) error {
	request, err := t.await(ctx, r, id, entity.Status.Terminal)
	if err == nil && entity.Status(request.Status) != wanted {
		return fmt.Errorf("%s is %s, and should be %s: %s", id, request.Status, wanted, request.Reason)
	}
	return err
}
