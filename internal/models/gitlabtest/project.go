package gitlabtest

import (
	"cmp"
	"maps"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// The users. Bot is the one that GitLab made for the project's access token. Each of the last
// two has a name that a search for another finds too.
const (
	Bot      = "project_7_bot_5f3a"
	Author   = "wendy"
	Reviewer = "rita"
	Lead     = "olive"
	Outsider = "wen"
	Robot    = "rita-robot"
)

var users = []string{Bot, Author, Reviewer, Lead, Outsider, Robot}

func userID(name string) int { return slices.Index(users, name) + 1 }

func userToAPI(name string) object {
	return object{"id": userID(name), "username": name, "state": "active"}
}

// A Role is what a member may do.
type Role int

// The roles.
const (
	NoOne      Role = 0
	Reporter   Role = 20
	Developer  Role = 30
	Maintainer Role = 40
	Owner      Role = 50
)

const projectID, forkID = 7, 8

// Settings are those of the server, the token and the project.
type Settings struct {
	CallsPerMinute int
	Scopes         []string
	TokenExpires   time.Time
	Members        map[string]Role
	Blocked        []string
	Protections    []Protection
	Webhooks       []map[string]any

	// MergeMethod is merge, rebase_merge or ff. Squash is never, always, default_on or default_off.
	MergeMethod, Squash                         string
	AutomaticRebase, RemoveSourceBranch         bool
	PipelineMustSucceed, SkippedSucceeds        bool
	ThreadsMustBeResolved, StatusChecksMustPass bool

	// CIConfig takes the place of every commit's .gitlab-ci.yml. Without it, a push starts no pipeline.
	CIConfig string
	// SharedCI has the text of files that the configuration includes from another project, by path.
	SharedCI map[string]string
	// VariablesRole is the least role that may set a pipeline's variables, by its name.
	VariablesRole string

	// Paid switches on all that follows, and code owners.
	Paid                           bool
	ApprovalRules                  []ApprovalRule
	ResetApprovals, RejectUnsigned bool
}

// A Protection covers the branches that its name or wildcard matches.
type Protection struct {
	Name        string
	Push, Merge Role
	// BotMayMerge names the user, which only the paid tiers can.
	BotMayMerge bool
	// CodeOwners makes [Lead] the owner of every file.
	CodeOwners bool
}

// An ApprovalRule binds the merge requests into a branch, or all if it names none.
type ApprovalRule struct {
	Name, Branch string
	Required     int
	// Approvers is empty if any Developer will do.
	Approvers []string
}

func defaultSettings() Settings {
	return Settings{
		CallsPerMinute: CallsPerMinute, Scopes: []string{"api", "write_repository"}, TokenExpires: time.Now().AddDate(1, 0, 0),
		Members:     map[string]Role{Bot: Maintainer, Author: Developer, Reviewer: Developer, Lead: Owner, Outsider: Reporter},
		MergeMethod: "merge", Squash: "default_off", VariablesRole: "no_one_allowed",
	}
}

// Configure changes the settings.
func (s *Server) Configure(change func(*Settings)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.settings)
}

func (s *Settings) protectionsOf(branch string) []Protection {
	return slices.DeleteFunc(slices.Clone(s.Protections), func(p Protection) bool {
		matched, _ := path.Match(p.Name, strings.ReplaceAll(branch, "/", "-")) // A bad pattern matches nothing.
		return !matched
	})
}

// admits goes by the most permissive of a branch's protections.
func (s *Settings) admits(branch string, role Role, least func(Protection) Role) bool {
	return slices.ContainsFunc(s.protectionsOf(branch), func(p Protection) bool { return least(p) != NoOne && role >= least(p) })
}

func toPush(p Protection) Role  { return p.Push }
func toMerge(p Protection) Role { return p.Merge }

func (s *Settings) botMayPush(branch string) bool {
	return s.Members[Bot] >= Developer && len(s.protectionsOf(branch)) == 0 || s.admits(branch, s.Members[Bot], toPush)
}

func (s *Settings) botMayMerge(branch string) bool {
	named := slices.ContainsFunc(s.protectionsOf(branch), func(p Protection) bool { return p.BotMayMerge })
	return named || s.botMayPush(branch) || s.admits(branch, s.Members[Bot], toMerge)
}

func (s *Server) routeProject() {
	c := &s.settings
	s.route("GET /user", func(*http.Request) reply { return ok(userToAPI(Bot)) })
	s.route("GET /personal_access_tokens/self", func(*http.Request) reply {
		return ok(object{"user_id": userID(Bot), "active": true, "scopes": c.Scopes, "expires_at": c.TokenExpires.Format(time.DateOnly)})
	})
	s.inProject("GET ", func(*http.Request) reply { return ok(c.toAPI()) })
	s.inProject("GET /members/all", s.listMembers)
	s.inProject("GET /repository/branches/{name}", s.getBranch)
	s.inProject("GET /protected_branches", func(*http.Request) reply {
		list := []object{}
		for _, p := range c.Protections {
			list = append(list, c.protectionToAPI(p))
		}
		return ok(list)
	})
	s.inProject("GET /approval_rules", s.listApprovalRules)
	s.inProject("GET /approvals", func(*http.Request) reply {
		if !c.Paid {
			return plainly(http.StatusNotFound)
		}
		return ok(object{"reset_approvals_on_push": c.ResetApprovals})
	})
	s.inProject("GET /push_rule", func(*http.Request) reply {
		switch {
		case !c.Paid:
			return plainly(http.StatusNotFound)
		case c.Members[Bot] < Maintainer:
			return plainly(http.StatusForbidden)
		case !c.RejectUnsigned:
			return ok(nil)
		}
		return ok(object{"id": 1, "reject_unsigned_commits": true})
	})
	s.inProject("GET /hooks", func(*http.Request) reply {
		if c.Members[Bot] < Maintainer {
			return plainly(http.StatusForbidden)
		}
		return ok(c.Webhooks)
	})
}

func (s *Settings) toAPI() object {
	project := object{
		"id": projectID, "path_with_namespace": Project, "default_branch": gittest.Trunk, "archived": false,
		"merge_requests_access_level": "enabled", "builds_access_level": "enabled", "ci_pipeline_variables_minimum_override_role": s.VariablesRole,
		"merge_method": s.MergeMethod, "squash_option": s.Squash, "automatic_rebase_enabled": s.AutomaticRebase,
		"only_allow_merge_if_pipeline_succeeds": s.PipelineMustSucceed, "only_allow_merge_if_all_discussions_are_resolved": s.ThreadsMustBeResolved,
		"permissions": object{"project_access": object{"access_level": s.Members[Bot]}, "group_access": nil},
	}
	if s.Paid {
		project["only_allow_merge_if_all_status_checks_passed"] = s.StatusChecksMustPass
	}
	return project
}

// listMembers takes a query to match any part of a name.
func (s *Server) listMembers(req *http.Request) reply {
	list, query, ids := []object{}, strings.ToLower(req.FormValue("query")), req.Form["user_ids[]"]
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(s.settings.Members))) {
		if strings.Contains(name, query) && (ids == nil || slices.Contains(ids, strconv.Itoa(userID(name)))) {
			member := userToAPI(name)
			if member["access_level"] = s.settings.Members[name]; slices.Contains(s.settings.Blocked, name) {
				member["state"] = "blocked"
			}
			list = append(list, member)
		}
	}
	return ok(list)
}

func (s *Server) getBranch(req *http.Request) reply {
	name, c := req.PathValue("name"), &s.settings
	if s.QuickHead(name) == "" {
		return notFound("Branch")
	}
	return ok(object{
		"name": name, "default": name == gittest.Trunk, "protected": len(c.protectionsOf(name)) > 0, "can_push": c.botMayPush(name),
		"developers_can_push": c.admits(name, Developer, toPush), "developers_can_merge": c.admits(name, Developer, toMerge),
	})
}

func (s *Settings) protectionToAPI(p Protection) object {
	mergers := []object{{"access_level": p.Merge}}
	if p.BotMayMerge {
		mergers = append(mergers, object{"access_level": Maintainer, "user_id": userID(Bot)})
	}
	protection := object{"name": p.Name, "push_access_levels": []object{{"access_level": p.Push}}, "merge_access_levels": mergers}
	if s.Paid {
		protection["code_owner_approval_required"] = p.CodeOwners
	}
	return protection
}

func (s *Server) listApprovalRules(*http.Request) reply {
	if !s.settings.Paid {
		return reply{http.StatusNotFound, object{"error": "404 Not Found"}}
	}
	list := []object{}
	for _, rule := range s.settings.ApprovalRules {
		kind, branches := "regular", []object{}
		if len(rule.Approvers) == 0 {
			kind = "any_approver"
		}
		if rule.Branch != "" {
			branches = append(branches, object{"name": rule.Branch})
		}
		list = append(list, object{
			"name": cmp.Or(rule.Name, "All Members"), "rule_type": kind, "approvals_required": rule.Required,
			"protected_branches": branches, "applies_to_all_protected_branches": false,
		})
	}
	return ok(list)
}
