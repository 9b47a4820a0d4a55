package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
)

// Checkout makes the empty directory dir a clone of the remote whose detached HEAD is
// commit. The clone has trunk, the tags, submodules and the content of Git LFS files. It
// holds no credentials, and shares no file with the cache. If the commit itself is why
// that cannot be done, the error is a [*sourcecontrol.ContentError].
func (r *Repo) Checkout(ctx context.Context, commit entity.SHA, dir string) error {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return err
	}
	return newCheckout(r, commit, dir, filepath.Join(dir, ".git")).write(ctx)
}

func badContent(format string, args ...any) error {
	return &sourcecontrol.ContentError{Reason: fmt.Sprintf(format, args...)}
}

func isBadContent(err error) bool {
	_, ok := errors.AsType[*sourcecontrol.ContentError](err)
	return ok
}

// A checkout is a clone that is being written. Git runs in it only until it is handed
// over, because git would obey the hooks and configuration that a build may leave there.
type checkout struct {
	repo        *Repo
	commit      entity.SHA
	dir, gitDir string
	// earlier, if set, has files that need not be written again.
	earlier *savedCheckout
	// copies has the files that were copied from the cache, by their paths in gitDir.
	copies map[string]fs.FileInfo
	// onTrunk is trunk, or for a submodule the commit that trunk has it at, if any.
	onTrunk entity.SHA
	// submodules has the paths of those that have been written.
	submodules []string
}

func newCheckout(r *Repo, commit entity.SHA, dir, gitDir string) *checkout {
	return &checkout{repo: r, commit: commit, dir: dir, gitDir: gitDir, copies: map[string]fs.FileInfo{}}
}

func (c *checkout) write(ctx context.Context) error {
	if err := c.repo.Fetch(ctx, c.commit); err != nil {
		return err
	}
	origin, err := c.repo.fetchOrigin(ctx)
	if err != nil {
		return err
	}
	if !c.isSubmodule() {
		c.onTrunk = origin.trunk
	}
	if err := c.initialize(ctx, origin); err != nil {
		return err
	}
	if err := c.copyHistory(ctx, origin); err != nil {
		return err
	}
	c.restoreFiles(ctx)
	if _, err := c.git(ctx, "", "read-tree", "--reset", "-u", "HEAD"); err != nil {
		c.repo.history.distrust(ctx, err)
		return err
	}
	if err := c.addLargeFiles(ctx); err != nil {
		return err
	}
	return c.addSubmodules(ctx)
}

func (c *checkout) git(ctx context.Context, stdin string, args ...string) (string, error) {
	return c.repo.run(ctx, command{dir: c.dir, env: c.repo.localEnv, args: args, stdin: stdin})
}

// initialize makes a repository that has its refs and configuration, but no objects yet.
func (c *checkout) initialize(ctx context.Context, origin originRefs) error {
	if _, err := c.git(ctx, "", "init", "--quiet", "--template=", "--object-format=sha1"); err != nil {
		return err
	}
	if c.isSubmodule() {
		if err := c.moveGitDir(); err != nil {
			return err
		}
	}
	var refs strings.Builder
	config := configSection("remote", "origin", "url", c.repo.address.url, "fetch", "+refs/heads/*:refs/remotes/origin/*")
	if origin.trunk != "" {
		branch := strings.TrimPrefix(origin.trunkRef, Heads)
		tracking := "refs/remotes/origin/" + branch
		refs.WriteString(string(origin.trunk) + " " + origin.trunkRef + "\n" + string(origin.trunk) + " " + tracking + "\n")
		config += configSection("branch", branch, "remote", "origin", "merge", origin.trunkRef)
		if err := c.writeFile("refs/remotes/origin/HEAD", "ref: "+tracking+"\n"); err != nil {
			return err
		}
	}
	for _, t := range origin.tags {
		refs.WriteString(string(t.id) + " " + t.ref + "\n")
	}
	return errors.Join(c.writeFile("HEAD", string(c.commit)+"\n"), c.writeFile("packed-refs", refs.String()), c.configure(config))
}

// writeFile writes a file in the checkout's git directory.
func (c *checkout) writeFile(name, content string) error {
	path := filepath.Join(c.gitDir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o644)
}

// configure adds sections to the checkout's configuration.
func (c *checkout) configure(sections string) error {
	config, err := os.ReadFile(filepath.Join(c.gitDir, "config"))
	if err != nil {
		return err
	}
	return c.writeFile("config", string(config)+sections)
}

var configEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// configSection formats a section of git's configuration. The subsection may be empty,
// and keys alternate with their values.
func configSection(section, subsection string, keysAndValues ...string) string {
	if subsection != "" {
		section += ` "` + configEscapes.Replace(subsection) + `"`
	}
	var text strings.Builder
	text.WriteString("[" + section + "]\n")
	for i := 0; i < len(keysAndValues); i += 2 {
		text.WriteString("\t" + keysAndValues[i] + ` = "` + configEscapes.Replace(keysAndValues[i+1]) + "\"\n")
	}
	return text.String()
}

// copyIn gives the checkout's git directory its own copy of a file in the cache. The name
// must identify the content. A hard link would let a build write to the cache's file.
func (c *checkout) copyIn(source, name string) (err error) {
	path := filepath.Join(c.gitDir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if c.earlier == nil || os.Rename(c.earlier.copyOf(name), path) != nil {
		if err := copyFile(source, path); err != nil {
			return err
		}
	}
	c.copies[name], err = os.Lstat(path)
	return err
}

// copyFile makes a read-only copy. Where the file system can, the two share their blocks
// until one of them is changed.
func copyFile(source, target string) error {
	from, err := os.Open(source)
	if err != nil {
		return err
	}
	defer from.Close()
	to, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o444)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}
