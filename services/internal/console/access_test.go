package console_test

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

const tokens = `tokens:
  - {name: reader, role: read, token: token-that-may-read}
  - {name: lander, role: land, token: token-that-may-land}
  - {name: boss, role: admin, token: token-that-may-admin}
`

var roles = []string{"read", "land", "admin"}

// leastRole has every action.
var leastRole = map[string]string{
	"land": "land", "cancel": "land", "retry": "land",
	"pause": "admin", "resume": "admin", "close-gate": "admin", "open-gate": "admin", "replay": "admin",
}

func (v visitor) signIn(role string) visitor {
	cookie, err := http.ParseSetCookie(v.post("/sign-in", "token=token-that-may-"+role).header.Get("Set-Cookie"))
	require.NoError(v.t, err)
	return v.with("Cookie", cookie.Name+"="+cookie.Value)
}

func TestSigningIn(t *testing.T) {
	t.Parallel()
	stranger := start(t, newConfig(t, gittest.NewRemote(t), tokens))
	for _, path := range []string{"/", "/requests/main/1", "/logs/main/1", "/trunk-logs/main/1", "/operations", "/health", "/nowhere"} {
		page := stranger.get(path)
		assert.Equal(t, http.StatusUnauthorized, page.code, path)
		assert.Contains(t, page.body, `name="next" value="`+path+`"`)
		assert.NotContains(t, page.body, "team/main")
		assert.Equal(t, "event: reload\ndata: \n\n", stranger.with("Accept", "text/event-stream").get(path).body)
	}
	refused := stranger.post("/sign-in", "token=token-that-may-nothing")
	assert.Contains(t, refused.body, "does not know that token")
	assert.Empty(t, refused.header.Get("Set-Cookie"))

	for next, want := range map[string]string{
		"/search/a?branch=b": "/search/a?branch=b", "": "/",
		"https://example.com": "/", "//example.com": "/", `/\example.com`: "/", "/\t/example.com": "/",
	} {
		in := stranger.post("/sign-in", "token=token-that-may-read&next="+url.QueryEscape(next))
		assert.Equal(t, want, in.header.Get("Location"))
		assert.Regexp(t, `; HttpOnly; SameSite=Lax$`, in.header.Get("Set-Cookie"))
		assert.NotContains(t, in.header.Get("Set-Cookie"), "token-that")
	}

	reader := stranger.signIn("read")
	assert.Contains(t, reader.get("/").body, "<span>reader</span>")
	assert.Equal(t, http.StatusUnauthorized, reader.get("/v1/ping").code, "a session is no key to the API")
	prolonged := strings.Replace(reader.headers["Cookie"], "=", "=1", 1)
	assert.Equal(t, http.StatusUnauthorized, stranger.with("Cookie", prolonged).get("/").code)
	assert.Contains(t, reader.post("/sign-out", "").header.Get("Set-Cookie"), "sq_session=; Path=/; Max-Age=0")
}

func TestButtonsAndActionsGoByRole(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	remote.Write("held", gittest.Files{"hold": "1"})
	cfg := newConfig(t, remote, tokens)
	poison(t, cfg)
	stranger := start(t, cfg)
	admin := stranger.signIn("admin")
	viewers := []visitor{stranger.signIn("read"), stranger.signIn("land"), admin}

	// Between them, these states offer every action.
	shown := make([]string, len(viewers))
	look := func() {
		for i, v := range viewers {
			shown[i] += v.get("/").body + v.get("/requests/team/main/1").body + v.get("/operations").body
		}
	}
	require.Equal(t, "/requests/team/main/1", viewers[1].post("/actions/land", "changes=held").header.Get("Location"))
	admin.await("/operations", "letter-1")
	look()
	admin.post("/actions/cancel", "request=team/main/1&reason=enough")
	admin.post("/actions/pause", "reason=lunch")
	admin.post("/actions/close-gate", "group=runway-merge")
	admin.await("/requests/team/main/1", `(?s)Cancelled by boss: enough.*>lander<`)
	admin.await("/operations", `(?s)by boss: lunch.*gate-runway-merge`)
	look()

	for action, least := range leastRole {
		path := "/actions/" + action
		assert.Equal(t, http.StatusUnauthorized, stranger.post(path, "letter=9").code, action)
		for i, v := range viewers {
			may := i >= slices.Index(roles, least)
			assert.Equal(t, may, strings.Contains(shown[i], `action="`+path+`"`), "the button to %s, for %s", action, roles[i])
			assert.Equal(t, may, v.post(path, "letter=9&queue=none").code != http.StatusForbidden, "%s as %s", action, roles[i])
		}
	}

	assert.Equal(t, "/requests/team/main/2", admin.post("/actions/retry", "request=team/main/1").header.Get("Location"))
	admin.post("/actions/resume", "")
	admin.post("/actions/replay", "letter=1")
	admin.await("/operations", `(?s)not paused.*letter-2`)
}

func TestACrossSiteRequestChangesNothing(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	remote.Write("good", gittest.Files{"a": "1"})
	v := start(t, newConfig(t, remote, ""))
	const form = "changes=good&group=runway-merge"
	paths := []string{"/sign-in", "/sign-out"}
	for action := range leastRole {
		paths = append(paths, "/actions/"+action)
	}
	for _, path := range paths {
		for _, other := range []visitor{
			v.with("Origin", "https://example.com"), v.with("Origin", "null"),
			v.with("Sec-Fetch-Site", "cross-site"), v.with("Sec-Fetch-Site", "same-site"),
		} {
			assert.Equal(t, http.StatusForbidden, other.post(path, form).code, "%s with %v", path, other.headers)
		}
		assert.Equal(t, http.StatusNotFound, v.get(path+"?"+form).code, path)
	}
	assert.Contains(t, v.get("/search/team/main").body, "No request matches")
	assert.Regexp(t, `(?s)not paused.*No gate is closed`, v.get("/operations").body)

	own := v.with("Origin", v.base).with("Sec-Fetch-Site", "same-origin")
	assert.Equal(t, http.StatusSeeOther, own.post("/actions/land", form).code)
}
