package samehead

import (
	"context"
	"errors"
	"fmt"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
)

// WithDeclared returns the validators that a provider declares, after [ByName] unless they
// check heads themselves.
func WithDeclared(p changeprovider.Provider) validator.All {
	declared := changeprovider.CapabilitiesOf(p)
	if declared.ChecksHeads {
		return declared.Validators
	}
	return append(validator.All{ByName(p)}, declared.Validators...)
}

// ByName returns a validator that has the provider resolve each change's name
// again. That costs a call for each change, so it skips the checks that are
// only polls, which have [validator.Check.Glance] set.
func ByName(p changeprovider.Provider) validator.Validator { return byName{p} }

type byName struct{ provider changeprovider.Provider }

func (v byName) Validate(ctx context.Context, check validator.Check) ([]validator.Objection, error) {
	if check.Glance {
		return nil, nil
	}
	return check.Objections(func(c entity.Change) (string, error) { return v.judge(ctx, c) })
}

func (v byName) judge(ctx context.Context, c entity.Change) (reason string, _ error) {
	if c.IsRevert() {
		return "", nil // the queue made it, and no provider knows it
	}
	stack, err := v.provider.Resolve(ctx, []string{c.Name})
	switch {
	case errors.Is(err, entity.ErrNotFound) || errors.Is(err, entity.ErrInvalid):
		return fmt.Sprintf("change %q is gone: %v", c.Name, err), nil
	case err != nil:
		return "", err
	case len(stack) == 0:
		return "", fmt.Errorf("the change provider gave nothing for %q", c.Name)
	}
	if head := stack[len(stack)-1].Head; head != c.Head {
		return fmt.Sprintf("change %q has a new head: it holds %s in place of the submitted %s; land it again", c.Name, head.Short(), c.Head.Short()), nil
	}
	return "", nil
}
