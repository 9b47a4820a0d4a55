package github

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/submitqueue/submitqueue/platform/errs"
)

const (
	// maxConcurrent leaves most of GitHub's 100 to a fleet's other processes.
	maxConcurrent  = 16
	cachedAnswers  = 4096
	maxAnswerBytes = 32 << 20
)

// An answer is a whole response.
type answer struct {
	status int
	header http.Header
	body   []byte
}

// A transport makes the calls of one credential.
type transport struct {
	root    *url.URL
	network http.RoundTripper
	// token is nil if requests come with their own authorization.
	token  func(context.Context) (string, error)
	budget *budget
	slots  chan struct{}
	// cache has the last answer to each GET. The call is still made, with that answer's ETag,
	// because GitHub's hourly limit does not count an answer of "not modified".
	cache *lru.Cache[string, answer]
}

func newTransport(root *url.URL, network http.RoundTripper, token func(context.Context) (string, error)) *transport {
	cache, _ := lru.New[string, answer](cachedAnswers) // Only a size below one is an error.
	return &transport{root: root, network: network, token: token, budget: newBudget(), slots: make(chan struct{}, maxConcurrent), cache: cache}
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Scheme != t.root.Scheme || req.URL.Host != t.root.Host {
		// A redirect to a download must not carry the credential.
		return t.network.RoundTrip(req)
	}
	a, err := t.call(req.Clone(req.Context()))
	if err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, errs.Outage(err)
	}
	return &http.Response{
		StatusCode: a.status, Status: fmt.Sprint(a.status, " ", http.StatusText(a.status)), Header: a.header.Clone(),
		Body: io.NopCloser(bytes.NewReader(a.body)), ContentLength: int64(len(a.body)), Request: req,
	}, nil
}

func (t *transport) call(req *http.Request) (answer, error) {
	if t.token != nil {
		token, err := t.token(req.Context())
		if err != nil {
			return answer{}, err
		}
		req.Header.Set("Authorization", "Bearer "+token)
	}
	key := req.Method + " " + req.Header.Get("Accept") + " " + req.URL.String()
	cached, conditional := t.cache.Get(key)
	if conditional {
		req.Header.Set("If-None-Match", cached.header.Get("ETag"))
	}
	a, err := t.send(req)
	if err != nil {
		return a, err
	}
	refused := refusalIn(a, req)
	t.budget.learn(a, refused)
	switch {
	case refused != nil:
		return a, refused
	case conditional && a.status == http.StatusNotModified:
		return cached, nil
	case req.Method == http.MethodGet && a.status == http.StatusOK && a.header.Get("ETag") != "" && !mayGrow(a, req):
		t.cache.Add(key, a)
	}
	return a, nil
}

// mayGrow reports whether a is a full last page. Its ETag covers only its body, so
// "not modified" would hide that another page has come to follow it.
func mayGrow(a answer, req *http.Request) bool {
	var items []json.RawMessage
	return !strings.Contains(a.header.Get("Link"), `rel="next"`) && json.Unmarshal(a.body, &items) == nil &&
		fmt.Sprint(len(items)) == cmp.Or(req.URL.Query().Get("per_page"), "30")
}

func (t *transport) send(req *http.Request) (answer, error) {
	select {
	case t.slots <- struct{}{}:
		defer func() { <-t.slots }()
	case <-req.Context().Done():
		return answer{}, context.Cause(req.Context())
	}
	if err := t.budget.spend(req); err != nil {
		return answer{}, err
	}
	resp, err := t.network.RoundTrip(req)
	if err != nil {
		return answer{}, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxAnswerBytes))
	return answer{resp.StatusCode, resp.Header, body}, err
}

func refusalIn(a answer, req *http.Request) *refusal {
	if a.status != http.StatusUnauthorized && a.status != http.StatusForbidden &&
		a.status != http.StatusTooManyRequests && a.status < http.StatusInternalServerError {
		return nil
	}
	var body struct{ Message string }
	_ = json.Unmarshal(a.body, &body) // A proxy's page has no message.
	_, secret, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	message := strings.ReplaceAll(cmp.Or(body.Message, http.StatusText(a.status)), secret, "***")
	return &refusal{a.status, fmt.Sprintf("%.300s", message)}
}
