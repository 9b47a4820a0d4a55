package buildkitetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	api "github.com/buildkite/go-buildkite/v4"
)

// An endpoint runs with the model locked, and returns a status and a body.
type endpoint func(http.Header, *http.Request) (int, any)

func refuse(status int, message string) (int, any) {
	return status, map[string]string{"message": message}
}

func (s *Server) route() {
	const pipeline = "/v2/organizations/" + Organization + "/pipelines/" + Pipeline
	s.mux = http.NewServeMux()
	s.handle("GET /v2/access-token", "", func(http.Header, *http.Request) (int, any) {
		return http.StatusOK, api.AccessToken{Scopes: s.scopes}
	})
	s.handle("GET "+pipeline, "read_pipelines", func(http.Header, *http.Request) (int, any) { return http.StatusOK, s.pipeline })
	s.handle("GET "+pipeline+"/builds", "read_builds", s.list)
	s.handle("POST "+pipeline+"/builds", "write_builds", s.create)
	s.handle("GET "+pipeline+"/builds/{number}", "read_builds", s.withBuild(func(b *api.Build) (int, any) { return http.StatusOK, b }))
	s.handle("PUT "+pipeline+"/builds/{number}/cancel", "write_builds", s.withBuild(cancel))
	s.routeArtifacts(pipeline)
	s.handle("/", "", func(http.Header, *http.Request) (int, any) { return refuse(http.StatusNotFound, "Not Found") })
}

// ServeHTTP answers a call of the REST API.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

func (s *Server) handle(pattern, scope string, serve endpoint) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		s.edit(func() {
			status, body := s.admit(w.Header(), r, scope)
			if status == 0 {
				status, body = serve(w.Header(), r)
			}
			s.calls = append(s.calls, Call{At: time.Now(), Status: status})
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			_ = json.NewEncoder(w).Encode(body) // the caller may have gone
		})
	})
}

// admit returns a refusal, or 0.
func (s *Server) admit(h http.Header, r *http.Request, scope string) (int, any) {
	now := time.Now()
	tell := func(limit, remaining int, reset time.Time) {
		h.Set("RateLimit-User-Limit", strconv.Itoa(limit))
		h.Set("RateLimit-User-Remaining", strconv.Itoa(max(remaining, 0)))
		h.Set("RateLimit-User-Reset", strconv.Itoa(int(math.Ceil(reset.Sub(now).Seconds()))))
	}
	if now.Before(s.outage.until) {
		if s.outage.status == http.StatusTooManyRequests {
			tell(s.perMinute, 0, s.outage.until)
		}
		return refuse(s.outage.status, http.StatusText(s.outage.status))
	}
	if s.perMinute > 0 {
		window := now.Truncate(time.Minute)
		first, _ := slices.BinarySearchFunc(s.calls, window, func(c Call, t time.Time) int { return c.At.Compare(t) })
		remaining := s.perMinute - len(s.calls[first:]) - 1
		if tell(s.perMinute, remaining, window.Add(time.Minute)); remaining < 0 {
			return refuse(http.StatusTooManyRequests, "The rate limit is exceeded")
		}
	}
	if r.Header.Get("Authorization") != "Bearer "+Token {
		return refuse(http.StatusUnauthorized, "Authentication required")
	}
	if scope != "" && !slices.Contains(s.scopes, scope) {
		return refuse(http.StatusForbidden, "The token lacks the scope "+scope)
	}
	return 0, nil
}

func (s *Server) create(_ http.Header, r *http.Request) (int, any) {
	var order api.CreateBuild
	if err := json.NewDecoder(r.Body).Decode(&order); err != nil || order.Commit == "" || order.Branch == "" {
		return refuse(http.StatusUnprocessableEntity, "A build needs a commit and a branch")
	}
	if s.pipeline.ArchivedAt != nil {
		return refuse(http.StatusUnprocessableEntity, "The pipeline is archived")
	}
	number := len(s.builds) + 1
	b := &api.Build{
		Number: number, State: "scheduled", Commit: order.Commit, Branch: order.Branch, Message: order.Message,
		MetaData: order.MetaData, Env: map[string]any{},
		WebURL: fmt.Sprintf("https://buildkite.example/%s/%s/builds/%d", Organization, Pipeline, number),
	}
	for name, value := range order.Env {
		b.Env[name] = value
	}
	s.builds = append(s.builds, b)
	if agent, build := s.agent, *b; agent != nil {
		s.agents.Go(func() { s.SetState(number, agent(build)) })
	}
	if s.drops > 0 {
		s.drops--
		return refuse(http.StatusBadGateway, "Bad Gateway")
	}
	return http.StatusCreated, b
}

func (s *Server) withBuild(serve func(*api.Build) (int, any)) endpoint {
	return func(_ http.Header, r *http.Request) (int, any) {
		number, _ := strconv.Atoi(r.PathValue("number"))
		if number < 1 || number > len(s.builds) {
			return refuse(http.StatusNotFound, "Not Found")
		}
		return serve(s.builds[number-1])
	}
}

func cancel(b *api.Build) (int, any) {
	if !slices.Contains([]string{"scheduled", "running", "failing"}, b.State) {
		return refuse(http.StatusUnprocessableEntity, "The build has already finished")
	}
	b.State = "canceled"
	return http.StatusOK, b
}

func (s *Server) list(h http.Header, r *http.Request) (int, any) {
	query := r.URL.Query()
	allows := func(key, value string) bool {
		wanted := slices.Concat(query[key], query[key+"[]"])
		return len(wanted) == 0 || slices.Contains(wanted, value)
	}
	found := []*api.Build{}
	for _, b := range slices.Backward(s.builds) {
		matches := allows("branch", b.Branch) && allows("commit", b.Commit) && (allows("state", b.State) || b.Blocked && allows("state", "blocked"))
		for key := range query {
			if name, ok := strings.CutPrefix(key, "meta_data["); ok {
				matches = matches && allows(key, b.MetaData[strings.TrimSuffix(name, "]")])
			}
		}
		if query.Get("exclude_jobs") == "true" {
			brief := *b
			brief.Jobs, b = nil, &brief
		}
		if matches {
			found = append(found, b)
		}
	}

	page, _ := strconv.Atoi(query.Get("page"))
	size, _ := strconv.Atoi(query.Get("per_page"))
	page, size = max(page, 1), min(cmp.Or(size, 30), 100)
	if page*size < len(found) {
		query.Set("page", strconv.Itoa(page+1))
		h.Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.Path, query.Encode()))
	}
	return http.StatusOK, found[min((page-1)*size, len(found)):min(page*size, len(found))]
}
