package githubsetup

import (
	"bufio"
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/submitqueue/github"
)

// startPage posts the manifest to GitHub, which takes it in no other way.
var startPage = template.Must(template.New("").Parse(`<!doctype html><meta charset="utf-8"><title>SubmitQueue</title>` +
	`<body style="font:1.1rem system-ui;max-width:36rem;margin:4rem auto"><h1>Make an App for {{.Repository}}</h1>` +
	`<p>GitHub will ask you to make the App, and then to install it on that repository.` +
	`<form method="post" action="{{.Action}}"><input type="hidden" name="manifest" value="{{.Manifest}}"><button>Continue to GitHub</button></form>`))

// A registration waits for GitHub to send the browser back with the code of the new App.
type registration struct {
	*setup
	api  *gh.Client
	page string
	// ended is closed once the App is recorded, or cannot be.
	ended chan struct{}

	// mu is held while a code is redeemed.
	mu sync.Mutex
	// closed is set once no code may be redeemed, and saveErr is why the App could not be recorded.
	closed  bool
	saveErr error
}

func (s *setup) makeApp(ctx context.Context) error {
	if s.target.hasApp() {
		return fmt.Errorf("%s has an App for %s already; check it with sq doctor, or delete app to make another", s.Config, s.target.repository())
	}
	s.Webhook = cmp.Or(s.Webhook, s.progress.Webhook)
	s.progress.Webhook = s.Webhook
	// Whatever would keep the App out of the config must show before there is one.
	if _, err := editedConfig(s.Config, s.target, credentials{1, 1, "app.pem", s.Webhook != ""}); err != nil {
		return err
	}
	api, err := github.Anonymous(s.target.site)
	if err != nil {
		return err
	}
	listener, err := s.listen(ctx)
	if err != nil {
		return err
	}
	defer listener.Close()
	r := &registration{setup: s, api: api, ended: make(chan struct{})}
	if r.page, err = r.render(ctx); err != nil {
		return err
	}
	server := &http.Server{Handler: r, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener) }() // It ends with an error when it is shut down.
	defer shutDown(server)
	r.invite(ctx)
	select {
	case <-r.ended:
	case <-ctx.Done():
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	return cmp.Or(r.saveErr, ctx.Err())
}

// shutDown lets the last answer reach the browser, but does not wait for its spare connections.
func shutDown(server *http.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = server.Shutdown(ctx)
	server.Close()
}

// listen prefers the port of an earlier run, to which GitHub may still send the browser.
func (s *setup) listen(ctx context.Context) (net.Listener, error) {
	const anyPort = "127.0.0.1:0"
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", s.progress.Port))
	if err != nil {
		if listener, err = net.Listen("tcp", anyPort); err != nil {
			return nil, err
		}
	}
	s.progress.Port = listener.Addr().(*net.TCPAddr).Port
	if err := s.progress.save(ctx); err != nil {
		listener.Close()
		return nil, err
	}
	return listener, nil
}

func (r *registration) address() string { return fmt.Sprint("http://127.0.0.1:", r.progress.Port) }

func (r *registration) render(ctx context.Context) (string, error) {
	text, err := json.Marshal(r.manifest(r.address() + "/made"))
	if err != nil {
		return "", err
	}
	var page strings.Builder
	err = startPage.Execute(&page, map[string]string{"Repository": r.target.repository(), "Action": r.creationPage(ctx, r.api), "Manifest": string(text)})
	return page.String(), err
}

// invite gets the start page to a browser. One on another machine cannot reach this process,
// so it is given the whole page as an address, and the user brings the answer back.
func (r *registration) invite(ctx context.Context) {
	start := r.address() + "/?state=" + r.progress.State
	if r.Open != nil && r.Open(start) == nil {
		r.say("Go on in your browser, or open this page:\n  %s", start)
		return
	}
	r.say("In a browser on this machine, open:\n  %s\n\nIn one on another machine, paste this as the address:\n  data:text/html;base64,%s\n",
		start, base64.StdEncoding.EncodeToString([]byte(r.page)))
	r.say("Once the App is made, that browser fails to load %s/made. Paste its whole address here:", r.address())
	go r.readPasted(ctx)
}

// readPasted cannot be interrupted, and so may last as long as the process.
func (r *registration) readPasted(ctx context.Context) {
	for lines := bufio.NewScanner(r.In); lines.Scan(); {
		_, query, _ := strings.Cut(strings.TrimSpace(lines.Text()), "?")
		values, _ := url.ParseQuery(query) // What cannot be parsed has no state.
		err := r.redeem(ctx, values)
		if err == nil || errors.Is(err, errClosed) {
			return
		}
		r.say("That did not work: %v. Paste it again:", err)
	}
}

func (r *registration) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	switch query := req.URL.Query(); {
	case !r.isOurs(query):
		http.Error(w, errForeign.Error(), http.StatusForbidden)
	case req.URL.Path != "/made":
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		fmt.Fprint(w, r.page)
	default:
		if err := r.redeem(req.Context(), query); err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		http.Redirect(w, req, r.progress.App.installPage(), http.StatusSeeOther)
	}
}

var (
	errForeign = errors.New("the address lacks the state of this run of sq setup")
	errClosed  = errors.New("sq setup has stopped; run it again, and then load this page again")
)

// isOurs keeps another page or user from slipping in the code of an App of their own.
func (r *registration) isOurs(query url.Values) bool {
	return subtle.ConstantTimeCompare([]byte(query.Get("state")), []byte(r.progress.State)) == 1
}

// redeem trades a code for the App's key, and records that. A code works only once, so an
// interruption does not cut this short.
func (r *registration) redeem(ctx context.Context, query url.Values) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case !r.isOurs(query):
		return errForeign
	case r.progress.App != nil:
		return r.saveErr
	case r.closed:
		return errClosed
	}
	ctx = context.WithoutCancel(ctx)
	made, _, err := r.api.Apps.CompleteAppManifest(ctx, url.PathEscape(query.Get("code")))
	switch {
	case github.Status(err) == http.StatusNotFound:
		return errors.New("GitHub does not know the code, which lasts an hour; delete the App in GitHub's settings, and start from the first page")
	case err != nil:
		return fmt.Errorf("GitHub did not hand over the App, so try this address again: %w", err)
	}
	r.progress.App = &app{ID: made.GetID(), Slug: made.GetSlug(), Page: made.GetHTMLURL(), Key: made.GetPEM()}
	if r.Webhook != "" {
		r.progress.App.WebhookSecret = made.GetWebhookSecret()
	}
	if err := r.progress.save(ctx); err != nil {
		r.saveErr = fmt.Errorf("cannot save the key of %s, so delete that App and start again: %w", made.GetHTMLURL(), err)
	}
	close(r.ended)
	return r.saveErr
}
