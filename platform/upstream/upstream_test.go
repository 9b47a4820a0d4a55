package upstream_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/upstream"
)

// A service answers in memory, so that tests can run in virtual time.
type service struct {
	http.HandlerFunc
	registry upstream.Registry
	client   *http.Client
	calls    int
}

func newService(handler http.HandlerFunc) *service {
	s := &service{HandlerFunc: handler}
	s.client = &http.Client{Transport: upstream.New(upstream.Config{
		Service: "Hub", Root: &url.URL{Scheme: "https", Host: "hub.test"}, Network: s,
		Quota:      func(req *http.Request) string { return req.URL.Query().Get("quota") },
		Repository: regexp.MustCompile(`^/repos/([^/]+)`),
	})}
	return s
}

func (s *service) RoundTrip(req *http.Request) (*http.Response, error) {
	s.calls++
	recorder := httptest.NewRecorder()
	s.ServeHTTP(recorder, req)
	return recorder.Result(), nil
}

func (s *service) call(ctx context.Context, method, path string) (string, error) {
	req, err := http.NewRequestWithContext(s.registry.Context(ctx), method, "https://hub.test"+path, http.NoBody)
	if err != nil {
		return "", err
	}
	req.Header.Set("Private-Token", "s3cret")
	response, err := s.client.Do(req)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

func (s *service) get(ctx context.Context, path string) error {
	_, err := s.call(ctx, http.MethodGet, path)
	return err
}

func (s *service) troubles() []upstream.Trouble { return s.registry.Reports()[0].Troubles }

func usedUp(prefix, reset string) http.Header {
	h := http.Header{}
	h.Set(prefix+"Limit", "100")
	h.Set(prefix+"Remaining", "0")
	h.Set(prefix+"Reset", reset)
	return h
}

func TestEachRefusalIsReportedUntilACallGoesThrough(t *testing.T) {
	// Virtual time starts in the year 2000.
	inTenMinutes := strconv.FormatInt(time.Date(2000, 1, 1, 0, 10, 0, 0, time.UTC).Unix(), 10)
	for name, c := range map[string]struct {
		status  int
		header  http.Header
		message string
		kind    upstream.Kind
		wait    time.Duration
	}{
		"bad token":           {401, nil, "s3cret is no token", upstream.Revoked, time.Second},
		"no permission":       {403, nil, "Resource not accessible", upstream.Forbidden, time.Second},
		"limit in words":      {403, nil, "You have exceeded a secondary rate limit", upstream.RateLimited, time.Minute},
		"limit with a time":   {403, http.Header{"Retry-After": {"90"}}, "No", upstream.RateLimited, 90 * time.Second},
		"reset at Unix time":  {403, usedUp("X-RateLimit-", inTenMinutes), "No", upstream.RateLimited, 10 * time.Minute},
		"reset after seconds": {429, usedUp("RateLimit-User-", "40"), "No", upstream.RateLimited, 40 * time.Second},
		"failure":             {502, nil, "No", upstream.Down, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newService(func(w http.ResponseWriter, _ *http.Request) {
					for name := range c.header {
						w.Header().Set(name, c.header.Get(name))
					}
					http.Error(w, `{"message": "`+c.message+`"}`, c.status)
				})
				err := s.get(t.Context(), "/a")
				require.True(t, errs.IsOutage(err))
				assert.Equal(t, c.status, upstream.Status(err))
				assert.NotContains(t, err.Error(), "s3cret")
				require.Len(t, s.troubles(), 1)
				assert.Equal(t, c.kind, s.troubles()[0].Kind)
				assert.Equal(t, c.wait, s.troubles()[0].Wait)

				s.HandlerFunc = func(http.ResponseWriter, *http.Request) {}
				time.Sleep(c.wait - time.Millisecond)
				require.True(t, errs.IsOutage(s.get(t.Context(), "/a")))
				assert.Equal(t, 1, s.calls)
				time.Sleep(time.Millisecond)
				require.NoError(t, s.get(t.Context(), "/a"))
				assert.Empty(t, s.troubles())
			})
		})
	}
}

func TestARefusalIsLastingOnlyIfOtherCallsGoThrough(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newService(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/allowed" {
				w.WriteHeader(http.StatusForbidden)
			}
		})
		require.Error(t, s.get(upstream.Optional(t.Context()), "/optional"))
		assert.Empty(t, s.troubles())
		for range 3 {
			assert.False(t, upstream.IsLasting(s.get(t.Context(), "/a")))
			time.Sleep(time.Minute)
		}
		require.Error(t, s.get(t.Context(), "/b"))
		require.NoError(t, s.get(t.Context(), "/allowed"), "a 403 pauses no other call")
		assert.True(t, upstream.IsLasting(s.get(t.Context(), "/a")))
		assert.False(t, upstream.IsLasting(s.get(t.Context(), "/b")))
		assert.Equal(t, []upstream.Trouble{
			{Kind: upstream.Forbidden, Error: "Hub answered 403: Forbidden", Call: "GET /a", For: 3 * time.Minute, Wait: 8 * time.Second},
		}, s.troubles())

		time.Sleep(11 * time.Minute)
		assert.Empty(t, s.troubles(), "nothing has repeated the calls")
	})
}

func TestARefusalIsLastingWithinSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newService(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/allowed" {
				w.WriteHeader(http.StatusForbidden)
			}
		})
		for _, lasting := range []bool{false, false, false, true} { // The third is too soon to be sent.
			require.NoError(t, s.get(t.Context(), "/allowed"))
			assert.Equal(t, lasting, upstream.IsLasting(s.get(t.Context(), "/a")))
			time.Sleep(time.Second)
		}
	})
}

func TestAMissingRepositoryIsToldFromAMissingThingInIt(t *testing.T) {
	visible := []string{"/repos/other", "/repos/app"}
	s := newService(func(w http.ResponseWriter, r *http.Request) {
		if !slices.Contains(visible, r.URL.Path) {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	require.NoError(t, s.get(t.Context(), "/repos/app/pulls/7"))
	assert.Empty(t, s.troubles())

	visible = visible[:1]
	_, err := s.call(t.Context(), http.MethodDelete, "/repos/app/labels/land")
	require.ErrorContains(t, err, "Hub answered 404: the credential cannot see app")
	assert.True(t, errs.IsOutage(err))
	assert.NotEqual(t, http.StatusNotFound, upstream.Status(err))
	require.NoError(t, s.get(t.Context(), "/repos/other"))
	require.Len(t, s.troubles(), 1)
	assert.Equal(t, upstream.NoAccess, s.troubles()[0].Kind)

	visible = visible[:2]
	require.NoError(t, s.get(t.Context(), "/repos/app/pulls/7"))
	assert.Empty(t, s.troubles())
}

func TestAQuotaThatIsUsedUpHoldsBackOnlyItsOwnCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newService(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.RawQuery != "" {
				for name, values := range usedUp("RateLimit-", "1800") {
					w.Header()[name] = values
				}
			}
		})
		require.NoError(t, s.get(t.Context(), "/?quota=graph"))
		require.ErrorContains(t, s.get(t.Context(), "/?quota=graph"), "waiting until 00:30:00 UTC for Hub's rate limit")
		require.NoError(t, s.get(t.Context(), "/"))
		require.Len(t, s.troubles(), 1)
		assert.Equal(t, upstream.RateLimited, s.troubles()[0].Kind)
	})
}

func TestARedirectCarriesNoCredentialAndNoWrite(t *testing.T) {
	s := newService(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Host == "hub.test" {
			http.Redirect(w, r, "https://files.test/report", http.StatusTemporaryRedirect)
			return
		}
		assert.Equal(t, http.MethodGet, r.Method)
		assert.Empty(t, r.Header.Get("Private-Token"))
		_, _ = io.Copy(w, strings.NewReader("the report"))
	})
	body, err := s.call(t.Context(), http.MethodGet, "/artifact")
	require.NoError(t, err)
	assert.Equal(t, "the report", body)
	_, err = s.call(t.Context(), http.MethodPost, "/artifact")
	assert.Equal(t, http.StatusTemporaryRedirect, upstream.Status(err))
}
