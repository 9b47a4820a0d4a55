package gitea

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/upstream"
)

// AccountConfig says where the server is, and who calls it.
type AccountConfig struct {
	// URL is the address that browsers use.
	URL string
	// Token needs the scopes write:repository, write:issue and read:user.
	Token string
	// Transport defaults to [http.DefaultTransport].
	Transport http.RoundTripper
}

// An Account is one token on one server. All of its users in a process should share it, so
// that they back off together when the server is in trouble.
type Account struct {
	site  *url.URL
	token string
	http  *http.Client
	login atomic.Pointer[string]
}

// NewAccount returns an account. It makes no call.
func NewAccount(c AccountConfig) (*Account, error) {
	site, err := url.Parse(strings.TrimRight(c.URL, "/"))
	switch {
	case err != nil || site.Host == "" || site.User != nil || site.Scheme != "https" && site.Scheme != "http":
		return nil, errors.New("the URL of Gitea must be a web address with no user, such as https://git.example.com")
	case c.Token == "":
		return nil, errors.New("an account on Gitea needs a token")
	}
	a := &Account{site: site, token: c.Token}
	// The server is often a small machine, and it starts git processes for most calls.
	const callsAtOnce = 4
	transport := upstream.New(upstream.Config{
		Service: "Gitea", Root: site, Token: a.Token, Network: c.Transport, Concurrency: callsAtOnce,
		Repository: regexp.MustCompile("^" + regexp.QuoteMeta(site.EscapedPath()) + "/api/v1/repos/([^/]+/[^/]+)"),
	})
	a.http = &http.Client{Transport: failOnStatus{transport}}
	return a, nil
}

// Token returns the token, which git can use as a password.
func (a *Account) Token(context.Context) (string, error) { return a.token, nil }

// api returns a client for one context, since the SDK's methods take none.
func (a *Account) api(ctx context.Context) *sdk.Client {
	// With no version to check, the SDK makes no call here and cannot fail.
	client, _ := sdk.NewClient(a.site.String(), sdk.SetGiteaVersion(""), sdk.SetHTTPClient(a.http), sdk.SetContext(ctx))
	return client
}

// get reads a path of the API that the SDK cannot read in full.
func (a *Account) get(ctx context.Context, path string, query url.Values, answer any) (*sdk.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, a.site.String()+"/api/v1/"+path+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	response, err := a.http.Do(req)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return &sdk.Response{Response: response}, json.NewDecoder(response.Body).Decode(answer)
}

// self returns the login of the token's user.
func (a *Account) self(ctx context.Context) (string, error) {
	if login := a.login.Load(); login != nil {
		return *login, nil
	}
	user, _, err := a.api(ctx).GetMyUserInfo()
	if err != nil {
		return "", errs.Outage(err)
	}
	a.login.Store(&user.UserName)
	return user.UserName, nil
}

// A statusError is an answer of 400 or above that the transport does not take for an outage.
type statusError struct {
	status  int
	message string
}

func (e *statusError) Error() string {
	return fmt.Sprintf("Gitea answered %d: %s", e.status, e.message)
}

// statusOf returns the HTTP status with which the server caused err, or 0.
func statusOf(err error) int {
	if e, ok := errors.AsType[*statusError](err); ok {
		return e.status
	}
	return upstream.Status(err)
}

// failOnStatus turns such answers into errors before the SDK sees them. Its own errors have no
// status, and some of its methods drop the server's message or report no error at all.
type failOnStatus struct{ http.RoundTripper }

func (t failOnStatus) RoundTrip(req *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(req)
	if err != nil || response.StatusCode < http.StatusBadRequest {
		return response, err
	}
	defer response.Body.Close()
	var body struct{ Message string }
	if json.NewDecoder(response.Body).Decode(&body) != nil || body.Message == "" {
		body.Message = http.StatusText(response.StatusCode)
	}
	return nil, &statusError{response.StatusCode, fmt.Sprintf("%.300s", strings.Join(strings.Fields(body.Message), " "))}
}

// fullPage is the most that a server lists at once, unless it is set to another number.
const fullPage = 50

// paged lists the items of every page. A server may give shorter pages than it is asked for,
// so a list ends only at its stated total or at an empty page. Every error is an outage.
func paged[T any](size int, fetch func(sdk.ListOptions) ([]*T, *sdk.Response, error)) iter.Seq2[*T, error] {
	return func(yield func(*T, error) bool) {
		for page, listed := 1, 0; ; page++ {
			items, response, err := fetch(sdk.ListOptions{Page: page, PageSize: size})
			if err != nil {
				yield(nil, errs.Outage(err))
				return
			}
			for _, item := range items {
				// The server lists null for an item that it failed to load.
				if item != nil && !yield(item, nil) {
					return
				}
			}
			total, err := strconv.Atoi(response.Header.Get("X-Total-Count"))
			if listed += len(items); len(items) == 0 || err == nil && listed >= total {
				return
			}
		}
	}
}

func pageQuery(page sdk.ListOptions) url.Values {
	return url.Values{"page": {strconv.Itoa(page.Page)}, "limit": {strconv.Itoa(page.PageSize)}}
}

// answeredAt returns the time of an answer on the server's clock, or else on this machine's.
func answeredAt(response *sdk.Response) time.Time {
	if at, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		return at
	}
	return time.Now()
}
