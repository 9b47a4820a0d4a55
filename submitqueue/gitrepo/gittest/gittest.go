// Package gittest makes real git repositories for tests.
package gittest

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

const (
	// Trunk is the branch that a new remote's HEAD names.
	Trunk = "main"
	// Author wrote every commit that names no other.
	Author = "Test Author <author@example.com>"
	// Deleted is the content that removes a file.
	Deleted = "\x00deleted"
)

const submodulePrefix = "\x00submodule "

// Submodule returns the content that makes a path a submodule at a commit.
func Submodule(commit entity.SHA) string { return submodulePrefix + string(commit) }

// Gitmodules returns the entry of .gitmodules for one submodule.
func Gitmodules(path, url string) string {
	return fmt.Sprintf("[submodule %q]\n\tpath = %s\n\turl = %s\n", path, path, url)
}

// Env returns an environment in which git has no configuration.
func Env() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C"}
}

// A Remote is a bare repository. Its methods fail the test on any error, and
// change refs directly, so that no hook runs.
type Remote struct {
	// Dir is its path, which serves as its URL.
	Dir string

	t testing.TB
	// clock gives each commit a date of its own, the same in every run.
	clock atomic.Int64
}

// Files maps paths to their contents.
type Files = map[string]string

// A Commit describes a commit to make. Every field is optional.
type Commit struct {
	// Base is the parent, as any revision. The default is the branch's head, or
	// trunk for a new branch. With a Base the branch may be rewritten.
	Base string
	// Merge is a second parent. Its files are not merged: Files must bring them.
	Merge   string
	Files   Files
	Author  string
	Message string
}

// NewRemote returns a remote whose trunk has one commit, which adds README.md.
func NewRemote(t testing.TB) *Remote {
	t.Helper()
	r := &Remote{Dir: filepath.Join(t.TempDir(), "remote.git"), t: t}
	require.NoError(t, os.Mkdir(r.Dir, 0o755))
	r.Git("init", "--quiet", "--bare", "--template=", "--initial-branch="+Trunk)
	r.Git("config", "receive.autoGC", "false")
	r.Commit(Trunk, Commit{Files: Files{"README.md": "A repository for tests.\n"}, Message: "First commit"})
	return r
}

// Open opens the remote for the queue "main", with a new cache.
func (r *Remote) Open() *gitrepo.Repo {
	r.t.Helper()
	return Open(r.t, gitrepo.Config{URL: r.Dir})
}

// Open is [gitrepo.Open] with defaults for all but the URL.
func Open(t testing.TB, c gitrepo.Config) *gitrepo.Repo {
	t.Helper()
	c.Queue, c.CacheDir = cmp.Or(c.Queue, "main"), cmp.Or(c.CacheDir, t.TempDir())
	if c.Env == nil {
		c.Env = Env()
	}
	repo, err := gitrepo.Open(c)
	require.NoError(t, err)
	t.Cleanup(func() { repo.Close() })
	return repo
}

// Commit makes a commit, points branch at it, and returns it as a change.
func (r *Remote) Commit(branch string, c Commit) entity.Change {
	r.t.Helper()
	ref := gitrepo.Heads + branch
	old := r.Head(branch)
	if c.Base == "" && old == "" {
		c.Base = string(r.Head(Trunk))
	}
	// The commit is made on a ref of its own, and then swapped in.
	n := r.clock.Add(1)
	var script strings.Builder
	data := func(content string) { fmt.Fprintf(&script, "data %d\n%s\n", len(content), content) }
	fmt.Fprintf(&script, "commit refs/gittest/%d\nmark :1\ncommitter %s %d +0100\n", n, cmp.Or(c.Author, Author), 1_700_000_000+n)
	data(cmp.Or(c.Message, "Change "+branch) + "\n")
	if base := cmp.Or(c.Base, string(old)); base != "" {
		fmt.Fprintf(&script, "from %s^0\n", base)
	}
	if c.Merge != "" {
		fmt.Fprintf(&script, "merge %s^0\n", c.Merge)
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)
	for _, path := range slices.Sorted(maps.Keys(c.Files)) {
		if c.Files[path] == Deleted {
			fmt.Fprintf(&script, "D \"%s\"\n", quote.Replace(path))
			continue
		}
		if commit, ok := strings.CutPrefix(c.Files[path], submodulePrefix); ok {
			fmt.Fprintf(&script, "M 160000 %s \"%s\"\n", commit, quote.Replace(path))
			continue
		}
		fmt.Fprintf(&script, "M 100644 inline \"%s\"\n", quote.Replace(path))
		data(c.Files[path])
	}
	fmt.Fprintf(&script, "\nget-mark :1\nreset refs/gittest/%d\n\n", n)
	head := strings.TrimSpace(r.Pipe(script.String(), "fast-import", "--quiet"))
	if _, err := r.try("", "update-ref", ref, head, string(old)); err != nil {
		// A queue under test landed something meanwhile: go on top of that.
		require.NotEqual(r.t, old, r.Head(branch), err)
		return r.Commit(branch, c)
	}
	return entity.Change{URI: "git:///" + strings.ReplaceAll(ref, "/", "%2F") + "/" + head, Name: branch, Ref: ref, Head: entity.SHA(head)}
}

// Write commits files to branch, with the defaults of [Commit].
func (r *Remote) Write(branch string, files Files) entity.Change {
	r.t.Helper()
	return r.Commit(branch, Commit{Files: files})
}

// ForcePush points branch at a revision, wherever it was.
func (r *Remote) ForcePush(branch, revision string) {
	r.t.Helper()
	r.Git("update-ref", gitrepo.Heads+branch, revision)
}

// Delete deletes branch. Its commits stay until [Remote.Prune].
func (r *Remote) Delete(branch string) {
	r.t.Helper()
	r.Git("update-ref", "-d", gitrepo.Heads+branch)
}

// Prune drops the commits that no ref reaches.
func (r *Remote) Prune() {
	r.t.Helper()
	r.Git("gc", "--quiet", "--prune=now")
}

// Head returns the commit of branch, or "" if there is no such branch.
func (r *Remote) Head(branch string) entity.SHA {
	out, _ := r.try("", "rev-parse", "--quiet", "--verify", gitrepo.Heads+branch)
	return entity.SHA(strings.TrimSpace(out))
}

// Read returns the content of a file at a revision.
func (r *Remote) Read(revision, path string) string {
	r.t.Helper()
	return r.Pipe("", "cat-file", "blob", revision+":"+path)
}

// Paths lists the files of a revision.
func (r *Remote) Paths(revision string) []string {
	r.t.Helper()
	return gitrepo.Paths(r.Git("ls-tree", "-r", "-z", "--name-only", revision))
}

// Log returns the subject of every commit of a revision, parents first.
func (r *Remote) Log(revision string) []string {
	r.t.Helper()
	return strings.Split(r.Git("log", "--topo-order", "--reverse", "--format=%s", revision, "--"), "\n")
}

// Hook installs a shell script as a hook, such as "pre-receive", in place of any
// that was there.
func (r *Remote) Hook(name, script string) {
	r.t.Helper()
	Script(r.t, filepath.Join(r.Dir, "hooks", name), script)
}

// Script writes an executable shell script.
func Script(t testing.TB, path, script string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	// A file that this process has open for writing leaks into any child that
	// another test is forking, and cannot be run until that child lets go of it.
	cmd := exec.Command("/bin/sh", "-c", `cat >"$0.new" && chmod +x "$0.new" && mv "$0.new" "$0"`, path)
	cmd.Stdin = strings.NewReader("#!/bin/sh\n" + script + "\n")
	require.NoError(t, cmd.Run())
}

// Git runs git in the remote and returns its output, less the last newline.
func (r *Remote) Git(args ...string) string {
	r.t.Helper()
	return strings.TrimSuffix(r.Pipe("", args...), "\n")
}

// Pipe runs git in the remote with an input, and returns its exact output.
func (r *Remote) Pipe(stdin string, args ...string) string {
	r.t.Helper()
	out, err := r.try(stdin, args...)
	require.NoError(r.t, err)
	return out
}

func (r *Remote) try(stdin string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = r.Dir, Env(), strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("git %q: %w: %s", args, err, &stderr)
	}
	return string(out), err
}
