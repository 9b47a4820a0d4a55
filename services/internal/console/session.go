package console

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/safetext"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/auth"
	"github.com/submitqueue/submitqueue/submitqueue/access"
)

const (
	// sessionCookie holds the secret of a person's session, or a signature by a token.
	sessionCookie   = "sq_session"
	tokenCookieLife = 14 * 24 * time.Hour
)

// identify finds the viewer from the session cookie, or else from the Authorization header.
// Its error is a gRPC status.
func (c *console) identify(r *http.Request) (who viewer, err error) {
	cfg := c.Live.Current()
	if !cfg.AdmitsEverybody() {
		who.authorization = r.Header.Get("Authorization")
	}
	for _, cookie := range r.CookiesNamed(sessionCookie) {
		if strings.HasPrefix(cookie.Value, config.SessionPrefix) && cfg.Login != nil {
			who.authorization = "Bearer " + cookie.Value
		}
	}
	if token, until, ok := tokenSession(r, cfg.Tokens); ok {
		who.authorization, who.cookieEnds = "Bearer "+token.Secret, until
	}
	if who.Identity, err = c.Auth.Identify(r.Context(), who.authorization); err != nil {
		return who, err
	}
	if err := (auth.Rule{Role: access.Read, ByQueue: true}).Admit(who.Caller); err != nil {
		return who, err
	}
	who.queues, err = c.Queues.List(who.calling(r.Context()))
	return who, err
}

// signSession returns the cookie of somebody who signed in with a token, which is its expiry time signed with
// the token. Any gateway can check it without stored state. It does not reveal the token,
// and it stops working when the token is replaced.
func signSession(secret string, until int64) string {
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "console session until %d", until)
	return fmt.Sprintf("%d.%x", until, mac.Sum(nil))
}

func tokenSession(r *http.Request, tokens []config.Token) (config.Token, time.Time, bool) {
	for _, cookie := range r.CookiesNamed(sessionCookie) {
		digits, _, _ := strings.Cut(cookie.Value, ".")
		until, err := strconv.ParseInt(digits, 10, 64)
		if err != nil || until <= time.Now().Unix() {
			continue
		}
		for _, token := range tokens {
			if hmac.Equal([]byte(cookie.Value), []byte(signSession(token.Secret, until))) {
				return token, time.Unix(until, 0), true
			}
		}
	}
	return config.Token{}, time.Time{}, false
}

// A handler serves a viewer who has been admitted.
type handler func(http.ResponseWriter, *http.Request, viewer)

func (c *console) admit(next handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who, err := c.identify(r)
		if err == nil {
			next(w, r, who)
			return
		}
		code, cause := diagnose(err)
		switch signedOut := code == http.StatusUnauthorized; {
		case wantsStream(r) && code >= http.StatusInternalServerError:
			_ = send(w, event("trouble", cause)) // the browser tries again
		case wantsStream(r):
			// A browser is not told why a stream was refused, and would only look stale.
			_ = send(w, event("reload", "")) // it asks again if this is lost
		case wantsJSON(r) && signedOut:
			writeJSON(w, code, outcome{Notice: "You are signed out. Reload the page to sign in."})
		case wantsJSON(r):
			writeJSON(w, code, outcome{Notice: safetext.Escape(sentence(cause))})
		case signedOut && r.Method == http.MethodGet:
			c.askToSignIn(w, code, r.URL.RequestURI(), "")
		case signedOut:
			c.askToSignIn(w, code, "/", "")
		default:
			writePage(w, frame{Viewer: who.Name}, page{Title: "You cannot be admitted", Data: problem{Tone: "bad", Cause: cause}, template: "problem", code: code})
		}
	})
}

// setCookie sets a cookie or, if it has no life, removes it. It uses Lax and not Strict, so that
// a link in a pull request finds its reader signed in. Behind a proxy, only the config's url or
// the Origin shows that the browser uses TLS.
func (c *console) setCookie(w http.ResponseWriter, r *http.Request, name, value string, life time.Duration) {
	site := cmp.Or(r.Header.Get("Origin"), c.Live.Current().URL)
	http.SetCookie(w, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: cmp.Or(int(life.Seconds()), -1), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: r.TLS != nil || strings.HasPrefix(site, "https://"),
	})
}
