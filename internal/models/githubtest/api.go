package githubtest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

const apiPrefix = "/api/v3"

// A request is an authenticated call, within the limits.
type request struct {
	*http.Request
	login string
	// repo is set if the pattern has {owner} and {repo}.
	repo   *Repo
	body   []byte
	header http.Header // of the reply
}

// A reply is a status and, unless it is nil, a body to send as JSON.
type reply struct {
	status int
	body   any
}

func ok(body any) reply { return reply{http.StatusOK, body} }

func refuse(status int, message string) reply {
	return reply{status, map[string]string{"message": message, "documentation_url": "https://docs.github.com/rest", "status": strconv.Itoa(status)}}
}

func notFound() reply { return refuse(http.StatusNotFound, "Not Found") }
func invalid() reply  { return refuse(http.StatusUnprocessableEntity, "Validation Failed") }

// decode reads the body, and reports whether it was well formed.
func (r *request) decode(into any) bool { return json.Unmarshal(r.body, into) == nil }

// number returns a wildcard of the path as a number, or 0.
func (r *request) number(name string) int64 {
	n, _ := strconv.ParseInt(r.PathValue(name), 10, 64)
	return n
}

// page returns the page of items that r asks for, and links to the next.
func page[T any](r *request, items []T) []T {
	query := r.URL.Query()
	size, _ := strconv.Atoi(query.Get("per_page"))
	number, _ := strconv.Atoi(query.Get("page"))
	size, number = min(cmp.Or(size, 30), 100), max(number, 1)
	if number*size < len(items) {
		query.Set("page", strconv.Itoa(number+1))
		r.header.Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.Path, query.Encode()))
	}
	return append([]T{}, items[min((number-1)*size, len(items)):min(number*size, len(items))]...)
}

// handle serves a pattern such as "GET /repos/{owner}/{repo}". The handler runs
// with the server locked.
func (s *Server) handle(pattern string, handler func(*request) reply) {
	method, path, _ := strings.Cut(pattern, " ")
	if pattern == graphQLPattern {
		path = "/api" + path
	} else {
		path = apiPrefix + path
	}
	s.mux.HandleFunc(method+" "+path, func(w http.ResponseWriter, req *http.Request) {
		body, err := io.ReadAll(req.Body)
		if err != nil {
			return
		}
		status, text := s.serve(pattern, &request{Request: req, body: body, header: w.Header()}, handler)
		w.Header().Set("Content-Type", "application/json; charset=utf-8")
		w.WriteHeader(status)
		_, _ = w.Write(text) // The caller may have gone.
	})
}

func (s *Server) serve(pattern string, r *request, handler func(*request) reply) (status int, text []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.announce()
	call := Call{Pattern: pattern, Path: r.URL.Path, At: time.Now()}
	answer := refuse(http.StatusUnauthorized, "Bad credentials")
	if r.login = s.authenticate(r.Request); r.login != "" {
		if answer, call.Limited = s.admit(r); !call.Limited {
			answer = s.unlessFaulty(pattern, r, handler)
		}
	}
	if answer.body != nil {
		var err error
		if text, err = json.Marshal(answer.body); err != nil {
			s.t.Error(err)
		}
	}
	if r.Method == http.MethodGet && answer.status == http.StatusOK {
		etag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(text))
		if r.header.Set("ETag", etag); r.Header.Get("If-None-Match") == etag {
			answer.status, text = http.StatusNotModified, nil
		}
	}
	call.Login, call.Status = r.login, answer.status
	s.charge(r, call)
	return answer.status, text
}

func (s *Server) dispatch(r *request, handler func(*request) reply) reply {
	if owner := r.PathValue("owner"); owner != "" {
		if r.repo = s.repos[owner+"/"+r.PathValue("repo")]; r.repo == nil {
			return notFound()
		}
		if refusal, forbidden := s.forbid(r); forbidden {
			return refusal
		}
	}
	return handler(r)
}

func (s *Server) routeRepos() {
	s.handle("GET /repos/{owner}/{repo}", func(r *request) reply { return ok(r.repo.toAPI()) })
}

func (r *Repo) toAPI() *gh.Repository {
	return &gh.Repository{
		Name: &r.Name, FullName: new(r.FullName()), Owner: &gh.User{Login: &r.Owner}, DefaultBranch: new(gittest.Trunk),
		DeleteBranchOnMerge: new(r.settings.DeleteBranches),
		HTMLURL:             new(r.server.URL + "/" + r.FullName()), Permissions: &gh.RepositoryPermissions{Pull: new(true), Push: new(true)},
	}
}
