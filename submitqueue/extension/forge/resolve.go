package forge

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A Resolver is a changeprovider.Provider. That package imports this one, so this one cannot name it.
type Resolver interface {
	Resolve(ctx context.Context, names []string) ([]entity.Change, error)
}

// Resolve pins the named pull requests, and refuses any other name. With it a forge can serve
// as a change provider. It follows no stack, which needs a queue's trunk: see [Target.Provider].
func Resolve(ctx context.Context, f Forge, names []string) (changes []entity.Change, _ error) {
	for _, name := range names {
		pull, err := lookUp(ctx, f, name)
		if err != nil {
			return nil, err
		}
		if pull.Number == 0 {
			return nil, entity.Errorf(entity.ErrInvalid, "%.300q is not a pull request; give its number or its URL", name)
		}
		changes = append(changes, f.Change(pull.Number, pull.Head))
	}
	return changes, nil
}

// lookUp returns the named pull request, at the head that the name pins if it pins one. For
// a name of another kind it returns the zero value.
func lookUp(ctx context.Context, f Forge, name string) (Pull, error) {
	number, pinned, err := f.Parse(name)
	if err != nil || number == 0 {
		return Pull{}, err
	}
	pull, err := f.Pull(ctx, number)
	pull.Head = cmp.Or(pinned, pull.Head)
	return pull, err
}

// Provider resolves pull requests, and leaves other names to others. A branch that has a pull
// request into the queue's trunk stands for it. A stacked pull request comes with those below
// it, since its commits cannot land without theirs.
func (t *Target) Provider(others Resolver) Resolver { return provider{t, others} }

type anyBranchKey struct{}

// WithAnyBranch has a [Target.Provider] resolve a branch that has no pull request, even if the
// rules call for one. It is for calls that land nothing.
func WithAnyBranch(ctx context.Context) context.Context {
	return context.WithValue(ctx, anyBranchKey{}, true)
}

type provider struct {
	*Target
	others Resolver
}

func (p provider) Resolve(ctx context.Context, names []string) ([]entity.Change, error) {
	var changes []entity.Change
	for _, name := range names {
		stack, err := p.resolve(ctx, name)
		if err != nil {
			return nil, err
		}
		for i, c := range stack {
			// A lower change may be in two stacks. One that is named twice is kept, so that the
			// gateway refuses the request.
			if i == len(stack)-1 || !slices.ContainsFunc(changes, func(listed entity.Change) bool { return listed.URI == c.URI }) {
				changes = append(changes, c)
			}
		}
	}
	if len(changes) > entity.MaxChanges {
		return nil, entity.Errorf(entity.ErrLimit, "a stack of %d changes is past the limit of %d", len(changes), entity.MaxChanges)
	}
	return changes, nil
}

func (p provider) resolve(ctx context.Context, name string) ([]entity.Change, error) {
	pull, err := lookUp(ctx, p.Target, name)
	if err != nil {
		return nil, err
	}
	if pull.Number != 0 {
		return p.Stack(ctx, pull)
	}
	changes, err := p.others.Resolve(ctx, []string{name})
	if err != nil || len(changes) != 1 || !strings.HasPrefix(changes[0].Ref, "refs/heads/") {
		return changes, err
	}
	return p.throughPull(ctx, changes[0])
}

// throughPull returns the stack of a branch's pull request, or the branch itself if it has none
// and needs none.
func (t *Target) throughPull(ctx context.Context, branch entity.Change) ([]entity.Change, error) {
	for pull, err := range t.Pulls(ctx, Filter{OpenOnly: true, Branch: strings.TrimPrefix(branch.Ref, "refs/heads/")}) {
		if err != nil {
			return nil, err
		}
		switch _, queue, err := t.descend(ctx, pull); {
		case err != nil:
			return nil, err
		case queue != t.Own:
		case pull.Head != branch.Head:
			return nil, entity.Errorf(entity.ErrInvalid, "%q was named at %s, and its pull request %s is at %s; if it was just pushed, try again in a moment",
				branch.Name, branch.Head.Short(), t.Change(pull.Number, pull.Head).Name, pull.Head.Short())
		default:
			return t.Stack(ctx, pull)
		}
	}
	if ctx.Value(anyBranchKey{}) != nil {
		return []entity.Change{branch}, nil
	}
	trunk, err := t.Branch(ctx)
	if err != nil {
		return nil, err
	}
	// This only refuses sooner than the validator, which also says if the rules cannot be read.
	if rules, err := t.Rules(ctx, trunk); err == nil && rules.NeedPull() {
		return nil, NoPull(branch, trunk)
	}
	return []entity.Change{branch}, nil
}
