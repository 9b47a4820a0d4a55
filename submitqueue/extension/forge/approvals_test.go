package forge_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
)

// A reviewedPull is a forge with one pull request, and a ledger with one entry.
type reviewedPull struct {
	forge.Forge
	rules    forge.Rules
	standing forge.Standing
	access   forge.Access
	copies   []entity.Copy
}

func (*reviewedPull) Change(int64, entity.SHA) entity.Change { return entity.Change{Ref: "pull"} }

func (p *reviewedPull) Rules(context.Context, string) (forge.Rules, error) { return p.rules, nil }

func (p *reviewedPull) Access(context.Context, string) (forge.Access, error) { return p.access, nil }

func (p *reviewedPull) Standings(context.Context, forge.Rules, []forge.Pull) (map[int64]forge.Standing, error) {
	return map[int64]forge.Standing{1: p.standing}, nil
}

func (p *reviewedPull) CopiesOf(context.Context, []entity.SHA) ([]entity.Copy, error) {
	return p.copies, nil
}

func (p *reviewedPull) CopiesIn(context.Context, []entity.SHA) ([]entity.Copy, error) {
	return p.copies, nil
}

func TestOnlyWhatAMoveTookAwayIsGivenBack(t *testing.T) {
	approval := forge.Review{By: "ravi", Writer: true, Approves: true, Head: "submitted"}
	for name, c := range map[string]struct {
		since     func(*reviewedPull)
		approvals int
		verdict   forge.Verdict
	}{
		"nothing else has happened":        {func(*reviewedPull) {}, 1, forge.Met},
		"the forge still shows the move":   {func(p *reviewedPull) { p.standing.Head = "landed" }, 1, forge.Met},
		"the author has pushed":            {func(p *reviewedPull) { p.standing.Head = "newer" }, 0, forge.Unmet},
		"a push dismisses nothing":         {func(p *reviewedPull) { p.rules.DismissesStale = false }, 0, forge.Unmet},
		"the approver may no longer write": {func(p *reviewedPull) { p.access = forge.ReadOnly }, 0, forge.Unmet},
		"the approver asks for changes":    {func(p *reviewedPull) { p.standing.Reviews = []forge.Review{{By: "ravi", Writer: true}} }, 0, forge.Unmet},
		"another asks for changes":         {func(p *reviewedPull) { p.standing.Reviews = []forge.Review{{By: "olga", Writer: true}} }, 1, forge.Unmet},
		"the rules are stricter":           {func(p *reviewedPull) { p.rules.ReviewRules = []string{"a code owner's approval"} }, 1, forge.Unmet},
	} {
		t.Run(name, func(t *testing.T) {
			site := &reviewedPull{
				rules: forge.Rules{Approvals: 1, DismissesStale: true}, access: forge.Write,
				standing: forge.Standing{Head: "submitted", Reviews: []forge.Review{approval}, Reviewed: forge.Met},
			}
			target := &forge.Target{Forge: site, Ledger: site, Trunks: []forge.Trunk{func(context.Context) (string, error) { return "refs/heads/main", nil }}}
			pulls := []forge.Pull{{Number: 1, Head: "submitted", Base: "main"}}
			moves, err := target.BeforeMoving(t.Context(), pulls)
			require.NoError(t, err)
			site.copies = []entity.Copy{{Source: "submitted", Landed: "landed", Ref: "pull", Move: moves[1]}}
			site.standing = forge.Standing{Head: "submitted", Reviewed: forge.Unmet}
			c.since(site)

			standings, err := target.Standings(t.Context(), site.rules, pulls)
			require.NoError(t, err)
			var approvals int
			for _, review := range standings[1].Reviews {
				if review == approval {
					approvals++
				}
			}
			assert.Equal(t, c.approvals, approvals)
			assert.Equal(t, c.verdict, standings[1].Reviewed)
		})
	}
}
