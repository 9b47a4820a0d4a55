package pullrequest

import (
	"context"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
)

// Unchecked objects to each GitHub pull request that is not on the Target, which may be nil.
// No rules apply to such a pull request, so it would otherwise land without approval.
type Unchecked struct{ Target *forge.Target }

// Validate implements [validator.Validator].
func (u Unchecked) Validate(_ context.Context, check validator.Check) (objections []validator.Objection, _ error) {
	for _, r := range check.Requests {
		for _, c := range r.Changes {
			if strings.HasPrefix(c.URI, "github://") && (u.Target == nil || u.Target.NumberOf(c) == 0) {
				objections = append(objections, validator.Objection{Request: r.ID, Change: c, Reason: "pull request " + c.Name +
					" cannot be checked, because the queue was not given its forge; the host must set the queue's Forge, or its Validator on the engine"})
			}
		}
	}
	return objections, nil
}
