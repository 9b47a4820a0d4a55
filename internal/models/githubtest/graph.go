package githubtest

import (
	"fmt"
	"slices"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"

	graph "github.com/submitqueue/submitqueue/internal/models/graphqltest"
)

func unresolved(what string) graph.Error {
	return graph.Error{Type: "NOT_FOUND", Message: "Could not resolve to a " + what + "."}
}

// queryRoot is where every GraphQL query starts.
func (s *Server) queryRoot() graph.Object {
	return graph.Object{
		"repository": graph.Resolver(func(arguments map[string]any) any {
			if r := s.repos[fmt.Sprint(arguments["owner"], "/", arguments["name"])]; r != nil {
				return r.toGraph()
			}
			return unresolved("Repository")
		}),
		"node": graph.Resolver(func(arguments map[string]any) any {
			for _, r := range s.repos {
				if i := slices.IndexFunc(r.comments, func(c *gh.IssueComment) bool { return c.GetNodeID() == arguments["id"] }); i >= 0 {
					return graph.Object{"__typename": "IssueComment", "lastEditedAt": r.editedAt[r.comments[i].GetID()]}
				}
			}
			return unresolved("node")
		}),
	}
}

func (r *Repo) toGraph() graph.Object {
	return graph.Object{
		"pullRequest": graph.Resolver(func(arguments map[string]any) any {
			if number, _ := arguments["number"].(int64); number >= 1 && int(number) <= len(r.pulls) {
				return r.pulls[number-1].toGraph()
			}
			return unresolved("PullRequest")
		}),
		"ruleset": graph.Resolver(func(arguments map[string]any) any {
			if id, _ := arguments["databaseId"].(float64); id >= 1 && int(id) <= len(r.settings.Rulesets) {
				return graph.Object{"bypassActors": graph.Object{"totalCount": len(r.settings.Rulesets[int(id)-1].Actors)}}
			}
			return unresolved("RepositoryRuleset")
		}),
		"ref": graph.Resolver(func(arguments map[string]any) any {
			if p := r.settings.Protection; p != nil && arguments["qualifiedName"] == "refs/heads/"+gittest.Trunk {
				return r.protectionToGraph(p)
			}
			return graph.Object{"branchProtectionRule": nil, "refUpdateRule": nil}
		}),
	}
}

func (r *Repo) protectionToGraph(p *gh.Protection) graph.Object {
	reviews := p.GetRequiredPullRequestReviews()
	rule := graph.Object{
		"pattern":                  gittest.Trunk,
		"requiresApprovingReviews": reviews != nil, "requiredApprovingReviewCount": reviews.GetRequiredApprovingReviewCount(),
		"requiresCodeOwnerReviews": reviews.GetRequireCodeOwnerReviews(), "requireLastPushApproval": reviews.GetRequireLastPushApproval(),
		"requiresConversationResolution": p.GetRequiredConversationResolution().GetEnabled(), "requiresLinearHistory": p.GetRequireLinearHistory().GetEnabled(),
		"requiresCommitSignatures": p.GetRequiredSignatures().GetEnabled(),
		"dismissesStaleReviews":    reviews.GetDismissStaleReviews(), "requiresDeployments": false, "restrictsPushes": p.Restrictions != nil, "lockBranch": p.GetLockBranch().GetEnabled(),
	}
	if r.settings.NoAdministration {
		return graph.Object{"branchProtectionRule": forbidden, "refUpdateRule": rule}
	}
	return graph.Object{"branchProtectionRule": rule, "refUpdateRule": rule}
}

func (p *Pull) toGraph() graph.Object {
	var reviews, threads graph.Connection
	for _, review := range p.opinions() {
		// A bot's login has no suffix here.
		login, isBot := strings.CutSuffix(review.GetUser().GetLogin(), "[bot]")
		reviews = append(reviews, graph.Object{
			"state": review.GetState(), "authorCanPushToRepository": p.repo.mayWrite(login), "commit": graph.Object{"oid": review.GetCommitID()},
			"author": graph.Object{"login": login, "__typename": map[bool]string{true: "Bot", false: "User"}[isBot]},
		})
	}
	for _, resolved := range p.threads {
		threads = append(threads, graph.Object{"isResolved": resolved})
	}
	return graph.Object{
		"number": p.Number, "headRefOid": p.state.Head, "reviewDecision": p.reviewDecision(),
		"mergeStateStatus":         graph.Resolver(func(map[string]any) any { return p.mergeStateStatus() }),
		"latestOpinionatedReviews": reviews, "reviewThreads": threads, "commits": graph.Connection{{"commit": p.repo.CI.commitToGraph(p.state.Head)}},
	}
}

// commitToGraph has null, and not an empty list, for a commit with no statuses or no checks.
// The rollup has the runs that were run again, too.
func (c *CI) commitToGraph(commit entity.SHA) graph.Object {
	var statuses []graph.Object
	for _, s := range c.statuses[commit] {
		statuses = append(statuses, graph.Object{"__typename": "StatusContext", "context": s.GetContext(), "state": strings.ToUpper(s.GetState()), "targetUrl": s.TargetURL})
	}
	all := graph.Connection(slices.Clone(statuses))
	for _, run := range slices.Backward(c.checkRuns[commit]) {
		suite := graph.Object{"databaseId": run.GetCheckSuite().GetID(), "app": graph.Object{"databaseId": run.GetApp().GetID()}, "workflowRun": forbidden}
		if started := c.run(run.GetCheckSuite().GetID()); started != nil {
			suite["workflowRun"] = graph.Object{"event": started.event, "workflow": graph.Object{"databaseId": 1}}
		}
		all = append(all, graph.Object{
			"__typename": "CheckRun", "databaseId": run.GetID(), "name": run.GetName(), "permalink": run.GetHTMLURL(),
			"status": strings.ToUpper(run.GetStatus()), "conclusion": strings.ToUpper(run.GetConclusion()), "checkSuite": suite,
		})
	}
	o := graph.Object{"oid": commit, "status": nil, "statusCheckRollup": nil}
	if len(statuses) > 0 {
		o["status"] = graph.Object{"contexts": statuses}
	}
	if len(all) > 0 {
		o["statusCheckRollup"] = graph.Object{"contexts": all}
	}
	return o
}
