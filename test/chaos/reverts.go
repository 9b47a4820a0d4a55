package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/test/internal/promises"
	"github.com/submitqueue/submitqueue/test/internal/rig"
)

// A run counts each of these, and fails if one never happened.
const (
	revertByQueue   = "revert by sq revert"
	revertFromGit   = "revert by git revert, pushed from outside"
	revertOfRevert  = "revert of a revert, which is also one of the other two"
	landedAgain     = "resubmission of a landed change"
	landedWithFix   = "resubmission of a landed change with a fix"
	revertedAgain   = "resubmission of a reverted change"
	revertedWithFix = "resubmission of a reverted change with a fix"
	restoredWithFix = "resubmission of a restored change with a fix"
	fleetRestart    = "restart of the fleet with changed build settings"
)

var chores = []string{
	revertByQueue, revertFromGit, revertOfRevert, landedAgain, landedWithFix, revertedAgain, revertedWithFix, restoredWithFix, fleetRestart,
	landedPastHung, killedRejected,
}

func (t *traffic) revertedByQueue(ctx context.Context, r *rand.Rand) error {
	return t.landRevertRestore(ctx, r, true)
}

func (t *traffic) revertedFromOutside(ctx context.Context, r *rand.Rand) error {
	return t.landRevertRestore(ctx, r, false)
}

// landRevertRestore lands a change, reverts it and reverts the revert. After each of
// those it submits the change again. The witness judges how each request ends.
func (t *traffic) landRevertRestore(ctx context.Context, r *rand.Rand, byQueue bool) error {
	paths := t.newFiles(r, "good")
	c, err := t.write(ctx, nil, paths...)
	if err != nil {
		return err
	}
	if landed, err := t.landAndWait(ctx, r, c); !landed {
		return err
	}
	resubmit := func(kind string, withFix bool) (err error) {
		if withFix {
			if c, err = t.fix(ctx, r, c); err != nil {
				return err
			}
		}
		t.chores.count(kind, 1)
		_, err = t.landAndWait(ctx, r, c)
		return err
	}
	if byQueue {
		err = resubmit(landedAgain, false)
	} else {
		err = resubmit(landedWithFix, true)
	}
	if err != nil {
		return err
	}

	reverted, err := t.revert(ctx, r, paths, byQueue)
	if err != nil {
		return err
	}
	// At times the first resubmission races the revert, and then either may come first.
	if r.IntN(3) > 0 {
		err = reverted()
	}
	if err := errors.Join(err, resubmit(revertedAgain, false), reverted(), resubmit(revertedWithFix, true)); err != nil {
		return err
	}

	// git revert makes a commit for each commit, and sq revert takes one from outside at a time.
	restored, err := t.revert(ctx, r, paths, r.IntN(2) == 0 && (byQueue || len(paths) == 1))
	if err != nil {
		return err
	}
	t.chores.count(revertOfRevert, 1)
	return errors.Join(restored(), resubmit(restoredWithFix, false))
}

// fix adds a commit to a change, on the same branch or on a new one that is stacked on it.
func (t *traffic) fix(ctx context.Context, r *rand.Rand, c *change) (*change, error) {
	fixed, err := t.writeOn(ctx, pick(r, []string{c.branch, t.unique()}), c, "good/"+t.unique())
	if err != nil {
		return nil, err
	}
	if fixed.Inherited = c.Inherited; fixed.branch == c.branch {
		return fixed, nil
	}
	// Where commits landed under their own ids, the new branch has merely forked from trunk.
	notOnTrunk, err := t.remote.Git(ctx, "rev-list", rig.Trunk+".."+fixed.branch, "--")
	fixed.Inherited = len(fixed.Commits) - len(strings.Fields(notOnTrunk))
	return fixed, err
}

func (t *traffic) landAndWait(ctx context.Context, r *rand.Rand, c *change) (landed bool, _ error) {
	id, err := t.submit(ctx, r, c)
	if err != nil {
		return false, err
	}
	return t.awaitEnd(ctx, r, id)
}

func (t *traffic) awaitEnd(ctx context.Context, r *rand.Rand, id string) (landed bool, _ error) {
	request, err := t.await(ctx, r, id, entity.Status.Terminal)
	if err != nil {
		return false, err
	}
	t.journal.Printf("%s is %s: %s%s", id, request.Status, request.Reason, request.Commit)
	return entity.Status(request.Status) == entity.Landed, t.witness.Ended(id)
}

// revert undoes the last commit on trunk that touched each path. It returns a function
// that waits until that is done.
func (t *traffic) revert(ctx context.Context, r *rand.Rand, paths []string, byQueue bool) (wait func() error, _ error) {
	var commits []entity.SHA // oldest first
	history, err := t.remote.Git(ctx, append([]string{"rev-list", "--first-parent", "--reverse", rig.Trunk, "--"}, paths...)...)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		last, err := t.remote.Git(ctx, "rev-list", "--first-parent", "-1", rig.Trunk, "--", path)
		if err != nil {
			return nil, err
		}
		commits = append(commits, entity.SHA(last))
	}
	slices.SortFunc(commits, func(a, b entity.SHA) int {
		return strings.Index(history, string(a)) - strings.Index(history, string(b))
	})
	commits = slices.Compact(commits)

	if !byQueue {
		t.chores.count(revertFromGit, 1)
		return func() error { return nil }, t.gitRevert(ctx, commits)
	}
	t.chores.count(revertByQueue, 1)
	id, err := t.sqRevert(ctx, r, commits)
	return func() error {
		_, err := t.awaitEnd(ctx, r, id)
		return err
	}, err
}

// sqRevert asks the queue to revert the commits, which are all that one request landed.
func (t *traffic) sqRevert(ctx context.Context, r *rand.Rand, commits []entity.SHA) (id string, _ error) {
	since, err := t.witness.Now()
	if err != nil {
		return "", err
	}
	var request *pb.Request
	if err := t.call(ctx, r, func(ctx context.Context, gateway pb.GatewayClient) (err error) {
		request, err = gateway.Revert(ctx, &pb.RevertRequest{Commit: string(pick(r, commits))})
		return err
	}); err != nil {
		return "", fmt.Errorf("revert %s: %w", commits, err)
	}
	asked := promises.Submission{Reverts: commits, Since: since}
	t.witness.Accepted(request.Id, asked)
	t.journal.Printf("sq revert %s: %s", commits, request.Id)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.reverts[request.Changes[0].Uri] = asked
	return request.Id, nil
}

// noteRepeatedReverts tells the witness of the requests that came of calls whose answers
// were lost. A revert has no idempotency key, so each try can make a request.
func (t *traffic) noteRepeatedReverts(ctx context.Context) error {
	return persist(ctx, func(ctx context.Context) error {
		requests, err := t.list(ctx, &pb.ListRequest{All: true})
		for _, request := range requests {
			if asked, ok := t.reverts[request.Changes[0].Uri]; ok {
				t.witness.Accepted(request.Id, asked)
			}
		}
		return err
	})
}

// gitRevert runs git revert in a clone and puts the result on trunk, past the queue.
func (t *traffic) gitRevert(ctx context.Context, commits []entity.SHA) error {
	dir, err := os.MkdirTemp(t.dir, "clone-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	clone, branch := rig.Repo(dir), t.unique()
	revert := []string{"-c", "user.name=Test Author", "-c", "user.email=author@example.com", "revert", "--no-edit", "--mainline=1"}
	for _, id := range slices.Backward(commits) {
		revert = append(revert, string(id))
	}
	t.journal.Printf("git revert %s", commits)
	if _, err := clone.Git(ctx, "clone", "--quiet", "--shared", "--no-checkout", "--single-branch", string(t.remote), "."); err != nil {
		return err
	}
	return persist(ctx, func(ctx context.Context) error {
		base, err := t.remote.Git(ctx, "rev-parse", "refs/heads/"+rig.Trunk)
		if err != nil {
			return err
		}
		for _, args := range [][]string{{"reset", "--quiet", "--hard", base}, revert, {"push", "--quiet", "origin", "+HEAD:refs/heads/" + branch}} {
			if _, err := clone.Git(ctx, args...); err != nil {
				return err
			}
		}
		// The witness takes a push to trunk for the queue's. This fails if trunk has moved.
		_, err = t.remote.Git(ctx, "update-ref", "refs/heads/"+rig.Trunk, "refs/heads/"+branch, base)
		return err
	})
}
