package pullrequest

import (
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
)

// vouch tells the check of a request that is one pull request, whose head has all of trunk and
// has passed every required check. A check that was skipped proves nothing, and neither does
// one that the pull request may have rewritten.
func (v *Validator) vouch(ctx context.Context, check validator.Check, seen *reading, r entity.Submission) error {
	if check.Vouch == nil || len(r.Changes) > 1 {
		return nil
	}
	tested := entity.Tested{Head: r.Changes[0].Head}
	for _, required := range seen.rules.OtherChecks() {
		for _, c := range required.Among(seen.standings[v.target.NumberOf(r.Changes[0])].Checks) {
			if c.State != forge.Passed {
				return nil
			}
			tested.Checks = append(tested.Checks, entity.PassedCheck{Name: c.Name, URL: c.URL})
		}
	}
	if len(tested.Checks) == 0 {
		return nil
	}
	var err error
	if tested.Trunk, err = v.target.Source.Trunk(ctx); err != nil {
		return err
	}
	if current, err := v.target.Source.Contains(ctx, tested.Head, tested.Trunk); err != nil || !current {
		return err
	}
	if edits, err := v.target.CIEdits(ctx, tested.Head); err != nil || edits != "" {
		return err
	}
	head, err := v.target.Source.Line(ctx, tested.Head, 1)
	if err == nil {
		tested.Tree = head[0].Tree
		check.Vouch(r.ID, tested)
	}
	return err
}
