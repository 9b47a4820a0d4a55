package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/access"
)

// SessionPrefix starts the secret of every session, and so tells it from most tokens.
const SessionPrefix = "sqs_"

// Login says where people sign in. Exactly one of OIDC and GitHub is set.
type Login struct {
	OIDC   *OIDCLogin   `yaml:"oidc"`
	GitHub *GitHubLogin `yaml:"github"`
	// ExpiresAfter is how long a session lasts. A person's groups are read only at its start.
	ExpiresAfter time.Duration `yaml:"expires_after"`
}

func (l *Login) setDefaults() { l.ExpiresAfter = 24 * time.Hour }

func (l *Login) check() error {
	if (l.OIDC == nil) == (l.GitHub == nil) {
		return errors.New("login needs either oidc or github")
	}
	return nil
}

// Provider returns the address of the provider that people sign in with.
func (l *Login) Provider() string {
	if l.OIDC != nil {
		return l.OIDC.Issuer
	}
	return l.GitHub.URL
}

// An OAuthClient is this server's registration with a provider.
type OAuthClient struct {
	ClientID     string `yaml:"client_id" is:"required"`
	ClientSecret string `yaml:"client_secret" is:"required secret"`
}

// OIDCLogin is an OpenID Connect provider.
type OIDCLogin struct {
	Issuer string `yaml:"issuer" is:"required"`
	OAuthClient
	// Scopes is empty for the default: email, profile, and groups if the provider offers it.
	Scopes      []string `yaml:"scopes"`
	GroupsClaim string   `yaml:"groups_claim"`
}

func (o *OIDCLogin) setDefaults() { o.GroupsClaim = "groups" }

func (o *OIDCLogin) check() error { return checkProvider("issuer", o.Issuer) }

// GitHubLogin is a GitHub App or an OAuth App, on github.com or on GitHub Enterprise.
type GitHubLogin struct {
	URL string `yaml:"url"`
	OAuthClient
}

func (g *GitHubLogin) setDefaults() { g.URL = "https://github.com" }

func (g *GitHubLogin) check() error {
	g.URL = strings.TrimRight(g.URL, "/")
	return checkProvider("url", g.URL)
}

// checkProvider demands TLS, without which anybody on the network could answer as the provider.
func checkProvider(key, address string) error {
	if isWebAddress(address) {
		u, _ := url.Parse(address) // it has just been parsed
		if u.Scheme == "https" || u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback() {
			return nil
		}
	}
	return blame(key, fmt.Errorf("%s must be an https:// address, or an http:// one on this machine", key))
}

// An AccessRule gives a role to one user, or to the members of one group.
type AccessRule struct {
	User  string      `yaml:"user"`
	Group string      `yaml:"group"`
	Role  access.Role `yaml:"role" is:"required" oneof:"read submit land admin"`
	// Queues is nil for the whole server.
	Queues []string `yaml:"queues" is:"filled"`
}

func (r *AccessRule) check() error {
	if r.User, r.Group = strings.TrimSpace(r.User), strings.TrimSpace(r.Group); (r.User == "") == (r.Group == "") {
		return errors.New("an item of access needs either user or group")
	}
	return nil
}

// SavedSessionsDir returns the folder in which sq login keeps this user's sessions. Builds are kept out of it.
func SavedSessionsDir() (string, error) {
	dir, err := os.UserConfigDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(dir, "sq", "sessions"), nil
}

// AdmitsEverybody reports whether the server asks callers for no token and no sign-in.
func (c *Config) AdmitsEverybody() bool { return len(c.Tokens) == 0 && c.Login == nil }

func (c *Config) checkAccess() (err error) {
	switch {
	case c.Login == nil && len(c.Access) > 0:
		return blame("access", errors.New("access gives roles to people who sign in, so it needs login"))
	case c.Login != nil && len(c.Access) == 0:
		return blame("login", errors.New("login needs access, which says who gets a role; without it, everybody who signs in is refused"))
	case c.Login != nil && c.URL == "":
		return blame("login", errors.New("login needs url, the console's address, to which the provider sends people back"))
	}
	for _, t := range c.Tokens {
		err = cmp.Or(err, blame("tokens", c.checkQueueNames(fmt.Sprintf("token %q", t.Name), t.Queues)))
	}
	for _, r := range c.Access {
		err = cmp.Or(err, blame("access", c.checkQueueNames(fmt.Sprintf("the rule for %.255q", r.User+r.Group), r.Queues)))
		if r.User != "" && strings.Contains(r.User, "@") != (c.Login.OIDC != nil) {
			err = cmp.Or(err, blame("access", fmt.Errorf("user %.255q would match nobody: a user is an email address under oidc, and a login under github", r.User)))
		}
	}
	return err
}

// checkQueueNames refuses a name that no queue has. Who is the thing that gave the names.
func (c *Config) checkQueueNames(who string, names []string) error {
	for _, name := range names {
		if c.queue(name) == nil {
			return fmt.Errorf("%s names the queue %.255q, and there is none", who, name)
		}
	}
	return nil
}
