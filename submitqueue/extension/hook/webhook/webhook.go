// Package webhook posts each event as JSON, signed as the Standard Webhooks
// specification lays down.
package webhook

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook/internal/poster"
)

const minKeyBytes = 16

// Config says where to post.
type Config struct {
	// URL may itself be a secret, so no error repeats it.
	URL string
	// Secret is the signing key: "whsec_" and base64, or else any text.
	Secret string
	// Timeout bounds one attempt. The default is 10 seconds.
	Timeout time.Duration
}

// A Hook posts to one URL.
type Hook struct {
	poster poster.Poster
	key    []byte
}

// New checks c, and does not touch the network.
func New(c Config) (*Hook, error) {
	p, err := poster.New(c.URL, c.Timeout)
	if err != nil {
		return nil, err
	}
	key := []byte(c.Secret)
	if encoded, ok := strings.CutPrefix(c.Secret, "whsec_"); ok {
		if key, err = base64.StdEncoding.DecodeString(encoded); err != nil {
			return nil, errors.New("a hook's secret that starts with whsec_ must go on in base64")
		}
	}
	if len(key) < minKeyBytes {
		return nil, fmt.Errorf("a hook's secret needs at least %d bytes; `openssl rand -hex 24` makes one", minKeyBytes)
	}
	return &Hook{p, key}, nil
}

// Deliver succeeds if the receiver answers 2xx.
func (h *Hook) Deliver(ctx context.Context, e hook.Event) error {
	body, err := json.Marshal(e)
	if err != nil {
		return errs.Permanent(err)
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	mac := hmac.New(sha256.New, h.key)
	fmt.Fprintf(mac, "%s.%s.%s", e.ID, now, body)
	return h.poster.Post(ctx, body, http.Header{
		"Webhook-Id":        {e.ID},
		"Webhook-Timestamp": {now},
		"Webhook-Signature": {"v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))},
	})
}
