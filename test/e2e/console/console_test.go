package console

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestSubmitAndWatchItLand(t *testing.T) {
	w := newWorld(t, "")
	w.Write("good", gittest.Files{"build.sh": "seq 200\n" + w.await("more") + "echo halfway\n" + w.await("end")})
	w.open("/")
	w.fill("#changes", "goo"+kb.Enter)
	w.sees("#toast", `"goo"`)
	w.keys("d" + kb.Enter) // the refusal has left the form as it was

	w.sees("#log-1", `200\n$`)
	w.withoutReload(func() {
		const log = `document.getElementById("log-1")`
		w.value(log+".scrollTop > 1000", "true")
		w.value(log+".scrollTop = 40", "40")
		w.proceed("more")
		w.sees("#log-1", `200\nhalfway\n$`)
		w.value(log+".scrollTop", "^40$")
		w.proceed("end")
		w.sees("#status", "Landed")
	})
	w.sees("#build-1 summary", "proves this landing")
	w.sees("#facts", w.Head(gittest.Trunk).Short())
}

func TestCancelAndRetry(t *testing.T) {
	w := newWorld(t, "")
	w.Write("slow", gittest.Files{"build.sh": "sleep 600"})
	w.open("/")
	w.sq("land", "slow")
	w.sees("#plan", `(?s)1.*slow.*build 1`)
	w.click("#building a")
	w.sees("h1", "slow")
	w.sees("#pulse", "Live")
	w.withoutReload(func() {
		w.fill("#cancel [name=reason]", "wrong branch"+kb.Enter)
		w.sees("#explanation", "Cancelled by console: wrong branch")
	})
	w.click("#retry button")
	w.sees(".crumb", "request 2")
}

func TestTryAndThenLandAndFindItUnderMyRequests(t *testing.T) {
	w := newWorld(t, "")
	w.Write("good", gittest.Files{"a": "1"})
	w.open("/")
	w.fill("#changes", "good")
	w.click("#land [name=try]")
	w.sees("#status", "Passed")
	w.click("#land button")
	w.sees("#status", "Landed")

	w.click("#mine")
	w.fill("#whose input", "console"+kb.Enter)
	w.sees("#done", "(?s)landed.*passed")
	w.open("/")
	w.click("#mine")
	w.sees(".crumb", "written by console")
}

// hostile would add elements to the page if any part of it were taken for markup.
const hostile = `</pre></title>"'><img/src=x/onerror=document.title=1><script>document.title=1</script>`

func TestReadARejectionWhoseEveryWordIsHostile(t *testing.T) {
	w := newWorld(t, "")
	const branch, escape = `x<img/src=x>"'&amp;` + "\u202e", "\x1b[31m"
	shown := regexp.QuoteMeta(hostile)
	staysText := func() {
		t.Helper()
		w.value(`document.querySelectorAll("main :is(img, script)").length`, "^0$")
		w.value(`/[\x1b\u202e]/.test(document.body.textContent + document.title)`, "false")
	}
	w.Write(branch, gittest.Files{"output": escape + "FAIL " + hostile + "\n", "build.sh": "cat output; exit 3"})
	w.Commit(gittest.Trunk, gittest.Commit{Files: gittest.Files{"a": "1"}, Message: escape + hostile})

	w.open("/")
	w.sq("land", branch, "--strategy", "squash", "--message", escape+hostile)
	w.sees("#done", `(?s)rejected.*`+regexp.QuoteMeta(`x<img/src=x>"'&amp;\u202e`))
	staysText()
	w.click("#done a")
	w.sees("#explanation", `Build \d+ failed \(exit status 3\)`)
	w.sees("details[open] .log", "^FAIL "+shown)
	w.sees("#facts", `\\x1b\[31m`+shown)
	staysText()
	w.click("details[open] .foot a")
	w.value("document.contentType + document.body.innerText", "^text/plainFAIL "+shown)

	w.sq("pause", "--reason", escape+hostile)
	for _, path := range []string{"/", "/operations", "/trunk/main"} {
		w.open(path)
		w.sees("main", `\[31m`+shown)
		staysText()
	}
}

func TestCloseAndOpenAGate(t *testing.T) {
	w := newWorld(t, "")
	w.Write("good", gittest.Files{"a": "1"})
	w.open("/operations")
	w.withoutReload(func() {
		w.do(chromedp.SetValue(chromedp.CSS("#close-gate [name=group]"), "runway-merge"))
		w.fill("#close-gate [name=reason]", "remote upgrade"+kb.Enter)
		w.sees("#closed", `(?s)runway-merge.*by console: remote upgrade`)
		w.sq("land", "good")
		w.sees("#parked", "runway-merge")
		w.click("#closed button")
		w.sees("#gates", "No gate is closed")
		w.sees("#parked", "Nothing waits")
	})
	w.sq("status", "main/1", "--wait")
}

func TestThePageOutlivesTheServerAndKeepsWhatWasTyped(t *testing.T) {
	w := newWorld(t, "")
	w.Write("good", gittest.Files{"a": "1"})
	w.open("/")
	w.click("#land-options summary")
	w.fill("#land [name=message]", "half a thou")
	w.value("(scrollTo(0, 60), scrollY)", "^60$")

	w.withoutReload(func() {
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
			w.stop(signal)
			w.sees("#stale", "This page is stale")
			w.start(strings.TrimPrefix(w.url, "http://"))
			w.sees("#stale", "^$")
		}
		// A frozen server closes no connection, so only its silence gives it away.
		require.NoError(t, w.server.Process.Signal(syscall.SIGSTOP))
		w.sees("#stale", "This page is stale")
		require.NoError(t, w.server.Process.Signal(syscall.SIGCONT))

		w.sq("land", "good")
		w.sees("#done", `(?s)landed.*good`)
	})
	w.value("scrollY", "^60$")
	w.keys("ght")
	w.value(`document.querySelector("#land-options[open] textarea").value`, "^half a thought$")
}

func TestEveryViewFitsAPhoneWhateverTheNames(t *testing.T) {
	const queue = "monorepo/a-release-branch-with-a-long-name"
	w := newWorld(t, "  - {name: "+queue+", repo: "+gittest.NewRemote(t).Dir+`, build: {command: "true"}}
tokens: [{name: somebody-with-a-very-long-name, role: admin, token: token-on-a-phone}]`)
	w.do(chromedp.EmulateViewport(360, 700), chromedp.Navigate(w.url))
	w.fill("#token", "token-on-a-phone"+kb.Enter)
	w.sees("#pulse", "Live")
	for _, path := range []string{"/queues/" + queue, "/search/" + queue, "/trunk/main", "/flakes/main", "/stats/main", "/mine", "/operations", "/activity", "/nodes", "/stages", "/health"} {
		w.open(path)
		w.click("#queues summary")
		w.value(`document.querySelector(".bar").offsetHeight < 100`, "true")
		w.value(`document.querySelector("#queues .popup").getBoundingClientRect().left >= 0`, "true")
		w.value("document.documentElement.scrollWidth <= innerWidth", "true")
	}
	w.click(".viewer button") // the next test shares the browser
	w.sees("h1", "Sign in")
}

func TestSignInAndAnotherSiteStillChangesNothing(t *testing.T) {
	w := newWorld(t, "tokens: [{name: boss, role: admin, token: token-of-the-boss}]")
	w.do(chromedp.Navigate(w.url + "/operations"))
	w.fill("#token", "token-of-the-boss"+kb.Enter)
	w.sees("#pauses", "not paused")
	w.value("document.cookie", "^$")

	// Another port of this host is the same site, so the browser does send the cookie.
	other := httptest.NewServer(http.HandlerFunc(func(page http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(page, `<!doctype html><form method="post" action="%s/actions/pause"><button>Go</button></form>`, w.url)
	}))
	defer other.Close()
	w.do(chromedp.Navigate(other.URL))
	w.click("button")
	w.sees("body", "other origins are refused")

	w.open("/operations")
	w.sees("#pauses", "not paused")
	w.click(".viewer button")
	w.sees("h1", "Sign in")
}
