package github

import (
	"context"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/upstream"
)

// newTransport returns the transport of one credential. Its calls are conditional, because the
// hourly limit does not count an answer of "not modified". It stays a little under each of
// the secondary limits, and counts over a little more than a minute, since GitHub's clock is not ours.
func newTransport(root *url.URL, network http.RoundTripper, token func(context.Context) (string, error)) *upstream.Transport {
	c := upstream.Config{
		Service: "GitHub", Root: root, Network: network, Token: token, Conditional: true, Quota: quota,
		Windows: []upstream.Window{
			{Span: 61 * time.Second, Limit: 850, Cost: points},
			{Span: 61 * time.Second, Limit: 75, Cost: creations},
			{Span: time.Hour, Limit: 490, Cost: creations},
		},
	}
	// Without a token the calls are an App's own, which never see a repository.
	if token != nil {
		c.Repository = regexp.MustCompile("^" + regexp.QuoteMeta(path.Join("/", root.EscapedPath(), "repos")) + "/([^/]+/[^/]+)")
	}
	return upstream.New(c)
}

// isQuery reports whether req goes to the GraphQL API, where the queue only reads.
func isQuery(req *http.Request) bool {
	return req.URL.Path == "/graphql" || strings.HasSuffix(req.URL.Path, "/api/graphql")
}

// quota names the hourly limit that req counts against.
func quota(req *http.Request) string {
	if isQuery(req) {
		return "graphql"
	}
	return "core"
}

// points is what a call costs under the limit of points per minute.
func points(req *http.Request) int {
	if req.Method == http.MethodGet || req.Method == http.MethodHead || isQuery(req) {
		return 1
	}
	return 5
}

func creations(req *http.Request) int {
	if req.Method == http.MethodPost && !isQuery(req) {
		return 1
	}
	return 0
}
