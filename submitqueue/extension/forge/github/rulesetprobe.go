package github

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
)

// A ruleset is what GitHub shows of who may bypass one.
type ruleset struct {
	Name string
	// Bypass is the queue's mode: exempt, always, pull_requests_only or never. It may be absent.
	Bypass string `json:"current_user_can_bypass"`
	// Actors is nil unless the credential may edit the ruleset.
	Actors []struct {
		Type string `json:"actor_type"`
	} `json:"bypass_actors"`
}

// refusesPushes are the rules that the queue's push cannot meet, whatever the change is.
var refusesPushes = []string{"update", "pull_request", "required_status_checks", "required_deployments", "merge_queue", "workflows", "code_scanning"}

func (s *survey) readRulesets(ctx context.Context) error {
	rules, err := s.forge.listRules(ctx, s.trunk.Branch)
	if err != nil {
		return err
	}
	sets := map[int64]ruleset{}
	for _, r := range rules {
		set, known := sets[r.Ruleset]
		if !known {
			if err := s.Call(ctx, http.MethodGet, fmt.Sprintf("rulesets/%d?includes_parents=true", r.Ruleset), nil, &set); err != nil {
				return err
			}
			sets[r.Ruleset] = set
		}
		if r.Type == "update" {
			s.restrictions = append(s.restrictions, s.judgeActors(ctx, r.Ruleset, set))
		}
		s.judgeRule(r, set)
	}
	return nil
}

func (s *survey) judgeRule(r rule, set ruleset) {
	var parameters struct {
		pattern
		UpToDate bool `json:"strict_required_status_checks_policy"`
	}
	_ = json.Unmarshal(r.Parameters, &parameters) // Some rules have none.
	has := fmt.Sprintf("ruleset %q has the rule %s on %s", set.Name, r.Type, s.trunk.Branch)
	// need records an obstacle, unless the queue's mode is one of those that pass.
	need := func(way *[]probe.Finding, detail, mend string, passing ...string) {
		if set.Bypass == "" {
			*way = append(*way, probe.Warn(detail+", and GitHub does not say who may bypass it", mend))
		} else if !slices.Contains(passing, set.Bypass) {
			*way = append(*way, probe.Fail(detail, mend))
		}
	}
	switch email := s.trunk.Pusher.Email; {
	case r.Type == "committer_email_pattern" && !parameters.accepts(email):
		need(&s.Push, has+", which refuses "+email, "set committer.email to an address that it accepts", "exempt", "always")
	case !slices.Contains(refusesPushes, r.Type):
	case set.Bypass == "always" && s.Account.IsApp():
		s.Push = append(s.Push, probe.Warn(fmt.Sprintf(`ruleset %q lets %s through as "Always allow", which is reported not to serve every App`, set.Name, s.login), s.howToBypass()))
	default:
		need(&s.Push, has, s.howToBypass(), "exempt", "always")
	}
	switch merging := []string{"exempt", "always", "pull_requests_only"}; {
	case r.Type == "update":
		need(&s.Merge, has, s.howToBypass(), merging...)
	case r.Type == "merge_queue":
		need(&s.Merge, has, `turn off "Require merge queue"`, merging...)
	case parameters.UpToDate:
		need(&s.Merge, fmt.Sprintf("ruleset %q requires branches to be up to date", set.Name), "turn that off, since the queue builds each change on the latest trunk", merging...)
	}
}

const bypassCountQuery = `query($owner: String!, $name: String!, $id: Int!) {
	repository(owner: $owner, name: $name) { ruleset(databaseId: $id) { bypassActors(first: 1) { totalCount } } }
}`

// judgeActors fails unless the queue is known to be the only one that may bypass a ruleset.
func (s *survey) judgeActors(ctx context.Context, id int64, set ruleset) probe.Finding {
	onlyUs := "leave only " + s.login + " on its bypass list"
	count := len(set.Actors)
	// An App has no team and no role, so the one entry that lets it through names it.
	named := s.Account.IsApp() && set.Bypass != "" && set.Bypass != "never"
	if set.Actors != nil {
		named = count == 1 && (set.Actors[0].Type == "Integration" || set.Actors[0].Type == "User")
	} else {
		// GraphQL shows the length of the list to those who may not see what is on it.
		var found struct {
			Ruleset struct{ BypassActors struct{ TotalCount int } }
		}
		if err := s.forge.queryRepository(ctx, "the rulesets", bypassCountQuery, variables{"id": id}, &found); err != nil {
			return probe.Fail(fmt.Sprintf("ruleset %q restricts updates, but it is not known who may bypass it: %v", set.Name, err), "grant the permission Administration: read")
		}
		count = found.Ruleset.BypassActors.TotalCount
	}
	switch {
	case count > 1:
		return probe.Fail(fmt.Sprintf("others may bypass ruleset %q, and so move %s", set.Name, s.trunk.Branch), onlyUs)
	case !named && s.Account.IsApp():
		return probe.Fail(fmt.Sprintf("GitHub does not show that %s alone may bypass ruleset %q", s.login, set.Name), onlyUs)
	case !named:
		return probe.Fail(fmt.Sprintf("GitHub does not show that %s alone, and no team or role, may bypass ruleset %q", s.login, set.Name),
			"use an App, which sq setup github makes, and leave only that on the bypass list")
	}
	return probe.OK("only the queue may bypass it")
}

// A pattern is the parameters of a rule on a commit's metadata.
type pattern struct {
	Operator, Pattern string
	Negate            bool
}

func (p pattern) accepts(text string) bool {
	var matches bool
	switch p.Operator {
	case "starts_with":
		matches = strings.HasPrefix(text, p.Pattern)
	case "ends_with":
		matches = strings.HasSuffix(text, p.Pattern)
	case "contains":
		matches = strings.Contains(text, p.Pattern)
	case "regex":
		matches, _ = regexp.MatchString(p.Pattern, text) // GitHub has checked it, and uses the same syntax.
	}
	return matches != p.Negate
}
