package gitrepo_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

const lfsAttributes = "*.bin filter=lfs diff=lfs merge=lfs -text\n"

func pointerTo(content string) string {
	return fmt.Sprintf("version https://git-lfs.github.com/spec/v1\noid sha256:%x\nsize %d\n", sha256.Sum256([]byte(content)), len(content))
}

func lfsPath(remote *gittest.Remote, oid string) string {
	return filepath.Join(remote.Dir, "lfs/objects", oid[:2], oid[2:4], oid)
}

// upload puts content in the remote's LFS store, and returns its pointer.
func upload(t *testing.T, remote *gittest.Remote, content string) string {
	file := lfsPath(remote, fmt.Sprintf("%x", sha256.Sum256([]byte(content))))
	require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o755))
	require.NoError(t, os.WriteFile(file, []byte(content), 0o644))
	return pointerTo(content)
}

// serveLFS serves the remote with the LFS batch API, to the password hunter2.
func serveLFS(remote *gittest.Remote, lfsDown *atomic.Bool) string {
	return remote.Serve(func(w http.ResponseWriter, req *http.Request, git http.Handler) {
		switch _, password, _ := req.BasicAuth(); {
		case password != "hunter2":
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
		case !strings.Contains(req.URL.Path, "/info/lfs/"):
			git.ServeHTTP(w, req)
		case lfsDown.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case req.Method == http.MethodGet:
			http.ServeFile(w, req, lfsPath(remote, path.Base(req.URL.Path)))
		default:
			var batch struct {
				Objects []struct {
					OID  string `json:"oid"`
					Size int    `json:"size"`
				} `json:"objects"`
			}
			_ = json.NewDecoder(req.Body).Decode(&batch)
			var answers []string
			for _, o := range batch.Objects {
				answer := fmt.Sprintf(`"actions": {"download": {"href": "http://%s%s/%s"}}`, req.Host, path.Dir(req.URL.Path), o.OID)
				if _, err := os.Stat(lfsPath(remote, o.OID)); err != nil {
					answer = `"error": {"code": 404, "message": "Object does not exist"}`
				}
				answers = append(answers, fmt.Sprintf(`{"oid": %q, "size": %d, %s}`, o.OID, o.Size, answer))
			}
			w.Header().Set("Content-Type", "application/vnd.git-lfs+json")
			_, _ = io.WriteString(w, `{"objects": [`+strings.Join(answers, ",")+"]}")
		}
	})
}

func needLFS(t *testing.T) {
	if _, err := exec.LookPath("git-lfs"); err != nil && os.Getenv("CI") == "" {
		t.Skip("git-lfs is not installed")
	}
}

func TestACheckoutHasItsLargeFiles(t *testing.T) {
	t.Parallel()
	needLFS(t)
	remote, model := gittest.NewRemote(t), noise(2*testLimit)
	pointer := upload(t, remote, model)
	remote.Write("main", gittest.Files{".gitattributes": lfsAttributes, "deep/model.bin": pointer, "twin.bin": pointer,
		"plain.bin": "plain", "example.txt": pointerTo("never pushed")})
	trap := remote.Serve(func(http.ResponseWriter, *http.Request, http.Handler) { t.Error("a change chose the LFS server") })
	var down atomic.Bool
	for _, url := range []string{remote.Dir, withUser(serveLFS(remote, &down), "me:hunter2")} {
		repo := gittest.Open(t, gitrepo.Config{URL: url}.LimitingChanges(testLimit))
		change := func(name, content string) gittest.Commit {
			return gittest.Commit{Base: "main", Files: gittest.Files{name: content, ".lfsconfig": "[lfs]\nurl = " + trap + "\nfetchexclude = *\n"}}
		}
		good := remote.Commit("a", change("new.bin", upload(t, remote, "new"))).Head
		if url != remote.Dir {
			down.Store(true)
			err := repo.Checkout(t.Context(), good, t.TempDir())
			assert.True(t, errs.IsOutage(err), err)
			down.Store(false)
		}
		dir := checkOut(t, repo, good)
		assert.Equal(t, model+model+"plainnew", build(t, dir, "cat deep/model.bin twin.bin plain.bin new.bin"))
		assert.Empty(t, build(t, dir, "find . -type f -links +1; if grep -r hunter2 .; then exit 1; fi; git status --porcelain -- '*model.bin' new.bin"))
		assert.Equal(t, "new", build(t, dir, "rm new.bin; : >.lfsconfig; git checkout -q new.bin; cat new.bin"), "git can restore it")

		for want, content := range map[string]string{
			`the content of "bad.bin" is not on the Git LFS server`: pointerTo("never pushed"),
			"too large to fetch": upload(t, remote, noise(2*testLimit)),
			"gives a size of 4":  strings.Replace(pointerTo("new"), "size 3", "size 4", 1),
		} {
			assert.Contains(t, faultOf(t, repo, remote.Commit("a", change("bad.bin", content)).Head), want)
		}
	}
}

func TestTrunkNamesTheLFSServer(t *testing.T) {
	t.Parallel()
	needLFS(t)
	remote, store, cache := gittest.NewRemote(t), gittest.NewRemote(t), t.TempDir()
	trunk := remote.Write("main", gittest.Files{".gitattributes": lfsAttributes, "a.bin": upload(t, store, "stored"),
		".lfsconfig": "[lfs]\nurl = " + withUser(serveLFS(store, new(atomic.Bool)), "me:hunter2") + "/info/lfs\n"}).Head
	repo := gittest.Open(t, gitrepo.Config{URL: remote.Dir, CacheDir: cache})
	assert.Equal(t, "stored", build(t, checkOut(t, repo, trunk), "cat a.bin"))

	require.NoError(t, repo.Collect(t.Context(), time.Now().Add(-time.Hour)))
	assert.NotEmpty(t, build(t, cache, "find */lfs/objects -type f"))
	require.NoError(t, repo.Collect(t.Context(), time.Now().Add(time.Hour)))
	assert.Empty(t, build(t, cache, "find */lfs/objects -type f"))

	app := gittest.NewRemote(t)
	assert.Contains(t, faultOf(t, app.Open(), app.Write("a", withLib(remote.Serve(passOn), trunk)).Head), "it uses Git LFS")
	assert.Equal(t, "stored", build(t, checkOut(t, app.Open(), app.Write("main", withLib(remote.Dir, trunk)).Head), "cat deps/lib/a.bin"))
}

func TestARecycledCheckoutHasTheRightLargeFiles(t *testing.T) {
	t.Parallel()
	needLFS(t)
	remote := gittest.NewRemote(t)
	repo, files := remote.Open(), gittest.Files{".gitattributes": lfsAttributes, "src/same.bin": upload(t, remote, noise(2000))}
	for n := range 200 {
		files[fmt.Sprint("src/", strings.Repeat("x", 200), n)] = "x\n"
	}
	for _, script := range []string{"true", "for f in .git/lfs/objects/*/*/*; do chmod u+w $f; echo >$f; done", "true"} {
		files["src/edited.bin"] = upload(t, remote, noise(2000))
		commit, dir := remote.Write("main", files).Head, t.TempDir()
		recycle, err := repo.CheckoutToRecycle(t.Context(), commit, dir)
		require.NoError(t, err)
		assert.Equal(t, contents(t, checkOut(t, repo, commit)), contents(t, dir))
		build(t, dir, "git lfs fsck --objects; "+script)
		recycle()
	}
}

func TestAServerWithoutGitLFSSaysSo(t *testing.T) {
	t.Parallel()
	remote, bin := gittest.NewRemote(t), t.TempDir()
	git, err := exec.LookPath("git")
	require.NoError(t, err)
	require.NoError(t, os.Symlink(git, filepath.Join(bin, "git")))
	repo := gittest.Open(t, gitrepo.Config{URL: remote.Dir, Env: []string{"PATH=" + bin}})
	require.NoError(t, repo.CheckLFS(t.Context(), remote.Write("main", gittest.Files{".gitattributes": "# *.bin filter=lfs\n"}).Head))

	trunk := remote.Write("main", gittest.Files{".gitattributes": lfsAttributes, "a.bin": pointerTo("a")}).Head
	require.ErrorIs(t, repo.CheckLFS(t.Context(), trunk), gitrepo.ErrNoLFS)
	err = repo.Checkout(t.Context(), trunk, t.TempDir())
	require.ErrorIs(t, err, gitrepo.ErrNoLFS)
	assert.True(t, errs.IsPermanent(err))
}
