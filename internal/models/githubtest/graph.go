package githubtest

import (
	"fmt"
	"slices"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func unresolved(what string) graphQLError {
	return graphQLError{Type: "NOT_FOUND", Message: "Could not resolve to a " + what + "."}
}

// queryRoot is where every GraphQL query starts.
func (s *Server) queryRoot() object {
	return object{
		"repository": resolver(func(arguments map[string]any) any {
			if r := s.repos[fmt.Sprint(arguments["owner"], "/", arguments["name"])]; r != nil {
				return r.toGraph()
			}
			return unresolved("Repository")
		}),
		"node": resolver(func(arguments map[string]any) any {
			for _, r := range s.repos {
				if i := slices.IndexFunc(r.comments, func(c *gh.IssueComment) bool { return c.GetNodeID() == arguments["id"] }); i >= 0 {
					return object{"__typename": "IssueComment", "lastEditedAt": r.editedAt[r.comments[i].GetID()]}
				}
			}
			return unresolved("node")
		}),
	}
}

func (r *Repo) toGraph() object {
	return object{
		"pullRequest": resolver(func(arguments map[string]any) any {
			if number, _ := arguments["number"].(int64); number >= 1 && int(number) <= len(r.pulls) {
				return r.pulls[number-1].toGraph()
			}
			return unresolved("PullRequest")
		}),
		"ref": resolver(func(arguments map[string]any) any {
			if p := r.settings.Protection; p != nil && arguments["qualifiedName"] == "refs/heads/"+gittest.Trunk {
				return r.protectionToGraph(p)
			}
			return object{"branchProtectionRule": nil, "refUpdateRule": nil}
		}),
	}
}

func (r *Repo) protectionToGraph(p *gh.Protection) object {
	reviews := p.GetRequiredPullRequestReviews()
	rule := object{
		"requiresApprovingReviews": reviews != nil, "requiredApprovingReviewCount": reviews.GetRequiredApprovingReviewCount(),
		"requiresCodeOwnerReviews": reviews.GetRequireCodeOwnerReviews(), "requireLastPushApproval": reviews.GetRequireLastPushApproval(),
		"requiresConversationResolution": p.GetRequiredConversationResolution().GetEnabled(), "requiresLinearHistory": p.GetRequireLinearHistory().GetEnabled(),
		"requiresCommitSignatures": p.GetRequiredSignatures().GetEnabled(), "requiresSignatures": p.GetRequiredSignatures().GetEnabled(),
		"dismissesStaleReviews": reviews.GetDismissStaleReviews(), "requiresDeployments": false, "restrictsPushes": p.Restrictions != nil, "lockBranch": p.GetLockBranch().GetEnabled(),
	}
	if r.settings.NoAdministration {
		return object{"branchProtectionRule": forbidden, "refUpdateRule": rule}
	}
	return object{"branchProtectionRule": rule, "refUpdateRule": rule}
}

func (p *Pull) toGraph() object {
	var reviews, threads connection
	for _, review := range p.opinions() {
		// A bot's login has no suffix here.
		login, isBot := strings.CutSuffix(review.GetUser().GetLogin(), "[bot]")
		reviews = append(reviews, object{
			"state": review.GetState(), "authorCanPushToRepository": p.repo.mayWrite(login), "commit": object{"oid": review.GetCommitID()},
			"author": object{"login": login, "__typename": map[bool]string{true: "Bot", false: "User"}[isBot]},
		})
	}
	for _, resolved := range p.threads {
		threads = append(threads, object{"isResolved": resolved})
	}
	return object{
		"number": p.Number, "headRefOid": p.state.Head, "reviewDecision": p.reviewDecision(),
		"mergeStateStatus":         resolver(func(map[string]any) any { return p.mergeStateStatus() }),
		"latestOpinionatedReviews": reviews, "reviewThreads": threads, "commits": connection{{"commit": p.repo.CI.commitToGraph(p.state.Head)}},
	}
}

// commitToGraph has null, and not an empty list, for a commit with no statuses or no checks.
// The rollup has the runs that were run again, too.
func (c *CI) commitToGraph(commit entity.SHA) object {
	var statuses []object
	for _, s := range c.statuses[commit] {
		statuses = append(statuses, object{"__typename": "StatusContext", "context": s.GetContext(), "state": strings.ToUpper(s.GetState()), "targetUrl": s.TargetURL})
	}
	all := connection(slices.Clone(statuses))
	for _, run := range slices.Backward(c.checkRuns[commit]) {
		suite := object{"databaseId": run.GetCheckSuite().GetID(), "app": object{"databaseId": run.GetApp().GetID()}, "workflowRun": forbidden}
		if started := c.run(run.GetCheckSuite().GetID()); started != nil {
			suite["workflowRun"] = object{"event": started.event, "workflow": object{"databaseId": 1}}
		}
		all = append(all, object{
			"__typename": "CheckRun", "databaseId": run.GetID(), "name": run.GetName(), "permalink": run.GetHTMLURL(),
			"status": strings.ToUpper(run.GetStatus()), "conclusion": strings.ToUpper(run.GetConclusion()), "checkSuite": suite,
		})
	}
	o := object{"oid": commit, "status": nil, "statusCheckRollup": nil}
	if len(statuses) > 0 {
		o["status"] = object{"contexts": statuses}
	}
	if len(all) > 0 {
		o["statusCheckRollup"] = object{"contexts": all}
	}
	return o
}
