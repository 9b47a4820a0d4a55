// Package giteatest puts a repository on Gitea or Forgejo for a test.
//
// Its [Driver] acts through the server's API, and so works both on a real server and on the
// model in this package. The model has one repository, on real git. It answers as Forgejo 7
// does, awkward ways included: short pages, pushes that are taken in late, and settings that
// only an administrator may read. Run the tests with SQ_TEST_GITEA to hold it to that.
package giteatest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// The model's repository, and the token of the server's administrator.
const (
	modelOwner, modelName = "acme", "app"
	modelFullName         = modelOwner + "/" + modelName
	modelAdminToken       = "token-of-the-administrator"
)

// A model is a server with one repository, which belongs to an organization. Each person's
// login is the name of their part.
type model struct {
	t   testing.TB
	git *gittest.Remote
	mux *http.ServeMux

	// mu guards all that follows. Handlers run under it.
	mu sync.Mutex
	// scopes has those of each of the queue's tokens.
	scopes map[string][]sdk.AccessTokenScope
	access map[string]sdk.AccessMode
	// readers are the members of a team that may only read.
	readers    []string
	settings   sdk.EditRepoOption
	protection *sdk.BranchProtection
	pulls      []*pull
	// forkHeads has the branches of the one fork. Their commits are kept in git too.
	forkHeads map[string]entity.SHA
	statuses  map[entity.SHA][]*sdk.Status
	hook      *sdk.Hook
	outbox    []*http.Request
	lastID    int64
}

func newModel(t testing.TB) *model {
	m := &model{
		t: t, git: gittest.NewRemote(t), mux: http.NewServeMux(), scopes: map[string][]sdk.AccessTokenScope{},
		access:    map[string]sdk.AccessMode{string(forgetest.Owner): sdk.AccessModeOwner},
		forkHeads: map[string]entity.SHA{}, statuses: map[entity.SHA][]*sdk.Status{},
	}
	m.routeRepository()
	m.routePulls()
	m.routeIssues()
	m.routeRules()
	m.routeGit()
	return m
}

// newToken implements [server].
func (m *model) newToken(scopes []sdk.AccessTokenScope) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	token := fmt.Sprint("token-of-the-queue-", m.nextID())
	m.scopes[token] = scopes
	return token
}

// addToReaders implements [server].
func (m *model) addToReaders(login string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.readers = append(m.readers, login)
}

func (m *model) nextID() int64 {
	m.lastID++
	return m.lastID
}

func now() time.Time { return time.Now().Truncate(time.Second) }

func user(login string) *sdk.User { return &sdk.User{UserName: login} }

func (m *model) mayWrite(login string) bool {
	return m.access[login] == sdk.AccessModeWrite || m.administers(login)
}

func (m *model) administers(login string) bool {
	return m.access[login] == sdk.AccessModeAdmin || m.access[login] == sdk.AccessModeOwner
}

// A request is a call to the API by a user.
type request struct {
	*http.Request
	login  string
	header http.Header
}

// A reply is a status, and a body to send as JSON.
type reply struct {
	status int
	body   any
}

func ok(body any) reply      { return reply{http.StatusOK, body} }
func created(body any) reply { return reply{http.StatusCreated, body} }

func refuse(status int, message string) reply {
	return reply{status, map[string]string{"message": message}}
}

var (
	done      = reply{status: http.StatusNoContent}
	notFound  = refuse(http.StatusNotFound, "The target couldn't be found.")
	forbidden = refuse(http.StatusForbidden, "user should be an owner or a collaborator with admin write of a repository")
)

// handle routes a path of the repository's API, or with a leading "/api/" one of the server's.
func (m *model) handle(method, path string, handler func(*request) reply) {
	if !strings.HasPrefix(path, "/api/") {
		path = "/api/v1/repos/" + modelFullName + path
	}
	m.mux.HandleFunc(method+" "+path, func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Date", now().UTC().Format(http.TimeFormat))
		status, body := m.answer(&request{Request: req, header: w.Header()}, handler)
		m.deliver()
		w.WriteHeader(status)
		if status != http.StatusNoContent {
			_, _ = w.Write(body) // The caller may have gone.
		}
	})
}

func (m *model) answer(r *request, handler func(*request) reply) (status int, body []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	scopes, isQueue := m.scopes[token]
	if r.login = string(queue); token == modelAdminToken {
		r.login = r.Header.Get("Sudo")
	}
	var answer reply
	switch scope := scopeOf(r); {
	case !isQueue && token != modelAdminToken:
		answer = refuse(http.StatusUnauthorized, "user does not exist")
	case isQueue && !slices.Contains(scopes, scope) && !slices.Contains(scopes, sdk.AccessTokenScope(strings.Replace(string(scope), "read:", "write:", 1))):
		answer = refuse(http.StatusForbidden, fmt.Sprintf("token does not have at least one of required scope(s): [%s]", scope))
	case m.access[r.login] == "" && strings.Contains(r.URL.Path, modelFullName):
		answer = notFound
	default:
		answer = handler(r)
	}
	body, err := json.Marshal(answer.body)
	if err != nil {
		m.t.Error(err)
	}
	return answer.status, body
}

func scopeOf(r *request) sdk.AccessTokenScope {
	level, category := "write:", "repository"
	if r.Method == http.MethodGet {
		level = "read:"
	}
	if rest, ofRepository := strings.CutPrefix(r.URL.Path, "/api/v1/repos/"+modelFullName); !ofRepository {
		category = "user"
	} else if strings.HasPrefix(rest, "/issues") || strings.HasPrefix(rest, "/labels") {
		category = "issue"
	}
	return sdk.AccessTokenScope(level + category)
}

func (r *request) decode(body any) error { return json.NewDecoder(r.Body).Decode(body) }

// withBody decodes the body of a call for its handler.
func withBody[T any](handler func(*request, T) reply) func(*request) reply {
	return func(r *request) reply {
		var body T
		if err := r.decode(&body); err != nil {
			return refuse(http.StatusUnprocessableEntity, err.Error())
		}
		return handler(r, body)
	}
}

func (m *model) adminOnly(handler func(*request) reply) func(*request) reply {
	return func(r *request) reply {
		if !m.administers(r.login) {
			return forbidden
		}
		return handler(r)
	}
}

func (r *request) number(name string) int64 {
	n, _ := strconv.ParseInt(cmp.Or(r.PathValue(name), r.URL.Query().Get(name)), 10, 64)
	return n
}

// since returns the zero time if the call names none.
func (r *request) since() time.Time {
	since, _ := time.Parse(time.RFC3339, r.URL.Query().Get("since"))
	return since
}

func (r *request) setTotal(n int) { r.header.Set("X-Total-Count", strconv.Itoa(n)) }

// longestPage is below the server's default of 50, as an administrator may set it.
const longestPage = 40

// page returns the part of a list that is asked for, and states the list's length.
func page[T any](r *request, all []T) []T {
	r.setTotal(len(all))
	size := min(cmp.Or(int(r.number("limit")), 30), longestPage)
	start := min(max(int(r.number("page"))-1, 0)*size, len(all))
	return append([]T{}, all[start:min(start+size, len(all))]...)
}

// routeGit serves git to the holder of any of the queue's tokens.
func (m *model) routeGit() {
	prefix := "/" + modelFullName + ".git"
	git := http.StripPrefix(prefix, m.git.Handler())
	m.mux.HandleFunc(prefix+"/", func(w http.ResponseWriter, req *http.Request) {
		_, token, _ := req.BasicAuth()
		m.mu.Lock()
		_, known := m.scopes[token]
		m.mu.Unlock()
		if !known {
			w.Header().Set("WWW-Authenticate", `Basic realm="Gitea"`)
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		git.ServeHTTP(w, req)
	})
}

// notify has a person's act delivered to the webhook, once the lock is released.
func (m *model) notify(login, event string, payload map[string]any) {
	if m.hook == nil || login == string(queue) {
		return
	}
	payload["repository"] = m.repository(login)
	body, err := json.Marshal(payload)
	req, reqErr := http.NewRequest(http.MethodPost, m.hook.Config["url"], bytes.NewReader(body)) //nolint:noctx // a test's own URL, with no context to give
	if err := cmp.Or(err, reqErr); err != nil {
		m.t.Error(err)
		return
	}
	req.Header, req.Close = http.Header{"X-Gitea-Event": {event}, "X-Gitea-Signature": {forgetest.Sign(body, m.hook.Config["secret"])}}, true
	m.outbox = append(m.outbox, req)
}

// deliver tries each delivery once, as the server does.
func (m *model) deliver() {
	m.mu.Lock()
	outbox := m.outbox
	m.outbox = nil
	m.mu.Unlock()
	for _, req := range outbox {
		if response, err := http.DefaultClient.Do(req); err == nil {
			response.Body.Close()
		}
	}
}
