package gateway

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

const (
	// paceForEach spaces the updates of a comment by the length of its queue, so that
	// a queue of any length makes about 600 in an hour at most.
	paceForEach = 6 * time.Second
	// mergeGrace is how long a forge gets to see for itself that a head is on trunk.
	mergeGrace = 2 * time.Minute
)

// report brings the pull request of its lane up to date. It comes back for as long
// as the pull request is in the queue, so that its position needs no message.
func (d Deps) report(ctx context.Context, in consumer.Delivery, _ *pb.Nudge) error {
	return d.atDesk(ctx, in, func(k desk) error {
		pull, err := strconv.ParseInt(in.Key, 10, 64)
		if err != nil {
			return err
		}
		thread, err := k.requests.Thread(ctx, k.cfg.Name, pull)
		if err != nil {
			return err
		}
		n, err := k.newsOf(ctx, pull, thread)
		if err != nil || n.Status == "" {
			return err
		}
		told := thread.Told
		err = k.tell(ctx, n, &told)
		if told != thread.Told {
			save := func(_ context.Context, thread *storage.Thread) error { thread.Told = told; return nil }
			if err := k.editThread(ctx, k.cfg.Name, pull, save); err != nil {
				return err
			}
		}
		if err == nil && thread.Refusal != "" && n.Request.Number != 0 {
			return consumer.Hold(k.cfg.Poll) // The refusal is next.
		}
		if _, held := consumer.HoldDelay(err); held || err == nil || ctx.Err() != nil {
			return err
		}
		// Some refusals last, and must not use up the forge's limits while they do.
		in.Logger.Warnw("cannot report to the forge", "error", err)
		return consumer.Hold(max(k.cfg.Poll, min(time.Since(n.at)/8, time.Hour)))
	})
}

// news is a pull request's story as it stands.
type news struct {
	forge.Story
	pull int64
	// at is when it came about.
	at time.Time
	// pace is the least time between two updates on one active request.
	pace time.Duration
}

// newsOf holds a refusal back until the request before it has been seen off.
func (k desk) newsOf(ctx context.Context, pull int64, thread storage.Thread) (news, error) {
	n, err := k.newsOfRequests(ctx, pull, thread)
	if err != nil || thread.Refusal == "" || n.Status != "" && n.Request.Number != thread.Told.Ended {
		return n, err
	}
	return news{Story: forge.Story{Status: entity.Rejected, Reason: thread.Refusal}, pull: pull, at: thread.HeardAt}, nil
}

func (k desk) newsOfRequests(ctx context.Context, pull int64, thread storage.Thread) (news, error) {
	requests, err := k.requestsOf(ctx, k.cfg.Name, thread)
	if err != nil || len(requests) == 0 {
		return news{}, err
	}
	newest := requests[len(requests)-1].Changes
	i := slices.IndexFunc(newest, func(c entity.Change) bool { return k.forge.NumberOf(c) == pull })
	if i < 0 {
		return news{}, nil // The queue has been moved to another repository.
	}
	// What became of an earlier head says nothing of this one.
	current := func(c entity.Change) bool { return c.URI == newest[i].URI }
	r := foremost(slices.DeleteFunc(requests, func(r entity.Request) bool { return !slices.ContainsFunc(r.Changes, current) }))
	i = slices.IndexFunc(r.Changes, current)
	n := news{pull: pull, at: r.UpdatedAt, Story: forge.Story{
		Request: r.ID, Head: r.Changes[i].Head, Status: r.Status, Reason: r.Reason, Commit: r.Commit, Above: len(r.Changes) - 1 - i, Build: r.Build,
	}}
	if r.Build != 0 {
		b, err := k.orchestrator.Build(ctx, entity.BuildID{Queue: k.cfg.Name, Number: r.Build})
		if err != nil && !errors.Is(err, entity.ErrNotFound) {
			return n, err
		}
		n.BuildURL = b.URL
	}
	if r.Status.Terminal() {
		return n, nil
	}
	if r.Status == entity.Accepted || r.Status == entity.Checking {
		n.Reason = "" // It would be out of date long before the next update.
	}
	var active int
	n.Position, active, err = k.requests.Position(ctx, r.ID)
	n.pace = max(k.cfg.Poll, time.Duration(active-1)*paceForEach)
	return n, err
}

// foremost picks the request to tell of: the oldest that has landed or still may,
// or else the newest.
func foremost(requests []entity.Request) entity.Request {
	for _, r := range requests {
		if r.Status == entity.Landed || !r.Status.Terminal() {
			return r
		}
	}
	return requests[len(requests)-1]
}

// tell makes the writes that told lacks, and notes each there.
func (k desk) tell(ctx context.Context, n news, told *storage.Told) error {
	ended := n.Status.Terminal()
	due := ended || told.Request != n.Request.Number || time.Since(told.At).Abs() >= n.pace
	if story := digest(n.Story); due && told.Story != story {
		comment, err := k.forge.Comment(ctx, n.pull, told.Comment, n.Story)
		if err != nil {
			return err
		}
		told.Comment, told.Story, told.Request, told.At = comment, story, n.Request.Number, time.Now().UTC()
	}

	// A status cannot be edited, only added to, so it changes just at the start and
	// the end. A refusal sets none: anyone can cause one.
	status := digest(n.Request)
	if ended {
		status = digest(n.Request, n.Status)
	}
	var statusErr error
	if n.Request.Number != 0 && told.Status != status {
		if statusErr = k.forge.SetStatus(ctx, n.pull, told.Comment, n.Story); statusErr == nil {
			told.Status = status
		}
	}

	if !ended {
		wait := n.pace - time.Since(told.At).Abs()
		if wait <= 0 {
			wait = n.pace
		}
		return cmp.Or(statusErr, consumer.Hold(wait))
	}
	if ending := digest(n.Story, n.at.Unix()); told.Ending != ending {
		if err := k.seeOff(ctx, n); err != nil {
			return cmp.Or(statusErr, err)
		}
		told.Ending = ending
	}
	if statusErr == nil && n.Request.Number != 0 {
		told.Ended = n.Request.Number
	}
	return statusErr
}

// seeOff leaves a pull request ready to be asked for again, or closed if it landed.
func (k desk) seeOff(ctx context.Context, n news) error {
	if n.Status == entity.Landed {
		if err := k.closeLanded(ctx, n); err != nil {
			return err
		}
	}
	return k.forge.Release(ctx, n.pull)
}

func (k desk) closeLanded(ctx context.Context, n news) error {
	pull, err := k.forge.Pull(ctx, n.pull)
	// One that was pushed to since has more to offer than what landed.
	if err != nil || !pull.Open || pull.Head != n.Head {
		return err
	}
	trunk, err := k.forge.Branch(ctx)
	if err != nil {
		return err
	}
	if waited := time.Since(n.at).Abs(); pull.Base == trunk && waited < mergeGrace {
		if kept, err := k.forge.Source.Contains(ctx, n.Commit, n.Head); err != nil {
			return err
		} else if kept {
			// Closed now, it would never show as merged.
			return consumer.Hold(min(k.cfg.Poll, waited+time.Second))
		}
	}
	return k.forge.Close(ctx, n.pull)
}

func digest(parts ...any) string {
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%v", parts)))
}
