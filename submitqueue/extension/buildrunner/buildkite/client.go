package buildkite

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	api "github.com/buildkite/go-buildkite/v4"

	"github.com/submitqueue/submitqueue/platform/errs"
)

// ClientConfig says how to reach Buildkite.
type ClientConfig struct {
	Token string
	// URL is that of the REST API, without /v2. The default is Buildkite's own.
	URL string
	// Transport may be nil, for the usual one.
	Transport http.RoundTripper
}

// NewClient returns a client that keeps within Buildkite's rate limits. Runners
// with the same token should share one.
func NewClient(c ClientConfig) (*api.Client, error) {
	t := &transport{next: cmp.Or(c.Transport, http.DefaultTransport), token: c.Token, turn: make(chan pause, 1)}
	t.turn <- pause{}
	return api.NewClient(
		api.WithBaseURL(cmp.Or(c.URL, api.DefaultBaseURL)), api.WithTokenAuth(c.Token), api.WithHTTPClient(&http.Client{Transport: t}))
}

// Status returns the HTTP status with which Buildkite refused a call, or 0.
func Status(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	return 0
}

type refusal struct {
	status int
	words  string
}

func (r *refusal) Error() string {
	return fmt.Sprintf("Buildkite answered %d: %.300s", r.status, r.words)
}

const (
	callPatience = time.Minute
	maxBackoff   = time.Minute
	maxBodyBytes = 64 << 20
)

// A transport makes one call at a time, and none during a pause. It turns each
// refusal into an error, because the client would otherwise retry a 429 by
// itself, sooner than it is told to and even after its context has ended.
type transport struct {
	next  http.RoundTripper
	token string
	// turn holds the current pause. A call takes it out, which keeps other calls waiting.
	turn chan pause
}

type pause struct {
	until time.Time
	// cause is the outage behind the pause, and nil if the pause only keeps within the rate limit.
	cause   error
	backoff time.Duration
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	var p pause
	select {
	case p = <-t.turn:
		defer func() { t.turn <- p }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if wait := time.Until(p.until); wait > 0 {
		if p.cause != nil {
			return nil, p.cause
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}

	response, header, err := t.call(req)
	switch status := Status(err); {
	case err != nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case err == nil || status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusUnprocessableEntity:
		p = pause{until: time.Now().Add(toldToWait(header))}
		return response, err
	default:
		// This includes a bad token, which is no change's fault and which an operator can replace.
		p.cause, p.backoff = errs.Outage(err), min(max(2*p.backoff, time.Second), maxBackoff)
		p.until = time.Now().Add(max(p.backoff, toldToWait(header)))
		return nil, p.cause
	}
}

// call reads the whole answer, so that a broken connection shows as an outage.
func (t *transport) call(req *http.Request) (*http.Response, http.Header, error) {
	ctx, cancel := context.WithTimeout(req.Context(), callPatience)
	defer cancel()
	response, err := t.next.RoundTrip(req.WithContext(ctx))
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxBodyBytes))
	if err != nil {
		return nil, nil, err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		var answer struct{ Message string }
		_ = json.Unmarshal(body, &answer) // a proxy's page has no message
		words := strings.ReplaceAll(cmp.Or(answer.Message, http.StatusText(response.StatusCode)), t.token, "***")
		return nil, response.Header, &refusal{response.StatusCode, words}
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, response.Header, nil
}

// toldToWait returns the time until a limit is reset, once all but a fifth of it
// is spent. That fifth is left for whoever else shares the limit.
func toldToWait(header http.Header) time.Duration {
	number := func(name string) int {
		n, _ := strconv.Atoi(header.Get(name)) // 0 if it is absent
		return n
	}
	seconds := number("Retry-After")
	for _, scope := range []string{"RateLimit-", "RateLimit-User-"} {
		if number(scope+"Remaining") <= number(scope+"Limit")/5 {
			seconds = max(seconds, number(scope+"Reset"))
		}
	}
	return min(time.Duration(seconds)*time.Second, time.Hour)
}
