package servercmd

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// buildTools maps a file at a repository's root to its usual test command. The
// first that matches wins.
var buildTools = []struct{ file, command string }{
	{"MODULE.bazel", "bazel test //..."},
	{"go.mod", "go test ./..."},
	{"Cargo.toml", "cargo test"},
	{"pnpm-lock.yaml", "pnpm install --frozen-lockfile && pnpm test"},
	{"yarn.lock", "yarn install --frozen-lockfile && yarn test"},
	{"package-lock.json", "npm ci && npm test"},
	{"package.json", "npm install && npm test"},
	{"gradlew", "./gradlew check"},
	{"pom.xml", "mvn --batch-mode verify"},
	{"uv.lock", "uv run pytest"},
	{"pyproject.toml", "python3 -m pytest"},
	{"Makefile", "make"},
}

var makeTestTarget = regexp.MustCompile(`(?m)^test\s*:`)

// complete fills in what the flags left out. It uses no network.
func (d *draft) complete(ctx context.Context) error {
	source, branch := repository("."), ""
	if d.repo == "" {
		var err error
		if d.repo, branch, err = source.upstream(ctx); err != nil {
			return err
		}
		d.files = source.files(ctx)
	}
	if _, err := os.Stat(d.repo); err == nil {
		if d.repo, err = filepath.Abs(d.repo); err != nil {
			return err
		}
		source = repository(d.repo)
		if source.git(ctx, "rev-parse", "--git-dir") == "" {
			return errors.New(d.repo + " is not a git repository")
		}
		branch = cmp.Or(branch, source.trunk(ctx))
		d.refusesPushes = !source.bare(ctx) && source.git(ctx, "config", "receive.denyCurrentBranch") == ""
	} else if !strings.Contains(d.repo, ":") {
		return errors.New("there is no repository at " + d.repo)
	}
	d.repo, d.hadCredentials = withoutCredentials(d.repo)
	d.branch = cmp.Or(d.branch, branch)
	if d.command == "" {
		d.command = source.testCommand(ctx)
	}
	if d.command == "" {
		return errors.New(`cannot tell how this repository is tested; say how, as in: sq init --command "make test"`)
	}
	return nil
}

// A repository is a directory to run git in.
type repository string

// git returns a command's output, or nothing if it fails.
func (r repository) git(ctx context.Context, args ...string) string {
	out, err := exec.CommandContext(ctx, "git", append([]string{"-C", string(r)}, args...)...).Output()
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(out))
}

func (r repository) bare(ctx context.Context) bool {
	return r.git(ctx, "rev-parse", "--is-bare-repository") == "true"
}

// trunk guesses the branch to land on. In a work tree it prefers main or master to HEAD,
// which may be whatever branch the user is working on.
func (r repository) trunk(ctx context.Context) string {
	if !r.bare(ctx) {
		for _, usual := range []string{"main", "master"} {
			if r.git(ctx, "show-ref", "--verify", "refs/heads/"+usual) != "" {
				return usual
			}
		}
	}
	return r.git(ctx, "symbolic-ref", "--short", "HEAD")
}

// upstream returns where r pushes to, and that remote's HEAD if r knows it. A
// repository without a remote is its own.
func (r repository) upstream(ctx context.Context) (repo, branch string, err error) {
	root := cmp.Or(r.git(ctx, "rev-parse", "--show-toplevel"), r.git(ctx, "rev-parse", "--absolute-git-dir"))
	if root == "" {
		return "", "", errors.New("this is not a git repository; run sq init in one, or name one with --repo")
	}
	remotes, remote := strings.Fields(r.git(ctx, "remote")), "origin"
	switch {
	case len(remotes) == 0:
		return root, "", nil
	case len(remotes) == 1:
		remote = remotes[0]
	case !slices.Contains(remotes, remote):
		return "", "", errors.New("none of the remotes is origin; choose a URL with --repo")
	}
	repo = r.git(ctx, "remote", "get-url", "--", remote)
	if !strings.Contains(repo, ":") && !filepath.IsAbs(repo) {
		repo = filepath.Join(root, repo)
	}
	tracking := "refs/remotes/" + remote + "/"
	return repo, strings.TrimPrefix(r.git(ctx, "symbolic-ref", tracking+"HEAD"), tracking), nil
}

// files lists what is committed at the top of the repository.
func (r repository) files(ctx context.Context) []string {
	return strings.Split(r.git(ctx, "ls-tree", "--full-tree", "--name-only", "HEAD"), "\n")
}

// testCommand guesses the build command. It looks only at committed files, since a build
// will have no others.
func (r repository) testCommand(ctx context.Context) string {
	if makeTestTarget.MatchString(r.git(ctx, "cat-file", "blob", "HEAD:Makefile")) {
		return "make test"
	}
	files := r.files(ctx)
	for _, tool := range buildTools {
		if slices.Contains(files, tool.file) {
			return tool.command
		}
	}
	return ""
}
