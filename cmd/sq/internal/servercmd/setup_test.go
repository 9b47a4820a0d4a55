package servercmd_test

import (
	"bufio"
	"context"
	"encoding/base64"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/servercmd"
	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/github"
)

// A terminal is one run of sq setup github, on a machine that has no browser.
type terminal struct {
	t        *testing.T
	keyboard io.Writer
	lines    *bufio.Scanner
	stop     context.CancelFunc
	ended    chan error
}

func startSetup(t *testing.T, args ...string) *terminal {
	in, keyboard := io.Pipe()
	screen, out, err := os.Pipe()
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	t.Cleanup(func() { keyboard.Close(); screen.Close() })
	root := &cobra.Command{Use: "sq", SilenceErrors: true, SilenceUsage: true}
	root.AddCommand(servercmd.Commands()...)
	root.SetArgs(append([]string{"setup", "github", "--no-browser"}, args...))
	root.SetIn(in)
	root.SetOut(out)
	term := &terminal{t, keyboard, bufio.NewScanner(screen), stop, make(chan error, 1)}
	go func() {
		defer out.Close()
		term.ended <- root.ExecuteContext(ctx)
	}()
	return term
}

// shows waits for a line that has the words, and returns what follows them.
func (term *terminal) shows(words string) string {
	for term.lines.Scan() {
		if _, rest, found := strings.Cut(term.lines.Text(), words); found {
			return rest
		}
	}
	require.FailNow(term.t, "it never said "+words, "it ended with %v", <-term.ended)
	return ""
}

func (term *terminal) interrupt() {
	term.stop()
	require.Equal(term.t, exit.Interrupted, exit.Code(<-term.ended))
}

// request stands in for a browser that cannot follow a redirect to another machine's loopback.
func request(t *testing.T, method, address string, form url.Values) (status int, location string) {
	req, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(form.Encode()))
	require.NoError(t, err)
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := http.DefaultTransport.RoundTrip(req)
	require.NoError(t, err)
	defer response.Body.Close()
	return response.StatusCode, response.Header.Get("Location")
}

func TestSetupWithoutABrowserLosesNothingToInterruptions(t *testing.T) {
	hub := githubtest.New(t).Listen()
	repo := hub.NewRepo(githubtest.Admin, "a-repository-with-a-very-long-name")
	inClone(t, nil)
	const text = "# Ours.\nqueues:\n  - name: main\n    repo: %s\n    github:\n      %s  # who\n      label: ship\n\n    build: {github_actions: {workflow: q.yml}}\n"
	before := fmt.Sprintf(text, repo.CloneURL(), "token: ${NEVER_SET}")
	require.NoError(t, os.WriteFile("sq.yaml", []byte(before), 0o600))
	refused(t, exit.Usage, "loopback", "setup", "github", "--webhook", "http://localhost:7600")
	refused(t, exit.Usage, "only for a new file", "setup", "github", "--command", "make")

	t.Log("it is interrupted after GitHub has made the App")
	term := startSetup(t, "--webhook", "https://sq.example.com/")
	page, err := base64.StdEncoding.DecodeString(term.shows("data:text/html;base64,"))
	require.NoError(t, err)
	form := regexp.MustCompile(`action="(.*?)".*value="(.*?)"`).FindStringSubmatch(string(page))
	status, _ := request(t, http.MethodPost, html.UnescapeString(form[1]), url.Values{"manifest": {html.UnescapeString(form[2])}})
	require.Equal(t, http.StatusOK, status)
	_, answer := request(t, http.MethodPost, hub.URL+"/settings/apps/create", nil)
	forged := regexp.MustCompile(`state=\w+`).ReplaceAllString(answer, "state=guess")
	status, _ = request(t, http.MethodGet, forged, nil)
	assert.Equal(t, http.StatusForbidden, status)
	term.interrupt()

	t.Log("it is interrupted before the App is installed")
	term = startSetup(t)
	fmt.Fprintln(term.keyboard, forged)
	term.shows("lacks the state")
	fmt.Fprintln(term.keyboard, answer)
	term.shows("/installations/new")
	term.interrupt()
	unchanged, err := os.ReadFile("sq.yaml")
	require.NoError(t, err)
	assert.Equal(t, before, string(unchanged))

	t.Log("it fails after it has written the config")
	request(t, http.MethodPost, hub.URL+"/settings/installations", nil)
	hub.Fail(githubtest.Fault{Match: "/labels", Status: http.StatusBadGateway, Times: 1, After: true})
	require.ErrorContains(t, <-startSetup(t).ended, "cannot make the label")

	term = startSetup(t)
	secretFile, _, _ := strings.Cut(term.shows("Set GITHUB_WEBHOOK_SECRET to the content of "), ",")
	require.NoError(t, <-term.ended)
	secret, err := os.ReadFile(secretFile)
	require.NoError(t, err)
	t.Setenv("GITHUB_WEBHOOK_SECRET", strings.TrimSpace(string(secret)))
	cfg, err := config.Load("sq.yaml")
	require.NoError(t, err)
	for _, path := range []string{cfg.Queues[0].GitHub.App.KeyFile, secretFile} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.EqualValues(t, 0o600, info.Mode())
	}
	untracked, err := exec.Command("git", "status", "--porcelain").Output()
	require.NoError(t, err)
	assert.Equal(t, "?? sq.yaml\n", string(untracked))
	assert.NoFileExists(t, "github-app-setup.json")
	assert.Equal(t, []string{"ship"}, repo.DefinedLabels())
	manifest, apps := hub.Registered()
	assert.Equal(t, 1, apps)
	assert.Equal(t, "https://sq.example.com/webhooks/github", manifest.Hook.URL)
	assert.Equal(t, "write", manifest.Permissions["actions"])
	assert.False(t, manifest.Public)
	refused(t, exit.Usage, "has an App", "setup", "github")

	t.Log("the key works, for no more than the App asked for")
	app := cfg.Queues[0].GitHub.App
	key, err := os.ReadFile(app.KeyFile)
	require.NoError(t, err)
	account, err := github.NewAccount(github.Config{URL: hub.URL, App: &github.App{ID: app.ID, Installation: app.Installation, Key: key}})
	require.NoError(t, err)
	api := account.Client(repo.Owner, repo.Name)
	assert.NoError(t, api.Call(t.Context(), http.MethodGet, "pulls", nil, nil))
	assert.Equal(t, http.StatusForbidden, github.Status(api.Call(t.Context(), http.MethodGet, "hooks", nil, nil)))
}
