package githubtest

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
)

// A Delivery is one event of a webhook.
type Delivery struct {
	Event string
	Body  []byte
}

// Request returns the delivery as GitHub posts it. With no secret it is unsigned.
func (d Delivery) Request(url, secret string) *http.Request {
	req, _ := http.NewRequest(http.MethodPost, url, bytes.NewReader(d.Body)) //nolint:noctx // a test's own URL, with no context to give
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("X-GitHub-Event", d.Event)
	if secret != "" {
		mac := hmac.New(sha256.New, []byte(secret))
		mac.Write(d.Body)
		req.Header.Set("X-Hub-Signature-256", "sha256="+hex.EncodeToString(mac.Sum(nil)))
	}
	return req
}

// Webhook has what users do from now on delivered to url, or lost if that is empty.
func (r *Repo) Webhook(url, secret string) {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	r.hookURL, r.hookSecret = url, secret
}

// Deliveries returns the event of all that users have done, delivered or not.
func (r *Repo) Deliveries() []Delivery {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	return slices.Clone(r.deliveries)
}

// act makes a user's change, which returns what it adds to the event's payload.
func (p *Pull) act(event, action string, change func() map[string]any) {
	r, s := p.repo, p.repo.server
	req := func() *http.Request {
		s.mu.Lock()
		defer s.mu.Unlock()
		defer s.announce()
		p.updated = now()
		payload := map[string]any{"action": action, "repository": r.toAPI()}
		maps.Copy(payload, change())
		payload["pull_request"] = p.toAPI()
		body, err := json.Marshal(payload)
		require.NoError(s.t, err)
		r.deliveries = append(r.deliveries, Delivery{event, body})
		if r.hookURL == "" {
			return nil
		}
		return Delivery{event, body}.Request(r.hookURL, r.hookSecret)
	}()
	if req != nil {
		forgetest.Deliver(s.t, req)
	}
}
