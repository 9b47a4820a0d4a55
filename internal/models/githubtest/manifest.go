package githubtest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"html/template"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v93/github"
)

// Admin is the user who is signed in to the model's pages. Any other owner of a repository is
// an organization, which Admin owns.
const Admin = "ada"

// A Manifest describes an App to register.
type Manifest struct {
	Name, URL string
	Redirect  string `json:"redirect_url"`
	Hook      *struct {
		URL string
	} `json:"hook_attributes"`
	Public      bool
	Permissions Permissions `json:"default_permissions"`
	Events      []string    `json:"default_events"`

	// Owner is the account whose page it was posted to.
	Owner string `json:"-"`
}

// A registration is the making of the server's one App, which has the same slug under any name.
type registration struct {
	// proposed has been posted, and manifest has been confirmed.
	proposed, manifest *Manifest
	state, code        string
	codeExpires        time.Time
	installed          bool
	// appsMade counts the manifests that were confirmed.
	appsMade int
	// lastDelivery is the status with which the App's webhook was last answered.
	lastDelivery int
}

// Registered returns the manifest of the App, and how many Apps have been made.
func (s *Server) Registered() (_ *Manifest, count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.manifest, s.appsMade
}

// SetLastDelivery sets how the last delivery of the App's webhook was answered.
func (s *Server) SetLastDelivery(status int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastDelivery = status
}

// eventNeeds has the permission without which an App cannot subscribe to an event.
var eventNeeds = map[string]string{
	"pull_request": "pull_requests", "pull_request_review": "pull_requests", "issue_comment": "issues",
	"check_run": "checks", "check_suite": "checks", "status": "statuses", "push": "contents",
}

// flaw returns why GitHub would refuse the manifest, or "".
func (m *Manifest) flaw() string {
	unsupported := func(event string) bool { return !m.Permissions.allows(eventNeeds[event], "read") }
	switch {
	case m.URL == "" || m.Hook != nil && m.Hook.URL == "":
		return `"url" wasn't supplied.`
	case len(m.Name) > 34:
		return "Name cannot be longer than 34 characters"
	case m.Hook == nil && len(m.Events) > 0:
		return "Hook url cannot be blank"
	case m.Hook != nil && isLoopback(m.Hook.URL):
		return "Hook url is not supported because it isn't reachable over the public Internet"
	case slices.ContainsFunc(m.Events, unsupported):
		return "Default events are not supported by permissions"
	}
	return ""
}

func isLoopback(address string) bool {
	u, err := url.Parse(address)
	return err != nil || u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
}

var formPage = template.Must(template.New("").Parse(`<!doctype html><title>GitHub</title><h1>{{.Title}}</h1>
{{if .Action}}<form method="post" action="{{.Action}}"><button>{{.Title}}</button></form>{{end}}`))

func showPage(w http.ResponseWriter, status int, title, action string) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = formPage.Execute(w, struct{ Title, Action string }{title, action}) // The browser may have gone.
}

// routeManifests serves the pages on which an App is made and installed, and the calls that go with them.
func (s *Server) routeManifests() {
	page := func(pattern string, handler http.HandlerFunc) {
		s.mux.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			defer s.announce()
			handler(w, req)
		})
	}
	// An Enterprise server has its Apps' pages under /github-apps, and github.com under /apps.
	const appPage = "/github-apps/" + appSlug
	page("POST /settings/apps/new", s.proposeApp)
	page("POST /organizations/{org}/settings/apps/new", s.proposeApp)
	page("POST /settings/apps/create", func(w http.ResponseWriter, req *http.Request) {
		s.manifest, s.code, s.codeExpires, s.installed = s.proposed, rand.Text(), time.Now().Add(time.Hour), false
		s.appsMade++
		http.Redirect(w, req, s.manifest.Redirect+"?"+url.Values{"code": {s.code}, "state": {s.state}}.Encode(), http.StatusFound)
	})
	page("GET "+appPage+"/installations/new", func(w http.ResponseWriter, _ *http.Request) {
		showPage(w, http.StatusOK, "Install on "+s.manifest.Owner, "/settings/installations")
	})
	page("POST /settings/installations", func(w http.ResponseWriter, _ *http.Request) {
		s.installed = true
		showPage(w, http.StatusOK, "Installed", "")
	})

	s.handle("GET /users/{name}", func(r *request) reply {
		return ok(gh.User{Login: new(r.PathValue("name")), Type: new(map[bool]string{true: "User", false: "Organization"}[r.PathValue("name") == Admin])})
	})
	s.handle("POST /app-manifests/{code}/conversions", func(r *request) reply {
		if r.PathValue("code") != s.code || time.Now().After(s.codeExpires) {
			return notFound()
		}
		s.code = ""
		app := gh.AppConfig{ID: new(int64(appID)), Slug: new(appSlug), HTMLURL: new(s.URL + appPage), PEM: new(string(s.newAppKey())), ClientSecret: new(rand.Text())}
		if s.manifest.Hook != nil {
			app.WebhookSecret = new(rand.Text())
		}
		return reply{http.StatusCreated, app}
	})
	s.handle("GET /repos/{owner}/{repo}/installation", func(r *request) reply {
		// A private App can be installed only on its owner's repositories.
		if s.manifest != nil && (!s.installed || s.manifest.Owner != r.repo.Owner) {
			return notFound()
		}
		return ok(gh.Installation{ID: new(int64(installationID))})
	})
	s.handle("GET /app/hook/deliveries", func(*request) reply {
		if s.lastDelivery == 0 {
			return notFound()
		}
		return ok([]gh.HookDelivery{{StatusCode: &s.lastDelivery}})
	})
	s.handle("POST /repos/{owner}/{repo}/labels", func(r *request) reply {
		var label gh.Label
		if !r.decode(&label) || slices.ContainsFunc(r.repo.labels, func(name string) bool { return strings.EqualFold(name, label.GetName()) }) {
			return reply{http.StatusUnprocessableEntity, gh.ErrorResponse{Message: "Validation Failed", Errors: []gh.Error{{Resource: "Label", Code: "already_exists", Field: "name"}}}}
		}
		r.repo.labels = append(r.repo.labels, label.GetName())
		return reply{http.StatusCreated, label}
	})
}

func (s *Server) proposeApp(w http.ResponseWriter, req *http.Request) {
	m := &Manifest{Owner: cmp.Or(req.PathValue("org"), Admin)}
	switch err := json.Unmarshal([]byte(req.PostFormValue("manifest")), m); {
	case req.PathValue("org") == Admin:
		showPage(w, http.StatusNotFound, "Page not found", "")
	case err != nil || m.flaw() != "":
		showPage(w, http.StatusUnprocessableEntity, fmt.Sprint("Invalid GitHub App configuration: ", m.flaw()), "")
	default:
		s.proposed, s.state = m, req.URL.Query().Get("state")
		showPage(w, http.StatusOK, "Create GitHub App for "+m.Owner, "/settings/apps/create")
	}
}

// DefinedLabels returns the labels that have been made in the repository.
func (r *Repo) DefinedLabels() []string {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	return slices.Clone(r.labels)
}
