package combine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger/git"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestTheUsersGitSetupChangesNothing(t *testing.T) {
	q := newQueue(t)
	q.Write("main", files{"old": "1\n2\n3\n4\n", "f": "f\n", ".gitattributes": "* merge=mine filter=mine\n"})
	a, rival := q.Write("a", files{"old": "1\n2\n3\n4\n5\n"}), q.Write("rival", files{"f": "rival\n"})
	q.Write("main", files{"old": gittest.Deleted, "new": "1\n2\n3\n4\n", "f": "trunk\n"})
	request := q.request(entity.Rebase, a)
	want := q.combine(request)

	home := t.TempDir()
	trap := filepath.Join(home, "hooks/pre-push")
	gittest.Script(t, trap, `touch "`+home+`/ran"; exit 1`)
	gittest.Script(t, filepath.Join(home, "git/attributes"), "* merge=union")
	require.NoError(t, os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(strings.ReplaceAll(`
		[core]
			hooksPath = ~/hooks
			autocrlf = true
			abbrev = 5
		[merge]
			renames = false
			default = union
		[merge "mine"]
			driver = TRAP
		[filter "mine"]
			smudge = TRAP
		[gpg]
			program = TRAP
		[commit]
			gpgSign = true
		[push]
			gpgSign = true
			followTags = true
			pushOption = unwelcome
			recurseSubmodules = only
		[fetch]
			prune = true
			pruneTags = true
		[remote "origin"]
			mirror = true
		[color]
			ui = always
		[i18n]
			commitEncoding = UTF-16
		[init]
			templateDir = ~
	`, "TRAP", trap)), 0o600))
	repo := gittest.Open(t, gitrepo.Config{URL: q.Dir, Env: append(gittest.Env(), "HOME="+home, "XDG_CONFIG_HOME="+home,
		"GIT_DIR=/absent", "GIT_WORK_TREE=/absent", "GIT_INDEX_FILE=/absent/index", "GIT_OBJECT_DIRECTORY=/absent", "GIT_NAMESPACE=other",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=merge.renames", "GIT_CONFIG_VALUE_0=false", "GIT_COMMITTER_NAME=Other", "LC_ALL=de_DE.UTF-8")})
	q.merger = git.New(repo)

	assert.Contains(t, q.obstacle(q.request(entity.Merge, rival)).Reason, `in "f"`)
	assert.Equal(t, want, q.land(request))
	dir := t.TempDir()
	require.NoError(t, repo.Checkout(t.Context(), want[0].Tip, dir))
	content, err := os.ReadFile(filepath.Join(dir, "new"))
	require.NoError(t, err)
	assert.Equal(t, "1\n2\n3\n4\n5\n", string(content))
	assert.NoFileExists(t, filepath.Join(home, "ran"))
}

func TestAPrefixIsReused(t *testing.T) {
	q := newQueue(t)
	env, verbs := spy(t)
	cache := t.TempDir()
	q.merger = git.New(gittest.Open(t, gitrepo.Config{URL: q.Dir, Env: env, CacheDir: cache}))
	// Each edits a line of one file, which takes git to merge.
	const text = "a\n-\nb\n-\nc\n-\nt\n"
	edit := func(line string) files { return files{"f": strings.Replace(text, line, "edited", 1)} }
	q.Write("main", files{"f": text})
	a, b, c := q.request(entity.Rebase, q.Write("a", edit("a"))), q.request(entity.Squash, q.Write("b", edit("b"))),
		q.request(entity.Merge, q.Write("c", edit("c")))
	q.Write("main", edit("t"))
	combine := func(requests ...entity.Submission) []merger.Applied {
		applied, err := q.merger.Combine(t.Context(), q.recipe(requests...))
		require.NoError(t, err)
		return applied
	}
	combine(c)
	prefix := combine(a, b)
	verbs()

	all := combine(a, b, c)
	assert.Equal(t, prefix, all[:2])
	assert.Equal(t, []string{"diff-tree", "merge-tree"}, verbs(), "only the last request costs anything")

	require.NoError(t, os.RemoveAll(cache))
	assert.Equal(t, all, q.land(a, b, c), "nothing is remembered of a deleted cache")
	assert.Empty(t, combine(a, b, c)[0].Copies, "the ledger is read afresh")
}
