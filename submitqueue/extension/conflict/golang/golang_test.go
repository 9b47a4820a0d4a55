package golang_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/golang"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/internal/conflicttest"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

func sample() gittest.Files {
	return gittest.Files{
		"go.mod":                    "module example.com/m\ngo 1.22\nrequire other.org/fork v0.0.0\nreplace other.org/fork => ./third/fork",
		"base/base.go":              "package base",
		"lib/lib.go":                `package lib; import _ "example.com/m/base"`,
		"lib/lib_test.go":           `package lib; import _ "example.com/m/check"`,
		"lib/ext_test.go":           `package lib_test; import _ "example.com/m/fake"`,
		"lib/testdata/in.txt":       "in",
		"lib/testdata/prog/main.go": `package main; import _ "example.com/m/tool"`,
		"lib/notes.txt":             "notes",
		"app/main.go":               `package main; import (_ "example.com/m/lib"; _ "example.com/m/web"); func main() {}`,
		"app/main_windows.go":       `package main; import (_ "example.com/m/win"; _ "other.org/fork")`,
		"win/win_windows.go":        "package win",
		"tagged/t_test.go":          "//go:build e2e\n\npackage tagged",
		"check/check.go":            "package check",
		"fake/fake.go":              "package fake",
		"tool/tool.go":              "package tool",
		"web/web.go":                "package web\nimport \"embed\"\n//go:embed all:static \"a b.txt\" *.html\nvar f embed.FS",
		"web/web_test.go":           "package web\nimport _ \"embed\"\n//go:embed golden.txt\nvar s string",
		"web/static/css/site.css":   "", "web/a b.txt": "", "web/index.html": "", "web/golden.txt": "",
		"third/fork/go.mod":  "module original.org/name",
		"third/fork/fork.go": "package fork",
		"_scratch/s.go":      `package scratch; import _ "example.com/m/tool"`,
	}
}

func targets(list string) planner.Targets {
	var ts planner.Targets
	for name := range strings.FieldsSeq(list) {
		ts = append(ts, planner.Target(name))
	}
	return ts
}

func TestWhatAFileAffects(t *testing.T) {
	t.Parallel()
	repo := conflicttest.NewRepo(t, sample())
	a := golang.New(repo.Cache)
	for _, c := range []struct{ why, file, want string }{
		{"importers at any distance", "base/new.go", "./app ./base ./lib"},
		{"assembly", "base/fast.s", "./app ./base ./lib"},
		{"a test goes no further", "base/new_test.go", "./base"},
		{"a test's import", "check/new.go", "./check ./lib"},
		{"an external test's import", "fake/new.go", "./fake ./lib"},
		{"an import by a program in testdata", "tool/new.go", "./_scratch ./lib ./lib/testdata/prog ./tool"},
		{"testdata", "lib/testdata/in.txt", "./lib"},
		{"another platform's import", "win/new.go", "./app ./win"},
		{"a module that replaces another", "third/fork/new.go", "./app ./third/fork"},
		{"an embedded directory", "web/static/css/new.css", "./app ./web"},
		{"a quoted embed", "web/a b.txt", "./app ./web"},
		{"an embedded glob", "web/new.html", "./app ./web"},
		{"a test's embed", "web/golden.txt", "./web"},
		{"a new package", "fresh/new.go", "./fresh"},
		{"a file that nothing embeds", "lib/notes.txt", "*"},
		{"a header", "base/shared.h", "*"},
		{"checksums", "go.sum", "*"},
		{"vendored code", "vendor/x.org/x/x.go", "*"},
		{"a directory that cannot be imported", "a $(b)/new.go", "*"},
	} {
		assert.Equal(t, targets(c.want), conflicttest.Analyze(t, a, repo.Request(gittest.Files{c.file: "package p"})), c.why)
	}
	for want, files := range map[string]gittest.Files{
		"./app ./base ./lib": {"base/base.go": gittest.Deleted},
		"./app ./web":        {"web/index.html": gittest.Deleted},
		"*":                  {"third/fork/go.mod": "module renamed.org/name"},
	} {
		assert.Equal(t, targets(want), conflicttest.Analyze(t, a, repo.Request(files)), files)
	}
}

func TestWorkspace(t *testing.T) {
	t.Parallel()
	repo := conflicttest.NewRepo(t, gittest.Files{
		"go.work":    "go 1.22\nuse (\n./one\n./two\n)",
		"one/go.mod": "module a.org/one", "one/p/p.go": "package p",
		"two/go.mod": "module b.org/two", "two/two.go": `package two; import _ "a.org/one/p"`,
		"out/go.mod": "module c.org/out", "out/out.go": `package out; import _ "a.org/one/p"`,
	})
	a := golang.New(repo.Cache)
	diff := repo.Request(gittest.Files{"one/p/q.go": "package p"})
	affected := conflicttest.Analyze(t, a, diff)
	assert.Equal(t, targets("./one/p ./out ./two"), affected)
	assert.Equal(t, targets("./one/p ./two"), resolve(t, a, diff, affected))
	assert.True(t, conflicttest.Analyze(t, a, repo.Request(gittest.Files{"go.work": "go 1.22\nuse ./one"})).All())
}

// resolve also checks that the go command accepts the answer.
func resolve(t *testing.T, a *golang.Analyzer, diff sourcecontrol.Diff, planned planner.Targets) planner.Targets {
	t.Helper()
	resolved, err := a.Resolve(t.Context(), diff, planned)
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), "go", "test")
	for _, target := range resolved {
		cmd.Args = append(cmd.Args, string(target))
	}
	// The test is of the arguments, so nothing need be compiled.
	cmd.Args, cmd.Dir = append(cmd.Args, "-n", "-vet=off"), t.TempDir()
	cmd.Env = append(cmd.Environ(), "GOPROXY=off", "GOFLAGS=", "GOWORK=", "GOOS=linux")
	require.NoError(t, diff.Source.Checkout(t.Context(), diff.Heads[0], cmd.Dir))
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%.2000s", out)
	return resolved
}

func TestABuildIsGivenWhatGoTestAccepts(t *testing.T) {
	t.Parallel()
	repo := conflicttest.NewRepo(t, sample())
	a := golang.New(repo.Cache)
	every := targets("./app ./base ./check ./fake ./lib ./tagged/... ./tool ./web ./win/...")
	edit := repo.Request(gittest.Files{"tool/new.go": "package tool"})
	assert.Equal(t, every, resolve(t, a, edit, targets("*")))
	assert.Equal(t, targets("./lib ./tool ./win/..."), resolve(t, a, edit, targets("./gone ./tool ./win")),
		"the plan's targets that are there, and what the build's own graph adds")

	onlyTagged := repo.Request(gittest.Files{"tagged/t_test.go": "//go:build slow\n\npackage tagged"})
	assert.Equal(t, every, resolve(t, a, onlyTagged, targets("./tagged")))
}

func TestANewImportLinksItsTwoEnds(t *testing.T) {
	t.Parallel()
	repo := conflicttest.NewRepo(t, sample())
	a := golang.New(repo.Cache)
	link := func(files gittest.Files) planner.Link {
		l, err := a.Link(t.Context(), repo.Request(files))
		require.NoError(t, err)
		return l
	}
	assert.Zero(t, link(gittest.Files{"lib/lib.go": `package lib; import (_ "os"; _ "example.com/m/base")`}))
	assert.Equal(t, planner.Link{On: targets("./lib"), By: targets("./app ./web")},
		link(gittest.Files{"web/new.go": `package web; import _ "example.com/m/lib"`}))
	assert.Equal(t, planner.Link{On: targets("./unborn"), By: targets("./web")},
		link(gittest.Files{"web/new_test.go": `package web; import _ "example.com/m/unborn"`}))
	assert.Equal(t, planner.Link{On: targets("./web"), By: targets(".")},
		link(gittest.Files{"root.go": "package m\n//go:embed web/static\nvar f embed.FS"}))
}

func TestAGraphThatCannotBeReadAffectsEverything(t *testing.T) {
	t.Parallel()
	repo := conflicttest.NewRepo(t, sample())
	a := golang.New(repo.Cache)
	diff := repo.Request(gittest.Files{"go.mod": "module"})
	_, err := a.Analyze(t.Context(), diff)
	assert.ErrorContains(t, err, "cannot work out the package graph: go.mod:1")
	resolved, err := a.Resolve(t.Context(), diff, targets("./lib"))
	require.NoError(t, err)
	assert.Equal(t, targets("./..."), resolved)

	// A file that does not parse is its own package's trouble.
	assert.Equal(t, targets("./app"), conflicttest.Analyze(t, a, repo.Request(gittest.Files{"app/a.go": "", "app/b.go": "package main; import ("})))
}
