package githubtest

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// Permissions gives the level of each permission that an App has: "read" or "write".
type Permissions map[string]string

func (p Permissions) allows(permission, level string) bool {
	// Every App can read metadata.
	return p[permission] == "write" || level == "read" && (p[permission] == "read" || permission == "metadata")
}

// neededFor names the permission for a route below a repository, as GitHub's reference of
// permissions does. The first that matches counts, and a GET needs the level "read".
var neededFor = []struct {
	route *regexp.Regexp
	// Any one of these will do.
	permissions []string
}{
	{regexp.MustCompile(`^$|^/(rules|rulesets|collaborators)/`), []string{"metadata"}},
	{regexp.MustCompile(`^/actions/`), []string{"actions"}},
	{regexp.MustCompile(`^/branches/.*/protection$`), []string{"administration"}},
	{regexp.MustCompile(`/check-(runs|suites)`), []string{"checks"}},
	{regexp.MustCompile(`^/statuses/|/status(es)?$`), []string{"statuses"}},
	{regexp.MustCompile(`^/(branches|commits|compare|contents|git)/|/merge(-async.*)?$`), []string{"contents"}},
	{regexp.MustCompile(`^/hooks`), []string{"repository_hooks"}},
	{regexp.MustCompile(`^/issues/events$`), []string{"issues"}},
	{regexp.MustCompile(`^/(issues/|labels)`), []string{"issues", "pull_requests"}},
	{regexp.MustCompile(`^/pulls`), []string{"pull_requests"}},
}

// neededForField does the same for GraphQL, for which GitHub has no reference. A field is
// taken to need what the same data needs through REST.
var neededForField = map[string]string{
	"pullRequest": "pull_requests", "ref": "contents", "branchProtectionRule": "administration",
	"status": "statuses", "statusCheckRollup": "checks", "workflowRun": "actions",
}

// DenyField has GraphQL forbid a field to everyone, and returns the function that allows it again.
func (s *Server) DenyField(name string) (allow func()) {
	set := func(name string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.deniedField = name
	}
	set(name)
	return func() { set("") }
}

// appMay reports whether login has a permission. Only an App that came from a manifest lacks any.
func (s *Server) appMay(login, permission, level string) bool {
	return login != AppBot || s.manifest == nil || s.manifest.Permissions.allows(permission, level)
}

// forbid returns the refusal of a call below a repository, if the credential may not make it.
func (s *Server) forbid(r *request) (_ reply, forbidden bool) {
	_, route, _ := strings.Cut(r.Pattern, "{repo}")
	_, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.HasPrefix(token, fineGrainedPrefix) {
		if s.tokens[token].resourceOwner != r.repo.Owner {
			return notFound(), true
		}
		return refuse(http.StatusForbidden, "Resource not accessible by personal access token"), strings.Contains(route, "/check-")
	}
	if r.login != AppBot || s.manifest == nil {
		return reply{}, false
	}
	level := "write"
	if r.Method == http.MethodGet {
		level = "read"
	}
	refusal := refuse(http.StatusForbidden, "Resource not accessible by integration")
	for _, needed := range neededFor {
		if needed.route.MatchString(route) {
			return refusal, !slices.ContainsFunc(needed.permissions, func(p string) bool { return s.appMay(r.login, p, level) })
		}
	}
	s.t.Errorf("the model of GitHub does not know which permission %s needs", r.Pattern)
	return refusal, true
}
