package console

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

const patience = time.Minute

// A build runs the script that its change brings, if any.
const configText = `gates: db
queues:
  - name: main
    repo: %q
    build: {command: "test ! -e build.sh || sh build.sh", retries: 0}
    stovepipe: {command: "true"}
%s`

// A world is a repository, a server and a browser with one tab.
type world struct {
	*gittest.Remote
	t        *testing.T
	tab      context.Context
	binary   string
	dir, url string
	server   *exec.Cmd
	// env is added to the server's environment.
	env []string
}

// browser is shared by the tests, since starting one costs more than any of them.
var browser context.Context

func TestMain(m *testing.M) {
	// The pages are the tests' own, and Chromium's sandbox refuses to run as root.
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.NoSandbox, chromedp.DisableGPU, chromedp.WindowSize(1200, 700))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	defer stop()
	browser, stop = chromedp.NewContext(allocator)
	defer stop()
	m.Run()
}

func newWorld(t *testing.T, moreConfig string) *world {
	w := newDesk(t)
	w.Remote = gittest.NewRemote(t)
	require.NoError(t, os.WriteFile(filepath.Join(w.dir, "sq.yaml"), fmt.Appendf(nil, configText, w.Dir, moreConfig), 0o600))
	w.start("127.0.0.1:0")
	t.Cleanup(func() { w.stop(syscall.SIGTERM) })
	return w
}

// newDesk returns a world with only the tab and an empty directory.
func newDesk(t *testing.T) *world {
	binary := os.Getenv("SQ_BINARY")
	if err := chromedp.Do(browser); err != nil || binary == "" {
		const hint = "install Chromium and run make e2e to run this test"
		require.Empty(t, os.Getenv("CI"), "%s: %v", hint, err)
		t.Skip(hint)
	}
	if !filepath.IsAbs(binary) {
		binary = filepath.Join("../../..", binary)
	}
	binary, err := filepath.Abs(binary)
	require.NoError(t, err)
	w := &world{t: t, binary: binary, dir: t.TempDir()}

	var closeTab context.CancelFunc
	w.tab, closeTab = chromedp.NewContext(browser)
	messages, done := chromedp.Console(w.tab), make(chan struct{})
	go func() {
		defer close(done)
		for m, err := range messages {
			// The browser also logs each refusal, and each failure to connect.
			if err == nil && m.Source != "network" && (m.IsException() || m.Type == chromedp.ConsoleError) {
				t.Errorf("the browser reports %s", m)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); <-done })
	return w
}

var readyLine = regexp.MustCompile(`ready on (http://[\d.:]+)`)

func (w *world) start(address string) {
	w.server = exec.Command(w.binary, "serve", "--config", filepath.Join(w.dir, "sq.yaml"), "--listen", address)
	w.server.Env = append(gittest.Env(), w.env...)
	stderr, err := w.server.StderrPipe()
	require.NoError(w.t, err)
	require.NoError(w.t, w.server.Start())
	var log string
	for lines := bufio.NewScanner(stderr); !readyLine.MatchString(log); log += lines.Text() + "\n" {
		require.True(w.t, lines.Scan(), "the server did not start:\n%s", log)
	}
	w.url = readyLine.FindStringSubmatch(log)[1]
	go func() { _, _ = io.Copy(io.Discard, stderr) }()
}

func (w *world) stop(signal syscall.Signal) {
	assert.NoError(w.t, w.server.Process.Signal(signal))
	_ = w.server.Process.Signal(syscall.SIGCONT) // a failed test may have left it frozen
	if err := w.server.Wait(); signal == syscall.SIGTERM {
		assert.NoError(w.t, err)
	}
}

// sq runs a client command, as somebody at another desk.
func (w *world) sq(args ...string) {
	w.t.Helper()
	output, err := exec.Command(w.binary, append(args, "--server", w.url)...).CombinedOutput()
	require.NoError(w.t, err, "%s", output)
}

// await returns a line of shell that waits until proceed is called with the same name.
func (w *world) await(name string) string {
	return fmt.Sprintf("until test -e '%s'; do sleep 0.1; done\n", filepath.Join(w.dir, name))
}

func (w *world) proceed(name string) {
	require.NoError(w.t, os.WriteFile(filepath.Join(w.dir, name), nil, 0o600))
}

func (w *world) do(steps ...chromedp.Action[chromedp.Void]) {
	w.t.Helper()
	ctx, cancel := context.WithTimeout(w.tab, patience)
	defer cancel()
	require.NoError(w.t, chromedp.Do(ctx, steps...))
}

// open returns once the page is live.
func (w *world) open(path string) {
	w.t.Helper()
	w.do(chromedp.Navigate(w.url + path))
	w.sees("#pulse", "Live")
}

func (w *world) click(selector string) {
	w.t.Helper()
	w.do(chromedp.Click(chromedp.CSS(selector)))
}

// keys types into whatever has the focus.
func (w *world) keys(text string) {
	w.t.Helper()
	w.do(chromedp.KeyEvent(text))
}

func (w *world) fill(selector, text string) {
	w.t.Helper()
	w.do(chromedp.SendKeys(chromedp.CSS(selector), text))
}

// value waits until a script's value, as text, matches. It outlasts a navigation.
func (w *world) value(script, pattern string) {
	w.t.Helper()
	require.EventuallyWithT(w.t, func(t *assert.CollectT) {
		text, err := chromedp.Run(w.tab, chromedp.Evaluate[string]("String("+script+")"))
		require.NoError(t, err)
		assert.Regexp(t, pattern, text)
	}, patience, 100*time.Millisecond, script)
}

// sees waits until the visible text of an element matches.
func (w *world) sees(selector, pattern string) {
	w.t.Helper()
	w.value(fmt.Sprintf("document.querySelector(%q)?.innerText", selector), pattern)
}

// withoutReload fails if the page is loaded anew during steps.
func (w *world) withoutReload(steps func()) {
	w.t.Helper()
	w.value("window.marked = true", "true")
	steps()
	marked, err := chromedp.Run(w.tab, chromedp.Evaluate[bool]("window.marked === true"))
	require.NoError(w.t, err)
	require.True(w.t, marked, "the page was reloaded")
}
