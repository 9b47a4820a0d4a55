package gitrepo_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// withLib returns the files that put a submodule at deps/lib.
func withLib(url string, commit entity.SHA) gittest.Files {
	return gittest.Files{".gitmodules": gittest.Gitmodules("deps/lib", url), "deps/lib": gittest.Submodule(commit)}
}

// faultOf returns why a commit is itself to blame for its checkout's failure.
func faultOf(t *testing.T, repo *gitrepo.Repo, commit entity.SHA) string {
	t.Helper()
	var bad *sourcecontrol.ContentError
	require.ErrorAs(t, repo.Checkout(t.Context(), commit, t.TempDir()), &bad)
	return bad.Reason
}

func TestACheckoutHasItsSubmodules(t *testing.T) {
	t.Parallel()
	app, lib, inner := gittest.NewRemote(t), gittest.NewRemote(t), gittest.NewRemote(t)
	relative, err := filepath.Rel(app.Dir, lib.Dir)
	require.NoError(t, err)
	annotate(lib, "v2", string(lib.Write("main", withLib(inner.Dir, inner.Write("side", gittest.Files{"i": "inner"}).Head)).Head))
	files := withLib(relative, lib.Head("main"))
	files[".gitmodules"] += gittest.Gitmodules("optional", "/absent") + "\tupdate = none\n"
	files["optional"] = gittest.Submodule(nowhere)
	old := app.Write("main", files).Head
	bump := app.Write("bump", gittest.Files{"deps/lib": gittest.Submodule(lib.Write("next", gittest.Files{"n": "next"}).Head)}).Head
	cache := t.TempDir()
	repo := gittest.Open(t, gitrepo.Config{URL: app.Dir, CacheDir: cache})

	dir, moved := checkOut(t, repo, bump), filepath.Join(t.TempDir(), "moved")
	require.NoError(t, os.Rename(dir, moved))
	require.NoError(t, os.RemoveAll(cache))
	assert.Equal(t, "nextinner", build(t, moved, "cat deps/lib/n deps/lib/deps/lib/i; git status --porcelain"))
	assert.Equal(t, "v2", build(t, moved, "git submodule -q update --init --recursive deps/lib; git -C deps/lib describe --abbrev=0"))

	app.Write("main", gittest.Files{".gitmodules": gittest.Deleted, "deps/lib": gittest.Deleted})
	_, _, err = repo.Trunk(t.Context())
	require.NoError(t, err)
	assert.FileExists(t, checkOut(t, repo, old)+"/deps/lib/README.md", "trunk did name it")
}

func TestARecycledCheckoutKeepsNothingOfASubmodule(t *testing.T) {
	t.Parallel()
	app, lib := gittest.NewRemote(t), gittest.NewRemote(t)
	first := lib.Head("main")
	files := withLib(lib.Dir, lib.Write("main", gittest.Files{"later": "l"}).Head)
	for n := range 200 {
		files[fmt.Sprint("deps/", strings.Repeat("x", 200), n)] = "x\n"
	}
	repo := app.Open()
	for _, change := range []gittest.Files{files, withLib(lib.Dir, first), {"deps/lib": gittest.Deleted}} {
		commit, dir := app.Write("main", change).Head, t.TempDir()
		recycle, err := repo.CheckoutToRecycle(t.Context(), commit, dir)
		require.NoError(t, err)
		assert.Equal(t, contents(t, checkOut(t, repo, commit)), contents(t, dir))
		recycle()
	}
}

func TestOnlyTrunksSubmodulesGetTheServersAccess(t *testing.T) {
	t.Parallel()
	app, lib, secret := gittest.NewRemote(t), gittest.NewRemote(t), gittest.NewRemote(t)
	mux := http.NewServeMux()
	for name, remote := range map[string]*gittest.Remote{"/app": app, "/lib": lib, "/secret": secret} {
		mux.Handle(name+"/", http.StripPrefix(name, remote.Handler()))
	}
	forge := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if _, password, _ := req.BasicAuth(); password != "hunter2" {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		assert.NotContains(t, req.URL.Path, "secret")
		mux.ServeHTTP(w, req)
	}))
	t.Cleanup(forge.Close)
	elsewhere := lib.Serve(func(w http.ResponseWriter, req *http.Request, git http.Handler) {
		assert.Empty(t, req.Header.Get("Authorization"))
		git.ServeHTTP(w, req)
	})
	// Trunk names these two, and has yet to add them.
	app.Write("main", gittest.Files{".gitmodules": gittest.Gitmodules("a", "../lib") + gittest.Gitmodules("b", elsewhere)})
	change := func(url string, commit entity.SHA) entity.SHA {
		return app.Commit("change", gittest.Commit{Base: "main", Files: withLib(url, commit)}).Head
	}
	nested := lib.Write("fork", withLib("../secret", secret.Head("main"))).Head

	for _, c := range []gitrepo.Config{
		{URL: withUser(forge.URL, "me:hunter2") + "/app"},
		{URL: forge.URL + "/app", Token: func(context.Context) (string, error) { return "hunter2", nil }},
		{URL: forge.URL + "/app", Env: home(t, "[credential]\nhelper = \"!f() { echo username=me; echo password=hunter2; }; f\"\n")},
	} {
		repo := gittest.Open(t, c)
		for _, url := range []string{"../lib", elsewhere} {
			build(t, checkOut(t, repo, change(url, lib.Head("main"))), "test -e deps/lib/README.md; ! grep -r hunter2 .")
		}
		assert.Contains(t, faultOf(t, repo, change("../secret", secret.Head("main"))), "cannot be read without credentials")
		assert.Contains(t, faultOf(t, repo, change("../lib", nested)), "cannot be read without credentials")
	}
	repo := app.Open()
	for _, url := range []string{secret.Dir, "file://" + secret.Dir, "../other.git", "git@example.invalid:secret", "ext::false"} {
		assert.Contains(t, faultOf(t, repo, change(url, secret.Head("main"))), "trunk does not name")
	}
}

func TestABadSubmoduleIsTheChangesFault(t *testing.T) {
	t.Parallel()
	app, lib, big, cache := gittest.NewRemote(t), gittest.NewRemote(t), gittest.NewRemote(t), t.TempDir()
	public, head := lib.Serve(passOn), lib.Head("main")
	lib.Git("symbolic-ref", "HEAD", "refs/heads/unborn")
	app.Write("main", withLib(lib.Dir, head))
	repo := gittest.Open(t, gitrepo.Config{URL: app.Dir, CacheDir: cache}.LimitingChanges(testLimit))
	named := func(name, path string) string {
		return fmt.Sprintf("[submodule %q]\npath = %s\nurl = %s\n", name, path, lib.Dir)
	}
	for want, files := range map[string]gittest.Files{
		`submodule "deps/lib": commit 1234567890 is not on ` + lib.Dir: withLib(lib.Dir, nowhere),
		"commit 1234567890 is not on " + public:                        withLib(public, nowhere),
		"; push it there":                                              withLib(lib.Dir, entity.SHA(lib.Git("rev-parse", "main^{tree}"))),
		"correct the URL":                                              withLib(public+"-typo", head),
		"too large":                                                    withLib(big.Serve(passOn), big.Write("main", gittest.Files{"b": noise(2 * testLimit)}).Head),
		".gitmodules is malformed":                                     {".gitmodules": "[submodule"},
		`its name "../../x"`:                                           {".gitmodules": named("../../x", "deps/lib")},
		`its name "a/zone"`:                                            {".gitmodules": named("a", "deps/lib") + named("a/zone", "b"), "b": gittest.Submodule(head)},
	} {
		assert.Contains(t, faultOf(t, repo, app.Commit("change", gittest.Commit{Base: "main", Files: files}).Head), want)
	}
	assert.FileExists(t, checkOut(t, repo, app.Commit("change", gittest.Commit{Base: "main", Files: withLib(public, head)}).Head)+"/deps/lib/README.md")
	assert.Empty(t, build(t, cache, "find . -name 'tmp_*'"))
}

func TestASubmodulesOutageBlamesNobody(t *testing.T) {
	t.Parallel()
	app, lib := gittest.NewRemote(t), gittest.NewRemote(t)
	var down atomic.Bool
	serve := func() string {
		return lib.Serve(func(w http.ResponseWriter, req *http.Request, git http.Handler) {
			if down.Load() {
				http.Error(w, "away", http.StatusServiceUnavailable)
				return
			}
			git.ServeHTTP(w, req)
		})
	}
	trunk, change := app.Write("main", withLib(serve(), lib.Head("main"))).Head, app.Write("change", withLib(serve(), lib.Head("main"))).Head
	repo := app.Open()
	down.Store(true)
	for _, commit := range []entity.SHA{trunk, change} {
		err := repo.Checkout(t.Context(), commit, t.TempDir())
		assert.True(t, errs.IsOutage(err), err)
	}

	repo.ProlongAbsences(2 * time.Minute)
	assert.True(t, errs.IsOutage(repo.Checkout(t.Context(), trunk, t.TempDir())))
	err := repo.Checkout(t.Context(), change, t.TempDir())
	require.ErrorContains(t, err, "check its URL")
	assert.False(t, errs.IsOutage(err), "a wrong URL must not hold up the queue for ever")
	assert.NotErrorAs(t, err, new(*sourcecontrol.ContentError))

	down.Store(false)
	checkOut(t, repo, trunk)
	checkOut(t, repo, change)
}

func TestRelativeURLsResolveAsInGit(t *testing.T) {
	t.Parallel()
	for _, parent := range []string{"https://example.com/org/app.git/", "git@example.com:org/app", "/srv/org/app.git"} {
		for _, url := range []string{"../lib.git", "./lib", ".././../other/lib/", "https://example.org/lib"} {
			want := build(t, t.TempDir(), fmt.Sprintf(`git init -q; git remote add origin %s; printf %%s '%s' >.gitmodules
				git update-index --add --cacheinfo 160000,%s,lib; git submodule -q init; git config submodule.lib.url`, parent, gittest.Gitmodules("lib", url), nowhere))
			assert.Equal(t, want, gitrepo.ResolveURL(parent, url))
		}
	}
}
