package scenario

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// suiteScript runs each script in the directory $1 as a test, and writes a JUnit report.
const suiteScript = `exec 3>report.xml
echo '<testsuite><testcase classname="app" name="fine"/>' >&3
for test in $(ls "$1" 2>/dev/null); do
	sh "$1/$test" || { failed=1; echo "<testcase classname='app' name='$test'><failure message='got &lt;b>1, want 2'/></testcase>" >&3; }
done
echo '</testsuite>' >&3
test -z "$failed"
`

// page returns what the console answers, after any redirect.
func (w *world) page(path string, form url.Values) string {
	send := func() (*http.Response, error) { return http.Get("http://" + w.addr + path) }
	if form != nil {
		send = func() (*http.Response, error) { return http.PostForm("http://"+w.addr+path, form) }
	}
	response, err := send()
	require.NoError(w.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(w.t, err)
	return string(body)
}

func TestTestsAreKnownByName(t *testing.T) {
	t.Parallel()
	hooked := newReceiver(t, http.StatusOK)
	w := newWorld(t, setup{
		command: `sq test --reports report.xml -- sh suite.sh tests && { test ! -e lint-error || { echo "lint: $(cat lint-error)"; false; }; }`,
		top:     []string{"hooks:", hooked.config("chat", "events: [request.rejected, trunk.red]")},
		queue:   []string{`stovepipe: {command: sh suite.sh slow, reports: [report.xml]}`},
		build:   []string{`reports: ["*.xml"]`, fmt.Sprintf("env: {%s: yes, GORACE: atexit_sleep_ms=0}", playSQ)},
		prepare: func(w *world, _ *setup) { w.Write(gittest.Trunk, gittest.Files{"suite.sh": suiteScript}) },
	})
	landWith := func(branch string, files gittest.Files) string {
		w.Write(branch, files)
		return w.land(branch)
	}
	said := func(args ...string) string {
		out, code := w.sq(args...)
		require.Zero(t, code, out)
		return out
	}
	const failure = "got <b>1, want 2"

	// A test that fails once is a flake, and its change lands.
	ran := strconv.Quote(w.open + "/ran")
	w.ends(landWith("shaky", gittest.Files{"tests/shaky": fmt.Sprintf("test -e %s || ! touch %[1]s", ran)}), entity.Landed)
	assert.Regexp(t, `\napp.shaky +1 .* no\n`, said("flakes"))

	// In quarantine it is excused, and nothing else is.
	page := w.page("/actions/add-quarantine", url.Values{"queue": {"main"}, "test": {"app.shaky"}, "reason": {"<i>often"}})
	assert.Regexp(t, `(?s)app.shaky.*got &lt;b&gt;1.*by console: &lt;i&gt;often`, page)
	w.ends(landWith("worse", gittest.Files{"tests/shaky": "false"}), entity.Landed)

	id := landWith("totals", gittest.Files{"tests/totals": "false"})
	rejected := w.ends(id, entity.Rejected, "app.totals failed: "+failure)
	assert.NotContains(t, rejected.Reason, "app.shaky")
	assert.Equal(t, []hook.FailedTest{{Test: "app.totals", Message: failure}}, w.hears(hooked, hook.RequestRejected).Request.FailedTests)
	assert.Contains(t, said("explain", id), "  app.totals failed\n  │ "+failure+"\n  app.shaky failed, and is in quarantine\n")
	assert.Regexp(t, `(?s)class="failed-tests".*app.totals</b></p>\s+<pre class="payload">got &lt;b&gt;1`, w.page("/requests/"+id, nil))

	// Where no test is to blame, the log is quoted only to those who may read it.
	id = landWith("lint", gittest.Files{"lint-error": "unused import"})
	assert.NotContains(t, w.ends(id, entity.Rejected).Reason, "unused import")
	assert.Empty(t, w.hears(hooked, hook.RequestRejected).Request.FailedTests)
	assert.Contains(t, said("explain", id), "│ lint: unused import\n")

	// Stovepipe reads the reports of its own builds.
	w.ends(landWith("slow", gittest.Files{"slow/soak": "false"}), entity.Landed)
	assert.Equal(t, []hook.FailedTest{{Test: "app.soak", Message: failure}}, w.hears(hooked, hook.TrunkRed).Trunk.FailedTests)

	list, err := w.gateway.ListFlakes(w.ctx, &pb.ListFlakesRequest{})
	require.NoError(t, err)
	assert.Len(t, list.Tests, 1)
	w.trunkHas("suite.sh", "tests/shaky", "slow/soak")
}
