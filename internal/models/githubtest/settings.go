package githubtest

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"slices"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// Settings are what an administrator has set. The API shows them, and says
// whether a pull request meets them. They do not bind the queue's pushes.
type Settings struct {
	// Protection and Rulesets apply to trunk.
	Protection *gh.Protection
	Rulesets   []Ruleset
	// NoAdministration withholds the permission that reading Protection needs.
	NoAdministration bool
	// DeleteBranches is "Automatically delete head branches".
	DeleteBranches bool
	Hooks          []*gh.Hook
}

// A Ruleset has one rule.
type Ruleset struct {
	Name string `json:"name"`
	// Branch, if set, is what it applies to in place of trunk.
	Branch string `json:"-"`
	// Rule is a type, such as "pull_request".
	Rule string `json:"-"`
	// Parameters is a pointer to those of the rule, if it has any.
	Parameters any `json:"-"`
	// Bypass is "exempt", "always", "pull_requests_only" or "never".
	Bypass string `json:"current_user_can_bypass,omitempty"`
	// Actors is the bypass list. Only an Editable ruleset shows it, and any other shows its length.
	Actors   []gh.BypassActor `json:"bypass_actors,omitzero"`
	Editable bool             `json:"-"`
}

// Configure replaces the repository's settings.
func (r *Repo) Configure(settings Settings) { r.Edit(func(s *Settings) { *s = settings }) }

// Edit changes some of the repository's settings.
func (r *Repo) Edit(change func(*Settings)) {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	change(&r.settings)
}

func (s *Server) routeSettings() {
	const repo = "/repos/{owner}/{repo}"
	s.handle("GET "+repo+"/hooks", func(r *request) reply { return ok(page(r, r.repo.settings.Hooks)) })
	s.handle("GET "+repo+"/branches/{branch}", func(r *request) reply {
		return ok(r.repo.branchToAPI(r.PathValue("branch")))
	})
	s.handle("GET "+repo+"/branches/{branch}/protection", func(r *request) reply {
		if r.repo.settings.NoAdministration {
			return refuse(http.StatusForbidden, forbidden.Message)
		}
		if r.repo.settings.Protection == nil || r.PathValue("branch") != gittest.Trunk {
			return refuse(http.StatusNotFound, "Branch not protected")
		}
		return ok(r.repo.settings.Protection)
	})
	s.handle("GET "+repo+"/rules/branches/{branch}", func(r *request) reply {
		var rules []map[string]any
		for i, ruleset := range r.repo.settings.Rulesets {
			if r.PathValue("branch") == cmp.Or(ruleset.Branch, gittest.Trunk) {
				rules = append(rules, map[string]any{"type": ruleset.Rule, "ruleset_id": i + 1, "parameters": ruleset.Parameters})
			}
		}
		return ok(page(r, rules))
	})
	s.handle("GET "+repo+"/rulesets/{id}", func(r *request) reply {
		if id := int(r.number("id")); id >= 1 && id <= len(r.repo.settings.Rulesets) {
			ruleset := r.repo.settings.Rulesets[id-1]
			if !ruleset.Editable {
				ruleset.Actors = nil
			}
			return ok(ruleset)
		}
		return notFound()
	})
	s.handle("GET "+repo+"/contents/{path...}", func(r *request) reply {
		ref, path := r.URL.Query().Get("ref"), r.PathValue("path")
		if !slices.Contains(r.repo.Paths(ref), path) {
			return notFound()
		}
		content := base64.StdEncoding.EncodeToString([]byte(r.repo.Read(ref, path)))
		return ok(gh.RepositoryContent{Type: new("file"), Encoding: new("base64"), Content: &content})
	})
}
