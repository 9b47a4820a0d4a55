package gitrepo

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"regexp"
	"strings"
)

// A login is how one git process authenticates to the remote.
type login struct {
	// token is the current answer of [Config.Token], if there is one.
	token string
	// upFront sends the password with the first request. Otherwise git sends it only
	// after a 401, which costs each command a round trip.
	upFront bool
}

// upFrontRefused matches a redirect, and a remote that may want another way to log in.
// In each case the remote has not acted on the request.
var upFrontRefused = regexp.MustCompile(`(returned error:|HTTP) (30\d|40[01])|Authentication failed|could not read (Username|Password)`)

// withLogin calls talk with the password up front, if there is a password. If the remote
// redirects or refuses that, it calls talk again and lets git negotiate, and does so
// from then on if that works.
func (r *Repo) withLogin(ctx context.Context, talk func(login) error) (err error) {
	var l login
	if r.token != nil {
		if l.token, err = r.token(ctx); err != nil {
			return r.outage(err)
		}
	}
	l.upFront = (l.token != "" || r.address.password != "") && !r.negotiatesLogin.Load()
	err = talk(l)
	// A push that the remote declined has another status, whatever words its hook used.
	f, ok := errors.AsType[*failure](err)
	if !ok || !l.upFront || f.status != statusFatal || !upFrontRefused.MatchString(f.message) {
		return err
	}
	l.upFront = false
	if err = talk(l); err == nil {
		r.negotiatesLogin.Store(true)
	}
	return err
}

// loginEnv returns the environment of a git that talks to the remote.
func (r *Repo) loginEnv(l login) []string {
	env := r.inCache(r.networkEnv)
	if l.token != "" {
		env = append(env, "SQ_GIT_PASSWORD="+l.token)
	}
	if !l.upFront {
		return env
	}
	// After a redirect, git would send the header to the new host. Both settings have
	// the same scope, so that neither applies without the other.
	scope := "http." + r.address.url
	return withSettings(env, [][2]string{
		{scope + ".extraHeader", "Authorization: Basic " + r.address.basicAuth(l.token)},
		{scope + ".followRedirects", "false"},
	})
}

// basicAuth encodes the user and the password, or the token in place of the password.
func (a address) basicAuth(token string) string {
	return base64.StdEncoding.EncodeToString([]byte(a.user + ":" + cmp.Or(token, a.password)))
}

// redact hides the secret, should the remote repeat it. A user with no password
// may be a token.
func (a address) redact(text, token string) string {
	if secret := cmp.Or(token, a.password, a.user); secret != "" {
		return strings.NewReplacer(a.basicAuth(token), "***", secret, "***").Replace(text)
	}
	return text
}
