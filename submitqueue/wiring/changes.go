package wiring

import (
	"context"
	"reflect"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	gitchanges "github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/pullrequest"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/samehead"
)

// FindForge returns the queue's Forge, or else the one that its Changes is or wraps, or nil.
func (q Queue) FindForge() forge.Forge {
	own, _ := q.Changes.(forge.Forge)
	if site := or(q.Forge, own); site != nil {
		return site
	}
	if behind := declaredBy[forge.Forge](q.Changes); len(behind) > 0 {
		return behind[0]
	}
	return nil
}

// declaredBy returns the values that a provider, or any that it wraps, passes to
// [extension.Declare]. The provider is given no names and a context that has ended, so
// it does no work.
func declaredBy[T any](p changeprovider.Provider) (values []T) {
	if p == nil {
		return nil
	}
	// A provider may expect at least one name, as every real call has.
	defer func() { _ = recover() }()
	ctx, cancel := context.WithCancel(extension.Collect(context.Background(), &values))
	cancel()
	_, _ = p.Resolve(ctx, nil) // only what it declares matters
	return values
}

// deriveChanges sets how the queue's changes are found, and how they are checked.
func (q *derived) deriveChanges() {
	_, isForge := q.Changes.(forge.Forge)
	var sameHead validator.Validator
	switch {
	case q.Repo != nil && (q.Changes == nil || isForge):
		q.provider, sameHead = gitchanges.New(q.Repo), samehead.New(q.Repo)
	case isForge:
		q.provider, sameHead = q.Changes, validator.All{} // every change is a pull request, and the rules check its head
	default:
		q.provider, sameHead = q.Changes, samehead.ByName(q.Changes)
	}
	q.checks = validator.All{or(q.SameHead, sameHead), pullrequest.Unchecked{Target: q.target}}

	if q.target != nil {
		if !isForge && len(declaredBy[forge.Forge](q.Changes)) > 0 {
			q.provider = wrappedForge{q.Changes, q.target}
		} else {
			q.provider = q.target.Provider(q.provider)
		}
		if q.Rules == nil {
			q.Rules = pullrequest.Usual(1)
		}
		q.checks = append(q.checks, pullrequest.New(q.target, q.Rules...))
	}
	for _, declared := range declaredBy[validator.Validator](q.Changes) {
		given := func(v validator.Validator) bool { return reflect.TypeOf(v) == reflect.TypeOf(declared) }
		if !slices.ContainsFunc(q.Validators, given) {
			q.checks = append(q.checks, declared)
		}
	}
	q.checks = append(q.checks, q.Validators...)
}

// A wrappedForge lets a forge's wrapper see every name, and then adds the pull requests
// that its answers are stacked on.
type wrappedForge struct {
	wrapper changeprovider.Provider
	target  *forge.Target
}

func (w wrappedForge) Resolve(ctx context.Context, names []string) ([]entity.Change, error) {
	changes, err := w.wrapper.Resolve(ctx, names)
	if err != nil {
		return nil, err
	}
	known, uris := changesByURI{}, make([]string, len(changes))
	for i, c := range changes {
		known[c.URI], uris[i] = c, c.URI
	}
	return w.target.Provider(known).Resolve(ctx, uris)
}

// changesByURI is a provider of changes that have already been resolved.
type changesByURI map[string]entity.Change

func (known changesByURI) Resolve(_ context.Context, uris []string) (changes []entity.Change, _ error) {
	for _, uri := range uris {
		changes = append(changes, known[uri])
	}
	return changes, nil
}
