package combine_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/local"
	provider "github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger/git"
	source "github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/samehead"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// journey takes a branch through every call that the services make to land it.
func journey(t *testing.T, repo *gitrepo.Repo, runner *local.Runner, branch string) {
	ctx, m := t.Context(), git.New(repo)
	changes, err := provider.New(repo).Resolve(ctx, []string{branch})
	require.NoError(t, err)
	combine := func(base entity.SHA) entity.SHA {
		applied, err := m.Combine(ctx, merger.Recipe{Base: base, Requests: []entity.Submission{{Changes: changes, Strategy: entity.Rebase}}})
		require.NoError(t, err)
		return applied[0].Tip
	}
	check := func() (merger.Remote, entity.SHA) {
		objections, err := samehead.New(repo).Validate(ctx, validator.Check{Requests: []entity.Submission{{Changes: changes}}})
		require.NoError(t, err)
		require.Empty(t, objections)
		observed, err := m.Observe(ctx)
		require.NoError(t, err)
		return observed, combine(observed.Trunk)
	}

	observed, _ := check()
	spec := buildrunner.Spec{ID: entity.BuildID{Queue: "main", Number: 1}, Commit: combine(observed.Trunk), Source: source.New(repo)}
	require.NoError(t, m.Publish(ctx, spec.ID.Branch(), spec.Commit))
	result, err := runner.Run(ctx, spec, io.Discard)
	require.NoError(t, err)
	require.True(t, result.Passed)
	observed, tip := check()
	require.NoError(t, m.Land(ctx, observed, tip))
}

// spy returns an environment whose git notes its verb, and a function that
// returns the verbs noted since it was last called. It leaves out the commands
// that stay running, since only a pause has those started again.
func spy(t *testing.T) ([]string, func() []string) {
	dir := t.TempDir()
	log := filepath.Join(dir, "log")
	gittest.Script(t, filepath.Join(dir, "git"), `case "$*" in cat-file*|remote-http*|ls-remote\ --get-url*|diff-tree\ --stdin\ -r*) ;; *) echo "$1" ;; esac >>'`+log+`'; PATH=${PATH#*:} exec git "$@"`)
	return append(gittest.Env(), "PATH="+dir+":"+os.Getenv("PATH")), func() []string {
		verbs, err := os.ReadFile(log)
		require.NoError(t, err)
		require.NoError(t, os.Truncate(log, 0))
		return strings.Fields(string(verbs))
	}
}

func TestProcessesPerChange(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	remote.Write("a", gittest.Files{"a": "a\n"})
	remote.Write("b", gittest.Files{"b": "b\n"})
	env, verbs := spy(t)
	url := remote.Serve(func(w http.ResponseWriter, r *http.Request, git http.Handler) { git.ServeHTTP(w, r) })
	repo := gittest.Open(t, gitrepo.Config{URL: url, Env: env})
	runner := local.New(local.Command("test -f a"), local.Dir(t.TempDir()))
	journey(t, repo, runner, "a")
	verbs()

	journey(t, repo, runner, "b")

	require.Equal(t, []string{"fetch", "rev-list", "push", "init", "pack-objects", "read-tree", "push"}, verbs())
	require.Equal(t, []string{"First commit", "Change a", "Change b"}, remote.Log("main"))
	remote.Git("fsck", "--strict")
}
