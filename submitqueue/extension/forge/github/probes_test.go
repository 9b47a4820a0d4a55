package github_test

import (
	"fmt"
	"net/http"
	"testing"

	gh "github.com/google/go-github/v93/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	githubforge "github.com/submitqueue/submitqueue/submitqueue/extension/forge/github"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/github"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestTheWayOfLandingMustFitTheRules(t *testing.T) {
	t.Parallel()
	server := githubtest.New(t)
	repo := server.NewRepo("acme", "app")
	account, err := github.NewAccount(github.Config{URL: server.URL, App: server.App(), Transport: server})
	require.NoError(t, err)
	site := githubforge.New(githubforge.Config{Client: account.Client("acme", "app"), WebhookSecret: "0123456789abcdef"})
	server.SetLastDelivery(204)

	type rules = []githubtest.Ruleset
	var (
		theApp, admins = gh.BypassActor{ActorType: new(gh.BypassActorTypeIntegration)}, gh.BypassActor{ActorType: new(gh.BypassActorTypeOrganizationAdmin)}
		restricted     = func(actors ...gh.BypassActor) githubtest.Ruleset {
			return githubtest.Ruleset{Name: "only the queue", Rule: "update", Bypass: "exempt", Actors: actors}
		}
		editable = func(r githubtest.Ruleset) githubtest.Ruleset { r.Editable = true; return r }
		unsaid   = githubtest.Ruleset{Rule: "update", Actors: []gh.BypassActor{admins}}
		reviews  = func(bypass string) githubtest.Ruleset {
			return githubtest.Ruleset{Name: "reviews", Rule: "pull_request", Bypass: bypass, Parameters: &gh.PullRequestRuleParameters{RequiredApprovingReviewCount: 2}}
		}
		signatures = githubtest.Ruleset{Rule: "required_signatures", Bypass: "never"}
		committer  = githubtest.Ruleset{Rule: "committer_email_pattern", Bypass: "never", Parameters: &gh.PatternRuleParameters{Operator: "ends_with", Pattern: "@acme.example"}}
		upToDate   = githubtest.Ruleset{Rule: "required_status_checks", Bypass: "never", Parameters: &gh.RequiredStatusChecksRuleParameters{StrictRequiredStatusChecksPolicy: true}}
	)
	type setup struct {
		queueconfig.Queue
		probe.Pusher
	}
	var (
		usual   = probe.Pusher{Email: "submitqueue@localhost", IsForgeAccount: true}
		push    = setup{queueconfig.Default("main"), usual}
		byForge = setup{queueconfig.Queue{Landing: entity.ByForge, Strategy: entity.Rebase}, usual}
		merging = setup{queueconfig.Queue{Strategy: entity.Merge}, usual}
		signing = setup{push.Queue, probe.Pusher{Email: "queue@acme.example", Signs: true, IsForgeAccount: true}}
		overSSH = setup{Queue: push.Queue}
	)
	for _, c := range []struct {
		setup setup
		rules rules
		want  string
	}{
		{push, rules{reviews("exempt")}, "ok: landing: push fits; .*2 approvals"},
		{push, rules{reviews("always")}, `warn: .*"Exempt"`},
		{push, rules{reviews("")}, "warn: .*does not say who may bypass"},
		{push, rules{reviews("never"), restricted(theApp)}, `fail: .*ruleset "reviews".*or set landing: forge`},
		{push, rules{signatures}, "fail: .*signs none.*committer.signing_key"},
		{push, rules{committer}, "fail: .*refuses submitqueue@localhost"},
		{signing, rules{signatures, committer}, "warn: .*whether the forge knows the queue's key"},
		{overSSH, rules{reviews("exempt")}, "warn: .*git does not push with the forge's credential"},
		{merging, rules{{Rule: "required_linear_history", Bypass: "exempt"}}, "fail: .*forbid the strategy merge.*set strategy: squash"},
		{byForge, rules{reviews("never")}, "fail: .*no rule keeps others from moving main.*Restrict updates"},
		{byForge, rules{reviews("never"), restricted(theApp)}, "ok: landing: forge fits"},
		{byForge, rules{restricted(theApp, admins)}, "fail: .*others may bypass.*or set landing: push"},
		{byForge, rules{restricted(theApp, admins), editable(restricted(theApp))}, "ok: landing: forge fits"},
		{byForge, rules{editable(restricted(admins))}, "fail: .*does not show that .* alone"},
		{byForge, rules{unsaid}, "fail: .*does not show that .* alone"},
		{byForge, rules{restricted(theApp), upToDate, signatures}, "fail: .*up to date.*does not sign a rebase"},
	} {
		repo.Configure(githubtest.Settings{Rulesets: c.rules})
		for _, p := range site.Probes(c.setup.Queue) {
			found, want := p.Run(t.Context(), probe.Trunk{Branch: gittest.Trunk, Pusher: c.setup.Pusher}), "ok"
			if p.Name == "branch protection" {
				want = c.want
			}
			assert.Regexp(t, "^"+want, fmt.Sprintf("%s: %s; %s", found.Status, found.Detail, found.Mend), p.Name)
		}
	}

	probes := site.Probes(byForge.Queue)
	examine := func(s githubtest.Settings) string {
		repo.Configure(s)
		probes[0].Run(t.Context(), probe.Trunk{})
		found := probes[len(probes)-1].Run(t.Context(), probe.Trunk{Branch: gittest.Trunk, Pusher: usual})
		return fmt.Sprintf("%s: %s", found.Status, found.Detail)
	}
	classic := &gh.Protection{Restrictions: &gh.BranchRestrictions{Apps: []*gh.App{{Slug: new("queue-app")}}}}
	assert.Regexp(t, "^fail: .*lets administrators move it", examine(githubtest.Settings{Protection: classic}))
	assert.Regexp(t, "^fail: .*nothing will land.*Administration: read", examine(githubtest.Settings{Protection: classic, NoAdministration: true}))
	githubtest.Driver{Repo: repo}.Tap().Fail(forgetest.Fault{Match: func(c forgetest.Call) bool { return c.Topic == "" && c.Path == "/api/graphql" }, Status: http.StatusForbidden})
	assert.Regexp(t, "^fail: .*not known who may bypass it", examine(githubtest.Settings{Rulesets: rules{restricted(theApp)}}))
}
