package console_test

import (
	"bufio"
	"context"
	"html"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/services/internal/auth"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// site is the config's url. No call goes there: throughProvider gives the callback to the test's server.
const site = "http://sq.test"

func newProvider(t *testing.T) (provider *mockoidc.MockOIDC, config string) {
	provider, err := mockoidc.Run()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, provider.Server.Close()) })
	return provider, "url: " + site + "\nlogin: {oidc: {issuer: '" + provider.Issuer() + "', client_id: '" + provider.ClientID + "', client_secret: '" + provider.ClientSecret + `'}}
access:
  - {group: engineering, role: submit}
  - {user: OnCall@example.com, role: admin}
`
}

// An account is a user of the provider, whose ID token may be spoiled.
type account struct {
	mockoidc.MockUser
	spoil func(*mockoidc.IDTokenClaims)
}

func (a *account) Claims(scopes []string, claims *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	if a.spoil != nil {
		a.spoil(claims)
	}
	return a.MockUser.Claims(scopes, claims)
}

func accountOf(name string, groups ...string) *account {
	return &account{MockUser: mockoidc.MockUser{Subject: name, Email: name + "@example.com", EmailVerified: true, Groups: groups}}
}

// cookieOf returns the last cookie that an answer sets, as a request would send it.
func cookieOf(a answer) string {
	cookies := a.header.Values("Set-Cookie")
	if len(cookies) == 0 {
		return ""
	}
	cookie, _, _ := strings.Cut(cookies[len(cookies)-1], ";")
	return cookie
}

// throughProvider follows a redirect to the provider. It returns the browser with the attempt's
// cookie, and the path to which the provider sends it back.
func (v visitor) throughProvider(begun answer) (_ visitor, callback string) {
	v.t.Helper()
	require.Equal(v.t, http.StatusSeeOther, begun.code, begun.body)
	back := visitor{t: v.t}.get(begun.header.Get("Location"))
	callback, ok := strings.CutPrefix(back.header.Get("Location"), site)
	require.True(v.t, ok, back.body)
	return v.with("Cookie", cookieOf(begun)), callback
}

func (v visitor) tryProvider() answer {
	v.t.Helper()
	browser, callback := v.throughProvider(v.get("/sign-in/start?next=/operations"))
	return browser.get(callback)
}

func (v visitor) signInAs(provider *mockoidc.MockOIDC, who *account) visitor {
	v.t.Helper()
	provider.QueueUser(who)
	done := v.tryProvider()
	require.Equal(v.t, "/operations", done.header.Get("Location"), done.body)
	return v.with("Cookie", cookieOf(done))
}

func TestEachFaultySignInIsRefused(t *testing.T) {
	t.Parallel()
	provider, login := newProvider(t)
	stranger := start(t, newConfig(t, gittest.NewRemote(t), login))
	for _, path := range []string{"/", "/health", "/metrics", "/v1/queues", "/v1/whoami", "/v1/node"} {
		assert.Equal(t, http.StatusUnauthorized, stranger.get(path).code, "%s, with login and no tokens", path)
		assert.Equal(t, http.StatusUnauthorized, stranger.with("Authorization", "Bearer ").get(path).code, path)
	}
	assert.Contains(t, stranger.get("/health").body, `href="`+site+`/sign-in/start?next=%2Fhealth"`)
	assert.Empty(t, stranger.post("/sign-in", "token=").header.Get("Set-Cookie"))

	refused := func(a answer, cause string) {
		t.Helper()
		assert.Equal(t, http.StatusForbidden, a.code, cause)
		assert.Contains(t, html.UnescapeString(a.body), cause)
		assert.NotContains(t, strings.Join(a.header.Values("Set-Cookie"), " "), "sq_session", cause)
	}
	for cause, spoil := range map[string]func(*mockoidc.IDTokenClaims){
		"nonce of another":   func(c *mockoidc.IDTokenClaims) { c.Nonce = "" },
		"different provider": func(c *mockoidc.IDTokenClaims) { c.Issuer = "https://id.example.com" },
		"expected audience":  func(c *mockoidc.IDTokenClaims) { c.Audience = jwt.ClaimStrings{"another"} },
		"token is expired":   func(c *mockoidc.IDTokenClaims) { c.ExpiresAt = jwt.NewNumericDate(time.Now().Add(-time.Minute)) },
	} {
		who := accountOf("oncall", "engineering")
		who.spoil = spoil
		provider.QueueUser(who)
		refused(stranger.tryProvider(), cause)
	}
	unverified, lookalike := accountOf("oncall", "engineering"), accountOf("oncall", "Engineering", "<b>")
	unverified.EmailVerified, lookalike.Email = false, "oncall@example.com.test"
	provider.QueueUser(unverified)
	refused(stranger.tryProvider(), "has not verified your address")
	provider.QueueUser(lookalike)
	noRole := stranger.tryProvider()
	refused(noRole, "in the groups Engineering, <b>, and that has no role here")
	assert.NotContains(t, noRole.body, "<b>")

	provider.QueueUser(accountOf("oncall"))
	browser, callback := stranger.throughProvider(stranger.get("/sign-in/start?next=//example.com"))
	refused(stranger.get(callback), "state is not that of")
	refused(stranger.get(regexp.MustCompile(`state=\w+`).ReplaceAllString(callback, "state=")), "state is not that of")
	refused(browser.get(strings.Replace(callback, "state=", "state=x", 1)), "state is not that of")
	refused(browser.get(callback+"&error=access_denied"), "provider refused: access_denied")
	assert.Equal(t, "/", browser.get(callback).header.Get("Location"), "the same answer is good in the browser that asked")
	refused(browser.get(callback), "would not exchange its code")

	provider.QueueUser(accountOf("oncall"))
	browser, callback = stranger.throughProvider(stranger.get("/sign-in/start"))
	provider.QueueError(&mockoidc.ServerError{Code: http.StatusBadGateway, Error: "down", Description: provider.ClientSecret})
	down := browser.get(callback)
	assert.Equal(t, http.StatusServiceUnavailable, down.code)
	assert.NotContains(t, down.body, provider.ClientSecret)
}

// open returns the lines of a stream, once its first has come.
func (v visitor) open(path string) *bufio.Reader {
	ctx, cancel := context.WithTimeout(v.t.Context(), patience)
	v.t.Cleanup(cancel)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, v.base+path, nil)
	require.NoError(v.t, err)
	for name, value := range v.headers {
		request.Header.Set(name, value)
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(v.t, err)
	v.t.Cleanup(func() { response.Body.Close() })
	lines := bufio.NewReader(response.Body)
	_, err = lines.ReadString('\n')
	require.NoError(v.t, err)
	return lines
}

func (v visitor) call(path, body string) answer {
	request, err := http.NewRequestWithContext(v.t.Context(), http.MethodPost, v.base+path, strings.NewReader(body))
	require.NoError(v.t, err)
	request.Header.Set("Authorization", v.headers["Authorization"])
	request.Close = true
	response, err := http.DefaultTransport.RoundTrip(request)
	require.NoError(v.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(v.t, err)
	return answer{response.StatusCode, response.Header, string(text)}
}

func TestSessionsWorkAndEndOnEveryGateway(t *testing.T) {
	t.Parallel()
	provider, login := newProvider(t)
	remote, database := gittest.NewRemote(t), dbtest.MySQLURL(t)
	remote.Write("change", gittest.Files{"a": "1"})
	more := login + "database: " + database + `
tokens:
  - {name: dev@example.com, role: submit, token: token-with-a-persons-name}
  - {name: boss, role: admin, token: token-that-may-admin}
`
	one, two := start(t, newConfig(t, remote, more), "gateway"), start(t, newConfig(t, remote, more), "gateway")
	on := func(gateway, v visitor) visitor { return visitor{t: t, base: gateway.base, headers: v.headers} }
	boss := one.with("Authorization", "Bearer token-that-may-admin")

	provider.QueueUser(accountOf("dev", "engineering"))
	browser, callback := one.throughProvider(one.get("/sign-in/start"))
	dev := two.with("Cookie", cookieOf(on(two, browser).get(callback)))
	require.Equal(t, "/requests/team/main/1", on(one, dev).post("/actions/land", "changes=change").header.Get("Location"))
	assert.Contains(t, dev.get("/requests/team/main/1").body, `action="/actions/cancel"`)
	assert.Equal(t, http.StatusUnauthorized, dev.get("/v1/queues").code, "a cookie is no key to the API")
	for _, other := range []visitor{one.with("Authorization", "Bearer token-with-a-persons-name"), one.signInAs(provider, accountOf("peer", "engineering"))} {
		assert.NotContains(t, other.get("/requests/team/main/1").body, `action="/actions/cancel"`)
		assert.Equal(t, http.StatusForbidden, other.post("/actions/cancel", "request=team/main/1").code)
	}

	const secret = "sqs_made-by-the-command"
	command, key := two.with("Authorization", "Bearer "+secret), "key="+auth.Digest(secret)
	assert.Contains(t, one.call("/v1/login", `{"digest": "`+auth.Digest(secret)+`"}`).body, site+"/sign-in/command?"+key)
	assert.Contains(t, dev.post("/sign-in/command", key+"&code=BBBB-BBBB").body, "not the code")
	assert.Equal(t, http.StatusUnauthorized, command.get("/v1/whoami").code)
	provider.QueueUser(accountOf("dev", "engineering"))
	browser, callback = one.throughProvider(one.post("/sign-in/command", key+"&code="+url.QueryEscape(" "+strings.ToLower(auth.CodeFor(auth.Digest(secret))))))
	assert.Contains(t, browser.get(callback).body, "The command is signed in")
	assert.Regexp(t, `"client": ?"command"`, command.get("/v1/whoami").body)

	assert.NotContains(t, command.get("/v1/sessions").body, "peer@")
	assert.Equal(t, http.StatusNotFound, command.call("/v1/sessions:revoke", `{"which": "peer@example.com"}`).code)
	assert.Len(t, regexp.MustCompile(`"user"`).FindAllString(boss.get("/v1/sessions").body, -1), 3)

	page, events := dev.with("Accept", "text/event-stream").open("/"), command.open("/v1/events")
	require.Equal(t, http.StatusOK, boss.call("/v1/sessions:revoke", `{"which": "Dev@example.com"}`).code)
	for stream, end := range map[*bufio.Reader]string{page: "event: reload", events: "your session has expired or was ended"} {
		rest, err := io.ReadAll(stream)
		require.NoError(t, err)
		assert.Contains(t, string(rest), end)
	}
	assert.Equal(t, http.StatusUnauthorized, dev.get("/").code)
	assert.Regexp(t, `"kind": ?"revoke", ?"subject": ?"dev@example.com"`, boss.get("/v1/actions").body)

	oncall := one.signInAs(provider, accountOf("oncall"))
	oncall.post("/actions/close-gate", "group=gateway-log")
	assert.Regexp(t, `"by": ?"oncall@example.com", ?"by_id": ?"person:\w+", ?"via": ?"console"`, boss.get("/v1/actions").body)
	oncall.post("/sign-out", "")
	assert.Equal(t, http.StatusUnauthorized, on(two, oncall).get("/").code, "a copy of the cookie is worthless")
}

func TestSigningInThroughGitHub(t *testing.T) {
	t.Parallel()
	hub := githubtest.New(t).Listen()
	stranger := start(t, newConfig(t, gittest.NewRemote(t), "url: "+site+`
login: {github: {url: '`+hub.URL+`', client_id: `+githubtest.ClientID+`, client_secret: `+githubtest.ClientSecret+`}}
access:
  - {group: Acme, role: read}
  - {group: acme/release, role: land}
  - {user: Owner, role: admin}
`))
	whoIs := func(p githubtest.Person) string {
		hub.BrowseAs(p)
		done := stranger.tryProvider()
		if secret, ok := strings.CutPrefix(cookieOf(done), "sq_session="); ok {
			return stranger.with("Authorization", "Bearer "+secret).get("/v1/whoami").body
		}
		return done.body
	}
	roles := func(text string) (found string) {
		for _, match := range regexp.MustCompile(`"role": ?"(\w+)"`).FindAllStringSubmatch(text, -1) {
			found += match[1] + " "
		}
		return found
	}
	onTheSecondPage := append(strings.Fields(strings.Repeat("other/team ", 100)), "acme/release")
	assert.Equal(t, "read land ", roles(whoIs(githubtest.Person{ID: 1, Login: "member", Organizations: []string{"acme"}, Teams: onTheSecondPage})))
	assert.Contains(t, whoIs(githubtest.Person{ID: 2, Login: "acme", Invited: []string{"acme"}, Teams: []string{"other/release"}}), "has no role here")

	owner, id := whoIs(githubtest.Person{ID: 3, Login: "owner"}), regexp.MustCompile(`person:\w+`)
	assert.Equal(t, "admin ", roles(owner))
	assert.Equal(t, id.FindString(owner), id.FindString(whoIs(githubtest.Person{ID: 3, Login: "renamed", Organizations: []string{"acme"}})))
	assert.NotEqual(t, id.FindString(owner), id.FindString(whoIs(githubtest.Person{ID: 4, Login: "owner"})))
}
