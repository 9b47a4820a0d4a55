package phabricator_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/submitqueue/submitqueue/submitqueue/extension"
	gitchanges "github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestTheProviderDeclaresItsValidator(t *testing.T) {
	f := newFixture(t, gittest.Files{"f": "x"})
	var declared []validator.Validator
	ctx, cancel := context.WithCancel(extension.Collect(t.Context(), &declared))
	cancel()
	_, _ = f.site.Provider(f.repo, gitchanges.New(f.repo)).Resolve(ctx, nil)
	assert.Equal(t, []validator.Validator{f.site.Validator(f.repo)}, declared)
}
