// Package github connects to GitHub's REST API, on github.com or an Enterprise
// server, for every seam that needs it.
//
// GitHub's limits are counted by credential, so one [Account] should serve every
// repository that a credential is used for. Its calls are conditional, and never
// wait: one that GitHub has asked not to get yet, or that would pass a limit,
// fails at once. Package [upstream] says which errors are marked as outages.
package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/upstream"
)

// Public is the address of github.com.
const Public = "https://github.com"

// StatusContext names the status that the queue sets on a pull request.
const StatusContext = "submitqueue"

const callTimeout = 30 * time.Second

// Config says where GitHub is and who calls it.
type Config struct {
	// URL is the address that browsers use. The default is [Public].
	URL string
	// Exactly one of Token and App is set.
	Token string
	App   *App
	// Transport defaults to [http.DefaultTransport].
	Transport http.RoundTripper
}

// An App is one installation of a GitHub App.
type App struct {
	ID, Installation int64
	// Key is the App's private key, as PEM.
	Key []byte
}

// An Account is one credential on one GitHub. It is safe for concurrent use.
type Account struct {
	site      *url.URL
	token     func(context.Context) (string, error)
	api       *gh.Client
	transport *upstream.Transport
	// app calls as the App itself. It is nil for a token.
	app         *gh.Client
	login       atomic.Pointer[string]
	fineGrained bool
}

// NewAccount checks c without calling GitHub.
func NewAccount(c Config) (*Account, error) {
	site, err := parseSite(c.URL)
	if err != nil {
		return nil, err
	}
	if (c.Token == "") == (c.App == nil) {
		return nil, errors.New("GitHub needs either a token or an App")
	}
	a := &Account{site: site, fineGrained: strings.HasPrefix(c.Token, "github_pat_"), token: func(context.Context) (string, error) { return c.Token, nil }}
	root, network := apiRoot(site), c.Transport
	if c.App != nil {
		// An App's own calls are counted apart from its installation's.
		app, err := ghinstallation.NewAppsTransport(newTransport(root, network, nil), c.App.ID, c.App.Key)
		if err != nil {
			return nil, errors.New("the GitHub App's key is not an RSA private key in PEM form")
		}
		app.BaseURL = root.String()
		a.token = installationToken(ghinstallation.NewFromAppsTransport(app, c.App.Installation))
		if a.app, err = newAPI(root, app); err != nil {
			return nil, err
		}
	}
	a.transport = newTransport(root, network, a.token)
	a.api, err = newAPI(root, a.transport)
	return a, err
}

func apiRoot(site *url.URL) *url.URL {
	if host := strings.ToLower(site.Host); host == "github.com" || strings.HasSuffix(host, ".ghe.com") {
		return &url.URL{Scheme: site.Scheme, Host: "api." + host, Path: "/"}
	}
	return site.JoinPath("/api/v3/")
}

func newAPI(root *url.URL, transport http.RoundTripper) (*gh.Client, error) {
	return gh.NewClient(gh.WithURLs(new(root.String()), nil), gh.WithTransport(transport),
		gh.WithTimeout(callTimeout), gh.WithUserAgent("submitqueue"), gh.WithDisableRateLimitCheck())
}

func installationToken(installation *ghinstallation.Transport) func(context.Context) (string, error) {
	return func(ctx context.Context) (string, error) {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		token, err := installation.Token(ctx)
		if refused, ok := errors.AsType[*ghinstallation.HTTPError](err); ok && refused.Response != nil {
			refused.Response.Body.Close()
			return "", fmt.Errorf("GitHub answered %d when asked for the installation's token, so the App may have been uninstalled", refused.Response.StatusCode)
		}
		return token, errs.Outage(err)
	}
}

// Token returns a token that is good for at least a minute, for git to use.
func (a *Account) Token(ctx context.Context) (string, error) {
	token, err := a.token(ctx)
	return token, errs.Outage(err)
}

// IsApp reports whether the account is an App's installation.
func (a *Account) IsApp() bool { return a.app != nil }

// Login returns the name under which the account's comments appear. It asks GitHub only once.
func (a *Account) Login(ctx context.Context) (login string, err error) {
	if known := a.login.Load(); known != nil {
		return *known, nil
	}
	if a.IsApp() {
		var app *gh.App
		app, _, err = a.app.Apps.Get(ctx, "")
		login = app.GetSlug() + "[bot]"
	} else {
		var user *gh.User
		user, _, err = a.api.Users.Get(ctx, "")
		login = user.GetLogin()
	}
	if err == nil {
		a.login.Store(&login)
	}
	return login, err
}

// A Client is go-github's client together with the repository that it is for.
type Client struct {
	*gh.Client
	Account     *Account
	Owner, Repo string
}

// Client returns the account's client for a repository.
func (a *Account) Client(owner, repo string) *Client {
	return &Client{Client: a.api, Account: a, Owner: owner, Repo: repo}
}

// Host is the name of the server, without a port.
func (c *Client) Host() string { return strings.ToLower(c.Account.site.Hostname()) }

// WebURL returns the address of a page of the repository, such as "commit", sha.
func (c *Client) WebURL(path ...string) string {
	return c.Account.site.JoinPath(c.Owner, c.Repo).JoinPath(path...).String()
}

// NoteWithheld has the queue's health say that GitHub keeps something of the repository from the
// account, such as "the pull requests". A nil error says that GitHub shows it again.
func (c *Client) NoteWithheld(subject string, err error) {
	c.Account.transport.NoteWithheld(fmt.Sprintf("reading %s of %s/%s", subject, c.Owner, c.Repo), err)
}

// Status returns the HTTP status with which GitHub caused err, or 0.
func Status(err error) int {
	if r, ok := errors.AsType[*gh.ErrorResponse](err); ok && r.Response != nil {
		return r.Response.StatusCode
	}
	return upstream.Status(err)
}
