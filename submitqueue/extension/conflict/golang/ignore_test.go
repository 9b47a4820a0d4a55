package golang_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/golang"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/internal/conflicttest"
)

const goMod = "module example.com/m\ngo 1.25\n"

// goCommand runs the go command in dir, and returns the words that it prints.
func goCommand(t *testing.T, dir string, args ...string) []string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "go", args...)
	cmd.Dir, cmd.Stderr, cmd.Env = dir, &stderr, append(cmd.Environ(), "GOPROXY=off", "GOFLAGS=", "GOWORK=")
	out, err := cmd.Output()
	require.NoError(t, err, "go %s: %.2000s", args, &stderr)
	return strings.Fields(string(out))
}

// Each case is a change to one tree. The go command says which packages are right.
func TestEverythingMeansWhatTheGoCommandsWildcardDoes(t *testing.T) {
	t.Parallel()
	files := gittest.Files{"go.mod": goMod + "ignore ./docs", "sub/go.mod": "module example.com/sub\ngo 1.25\nignore ./gen"}
	for dir := range strings.FieldsSeq(". docs docs/snippet docsite lib lib/docs lib/gen lib/gen/deep gen a/lib/gen sub sub/gen sub/docs sub/x/gen") {
		files[strings.TrimPrefix(dir+"/p.go", "./")] = "package p"
	}
	repo := conflicttest.NewRepo(t, files)
	a := golang.New(repo.Cache)
	for name, change := range map[string]gittest.Files{
		"one directory":           {"README": "better"},
		"any depth":               {"go.mod": goMod + "ignore gen"},
		"a path at any depth":     {"go.mod": goMod + "ignore lib/gen"},
		"a block, with slashes":   {"go.mod": goMod + "ignore (\n./lib/gen/\n\"docs/\"\n)"},
		"no globs or part names":  {"go.mod": goMod + "ignore (\n./doc\nge*\n./lib/...\n)"},
		"the directive goes":      {"go.mod": goMod},
		"each module has its own": {"go.mod": goMod + "ignore docs", "go.work": "go 1.25\nuse (\n.\n./sub\n)"},
		"only tests":              {"e2e/e2e_test.go": "package e2e"},
		"only documentation":      {"manual/doc.go": "package documentation"},
	} {
		t.Run(name, func(t *testing.T) {
			diff, dir, wildcard := repo.Request(change), t.TempDir(), "./..."
			if _, ok := change["go.work"]; ok {
				wildcard = "work"
			}
			resolved, err := a.Resolve(t.Context(), diff, conflicttest.Analyze(t, a, diff))
			require.NoError(t, err)
			require.NoError(t, diff.Source.Checkout(t.Context(), diff.Heads[0], dir))
			everything, err := a.Resolve(t.Context(), diff, targets("*"))
			require.NoError(t, err)
			assert.Subset(t, everything, resolved)

			var arguments []string
			for _, target := range everything {
				arguments = append(arguments, string(target))
			}
			assert.NotContains(t, arguments, "./...")
			assert.ElementsMatch(t, goCommand(t, dir, "list", wildcard), goCommand(t, dir, append([]string{"list"}, arguments...)...))
			goCommand(t, dir, append([]string{"build", "-n"}, arguments...)...)
		})
	}
}

func TestAnIgnoredPackageStillAffectsItsImporters(t *testing.T) {
	t.Parallel()
	repo := conflicttest.NewRepo(t, gittest.Files{
		"go.mod":     goMod + "ignore ./gen",
		"gen/gen.go": "package gen", "other/other.go": "package other",
		"lib/lib.go": `package lib; import _ "example.com/m/gen"`,
	})
	a, diff := golang.New(repo.Cache), repo.Request(gittest.Files{"gen/new.go": "package gen"})
	affected := conflicttest.Analyze(t, a, diff)
	assert.Equal(t, targets("./gen ./lib"), affected)
	assert.Equal(t, targets("./lib"), resolve(t, a, diff, affected))
}
