package upstream

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
)

const cachedAnswers = 4096

// An answer is a whole response.
type answer struct {
	status int
	header http.Header
	body   []byte
}

// A Transport makes the calls of one credential. Services count their limits by credential,
// so all its users in a process should share one. It is safe for concurrent use.
type Transport struct {
	config   Config
	budget   *budget
	troubles *troubles
	slots    chan struct{}
	// cache has the last answer to each GET, if calls are conditional.
	cache *lru.Cache[string, answer]
}

// New returns a transport.
func New(c Config) *Transport {
	c.Network = cmp.Or(c.Network, http.DefaultTransport)
	c.Timeout, c.MaxBytes = cmp.Or(c.Timeout, 30*time.Second), cmp.Or(c.MaxBytes, 32<<20)
	cache, _ := lru.New[string, answer](cachedAnswers) // Only a size below one is an error.
	return &Transport{
		config: c, budget: newBudget(c), troubles: newTroubles(c.Service), cache: cache,
		slots: make(chan struct{}, cmp.Or(c.Concurrency, 16)),
	}
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if !t.serves(req.URL) {
		return t.download(req)
	}
	join(req.Context(), t.troubles)
	a, err := t.call(req.Clone(req.Context()))
	if err == nil && t.config.Repository != nil {
		err = t.checkAccess(req, a.status)
	}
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

// NoteWithheld is for a service that answers 200 but leaves out what the credential may not see,
// which only its client can tell. The reading, such as "reading the rules of acme/app", is
// reported as [Forbidden] until it is noted with a nil error. No call is held back for it.
func (t *Transport) NoteWithheld(reading string, err error) { t.troubles.noteWithheld(reading, err) }

func (t *Transport) serves(u *url.URL) bool {
	return u.Scheme == t.config.Root.Scheme && strings.EqualFold(u.Host, t.config.Root.Host)
}

// checkAccess returns a refusal if the status is 404 because the credential cannot see the
// repository that req is about.
func (t *Transport) checkAccess(req *http.Request, status int) error {
	match := t.config.Repository.FindStringSubmatch(req.URL.EscapedPath())
	if match == nil {
		return nil
	}
	// What EscapedPath returns can always be unescaped.
	path, _ := url.PathUnescape(match[0])
	name, _ := url.PathUnescape(match[1])
	if status == http.StatusNotFound && path != req.URL.Path {
		ask := http.Request{Method: http.MethodGet, URL: req.URL.ResolveReference(&url.URL{Path: path, RawPath: match[0]}), Header: req.Header.Clone()}
		repository, err := t.call(ask.WithContext(req.Context()))
		if err != nil {
			return err
		}
		status = repository.status
	}
	if status != http.StatusNotFound {
		t.troubles.seen(name)
		return nil
	}
	refused := &Refusal{Service: t.config.Service, Status: status, Kind: NoAccess, Message: "the credential cannot see " + name}
	t.troubles.hide(name, refused)
	return refused
}

// download follows a redirect to another host, with none of the headers that could hold a
// credential. The answer is streamed, and the caller must bound its size.
func (t *Transport) download(req *http.Request) (*http.Response, error) {
	bare := req.Clone(req.Context())
	bare.Header = http.Header{"User-Agent": req.Header["User-Agent"]}
	response, err := t.config.Network.RoundTrip(bare)
	return response, errs.Outage(err)
}

func (t *Transport) call(req *http.Request) (answer, error) {
	if t.config.Token != nil {
		token, err := t.config.Token(req.Context())
		if err != nil {
			if !errs.IsOutage(err) {
				t.troubles.note(Revoked, err, 0)
			}
			return answer{}, err
		}
		req.Header.Set("Authorization", "Bearer "+token)
	}
	if !t.config.Conditional || req.Method != http.MethodGet {
		return t.send(req)
	}
	key := req.Header.Get("Accept") + " " + req.URL.String()
	cached, known := t.cache.Get(key)
	if known {
		req.Header.Set("If-None-Match", cached.header.Get("ETag"))
	}
	a, err := t.send(req)
	switch {
	case err != nil:
	case known && a.status == http.StatusNotModified:
		return cached, nil
	case a.status == http.StatusOK && a.header.Get("ETag") != "" && isJSON(a) && !mayGrow(a, req):
		t.cache.Add(key, a)
	}
	return a, err
}

func isJSON(a answer) bool { return strings.Contains(a.header.Get("Content-Type"), "json") }

// mayGrow reports whether a is a full last page. Its ETag covers only its body, so
// "not modified" would hide that another page has come to follow it.
func mayGrow(a answer, req *http.Request) bool {
	var items []json.RawMessage
	return !strings.Contains(a.header.Get("Link"), `rel="next"`) && json.Unmarshal(a.body, &items) == nil &&
		fmt.Sprint(len(items)) == cmp.Or(req.URL.Query().Get("per_page"), "30")
}

// send makes a call if it may be made, and learns from how it went.
func (t *Transport) send(req *http.Request) (answer, error) {
	ctx := req.Context()
	select {
	case t.slots <- struct{}{}:
		defer func() { <-t.slots }()
	case <-ctx.Done():
		return answer{}, context.Cause(ctx)
	}
	if err := t.admit(req); err != nil {
		return answer{}, err
	}
	began := time.Now()
	a, err := t.exchange(req)
	if err != nil {
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); !tooLarge && ctx.Err() == nil {
			t.troubles.note(Down, fmt.Errorf("a call to %s failed: %w", t.config.Service, err), 0)
		}
		return a, err
	}
	refused := t.refusalIn(a, req)
	wait := t.budget.learn(req, a, refused)
	switch {
	case refused == nil:
		t.troubles.answered(req, began)
		return a, nil
	case refused.Kind == Forbidden:
		return a, t.troubles.forbid(req, refused)
	}
	t.troubles.note(refused.Kind, refused, wait)
	return a, refused
}

// admit returns once a call may be made, or says why it may not.
func (t *Transport) admit(req *http.Request) error {
	if err := t.troubles.stillForbidden(req); err != nil {
		return err
	}
	for {
		held := t.budget.spend(req)
		if held == nil {
			return nil
		}
		wait := time.Until(held.until)
		if held.afterRefusal || wait > t.config.Patience {
			// A limit that is renewed every minute is reached in any busy spell.
			if !held.afterRefusal && wait > time.Minute && req.Context().Value(deferrableKey{}) == nil {
				t.troubles.note(RateLimited, held, wait)
			}
			return held
		}
		if err := lifecycle.Sleep(req.Context(), wait); err != nil {
			return err
		}
	}
}

// exchange reads the whole answer, so that a broken connection shows as an outage.
func (t *Transport) exchange(req *http.Request) (answer, error) {
	ctx, cancel := context.WithTimeout(req.Context(), t.config.Timeout)
	defer cancel()
	response, err := t.config.Network.RoundTrip(req.WithContext(ctx))
	if err != nil {
		return answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, t.config.MaxBytes))
	if response.StatusCode >= http.StatusBadRequest {
		body = hideCredentials(body, req)
	}
	return answer{response.StatusCode, response.Header, body}, err
}

// hideCredentials is for a service that quotes the token which it does not accept.
func hideCredentials(body []byte, req *http.Request) []byte {
	_, token, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	for _, secret := range []string{token, req.Header.Get("Private-Token")} {
		if secret != "" {
			body = bytes.ReplaceAll(body, []byte(secret), []byte("***"))
		}
	}
	return body
}

func (t *Transport) refusalIn(a answer, req *http.Request) (refused *Refusal) {
	switch {
	case a.status == http.StatusOK && t.config.RefusalIn != nil:
		refused = t.config.RefusalIn(a.body)
	case a.status == http.StatusUnauthorized, a.status == http.StatusForbidden, a.status == http.StatusTooManyRequests,
		a.status >= http.StatusInternalServerError, t.misdirects(a, req):
		var body struct{ Message string }
		_ = json.Unmarshal(a.body, &body) // A proxy's page has no message.
		refused = &Refusal{Status: a.status, Message: cmp.Or(body.Message, http.StatusText(a.status))}
	}
	if refused != nil {
		refused.Service, refused.Message = t.config.Service, fmt.Sprintf("%.300s", refused.Message)
	}
	return refused
}

// misdirects reports whether a redirects a write in a way that would turn it into a read, or
// would send its body to another host.
func (t *Transport) misdirects(a answer, req *http.Request) bool {
	if a.status/100 != 3 || req.Method == http.MethodGet || req.Method == http.MethodHead {
		return false
	}
	to, err := req.URL.Parse(a.header.Get("Location"))
	return err != nil || !t.serves(to) || a.status != http.StatusTemporaryRedirect && a.status != http.StatusPermanentRedirect
}
