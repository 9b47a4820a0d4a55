package wiring

import (
	"context"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	gitchanges "github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/pullrequest"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/samehead"
)

// FindForge returns the queue's Forge, or else the one that its Changes declares, or nil.
func (q Queue) FindForge() forge.Forge {
	return or(q.Forge, changeprovider.CapabilitiesOf(q.Changes).Forge)
}

// deriveChanges sets how the queue's changes are found, and how they are checked.
func (q *derived) deriveChanges() {
	_, isForge := q.Changes.(forge.Forge)
	q.provider = q.Changes
	if q.Repo != nil && (q.Changes == nil || isForge) {
		q.provider = gitchanges.New(q.Repo)
	}
	// With only a forge, every change is a pull request, and the rules check its head.
	if q.Repo != nil || !isForge {
		q.checks = samehead.WithDeclared(q.provider)
	}
	if q.target != nil {
		if !isForge && changeprovider.CapabilitiesOf(q.Changes).Forge != nil {
			q.provider = wrappedForge{q.Changes, q.target}
		} else {
			q.provider = q.target.Provider(q.provider)
		}
		q.target.PushesUnsigned = q.Settings.Landing != entity.ByForge && q.Repo != nil && !q.Repo.Signs()
		if q.Rules == nil {
			q.Rules = pullrequest.Usual(1)
		}
		q.checks = append(slices.Clip(q.checks), pullrequest.New(q.target, q.Rules...))
	}
	q.checks = append(slices.Clip(q.checks), q.Validators...)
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
