package conflict_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/all"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/command"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/fileoverlap"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/golang"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/paths"
	"github.com/submitqueue/submitqueue/submitqueue/extension/noop"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/internal/conflicttest"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// byDirectory returns the analyzers that tell ./lib from ./app, in a repository
// where neither depends on the other.
func byDirectory(t *testing.T) (*conflicttest.Repo, map[string]conflict.Analyzer) {
	repo := conflicttest.NewRepo(t, gittest.Files{
		"go.mod": "module m", "lib/lib.go": "package lib", "lib/testdata/moved": "a\nb\nc\n", "app/app.go": "package app",
	})
	declared, err := paths.New(map[string]paths.Target{"./lib": {Files: []string{"lib/**"}}, "./app": {Files: []string{"app/**"}}})
	require.NoError(t, err)
	return repo, map[string]conflict.Analyzer{
		"paths": declared,
		"go":    golang.New(repo.Cache),
		"command": command.New(command.Config{
			Command: `xargs -0 sh -c 'for f; do echo "./${f%%/*}"; done' - <"$SQ_CHANGED_FILES"`, Dir: t.TempDir(), Env: gittest.Env(),
		}),
	}
}

func TestOddFileNamesMapToTheirTargets(t *testing.T) {
	t.Parallel()
	repo, analyzers := byDirectory(t)
	odd := gittest.Files{}
	for _, name := range []string{"é", `"q"`, "new\napp/line", " lead", "\xff"} {
		odd["lib/testdata/"+name] = "x"
	}
	diff := repo.Request(odd)
	for name, a := range analyzers {
		assert.Equal(t, planner.Targets{"./lib"}, conflicttest.Analyze(t, a, diff), name)
	}
	assert.Equal(t, planner.NewTargets(
		"lib/testdata/é", `"lib/testdata/\"q\""`, `"lib/testdata/new\napp/line"`, "lib/testdata/ lead", `"lib/testdata/\xff"`,
	), conflicttest.Analyze(t, fileoverlap.New(), diff))
}

func TestBothEndsOfAMoveCount(t *testing.T) {
	t.Parallel()
	repo, analyzers := byDirectory(t)
	move := repo.Request(gittest.Files{"lib/testdata/moved": gittest.Deleted, "app/testdata/moved": "a\nb\nc\n"})
	use := repo.Request(gittest.Files{"lib/lib_test.go": "package lib // opens testdata/moved"})
	for name, a := range analyzers {
		assert.Equal(t, planner.Targets{"./app", "./lib"}, conflicttest.Analyze(t, a, move), name)
		assert.Equal(t, planner.Targets{"./lib"}, conflicttest.Analyze(t, a, use), name)
	}
	assert.Equal(t, planner.Targets{"app/testdata/moved", "lib/testdata/moved"}, conflicttest.Analyze(t, fileoverlap.New(), move))
}

func TestNoTargetsFromAFileListThatCannotBeHad(t *testing.T) {
	t.Parallel()
	repo, analyzers := byDirectory(t)
	analyzers["fileoverlap"] = fileoverlap.New()
	diff := repo.Request(gittest.Files{"lib/new.go": "package lib"})
	diff.Heads = append(diff.Heads, "0123456789012345678901234567890123456789")
	for name, a := range analyzers {
		targets, err := a.Analyze(t.Context(), diff)
		assert.ErrorContains(t, err, "is not on the remote", name)
		assert.Empty(t, targets, name)
	}
}

func TestTheExtremes(t *testing.T) {
	t.Parallel()
	repo := conflicttest.NewRepo(t, nil)
	a, b, elsewhere := repo.Request(gittest.Files{"f": "a"}), repo.Request(gittest.Files{"f": "b"}), repo.Request(gittest.Files{"g": "g"})
	assert.True(t, conflicttest.Analyze(t, all.New(), a).All())

	none := noop.NewAnalyzer()
	require.NotEmpty(t, conflicttest.Analyze(t, none, a), "no targets would mean everything")
	assert.False(t, conflicttest.Analyze(t, none, a).Overlaps(conflicttest.Analyze(t, none, b)))

	files := fileoverlap.New()
	assert.True(t, conflicttest.Analyze(t, files, a).Overlaps(conflicttest.Analyze(t, files, b)))
	assert.False(t, conflicttest.Analyze(t, files, a).Overlaps(conflicttest.Analyze(t, files, elsewhere)))
}
