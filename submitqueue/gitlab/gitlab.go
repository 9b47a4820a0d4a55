// Package gitlab connects to the API of GitLab, on gitlab.com or a server of one's own, for
// every seam that needs it.
//
// GitLab's limits are counted by user, so one [Account] should serve every project that a
// token is used for. Its calls never wait: one that would pass a limit fails at once. Package
// [upstream] says which errors are marked as outages.
package gitlab

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"
	"golang.org/x/time/rate"

	"github.com/submitqueue/submitqueue/platform/upstream"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Public is the address of gitlab.com.
const Public = "https://gitlab.com"

const (
	// CredentialsProbe names the check of sq doctor that every other check on GitLab needs.
	CredentialsProbe = "gitlab credentials"
	// TryAgain is the doctor's advice for a call that failed for no known reason.
	TryAgain = "check that this machine can reach GitLab, and try again"
)

// FullPage asks for as many items as a page can have.
var FullPage = gl.ListOptions{PerPage: 100}

// Config says where GitLab is and who calls it.
type Config struct {
	// URL is the address that browsers use, with the path that the server is installed under,
	// if it has one. The default is [Public].
	URL string
	// Token is a project, group or personal access token.
	Token string
	// Transport defaults to [http.DefaultTransport].
	Transport http.RoundTripper
}

// An Account is one token on one GitLab. It is safe for concurrent use.
type Account struct {
	site  *url.URL
	token string
	api   *gl.Client
	login atomic.Pointer[string]
}

// NewAccount checks c without calling GitLab.
func NewAccount(c Config) (*Account, error) {
	site, err := url.Parse(strings.TrimRight(cmp.Or(c.URL, Public), "/"))
	if err != nil || site.Host == "" || site.User != nil || site.Scheme != "https" && site.Scheme != "http" {
		return nil, errors.New("GitLab's address must look like https://gitlab.example.com")
	}
	if c.Token == "" {
		return nil, errors.New("GitLab needs a token")
	}
	// These stay under GitLab.com's limits, with room for builds that another process starts.
	// A lower limit on all calls shows in the headers.
	transport := upstream.New(upstream.Config{
		Service: "GitLab", Root: site, Network: c.Transport,
		Repository: regexp.MustCompile("^" + regexp.QuoteMeta(site.EscapedPath()) + "/api/v4/projects/([^/]+)"),
		Windows: []upstream.Window{
			{Span: time.Minute, Limit: 1800, Cost: func(*http.Request) int { return 1 }},
			{Span: time.Minute, Limit: 58, Cost: newComments},
		},
	})
	api, err := gl.NewClient(c.Token, gl.WithBaseURL(site.String()), gl.WithHTTPClient(&http.Client{Transport: transport}),
		gl.WithoutRetries(), gl.WithCustomLimiter(rate.NewLimiter(rate.Inf, 0)), gl.WithDetailedNotFoundErrors(),
		gl.WithUserAgent("submitqueue"), gl.WithURLWarningLogger(slog.New(slog.DiscardHandler)))
	return &Account{site: site, token: c.Token, api: api}, err
}

func newComments(req *http.Request) int {
	if req.Method == http.MethodPost && strings.HasSuffix(req.URL.Path, "/notes") {
		return 1
	}
	return 0
}

// Token returns the token, for git to use.
func (a *Account) Token(context.Context) (string, error) { return a.token, nil }

// Login returns the name of the token's user. It asks GitLab only once.
func (a *Account) Login(ctx context.Context) (string, error) {
	if known := a.login.Load(); known != nil {
		return *known, nil
	}
	user, _, err := a.api.Users.CurrentUser(gl.WithContext(ctx))
	if err != nil {
		return "", err
	}
	a.login.Store(&user.Username)
	return user.Username, nil
}

// A Client is GitLab's own client together with the project that it is for.
type Client struct {
	*gl.Client
	Account *Account
	// Project is a full path, such as "group/subgroup/name".
	Project string
}

// Client returns the account's client for a project.
func (a *Account) Client(project string) *Client {
	return &Client{Client: a.api, Account: a, Project: project}
}

// Page returns the address of the project's page.
func (c *Client) Page() *url.URL {
	page := *c.Account.site
	page.Path += "/" + c.Project
	return &page
}

// A File is a file of a project at one commit.
type File struct {
	Project, Path string
	Commit        entity.SHA
}

var filePage = regexp.MustCompile(`^/(.+?)/-/blob/([0-9a-f]{40,64})/+(.+)$`)

// FileAt returns the file that a page of this GitLab shows. It goes by the path alone, since the
// server may know itself by another host name.
func (a *Account) FileAt(page string) (File, error) {
	address, err := url.Parse(page)
	if err != nil {
		return File{}, err
	}
	match := filePage.FindStringSubmatch(strings.TrimPrefix(address.Path, a.site.Path))
	if match == nil {
		return File{}, fmt.Errorf("%.200q is not the page of a file", page)
	}
	return File{Project: match[1], Commit: entity.SHA(match[2]), Path: match[3]}, nil
}

// All reads a list page by page. The function passes the options on to its call.
func All[T any](ctx context.Context, list func(...gl.RequestOptionFunc) ([]T, *gl.Response, error)) iter.Seq2[T, error] {
	return gl.Scan2(func(page gl.PaginationOptionFunc) ([]T, *gl.Response, error) { return list(gl.WithContext(ctx), page) })
}

// Status returns the HTTP status with which GitLab caused err, or 0.
func Status(err error) int {
	if r, ok := errors.AsType[*gl.ErrorResponse](err); ok {
		return r.StatusCode
	}
	return upstream.Status(err)
}

// IsHidden reports whether GitLab answered 403 or 404, as it does for what the token's role
// may not see, and for what the project's tier lacks.
func IsHidden(err error) bool {
	return Status(err) == http.StatusForbidden || Status(err) == http.StatusNotFound
}

// Words returns what GitLab said when it refused a call, on one line.
func Words(err error) string {
	r, ok := errors.AsType[*gl.ErrorResponse](err)
	if !ok {
		return err.Error()
	}
	var body struct{ Message, Error messages }
	_ = json.Unmarshal(r.Body, &body) // A proxy's page has no message.
	words := strings.Join(strings.Fields(strings.Join(slices.Concat(body.Message, body.Error), "; ")), " ")
	return fmt.Sprintf("%.500s", cmp.Or(words, http.StatusText(r.StatusCode)))
}

// messages reads the three shapes of GitLab's errors: a text, a list, and a list for each field.
type messages []string

func (m *messages) UnmarshalJSON(data []byte) error {
	var (
		text    string
		byField map[string][]string
	)
	switch {
	case json.Unmarshal(data, &text) == nil:
		*m = messages{text}
	case json.Unmarshal(data, &byField) == nil:
		for _, field := range slices.Sorted(maps.Keys(byField)) {
			*m = append(*m, byField[field]...)
		}
	default:
		return json.Unmarshal(data, (*[]string)(m))
	}
	return nil
}
