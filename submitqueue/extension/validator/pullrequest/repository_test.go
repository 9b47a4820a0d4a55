package pullrequest_test

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/upstream"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/pullrequest"
	"github.com/submitqueue/submitqueue/submitqueue/fake"
)

// A site gives every pull request the same standing, and keeps refusing to show one of them.
type site struct {
	*fake.Forge
	standing forge.Standing
	refused  int64
	lasting  bool
}

func (s site) Standings(_ context.Context, _ forge.Rules, pulls []forge.Pull) (map[int64]forge.Standing, error) {
	standings := map[int64]forge.Standing{}
	for _, pull := range pulls {
		standing := s.standing
		standing.Head = cmp.Or(standing.Head, pull.Head)
		standings[pull.Number] = standing
	}
	return standings, nil
}

func (s site) Pull(ctx context.Context, number int64) (forge.Pull, error) {
	if number == s.refused {
		return forge.Pull{}, errs.Outage(&upstream.Refusal{Service: "the forge", Status: http.StatusForbidden, Kind: upstream.Forbidden, Lasting: s.lasting})
	}
	return s.Forge.Pull(ctx, number)
}

func targetOf(s site) *forge.Target {
	trunk := func(context.Context) (string, error) { return "refs/heads/main", nil }
	return &forge.Target{Forge: s, Trunks: []forge.Trunk{trunk}, Bots: []string{"Approver[bot]"}}
}

func TestWhatTheRulesMakeOfAStanding(t *testing.T) {
	type (
		rules    = forge.Rules
		standing = forge.Standing
		reviews  = []forge.Review
		checks   = []forge.Check
		required = []forge.RequiredCheck
	)
	head := fake.Change("topic").Head
	fresh, stale := forge.Review{By: "x:a", Writer: true, Approves: true, Head: head}, forge.Review{By: "x:b", Writer: true, Approves: true, Head: "old"}
	reader, bot := forge.Review{By: "x:c", Approves: true, Head: head}, forge.Review{By: "x:approver[bot]", Approves: true, Head: head}
	against, owners := forge.Review{By: "x:d", Writer: true}, []string{"an owner"}
	own, test := forge.RequiredCheck{Name: forge.StatusName}, forge.RequiredCheck{Name: "test"}
	for name, c := range map[string]struct {
		rules    rules
		standing standing
		// approvals is the queue's own setting.
		approvals         int
		strategy          entity.Strategy
		stacked, unsigned bool
		// want starts with "waits" or "ends". It is empty if the pull request may land.
		want string
	}{
		"no rules":                       {standing: standing{Reviews: reviews{against}, OpenThreads: 1, Checks: checks{{Name: "test", State: forge.Failed}}}},
		"enough approvals":               {rules: rules{Approvals: 2}, standing: standing{Reviews: reviews{fresh, stale}}},
		"a reader's approval":            {rules: rules{Approvals: 1}, standing: standing{Reviews: reviews{reader}}, want: "waits 1 more approval"},
		"the queue asks for more":        {rules: rules{Approvals: 1}, approvals: 3, standing: standing{Reviews: reviews{fresh}}, want: "waits 2 more approvals"},
		"a stale approval":               {rules: rules{Approvals: 1, FreshApprovals: true}, standing: standing{Reviews: reviews{stale}}, want: "waits of its head"},
		"one that the forge kept":        {rules: rules{Approvals: 1, DismissesStale: true}, standing: standing{Reviews: reviews{stale}}},
		"one that it could not dismiss":  {rules: rules{Approvals: 1, DismissesStale: true}, stacked: true, standing: standing{Reviews: reviews{stale}}, want: "waits of its head"},
		"a bot approves for the queue":   {approvals: 1, standing: standing{Reviews: reviews{bot}}},
		"but not for the repository":     {rules: rules{Approvals: 1}, standing: standing{Reviews: reviews{bot}}, want: "waits 1 more approval"},
		"unless the forge agrees":        {rules: rules{Approvals: 1}, standing: standing{Reviews: reviews{bot}, Reviewed: forge.Met}},
		"changes requested":              {rules: rules{Protected: true}, standing: standing{Reviews: reviews{fresh, against}}, want: "ends x:d has asked for changes"},
		"changes requested by a reader":  {rules: rules{Protected: true}, standing: standing{Reviews: reviews{{By: "x:c"}}}},
		"a rule that was not shown":      {standing: standing{Reviewed: forge.Unmet}, want: "waits the forge still asks for"},
		"code owners, met":               {rules: rules{ReviewRules: owners, Checks: required{own}}, standing: standing{Reviewed: forge.Met}},
		"code owners, unmet":             {rules: rules{ReviewRules: owners}, standing: standing{Reviewed: forge.Unmet, Mergeable: true}, want: "waits an owner"},
		"code owners, no verdict":        {rules: rules{ReviewRules: owners}, want: "waits mergeable"},
		"code owners, mergeable":         {rules: rules{ReviewRules: owners}, standing: standing{Mergeable: true}},
		"code owners, stacked":           {rules: rules{ReviewRules: owners}, stacked: true, standing: standing{Reviewed: forge.Met, Mergeable: true}, want: "ends the one below it first"},
		"an unknown rule":                {rules: rules{Others: []string{"a scan"}}, standing: standing{Reviewed: forge.Met}, want: "waits which takes a scan"},
		"one that our status would hide": {rules: rules{Others: []string{"a scan"}, Checks: required{own}}, want: "ends take that status off"},
		"our status as a pattern":        {rules: rules{Checks: required{{Name: "submitqueue*", Glob: true}}}},
		"our status is no other check":   {rules: rules{Checks: required{{Name: "*", Glob: true}}}, standing: standing{Checks: checks{{Name: forge.StatusName, State: forge.Passed}}}, want: `waits the check "*"`},
		"a skipped check":                {rules: rules{Checks: required{test}}, standing: standing{Checks: checks{{Name: "Test", State: forge.Skipped}}}},
		"a twin that still runs":         {rules: rules{Checks: required{test}}, standing: standing{Checks: checks{{Name: "test", State: forge.Passed}, {Name: "test"}}}, want: `waits the check "test"`},
		"a check by another app":         {rules: rules{Checks: required{{Name: "test", App: 7}}}, standing: standing{Checks: checks{{Name: "test", State: forge.Passed}}}, want: `waits the check "test"`},
		"a pattern across a slash":       {rules: rules{Checks: required{{Name: "ci*", Glob: true}}}, standing: standing{Checks: checks{{Name: "ci / lint", State: forge.Failed}}}, want: `ends "ci / lint"`},
		"several things":                 {rules: rules{Approvals: 1, ResolvedThreads: true, Checks: required{test}}, standing: standing{OpenThreads: 2}, want: `waits 1 more approval, 2 review threads to be resolved, and the check "test"`},
		"a standing that lags":           {standing: standing{Head: "old"}, want: "waits the forge to show"},
		"a lock":                         {rules: rules{Locked: true}, want: "waits unlocked"},
		"a linear history":               {rules: rules{Forbidden: []entity.Strategy{entity.Merge}}},
		"a merge into it":                {rules: rules{Forbidden: []entity.Strategy{entity.Merge}}, strategy: entity.Merge, want: "ends the strategy merge"},
		"signatures":                     {rules: rules{Signatures: true}},
		"signatures and no key":          {rules: rules{Signatures: true}, unsigned: true, want: "ends signing_key"},
		"signatures of merged commits":   {rules: rules{Signatures: true}, strategy: entity.Merge, want: "waits the signatures of its commits"},
	} {
		t.Run(name, func(t *testing.T) {
			s, base := site{Forge: fake.NewForge(), standing: c.standing}, "main"
			s.Protect(c.rules)
			request := entity.Submission{Strategy: cmp.Or(c.strategy, entity.Rebase)}
			if c.stacked {
				base = "lower"
				request.Changes = append(request.Changes, s.Change(s.Propose(fake.Change(base), "main"), fake.Change(base).Head))
			}
			request.Changes = append(request.Changes, s.Change(s.Propose(fake.Change("topic"), base), head))
			target := targetOf(s)
			target.PushesUnsigned = c.unsigned
			objections, err := pullrequest.New(target, pullrequest.Usual(c.approvals)...).Validate(t.Context(), validator.Check{Requests: []entity.Submission{request}})
			require.NoError(t, err)
			if c.want == "" {
				assert.Empty(t, objections)
				return
			}
			require.Len(t, objections, 1)
			outcome, words, _ := strings.Cut(c.want, " ")
			assert.Equal(t, outcome == "waits", objections[0].Waits)
			assert.Contains(t, objections[0].Reason, words)
		})
	}
}

func TestAPullRequestThatTheForgeKeepsRefusingHoldsUpNoOther(t *testing.T) {
	s := site{Forge: fake.NewForge(), refused: 1}
	var requests []entity.Submission
	for _, branch := range []entity.Change{fake.Change("refused"), fake.Change("fine")} {
		number := s.Propose(branch, "main")
		requests = append(requests, entity.Submission{ID: entity.RequestID{Number: number}, Changes: []entity.Change{s.Change(number, branch.Head)}})
	}
	validate := func(landing bool) ([]validator.Objection, error) {
		return pullrequest.New(targetOf(s)).Validate(t.Context(), validator.Check{Requests: requests, Landing: landing})
	}
	stepsAside := []validator.Objection{{Request: requests[0].ID, Change: requests[0].Changes[0], Reason: "the forge answered 403: ", Waits: true}}
	objections, err := validate(false)
	require.NoError(t, err)
	assert.Equal(t, stepsAside, objections, "on entry")

	_, err = validate(true)
	assert.True(t, errs.IsOutage(err), "one that has been built keeps its place at first")
	s.lasting = true
	objections, err = validate(true)
	require.NoError(t, err)
	assert.Equal(t, stepsAside, objections)
}
