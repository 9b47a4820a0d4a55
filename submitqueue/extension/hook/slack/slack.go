// Package slack posts each event as a chat message, to an incoming webhook of Slack or Mattermost.
//
// The two read different parts of one payload. Slack shows its blocks, and uses its text only
// for notifications. Mattermost shows the text, as Markdown. In both, what users wrote stays
// text: it makes no link, has no formatting and mentions nobody.
package slack

import (
	"context"
	"encoding/json"
	"time"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook/internal/poster"
)

// Config says where to post.
type Config struct {
	// URL is a secret, so no error repeats it.
	URL string
	// Timeout bounds one attempt. The default is 10 seconds.
	Timeout time.Duration
}

// A Hook posts to one channel.
type Hook struct{ poster poster.Poster }

// New checks c, and does not touch the network.
func New(c Config) (*Hook, error) {
	p, err := poster.New(c.URL, c.Timeout)
	if err != nil {
		return nil, err
	}
	return &Hook{p}, nil
}

// UsualTypes are the events that somebody has to act on, and trunk's recovery. A channel that
// hears of every landing is soon muted.
func UsualTypes() []hook.Type {
	return []hook.Type{hook.RequestRejected, hook.RequestErrored, hook.TrunkRed, hook.TrunkCulprit, hook.TrunkGreen}
}

// Deliver succeeds if the chat service has taken the message.
func (h *Hook) Deliver(ctx context.Context, e hook.Event) error {
	body, err := json.Marshal(describe(e).payload())
	if err != nil {
		return errs.Permanent(err)
	}
	return h.poster.Post(ctx, body, nil)
}
