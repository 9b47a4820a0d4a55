package servercmd_test

import (
	"bufio"
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/servercmd"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func run(ctx context.Context, output io.Writer, args ...string) error {
	root := &cobra.Command{Use: "sq", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(servercmd.Commands()...)
	root.SetArgs(args)
	root.SetOut(output)
	root.SetErr(output)
	return root.ExecuteContext(ctx)
}

// refused checks that a command ends with the code and one line.
func refused(t *testing.T, code int, want string, args ...string) {
	t.Helper()
	var output strings.Builder
	err := run(t.Context(), &output, args...)
	require.ErrorContains(t, err, want)
	assert.Equal(t, code, exit.Code(err))
	assert.NotContains(t, output.String()+err.Error(), "\n")
}

// inClone moves the test to a clone of a new remote that has the files.
func inClone(t *testing.T, files gittest.Files) *gittest.Remote {
	remote, clone := gittest.NewRemote(t), t.TempDir()
	remote.Write(gittest.Trunk, files)
	remote.Git("clone", "--quiet", remote.Dir, clone)
	t.Chdir(clone)
	t.Setenv("SQ_CONFIG", "")
	// A server in a clone puts its checkouts in the user's cache directory, which macOS finds by HOME.
	t.Setenv("XDG_CACHE_HOME", "")
	t.Setenv("HOME", t.TempDir())
	return remote
}

func initQueue(t *testing.T, args ...string) config.Queue {
	t.Helper()
	require.NoError(t, run(t.Context(), io.Discard, append([]string{"init"}, args...)...))
	cfg, err := config.Load("sq.yaml")
	require.NoError(t, err)
	return cfg.Queues[0]
}

func TestInitFindsTheRemoteTheBranchAndTheCommand(t *testing.T) {
	for want, files := range map[string]gittest.Files{
		"go test ./...":      {"go.mod": "module m", "Makefile": "all:"},
		"make test":          {"go.mod": "module m", "Makefile": "all:\ntest: all"},
		"npm ci && npm test": {"package.json": "{}", "package-lock.json": "{}"},
	} {
		remote := inClone(t, files)
		require.NoError(t, os.Mkdir("below", 0o777))
		t.Chdir("below")
		q := initQueue(t)
		assert.Equal(t, []string{"main", remote.Dir, "main", want}, []string{q.Name, q.Repo, q.Branch, q.Build.Command})
	}
}

func TestInitInARepositoryWithoutARemote(t *testing.T) {
	inClone(t, gittest.Files{"go.mod": "module m"})
	require.NoError(t, exec.Command("sh", "-c", "git remote remove origin && git switch --create feature").Run())

	var output strings.Builder
	require.NoError(t, run(t.Context(), &output, "init"))
	assert.Contains(t, output.String(), "land on main of")
	assert.Contains(t, output.String(), "git config receive.denyCurrentBranch updateInstead")
}

func TestInitKeepsWhatItIsToldButNoCredentials(t *testing.T) {
	t.Chdir(t.TempDir())
	const command = "echo \"a: ${B}\" # c\n'd'"
	q := initQueue(t, "--repo", "https://ada:hunter2@example.com/app.git", "--branch", "1.10", "--command", command)
	assert.Equal(t, []string{"https://example.com/app.git", "1.10", command}, []string{q.Repo, q.Branch, q.Build.Command})
}

func TestInitRecognisesGitHub(t *testing.T) {
	for repo, site := range map[string]string{
		"git@github.com:acme/app.git":             "https://github.com",
		"ssh://git@ssh.github.com:443/acme/app":   "https://github.com",
		"https://github.example.com/acme/app.git": "https://github.example.com",
	} {
		t.Chdir(t.TempDir())
		t.Setenv("GITHUB_TOKEN", "")
		require.NoError(t, os.Unsetenv("GITHUB_TOKEN"))
		require.NoError(t, run(t.Context(), io.Discard, "init", "--repo", repo, "--command", "true"))
		t.Setenv("GITHUB_TOKEN", "a-token")
		cfg, err := config.Load("sq.yaml")
		require.NoError(t, err)
		assert.Equal(t, &config.GitHub{URL: site, Repository: "acme/app", Token: "a-token", PullRequests: config.PullRequests{Label: "land", Approvals: 1}}, cfg.Queues[0].GitHub)
	}
	t.Chdir(t.TempDir())
	assert.Nil(t, initQueue(t, "--repo", "git@github.com:acme/app.git", "--command", "true", "--github=false").GitHub)
}

func TestInitRecognisesGitea(t *testing.T) {
	t.Setenv("GITEA_TOKEN", "a-token")
	for args, site := range map[string]string{
		"--repo git@codeberg.org:acme/app.git":                "https://codeberg.org",
		"--repo ssh://git@forgejo.example.com:2222/acme/app":  "https://forgejo.example.com",
		"--repo http://build.example.com:3000/acme/app.git":   "http://build.example.com:3000",
		"--repo https://example.com/git/acme/app.git --gitea": "https://example.com/git",
	} {
		t.Chdir(t.TempDir())
		want := &config.Gitea{URL: site, Repository: "acme/app", Token: "a-token", PullRequests: config.PullRequests{Label: "land", Approvals: 1}}
		assert.Equal(t, want, initQueue(t, append(strings.Fields(args), "--command", "true")...).Gitea)
	}

	inClone(t, gittest.Files{"go.mod": "module m", ".forgejo/workflows/ci.yml": ""})
	require.NoError(t, exec.Command("git", "remote", "set-url", "origin", "https://git.example.com/acme/app.git").Run())
	assert.NotNil(t, initQueue(t).Gitea)
}

func TestInitRefuses(t *testing.T) {
	inClone(t, gittest.Files{"notes": "nothing to build"})
	refused(t, exit.Usage, "--command", "init")
	refused(t, exit.Usage, "there is no repository at absent", "init", "--repo", "absent")
	refused(t, exit.Usage, "git allows no branch", "init", "--command", "true", "--branch", "a b")
	assert.NoFileExists(t, "sq.yaml")

	initQueue(t, "--command", "true")
	refused(t, exit.Usage, "sq.yaml already exists", "init", "--command", "false")

	t.Chdir(t.TempDir())
	refused(t, exit.Usage, "this is not a git repository", "init")
}

func TestServe(t *testing.T) {
	inClone(t, gittest.Files{"go.mod": "module m"})
	refused(t, exit.Usage, "there is no config file sq.yaml", "serve")
	require.NoError(t, os.WriteFile("broken.yaml", []byte("\nqeues: []"), 0o666))
	refused(t, exit.Usage, `broken.yaml: line 2: unknown key "qeues"; the nearest known here is "queues"`, "serve", "--config", "broken.yaml")
	initQueue(t)
	refused(t, exit.Usage, "must be a host and a port", "serve", "--listen", "7070")

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	args := []string{"serve", "--listen", "127.0.0.1:0", "--data-dir", "state"}
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(run(ctx, writer, args...)) }()
	log := bufio.NewReader(reader)
	line, err := log.ReadString('\n')
	require.NoError(t, err)
	assert.Regexp(t, `INFO ready on http://127\.0\.0\.1:[1-9]`, line)
	assert.FileExists(t, filepath.Join("state", "sq.db"))

	refused(t, exit.Usage, "another server is using the data directory", args...)

	stop()
	rest, err := io.ReadAll(log)
	require.NoError(t, err)
	assert.NotRegexp(t, "WARN|ERROR", string(rest))
}

func TestMigrate(t *testing.T) {
	inClone(t, gittest.Files{"go.mod": "module m"})
	initQueue(t)
	var output strings.Builder
	require.NoError(t, run(t.Context(), &output, "migrate"))
	assert.Equal(t, "The schema is up to date.\n", output.String())
	assert.FileExists(t, filepath.Join(".sq", "sq.db"))

	closed, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, closed.Close())
	text, err := os.ReadFile("sq.yaml")
	require.NoError(t, err)
	require.NoError(t, os.WriteFile("down.yaml", append(text, "database: mysql://sq@"+closed.Addr().String()+"/sq"...), 0o666))
	t.Setenv("SQ_CONFIG", "down.yaml")
	refused(t, exit.Unreachable, "connection refused", "migrate")
}
