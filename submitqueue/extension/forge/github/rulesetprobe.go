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
		s.restrictions = append(s.restrictions, s.judgeActors(set))
	case r.Type == "merge_queue":
		need(&s.Merge, has, `turn off "Require merge queue"`, merging...)
	case parameters.UpToDate:
		need(&s.Merge, fmt.Sprintf("ruleset %q requires branches to be up to date", set.Name), "turn that off, since the queue builds each change on the latest trunk", merging...)
	}
}

// judgeActors says whether the queue is the only one that may bypass a ruleset.
func (s *survey) judgeActors(set ruleset) probe.Finding {
	onlyUs := "leave only " + s.login + " on its bypass list"
	isGroup := len(set.Actors) == 1 && set.Actors[0].Type != "Integration" && set.Actors[0].Type != "User"
	switch {
	case set.Actors == nil:
		return probe.Warn(fmt.Sprintf("ruleset %q restricts updates, but GitHub does not show who else may bypass it", set.Name), onlyUs)
	case len(set.Actors) > 1, isGroup && s.Account.IsApp():
		return probe.Fail(fmt.Sprintf("others may bypass ruleset %q, and so move %s", set.Name, s.trunk.Branch), onlyUs)
	case isGroup:
		return probe.Warn(fmt.Sprintf("a team or a role may bypass ruleset %q", set.Name), "see that it has no member but "+s.login)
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
