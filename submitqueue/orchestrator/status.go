package orchestrator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// updateStatus sets a request's status and reason from what the planner says it waits for.
func (s *step) updateStatus(ctx context.Context, c *planner.Change) error {
	r, err := s.request(ctx, int64(c.ID))
	if err != nil || r.Status.Terminal() || s.handedOver(r.ID.Number) {
		return err
	}
	if r.Status == entity.Building && s.inPush(r.ID.Number) {
		return nil // it is handed over within moments, and the gateway can see the push meanwhile
	}
	if c.Wait.TryOnTrunk {
		s.orderCheck(r)
	}
	before := r.Progress
	r.Status, r.Reason = describe(c.Wait)
	switch {
	case c.Wait.Reason == planner.ForConflict:
		r.Reason, err = s.describeRivals(ctx, c)
	case c.Wait.Reason == planner.ForTrial:
		r.Reason, err = s.afterFailure(ctx, c.Wait.Build, r.Reason)
	case c.Wait.Reason == planner.ForResume && s.queue.Pause == nil:
		r.Reason = "it has passed, and lands once trunk has been built, since the forge has merged something that was not"
	case c.Wait.Failure != 0 && slices.Contains(makingSure, c.Wait.Reason):
		r.Reason, err = s.afterFailure(ctx, c.Wait.Failure, "making sure that this request is the cause: "+r.Reason)
	}
	if below := c.Wait.FrozenBelow; below != 0 {
		r.Reason = fmt.Sprintf("the freeze holds this hotfix, because it is stacked on %s, which is not one; "+
			"make that a hotfix too, or rebase this onto trunk; %s", s.requestID(int64(below)), r.Reason)
	}
	if c.Wait.Overran {
		r.Reason += "; it is taking far longer than usual, so other requests are built without it"
	}
	if err != nil {
		return err
	}
	if r.Build = cmp.Or(int64(c.Wait.Build), r.Build); r.Progress == before {
		return nil
	}
	return s.save(ctx, r)
}

// makingSure lists what a request may wait for between its first failure alone and its verdict.
var makingSure = []planner.WaitReason{planner.ForRetry, planner.ForControl, planner.ForTrunkCheck, planner.ForVerdict}

// afterFailure returns a reason that first tells the author what has failed, and then what comes next.
func (s *step) afterFailure(ctx context.Context, failed planner.BuildID, next string) (string, error) {
	b, err := s.build(ctx, int64(failed))
	if err != nil {
		return next, ignorePruned(err)
	}
	return describeFailure(b) + "; " + next, nil
}

func describeFailure(b entity.Build) string {
	if b.CutShort {
		return fmt.Sprintf("build %d was cut short (%s)", b.ID.Number, b.Summary)
	}
	return fmt.Sprintf("build %d failed (%s)", b.ID.Number, b.Summary)
}

func describe(wait planner.Wait) (entity.Status, string) {
	build := fmt.Sprintf("build %d", wait.Build)
	switch wait.Reason {
	case planner.ForBuild:
		return entity.Building, build + " is running"
	case planner.ForRetry:
		return entity.Building, build + " tries it again"
	case planner.ForControl:
		return entity.Building, "it is tried again once a build without it has passed"
	case planner.ForOthers:
		return entity.Building, build + " passed; waiting for the requests ahead of it"
	case planner.ForVerdict:
		if wait.Failure != 0 {
			return entity.Building, "waiting for other builds"
		}
		return entity.Building, build + " failed; finding out whose fault that was"
	case planner.ForTrunkCheck:
		return entity.Building, "checking that trunk is green"
	case planner.ForPush:
		return entity.Building, "it has passed, and is about to land"
	case planner.ForConflict:
		return entity.Queued, "" // describeRivals has the reason
	case planner.ForTrial:
		return entity.Building, "building the request alone, to see whether it is the cause"
	case planner.ForGreenTrunk:
		return entity.Queued, "trunk is red: it fails with no change applied (" + build + "), so nothing is rejected until it is fixed"
	case planner.ForResume:
		return entity.Queued, "it has passed, and lands when the queue is resumed"
	case planner.ForUnfreeze:
		return entity.Queued, "it has passed, and lands when the freeze ends"
	default:
		return entity.Queued, "waiting for its turn to be built"
	}
}

// describeRivals returns the reason of a change that could not be applied on top of the
// requests ahead of it. It names those that the merger's reason names, or else all of them.
func (s *step) describeRivals(ctx context.Context, c *planner.Change) (string, error) {
	b, err := s.build(ctx, int64(c.Wait.Build))
	if err != nil {
		return "", err
	}
	at := slices.Index(b.Requests, int64(c.ID))
	if b.Fault == nil || b.Fault.Request != int64(c.ID) || at < 1 {
		return fmt.Sprintf("build %d could not be made; finding out whose fault that was", b.ID.Number), nil
	}
	words := strings.FieldsFunc(b.Fault.Reason, func(r rune) bool { return strings.ContainsRune(" ,;:()'", r) })
	rivals := slices.DeleteFunc(slices.Clone(b.Requests[:at]), func(n int64) bool { return !slices.Contains(words, s.requestID(n).String()) })
	if len(rivals) == 0 {
		rivals = b.Requests[:at]
	}
	requests, err := readRequests(ctx, s.store, s.name, rivals)
	if err != nil {
		return "", err
	}
	var pending []int64
	for _, rival := range requests {
		if !rival.Status.Terminal() {
			pending = append(pending, rival.ID.Number)
		}
	}
	if len(pending) == 0 {
		return "it did not apply on top of " + s.nameRequests(rivals, "or") + ", which has since landed", nil
	}
	return "it does not apply on top of " + s.nameRequests(pending, "or") + "; waiting to see whether that lands", nil
}

// nameRequests lists the ids of the first few requests, as in "main/1, main/2 and 7 more".
func (s *step) nameRequests(numbers []int64, conjunction string) string {
	const most = 10
	names := wire.Map(numbers[:min(len(numbers), most)], func(n int64) string { return s.requestID(n).String() })
	if len(numbers) > most {
		names = append(names, fmt.Sprintf("%d more", len(numbers)-most))
	}
	last := len(names) - 1
	if last == 0 {
		return names[0]
	}
	return strings.Join(names[:last], ", ") + " " + conjunction + " " + names[last]
}
