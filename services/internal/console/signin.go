package console

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/auth"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

const (
	startPath   = "/sign-in/start"
	attemptLife = 10 * time.Minute
	// maxNextBytes keeps the attempt's cookie within the 4 KiB that a browser stores.
	maxNextBytes = 1 << 10
)

// An attempt is a sign-in through the provider, as its cookie holds it.
type attempt struct {
	auth.Attempt
	// Next is where to go afterwards.
	Next []byte `json:"next"`
}

func (c *console) routeSignIn(mux *http.ServeMux) {
	mux.HandleFunc("POST /sign-in", c.signInWithToken)
	mux.HandleFunc("GET "+startPath, c.signInWithProvider)
	mux.HandleFunc("GET "+auth.CallbackPath, c.finishSignIn)
	mux.HandleFunc("GET "+auth.CommandPath, c.signInCommand)
	mux.HandleFunc("POST "+auth.CommandPath, c.signInCommand)
	mux.HandleFunc("POST /sign-out", c.signOut)
}

type signInForm struct {
	// Next is where to go afterwards.
	Next string
	// Start is the link that signs in through Provider, if the config has a login.
	Start, Provider string
	TakesTokens     bool
	Refusal         string
}

// askToSignIn shows an empty frame, since even the queues' names need the read role.
func (c *console) askToSignIn(w http.ResponseWriter, code int, next, refusal string) {
	cfg := c.Live.Current()
	form := signInForm{Next: next, TakesTokens: len(cfg.Tokens) > 0, Refusal: refusal}
	if cfg.Login != nil {
		// The link is to the config's url, so that the cookie is set where the provider will send the browser back.
		provider, _ := url.Parse(cfg.Login.Provider()) // the config has checked it
		form.Start, form.Provider = cfg.URL+startPath+"?"+url.Values{"next": {next}}.Encode(), provider.Host
	}
	w.Header().Set("WWW-Authenticate", "Bearer")
	writePage(w, frame{}, page{Title: "Sign in", Data: form, template: "sign-in", code: code})
}

func (c *console) signInWithToken(w http.ResponseWriter, r *http.Request) {
	secret, next := strings.TrimSpace(r.PostFormValue("token")), localPath(r.PostFormValue("next"))
	if who, err := c.Auth.Identify(r.Context(), "Bearer "+secret); err != nil || who.Session != nil {
		c.askToSignIn(w, http.StatusUnauthorized, next, "this server does not know that token")
		return
	}
	c.setCookie(w, r, sessionCookie, signSession(secret, time.Now().Add(tokenCookieLife).Unix()), tokenCookieLife)
	http.Redirect(w, r, next, http.StatusSeeOther)
}

func (c *console) signInWithProvider(w http.ResponseWriter, r *http.Request) {
	next := r.URL.Query().Get("next")
	if len(next) > maxNextBytes {
		next = "/"
	}
	c.sendToProvider(w, r, attempt{auth.NewAttempt(), []byte(next)})
}

func (c *console) sendToProvider(w http.ResponseWriter, r *http.Request, a attempt) {
	address, err := c.Auth.Begin(r.Context(), a.Attempt)
	if err != nil {
		c.refuseSignIn(w, a, err)
		return
	}
	text, _ := json.Marshal(a) // it holds only text
	c.setCookie(w, r, c.attemptCookie(), base64.RawURLEncoding.EncodeToString(text), attemptLife)
	http.Redirect(w, r, address, http.StatusSeeOther)
}

// attemptCookie returns that cookie's name. Its prefix keeps a neighbouring site from
// setting the cookie, and so from having somebody finish a sign-in that they did not begin.
func (c *console) attemptCookie() string {
	if strings.HasPrefix(c.Live.Current().URL, "https://") {
		return "__Host-sq_sign_in"
	}
	return "sq_sign_in"
}

func (c *console) finishSignIn(w http.ResponseWriter, r *http.Request) {
	var a attempt
	if cookie, err := r.Cookie(c.attemptCookie()); err == nil {
		// A cookie that cannot be read leaves no state, and Finish refuses that.
		text, _ := base64.RawURLEncoding.DecodeString(cookie.Value)
		_ = json.Unmarshal(text, &a)
	}
	c.setCookie(w, r, c.attemptCookie(), "", 0)
	secret, session, err := c.Auth.Finish(r.Context(), a.Attempt, r.URL.Query())
	if err != nil {
		c.refuseSignIn(w, a, err)
		return
	}
	c.Logger.Infow("a person signed in", "user", session.Person.User, "client", session.Client, "session", session.ID)
	if a.Command != "" {
		writePage(w, frame{}, page{Title: "The command is signed in", Data: session.Person.User, template: "command-signed-in"})
		return
	}
	c.setCookie(w, r, sessionCookie, secret, time.Until(session.ExpiresAt))
	http.Redirect(w, r, localPath(string(a.Next)), http.StatusSeeOther)
}

func (c *console) refuseSignIn(w http.ResponseWriter, a attempt, err error) {
	code, _ := diagnose(err)
	cause := c.Live.Current().Redactor().Replace(err.Error())
	c.Logger.Warnw("a sign-in failed", "error", cause)
	if a.Command != "" {
		advice := "The command is not signed in. Stop it with Ctrl-C, and run sq login to try again."
		writePage(w, frame{}, page{Title: "Sign-in failed", Data: problem{"bad", cause, advice}, template: "problem", code: code})
		return
	}
	c.askToSignIn(w, code, localPath(string(a.Next)), cause)
}

type commandForm struct {
	Key   string
	Wrong bool
}

// signInCommand asks for the code that sq login shows, and then sends the person to the provider.
// It does so even if they are signed in here, or one session could go on renewing itself.
func (c *console) signInCommand(w http.ResponseWriter, r *http.Request) {
	form, code := commandForm{Key: r.FormValue("key")}, http.StatusOK
	if !auth.IsDigest(form.Key) {
		writePage(w, frame{}, problemPage(entity.Errorf(entity.ErrInvalid, "this link is incomplete; copy all of it from sq login")))
		return
	}
	if r.Method == http.MethodPost {
		if lettersOf(r.PostFormValue("code")) == lettersOf(auth.CodeFor(form.Key)) {
			a := attempt{Attempt: auth.NewAttempt()}
			a.Command = form.Key
			c.sendToProvider(w, r, a)
			return
		}
		form.Wrong, code = true, http.StatusBadRequest
	}
	// A browser applies form-action to the redirects that follow the form, which lead to the provider.
	w.Header().Set("Content-Security-Policy", strings.Replace(contentSecurityPolicy, "form-action 'self'; ", "", 1))
	writePage(w, frame{}, page{Title: "Sign in a command", Data: form, template: "sign-in-command", code: code})
}

// lettersOf forgives the case, spaces and dashes of a code.
func lettersOf(code string) string {
	return strings.ToUpper(strings.Join(strings.FieldsFunc(code, func(r rune) bool { return !unicode.IsLetter(r) }), ""))
}

// signOut ends a person's session in the database, so that a copy of the cookie is worthless too.
func (c *console) signOut(w http.ResponseWriter, r *http.Request) {
	for _, cookie := range r.CookiesNamed(sessionCookie) {
		if !strings.HasPrefix(cookie.Value, config.SessionPrefix) {
			continue
		}
		if err := c.Storage.Gateway().DeleteSession(r.Context(), auth.Digest(cookie.Value)); err != nil {
			failure := problem{"bad", "the database does not answer, so your session cannot be ended", "Try again in a moment."}
			writePage(w, frame{}, page{Title: "You are still signed in", Data: failure, template: "problem", code: http.StatusServiceUnavailable})
			return
		}
	}
	c.setCookie(w, r, sessionCookie, "", 0)
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

// localPath returns target if it is a path on this server, and otherwise the first page.
func localPath(target string) string {
	if _, err := url.Parse(target); err != nil || !strings.HasPrefix(target, "/") || strings.HasPrefix(target, "//") || strings.Contains(target, `\`) {
		return "/"
	}
	return target
}
