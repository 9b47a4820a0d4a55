package pulls

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

const (
	// intervalPerRequest is the wait between updates of a comment, for each other active
	// request. A queue of any length then makes at most about 600 updates an hour.
	intervalPerRequest = 6 * time.Second
)

// Report updates the comment and status of the pull request whose number is the
// delivery's key. It holds its message and runs again for as long as the request is
// active, so a change of position in the queue needs no new message.
func (h Handler) Report(ctx context.Context, in consumer.Delivery) error {
	return h.withQueue(ctx, in.Partition, func(q queueHandler) error {
		pull, err := strconv.ParseInt(in.Key, 10, 64)
		if err != nil {
			return err
		}
		record, err := q.Requests.PullRecord(ctx, q.cfg.Name, pull)
		if err != nil {
			return err
		}
		u, err := q.nextUpdate(ctx, pull, record)
		if u.pull = pull; err == nil {
			err = q.addTryStatus(ctx, &u, record)
		}
		if err != nil || u.PullStatus == (forge.PullStatus{}) {
			return err
		}
		reported := record.LastReported
		err = q.writeUpdate(ctx, u, &reported)
		if reported != record.LastReported {
			save := func(_ context.Context, record *storage.PullRecord) error { record.LastReported = reported; return nil }
			if err := q.editRecord(ctx, q.cfg.Name, pull, save); err != nil {
				return err
			}
		}
		if _, held := consumer.HoldDelay(err); held || err == nil || ctx.Err() != nil {
			return err
		}
		// The forge may go on refusing this write for a long time. Retry less often as the
		// update gets older, so as not to use up the rate limit.
		in.Logger.Warnw("cannot report to the forge", "error", err)
		return consumer.Hold(max(q.cfg.Poll, min(time.Since(u.at)/8, time.Hour)))
	})
}

// An update is what a pull request should show now.
type update struct {
	forge.PullStatus
	pull int64
	// at is when the request last changed, or when a refused order was given, if that is later.
	at time.Time
	// interval is the least time between two edits of the comment while the request is
	// active.
	interval time.Duration
}

// nextUpdate returns what to write next. A pull request has only one comment, and anyone can
// give an order, so a refusal is added to what the comment says of a request, and never replaces it.
func (q queueHandler) nextUpdate(ctx context.Context, pull int64, record storage.PullRecord) (update, error) {
	u, err := q.requestUpdate(ctx, pull, record)
	switch {
	case err != nil || record.Refusal == "":
	case u.Status == "":
		u = update{PullStatus: forge.PullStatus{Status: entity.Rejected, Reason: record.Refusal}, pull: pull, at: record.LastOrderAt}
	default:
		u.Refusal, u.at = record.Refusal, later(u.at, record.LastOrderAt)
	}
	return u, err
}

// requestUpdate describes the request for the pull request's latest submitted head.
// The update is empty if there is none.
func (q queueHandler) requestUpdate(ctx context.Context, pull int64, record storage.PullRecord) (update, error) {
	requests, err := q.requestsOf(ctx, q.cfg.Name, record)
	if err != nil || len(requests) == 0 {
		return update{}, err
	}
	newest := requests[len(requests)-1].Changes
	i := slices.IndexFunc(newest, func(c entity.Change) bool { return q.forge.NumberOf(c) == pull })
	if i < 0 {
		return update{}, nil // The queue has been moved to another repository.
	}
	// What became of an earlier head says nothing of this one.
	current := func(c entity.Change) bool { return c.URI == newest[i].URI }
	r := requestToReport(slices.DeleteFunc(requests, func(r entity.Request) bool { return !slices.ContainsFunc(r.Changes, current) }))
	i = slices.IndexFunc(r.Changes, current)
	u := update{pull: pull, at: r.UpdatedAt, PullStatus: forge.PullStatus{
		Request: r.ID, Head: r.Changes[i].Head, Status: r.Status, Reason: r.Reason, Commit: r.Commit, Above: len(r.Changes) - 1 - i, Build: r.Build,
		RequestURL: q.cfg.Console.Request(r.ID),
	}}
	if u.BuildURL, err = q.buildURL(ctx, r.Build); err != nil || r.Status.Terminal() {
		return u, err
	}
	if r.Status == entity.Accepted || r.Status == entity.Checking {
		u.Reason = "" // It would be out of date long before the next update.
	}
	state, err := q.Storage.Orchestrator().Queue(ctx, q.cfg.Name)
	if err != nil {
		return u, err
	}
	if f := state.Freezes.At(q.cfg.Freezes, time.Now()); f != nil && !r.Hotfix && r.Status != entity.Landing {
		u.Freeze = wire.Text("the queue is " + f.String())
	}
	u.Hotfix = r.Hotfix
	var active int
	u.Position, active, err = q.Requests.Position(ctx, r.ID)
	if r.Status == entity.Waiting {
		u.Position = 0 // It has none, and a change of it must not cause an edit.
	}
	u.interval = max(q.cfg.Poll, time.Duration(active-1)*intervalPerRequest)
	return u, err
}

// buildURL returns the page of a build, or "" if it has none, has been pruned, or is 0.
func (q queueHandler) buildURL(ctx context.Context, number int64) (string, error) {
	if number == 0 {
		return "", nil
	}
	b, err := q.Storage.Orchestrator().Build(ctx, entity.BuildID{Queue: q.cfg.Name, Number: number})
	if errors.Is(err, entity.ErrNotFound) {
		return "", nil
	}
	return b.URL, err
}

// requestToReport picks the oldest request that has landed or still may, or else the
// newest. If that was cancelled with one beneath it that failed, the failure says more.
func requestToReport(requests []entity.Request) entity.Request {
	for _, r := range requests {
		if r.Status == entity.Landed || !r.Status.Terminal() {
			return r
		}
	}
	newest := requests[len(requests)-1]
	if i := slices.IndexFunc(requests, func(r entity.Request) bool { return r.Status != entity.Cancelled }); i >= 0 && newest.Status == entity.Cancelled {
		return requests[i]
	}
	return newest
}

// writeUpdate writes the parts of an update that the forge does not have yet. It
// records each successful write in reported, even if it then returns an error, so that
// a retry does not repeat it.
func (q queueHandler) writeUpdate(ctx context.Context, u update, reported *storage.Reported) error {
	ended := u.Status.Terminal()
	waiting := u.Status == entity.Waiting
	notice := digest(u.Freeze, u.Hotfix, u.Refusal, u.Try)
	due := ended || reported.Request != u.Request.Number || reported.Waiting != waiting || reported.Notice != notice ||
		time.Since(reported.At).Abs() >= u.interval
	if content := digest(u.PullStatus); due && reported.Content != content {
		comment, err := q.comment(ctx, u, reported)
		if err != nil {
			return err
		}
		reported.Comment, reported.Content, reported.Request, reported.At = comment, content, u.Request.Number, time.Now().UTC()
		reported.Waiting, reported.Notice = waiting, notice
	}
	if u.Status == "" {
		return nil // There is only a try.
	}
	u.Try = forge.TryStatus{}

	// A forge keeps every status that is set, so the queue sets one only at a request's
	// start and end. A refusal sets none, since anyone can cause a refusal.
	status := digest(u.Request)
	if ended {
		status = digest(u.Request, u.Status)
	}
	var statusErr error
	if u.Request.Number != 0 && reported.Status != status {
		if statusErr = q.forge.SetStatus(ctx, u.pull, reported.Comment, u.PullStatus); statusErr == nil {
			reported.Status = status
		}
	}

	if !ended {
		wait := u.interval - time.Since(reported.At).Abs()
		if wait <= 0 {
			wait = u.interval
		}
		return cmp.Or(statusErr, consumer.Hold(wait))
	}
	if ending := digest(u.PullStatus, u.at.Unix()); reported.Ending != ending {
		if err := q.finishPull(ctx, u, reported.Comment); err != nil {
			return cmp.Or(statusErr, err)
		}
		reported.Ending = ending
	}
	return statusErr
}

// comment writes the comment. Until its request ends, a fork's names the CI definitions that it edits.
func (q queueHandler) comment(ctx context.Context, u update, reported *storage.Reported) (int64, error) {
	if u.Status.Terminal() || u.Status == "" {
		reported.CIEdits = ""
	} else if reported.Request != u.Request.Number {
		pull, err := q.forge.Pull(ctx, u.pull)
		if reported.CIEdits = ""; err == nil && pull.Branch == "" {
			reported.CIEdits, err = q.forge.CIEdits(ctx, u.Head)
		}
		if err != nil {
			return 0, err
		}
	}
	u.CIEdits = reported.CIEdits
	return q.forge.Comment(ctx, u.pull, reported.Comment, u.PullStatus)
}

// finishPull concludes the pull request if it has landed. It then removes the label, so
// that a user can add it again.
func (q queueHandler) finishPull(ctx context.Context, u update, comment int64) error {
	if u.Status == entity.Landed {
		if err := q.concludeLanded(ctx, u, comment); err != nil {
			return err
		}
	}
	return q.forge.Release(ctx, u.pull)
}

func digest(parts ...any) string {
	return fmt.Sprintf("%.12x", sha256.Sum256(fmt.Appendf(nil, "%v", parts)))
}
