package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/test/internal/promises"
	"github.com/submitqueue/submitqueue/test/internal/rig"
)

const (
	trafficPace = 2500 * time.Millisecond
	// crowd is how many active requests make users stay away. On a slow machine they
	// would otherwise pile up more than can be drained.
	crowd = 12
)

// traffic plays the users, and tells the witness the truth about what they do.
type traffic struct {
	*fleet
	serial  atomic.Int64
	crowded atomic.Bool
	hangs   atomic.Int64
	chores  tally

	longestWait longest

	mu sync.Mutex
	// reverts has what each "sq revert" asked for, by the URI of the change that it made.
	reverts map[string]promises.Submission
}

func newTraffic(f *fleet) *traffic {
	t := &traffic{fleet: f, reverts: map[string]promises.Submission{}}
	for _, kind := range chores {
		t.chores.count(kind, 0)
	}
	return t
}

func (t *traffic) deck() []action {
	deck := append(slices.Repeat([]action{t.good}, 9),
		t.goodAndBad, t.stackInOneRequest, t.stackOfRequests, t.textConflict, t.brokenTogether, t.outsidePush, t.redTrunk)
	for i, act := range deck {
		deck[i] = t.unlessCrowded(act)
	}
	// These go ahead in a crowd too, so that the shortest run has them.
	return append(deck, t.revertedByQueue, t.revertedFromOutside, t.hungAndGood, t.killedAndGood)
}

// unlessCrowded goes by the last answer while a gateway gives none.
func (t *traffic) unlessCrowded(act action) action {
	return func(ctx context.Context, r *rand.Rand) error {
		asking, cancel := context.WithTimeout(ctx, trafficPace)
		defer cancel()
		if active, err := pick(r, t.gateways).List(asking, &pb.ListRequest{PageSize: crowd}); err == nil {
			t.crowded.Store(len(active.Requests) == crowd)
		}
		if t.crowded.Load() {
			return nil
		}
		return act(ctx, r)
	}
}

// A change is a branch, and the truth about it.
type change struct {
	branch string
	promises.Submission
}

func (t *traffic) unique() string { return fmt.Sprint("c", t.serial.Add(1)) }

// write makes a branch with a commit for each path, on below or else on trunk.
func (t *traffic) write(ctx context.Context, below *change, paths ...string) (*change, error) {
	return t.writeOn(ctx, t.unique(), below, paths...)
}

// writeOn is write with the branch given, which may be that of below.
func (t *traffic) writeOn(ctx context.Context, branch string, below *change, paths ...string) (*change, error) {
	c, base := &change{branch: branch}, rig.Trunk
	if below != nil {
		base, c.Commits, c.Bad = below.branch, slices.Clone(below.Commits), below.Bad
	}
	commits := make([]rig.Commit, len(paths))
	for i, path := range paths {
		commits[i] = rig.Commit{Branch: c.branch, Message: fmt.Sprintf("Write %s in %s", path, c.branch), Files: map[string]string{path: c.branch + "\n"}}
		c.Bad = c.Bad || slices.Contains([]string{"broken", hungDir, killedDir}, filepath.Dir(path))
	}
	commits[0].Base = "refs/heads/" + base
	if err := t.remote.Import(ctx, commits...); err != nil {
		return nil, err
	}
	ids, err := t.remote.Git(ctx, "rev-list", "--reverse", fmt.Sprint("--max-count=", len(paths)), c.branch, "--")
	for id := range strings.FieldsSeq(ids) {
		c.Commits = append(c.Commits, entity.SHA(id))
	}
	return c, err
}

// newFiles returns one path or two, of which the last is in dir.
func (t *traffic) newFiles(r *rand.Rand, dir string) []string {
	return []string{"good/" + t.unique(), dir + "/" + t.unique()}[r.IntN(2):]
}

// call tries one gateway after another until one is able to answer.
func (t *traffic) call(ctx context.Context, r *rand.Rand, rpc func(context.Context, pb.GatewayClient) error) error {
	var refusal error
	next := r.IntN(len(t.gateways))
	err := persist(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 2*lease)
		defer cancel()
		next++
		err := rpc(ctx, t.gateways[next%len(t.gateways)])
		if code := status.Code(err); code == codes.Unavailable || code == codes.DeadlineExceeded {
			return err
		}
		refusal = err
		return nil
	})
	return errors.Join(err, refusal)
}

// await returns a request once its status is as wanted.
func (t *traffic) await(ctx context.Context, r *rand.Rand, id string, wanted func(entity.Status) bool) (request *pb.Request, _ error) {
	defer t.longestWait.note(id, time.Now())
	err := persist(ctx, func(ctx context.Context) error {
		err := t.call(ctx, r, func(ctx context.Context, gateway pb.GatewayClient) (err error) {
			request, err = gateway.Get(ctx, &pb.GetRequest{Id: id})
			return err
		})
		if err == nil && !wanted(entity.Status(request.Status)) {
			return fmt.Errorf("%s is still %s: %s", id, request.Status, request.Reason)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("waiting for %s: %w%s", id, err, t.lastEvents(ctx, id))
	}
	return request, nil
}

// lastEvents describes the end of a request's history, so that a failure can be understood
// from the run's output alone.
func (t *traffic) lastEvents(ctx context.Context, id string) string {
	const most = 8
	ctx, cancel := context.WithTimeout(ctx, 2*lease)
	defer cancel()
	history, err := t.gateways[0].History(ctx, &pb.HistoryRequest{Id: id})
	if err != nil {
		return fmt.Sprintf("\n\tits history cannot be read: %v", err)
	}
	var lines strings.Builder
	for _, e := range history.Events[max(len(history.Events)-most, 0):] {
		fmt.Fprintf(&lines, "\n\t%s ago, %s: %s", time.Since(e.Request.UpdatedAt.AsTime()).Round(time.Second), e.Request.Status, e.Request.Reason)
	}
	return lines.String()
}

// submit submits a stack as one request.
func (t *traffic) submit(ctx context.Context, r *rand.Rand, stack ...*change) (id string, err error) {
	truth := stack[len(stack)-1].Submission
	if truth.Since, err = t.witness.Now(); err != nil {
		return "", err
	}
	call := &pb.LandRequest{Strategy: pick(r, []string{"rebase", "squash", "merge"}), IdempotencyKey: t.unique()}
	for _, c := range stack {
		call.Changes = append(call.Changes, c.branch)
	}
	var request *pb.Request
	if err := t.call(ctx, r, func(ctx context.Context, gateway pb.GatewayClient) (err error) {
		request, err = gateway.Land(ctx, call)
		return err
	}); err != nil {
		return "", fmt.Errorf("land %s: %w", call.Changes, err)
	}
	t.witness.Accepted(request.Id, truth)
	t.journal.Printf("land %s by %s: %s", call.Changes, call.Strategy, request.Id)
	return request.Id, nil
}

// land submits a stack as one request, and now and then thinks better of it.
func (t *traffic) land(ctx context.Context, r *rand.Rand, stack ...*change) error {
	id, err := t.submit(ctx, r, stack...)
	if err != nil || r.IntN(8) > 0 {
		return err
	}

	sleep(ctx, between(r, 0, 3*time.Second))
	return t.call(ctx, r, func(ctx context.Context, gateway pb.GatewayClient) error {
		answer, err := gateway.Cancel(ctx, &pb.CancelRequest{Id: id})
		t.witness.Cancelled(id, answer.GetVerdict())
		t.journal.Printf("cancel %s: %q, %v", id, answer.GetVerdict(), err)
		return err
	})
}

func (t *traffic) landNew(ctx context.Context, r *rand.Rand, dir string) error {
	c, err := t.write(ctx, nil, t.newFiles(r, dir)...)
	if err != nil {
		return err
	}
	return t.land(ctx, r, c)
}

func (t *traffic) good(ctx context.Context, r *rand.Rand) error { return t.landNew(ctx, r, "good") }

func (t *traffic) goodAndBad(ctx context.Context, r *rand.Rand) error {
	return errors.Join(t.good(ctx, r), t.landNew(ctx, r, "broken"), t.good(ctx, r))
}

// stack makes two changes, one on the other. Either may be broken.
func (t *traffic) stack(ctx context.Context, r *rand.Rand) (lower, upper *change, err error) {
	dirs := []string{"good", "good", "good", "broken"}
	if lower, err = t.write(ctx, nil, t.newFiles(r, pick(r, dirs))...); err != nil {
		return nil, nil, err
	}
	upper, err = t.write(ctx, lower, t.newFiles(r, pick(r, dirs))...)
	return lower, upper, err
}

func (t *traffic) stackInOneRequest(ctx context.Context, r *rand.Rand) error {
	lower, upper, err := t.stack(ctx, r)
	if err != nil {
		return err
	}
	return t.land(ctx, r, lower, upper)
}

func (t *traffic) stackOfRequests(ctx context.Context, r *rand.Rand) error {
	lower, upper, err := t.stack(ctx, r)
	if err != nil {
		return err
	}
	return errors.Join(t.land(ctx, r, lower), t.land(ctx, r, upper))
}

func (t *traffic) textConflict(ctx context.Context, r *rand.Rand) error {
	path := "contested/" + t.unique()
	return t.rivals(ctx, r, path, path)
}

func (t *traffic) brokenTogether(ctx context.Context, r *rand.Rand) error {
	name := t.unique()
	return t.rivals(ctx, r, "left/"+name, "right/"+name)
}

// rivals submits two changes of which only one can land.
func (t *traffic) rivals(ctx context.Context, r *rand.Rand, pathA, pathB string) error {
	a, errA := t.write(ctx, nil, pathA)
	b, errB := t.write(ctx, nil, pathB)
	if err := errors.Join(errA, errB); err != nil {
		return err
	}
	a.Rivals, b.Rivals = b.Commits, a.Commits
	return errors.Join(t.land(ctx, r, a), t.land(ctx, r, b))
}

// push commits to trunk past the queue, with which it may lose a race or two.
func (t *traffic) push(ctx context.Context, path, content string) error {
	commit := rig.Commit{Branch: rig.Trunk, Base: "refs/heads/" + rig.Trunk, Message: "Push " + t.unique(), Files: map[string]string{path: content}}
	t.journal.Printf("outside push: %s is %q", path, content)
	return persist(ctx, func(ctx context.Context) error { return t.remote.Import(ctx, commit) })
}

func (t *traffic) outsidePush(ctx context.Context, _ *rand.Rand) error {
	return t.push(ctx, "outside", t.unique())
}

func (t *traffic) redTrunk(ctx context.Context, r *rand.Rand) error {
	if err := t.push(ctx, "health", "red"); err != nil {
		return err
	}
	sleep(ctx, between(r, time.Second, 6*time.Second))
	return t.push(ctx, "health", "green")
}
