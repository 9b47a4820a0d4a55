package git_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider/git"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

const sha = "abcdef7890123456789012345678901234567890"

func TestEverySpellingGivesOneChange(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	want := remote.Write("fix/login", gittest.Files{"a": "a"})
	remote.Write("other/refs/heads/fix/login", gittest.Files{"b": "b"})
	changes, err := git.New(remote.Open()).Resolve(t.Context(), []string{
		"fix/login", "refs/heads/fix/login", want.URI, "git:///fix%2flogin/" + strings.ToUpper(string(want.Head)),
	})
	require.NoError(t, err)
	assert.Equal(t, []entity.Change{want, want, want, want}, changes)
}

func TestOddNamesStayData(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	provider := git.New(remote.Open())
	for _, name := range []string{"--upload-pack=x", "$(x);`y`|'z'", "50%2F#é", "42"} {
		head := remote.Write(name, gittest.Files{"a": name}).Head
		changes, err := provider.Resolve(t.Context(), []string{name})
		require.NoError(t, err)
		assert.Equal(t, entity.Change{URI: changes[0].URI, Name: name, Ref: "refs/heads/" + name, Head: head}, changes[0])
		again, err := provider.Resolve(t.Context(), []string{changes[0].URI})
		require.NoError(t, err)
		assert.Equal(t, changes, again)
	}
}

func TestPinnedURIsNeedNoRemote(t *testing.T) {
	t.Parallel()
	// No transport is allowed, so any call to the remote fails.
	provider := git.New(gittest.Open(t, gitrepo.Config{URL: "git@example.invalid:org/app.git", Env: append(gittest.Env(), "GIT_ALLOW_PROTOCOL=none")}))
	const canonical = "git://example.invalid/org/app/refs%2Fheads%2Fa/" + sha
	for _, uri := range []string{canonical, "git:///a/" + sha, "git://EXAMPLE.invalid:22/org/app.git/a/" + sha} {
		changes, err := provider.Resolve(t.Context(), []string{uri})
		require.NoError(t, err)
		assert.Equal(t, canonical, changes[0].URI)
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	provider := git.New(remote.Open())
	_, err := provider.Resolve(t.Context(), []string{"x"})
	require.ErrorIs(t, err, entity.ErrNotFound)
	require.EqualError(t, err, `branch "x" is not on the remote; push it first`)

	for name, want := range map[string]string{
		"main":                                "lands on",
		"git:///main/" + sha:                  "lands on",
		"sq/main/build-1":                     "belong to the queue",
		strings.Repeat("x", 256):              "the limit is 255",
		"":                                    "not a valid branch name",
		"a*":                                  "not a valid branch name",
		"refs/tags/v1":                        "not a branch",
		"git://example.com/org/app/a/" + sha:  "not this queue's repository",
		"git:///refs/heads/a/" + sha:          "%2F",
		"git:///a/abc123":                     "40 hexadecimal digits",
		"git://a":                             "malformed",
		"git:///%zz/" + sha:                   "malformed",
		"#12":                                 "takes no pull requests",
		"D123":                                "phabricator",
		"https://example.com/org/app/pull/12": "takes no change from that address",
	} {
		_, err := provider.Resolve(t.Context(), []string{name})
		require.ErrorIs(t, err, entity.ErrInvalid, name)
		require.ErrorContains(t, err, want)
	}

	for _, name := range []string{"0", "#007", "D0"} { // no forge has such a number, so none would help
		_, err := provider.Resolve(t.Context(), []string{name})
		require.ErrorContains(t, err, "is not on the remote; push it first", name)
	}

	require.NoError(t, os.RemoveAll(remote.Dir))
	_, err = provider.Resolve(t.Context(), []string{"x"})
	assert.True(t, errs.IsOutage(err), err)
}
