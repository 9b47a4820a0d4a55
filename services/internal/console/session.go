package console

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/submitqueue/submitqueue/services/config"
)

const (
	sessionCookie = "sq_session"
	sessionLife   = 14 * 24 * time.Hour
)

// A viewer is somebody who may read.
type viewer struct {
	// name is that of the viewer's token, if tokens are needed.
	name          string
	authorization string
	can           rights
}

// rights are the roles that a viewer has. They decide only which buttons are shown,
// since the API checks each action itself.
type rights struct{ Land, Admin bool }

// calling makes the viewer the caller of any RPC.
func (v viewer) calling(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "authorization", v.authorization)
}

// identify finds the viewer's token from the session cookie, or else from the Authorization header.
func (c *console) identify(r *http.Request) (who viewer, err error) {
	if len(c.Tokens) > 0 {
		who.authorization = r.Header.Get("Authorization")
	}
	if token, ok := c.session(r); ok {
		who.authorization = "Bearer " + token.Secret
	}
	_, landErr := c.tokens.Admit(who.authorization, config.Land)
	_, adminErr := c.tokens.Admit(who.authorization, config.Admin)
	who.can = rights{Land: landErr == nil, Admin: adminErr == nil}
	who.name, err = c.tokens.Admit(who.authorization, config.Read)
	return who, err
}

// signSession returns the value of a session cookie, which is its expiry time signed with
// the token. Any gateway can check it without stored state. It does not reveal the token,
// and it stops working when the token is replaced.
func signSession(secret string, until int64) string {
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "console session until %d", until)
	return fmt.Sprintf("%d.%x", until, mac.Sum(nil))
}

func (c *console) session(r *http.Request) (config.Token, bool) {
	for _, cookie := range r.CookiesNamed(sessionCookie) {
		digits, _, _ := strings.Cut(cookie.Value, ".")
		until, err := strconv.ParseInt(digits, 10, 64)
		if err != nil || until <= time.Now().Unix() {
			continue
		}
		for _, token := range c.Tokens {
			if hmac.Equal([]byte(cookie.Value), []byte(signSession(token.Secret, until))) {
				return token, true
			}
		}
	}
	return config.Token{}, false
}

// A handler serves a viewer who has been admitted.
type handler func(http.ResponseWriter, *http.Request, viewer)

func (c *console) admit(next handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch who, err := c.identify(r); {
		case err == nil:
			next(w, r, who)
		case wantsStream(r):
			// A browser is not told why a stream was refused, and would only look stale.
			_ = send(w, event("reload", "")) // it asks again if this is lost
		case wantsJSON(r):
			writeJSON(w, http.StatusUnauthorized, outcome{Notice: "You are signed out. Reload the page to sign in."})
		case r.Method == http.MethodGet:
			askForToken(w, signInForm{Next: r.URL.RequestURI()})
		default:
			askForToken(w, signInForm{Next: "/"})
		}
	})
}

type signInForm struct {
	// Next is where to go afterwards.
	Next    string
	Refused bool
}

// askForToken shows an empty frame, since even the queues' names need the read role.
func askForToken(w http.ResponseWriter, form signInForm) {
	w.Header().Set("WWW-Authenticate", "Bearer")
	writePage(w, frame{}, page{Title: "Sign in", Data: form, template: "sign-in", code: http.StatusUnauthorized})
}

func (c *console) signIn(w http.ResponseWriter, r *http.Request) {
	secret, next := strings.TrimSpace(r.PostFormValue("token")), localPath(r.PostFormValue("next"))
	if _, err := c.tokens.Admit("Bearer "+secret, config.Read); err != nil {
		askForToken(w, signInForm{Next: next, Refused: true})
		return
	}
	setSession(w, r, signSession(secret, time.Now().Add(sessionLife).Unix()), int(sessionLife.Seconds()))
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func signOut(w http.ResponseWriter, r *http.Request) {
	setSession(w, r, "", -1)
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

// setSession uses Lax and not Strict, so that a link in a pull request finds its
// reader signed in. Behind a proxy, only Origin shows that the browser uses TLS.
func setSession(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: sessionCookie, Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	})
}

// localPath returns target if it is a path on this server, and otherwise the first page.
func localPath(target string) string {
	if _, err := url.Parse(target); err != nil || !strings.HasPrefix(target, "/") || strings.HasPrefix(target, "//") || strings.Contains(target, `\`) {
		return "/"
	}
	return target
}
