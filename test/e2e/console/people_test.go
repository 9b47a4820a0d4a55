package console

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// The build of a change prints whatever it can read of the sessions that sq login has saved.
const peopleConfig = `url: http://%s
login: {oidc: {issuer: %q, client_id: %q, client_secret: %q}}
access:
  - {group: engineering, role: submit, queues: [main]}
  - {user: lead@example.com, role: admin}
queues:
  - {name: payroll, repo: %q, build: {command: "true"}}
  - name: main
    repo: %q
    build:
      command: "test ! -e hold || { cat %[7]s/readable %[7]s/sq/sessions/*; echo looked; sleep 600; }"
      sandbox: {read: [%[7]q]}
`

func TestPeopleSignInAndControlOnlyTheirOwnRequests(t *testing.T) {
	w := newDesk(t)
	w.Remote = gittest.NewRemote(t)
	w.Write("mine", gittest.Files{"hold": "1"})
	w.Write("theirs", gittest.Files{"hold": "1", "more": "1"})
	provider, err := mockoidc.Run()
	require.NoError(t, err)
	defer provider.Server.Close()
	signsInNext := func(name string, groups ...string) {
		provider.QueueUser(&mockoidc.MockUser{Subject: name, Email: name + "@example.com", EmailVerified: true, Groups: groups})
	}
	// The config names the server's own address, so a port is found first.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address, settings := listener.Addr().String(), t.TempDir()
	require.NoError(t, listener.Close())
	text := fmt.Appendf(nil, peopleConfig, address, provider.Issuer(), provider.ClientID, provider.ClientSecret, gittest.NewRemote(t).Dir, w.Dir, settings)
	require.NoError(t, os.WriteFile(filepath.Join(w.dir, "sq.yaml"), text, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(settings, "readable"), []byte("another setting\n"), 0o600))
	w.env = []string{"XDG_CONFIG_HOME=" + settings}
	w.start(address)
	t.Cleanup(func() { w.stop(syscall.SIGTERM) })
	command := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), w.binary, args...)
		cmd.Dir, cmd.Env = w.dir, append(gittest.Env(), w.env[0], "SQ_SERVER="+address)
		return cmd
	}
	says := func(pattern string, args ...string) {
		t.Helper()
		output, _ := command(args...).CombinedOutput()
		require.Regexp(t, pattern, string(output))
	}

	says("not signed in; run sq login", "list")
	login := command("login", "--no-browser")
	stderr, err := login.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, login.Start())
	lines := bufio.NewReader(stderr)
	code, _ := lines.ReadString('\n')
	link, _ := lines.ReadString('\n')
	signsInNext("lead")
	w.do(chromedp.Navigate(strings.TrimSpace(link)))
	w.fill("#code", regexp.MustCompile(`[A-Z]{4}-[A-Z]{4}`).FindString(code)+kb.Enter)
	w.sees("main", "It acts as lead@example.com")
	_, _ = io.Copy(t.Output(), lines)
	require.NoError(t, login.Wait())
	saved, err := filepath.Glob(filepath.Join(settings, "sq/sessions/*"))
	require.NoError(t, err)
	require.Len(t, saved, 1)
	info, err := os.Stat(saved[0])
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	says("not signed in", "whoami", "--server", strings.Replace(address, "127.0.0.1", "localhost", 1))
	says("main/1", "land", "--queue", "main", "theirs")

	signsInNext("dev", "engineering")
	w.do(chromedp.Navigate(w.url + "/requests/main/1"))
	w.click("#provider")
	w.sees("#log-1", `(?s)another setting.*looked`)
	w.value(`[/sqs_/.test(document.body.textContent), /payroll/.test(document.documentElement.innerHTML), !!document.querySelector("#cancel")]`, "^false,false,false$")
	w.value(`(window.asked ??= fetch("/actions/cancel", {method: "POST", body: new URLSearchParams("request=main/1")}).then(r => window.answer = r.status), window.answer)`, "^403$")
	w.do(chromedp.Navigate(w.url + "/queues/payroll"))
	w.sees("h1", "You may not see this")
	w.open("/")
	w.fill("#changes", "mine"+kb.Enter)
	w.sees(".crumb", "request 2")
	w.sees("#pulse", "Live")
	w.fill("#cancel [name=reason]", "not yet"+kb.Enter)
	w.sees("#explanation", "Cancelled by dev@example.com: not yet")
	says(`dev@example.com +console +cancel main/2: not yet`, "actions")

	says(`dev@example.com +browser`, "sessions", "list")
	w.click(".viewer button")
	w.sees("h1", "Sign in")
	says(`^SESSION.*\n.*lead@example.com +command.*\n$`, "sessions", "list")
	w.do(chromedp.Navigate(w.url + "/requests/main/2"))
	w.sees("h1", "Sign in")

	signsInNext("dev", "engineering")
	w.click("#provider")
	w.sees("#pulse", "Live")
	says("Ended the browser session", "sessions", "revoke", "dev@example.com")
	w.sees("h1", "Sign in")

	secret, err := os.ReadFile(saved[0])
	require.NoError(t, err)
	says("Signed out", "logout")
	assert.NoFileExists(t, saved[0])
	require.NoError(t, os.WriteFile(saved[0], secret, 0o600))
	says("session has expired or was ended", "whoami")
}
