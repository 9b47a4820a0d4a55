package buildkite

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"time"

	api "github.com/buildkite/go-buildkite/v4"

	"github.com/submitqueue/submitqueue/platform/upstream"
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
	root, err := url.Parse(cmp.Or(c.URL, api.DefaultBaseURL))
	if err != nil {
		return nil, errors.New("Buildkite's address must look like " + api.DefaultBaseURL) //nolint:staticcheck // a proper noun
	}
	// The limits are a few dozen calls a minute, so calls take turns and wait for the next minute.
	transport := upstream.New(upstream.Config{
		Service: "Buildkite", Root: root, Network: c.Transport,
		SharesLimits: true, Patience: time.Minute, Concurrency: 1, Timeout: time.Minute, MaxBytes: 64 << 20,
	})
	return api.NewClient(api.WithBaseURL(root.String()), api.WithTokenAuth(c.Token), api.WithHTTPClient(&http.Client{Transport: transport}))
}

// Status returns the HTTP status with which Buildkite refused a call, or 0.
func Status(err error) int {
	if r, ok := errors.AsType[*api.ErrorResponse](err); ok && r.Response != nil {
		return r.Response.StatusCode
	}
	return upstream.Status(err)
}
