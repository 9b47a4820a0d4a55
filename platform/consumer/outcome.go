package consumer

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/disk"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
)

// maxCauseLen keeps an error that quotes a whole log out of the queue's tables.
const maxCauseLen = 4096

// A RetryPolicy paces failed deliveries. A field left zero has its default.
type RetryPolicy struct {
	Attempts   int           // before a dead letter; 5
	Backoff    time.Duration // after the first failure, then doubling; 100 ms
	MaxBackoff time.Duration // 5 s
}

func (p RetryPolicy) withDefaults() RetryPolicy {
	return RetryPolicy{
		Attempts:   cmp.Or(p.Attempts, 5),
		Backoff:    cmp.Or(p.Backoff, 100*time.Millisecond),
		MaxBackoff: cmp.Or(p.MaxBackoff, 5*time.Second),
	}
}

// delay is as long as the message has been failing so far, which doubles it each time.
// It does not go by the number of attempts, because an outage uses none.
func (p RetryPolicy) delay(failingFor time.Duration) time.Duration {
	return min(failingFor+p.Backoff, p.MaxBackoff)
}

// outcome decides what a controller's result means for its message.
func (w *worker) outcome(ctx context.Context, c *messagequeue.Claim, err error) messagequeue.Outcome {
	if err == nil {
		return messagequeue.Outcome{Action: messagequeue.Ack}
	}
	if delay, ok := HoldDelay(err); ok {
		return messagequeue.Outcome{Action: messagequeue.Hold, Delay: delay}
	}
	if ctx.Err() != nil {
		// The controller was interrupted, so its error says nothing about the message.
		return messagequeue.Outcome{Action: messagequeue.Release}
	}
	err = w.classify(err)
	o := messagequeue.Outcome{Action: messagequeue.Retry, Delay: w.Retry.delay(c.FailingFor), Cause: cause(err)}
	exhausted := w.DeadLetterTopic != "" && c.Attempts+1 >= w.Retry.Attempts
	switch {
	case errs.IsOutage(err):
		o.Action = messagequeue.Wait
	case w.NeverGiveUp:
	case errs.IsPermanent(err) || exhausted:
		o.Action, o.Forward = messagequeue.Bury, w.DeadLetterTopic
	}
	return o
}

// classify consults the classifiers until one marks err. A full disk is an outage
// even with no classifier.
func (w *worker) classify(err error) error {
	for _, classify := range w.Classifiers {
		if errs.IsOutage(err) || errs.IsPermanent(err) {
			break
		}
		if marked := classify(err); marked != nil {
			err = marked
		}
	}
	return disk.Classify(err)
}

// cause is err as valid, bounded, non-empty text.
func cause(err error) string {
	text := cmp.Or(err.Error(), "unknown error")
	return strings.ToValidUTF8(text[:min(len(text), maxCauseLen)], "\uFFFD")
}
