package github

import (
	"cmp"
	"context"
	"errors"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

var _ changeprovider.Provider = (*Forge)(nil)

// Resolve implements [changeprovider.Provider] for the pull requests that are
// named. To follow a stack down takes a queue's trunk: see [forge.Target.Provider].
func (f *Forge) Resolve(ctx context.Context, names []string) ([]entity.Change, error) {
	extension.Declare[forge.Forge](ctx, f)
	changes := make([]entity.Change, len(names))
	for i, name := range names {
		number, pinned, err := f.Parse(name)
		if err != nil {
			return nil, err
		}
		if number == 0 {
			return nil, entity.Errorf(entity.ErrInvalid, "%.300q is not a pull request; give its number or its URL", name)
		}
		var pull forge.Pull
		if pull, err = f.Pull(ctx, number); err != nil {
			return nil, err
		}
		changes[i] = f.Change(number, cmp.Or(pinned, pull.Head))
	}
	return changes, nil
}

// Remote returns the URL and the Token with which git reaches the repository.
func (f *Forge) Remote() gitrepo.Config {
	return gitrepo.Config{URL: f.api.WebURL() + ".git", Token: f.api.Account.Token}
}

// Check implements extension.Checker.
func (f *Forge) Check() error {
	if f.api == nil {
		return errors.New("GitHub's Config needs a Client")
	}
	return nil
}
