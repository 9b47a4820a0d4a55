package console_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestAnAuthorTriesLandsPastAFreezeAndFindsTheirRequests(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	remote.Commit("fix", gittest.Commit{Files: gittest.Files{"a": "1"}, Message: "Prepare", Author: "Grace <grace@example.com>"})
	remote.Commit("fix", gittest.Commit{Files: gittest.Files{"b": "1"}, Message: "Mend <b>it</b>", Author: "Ada <ada@example.com>"})
	stranger := start(t, newConfig(t, remote, `  - {name: other, repo: `+gittest.NewRemote(t).Dir+`, build: {command: "true"}}
tokens:
  - {name: boss, role: admin, token: token-of-the-boss}
  - {name: ada@example.com, role: read, token: token-of-the-author}
  - {name: grace, role: read, queues: [other], token: token-of-an-outsider}`))
	as := func(who string) visitor { return stranger.with("Authorization", "Bearer token-of-"+who) }
	boss, ada, outsider := as("the-boss"), as("the-author"), as("an-outsider")

	boss.post("/actions/freeze", "queue=team/main&reason=release&for=1h")
	boss.await("/", `(?s)Frozen</b> until <time.*by boss: release.*/actions/unfreeze`)
	assert.NotRegexp(t, "/actions/(un)?freeze", ada.get("/").body+ada.get("/operations").body)
	boss.post("/actions/land", "queue=team/main&changes=fix&try=")
	boss.await("/requests/team/main/1", `(?s)<h1>Mend &lt;b&gt;it&lt;/b&gt; <span class="tag idle">try.*by Grace and Ada.*submitted by boss.*Land these commits.*2 commits.*Prepare`)
	boss.post("/actions/land", "queue=team/main&changes=fix&hotfix=on")
	ada.await("/mine", `(?s)id="done".*request-team/main/2.*landed.*hotfix.*request-team/main/1`)
	assert.Equal(t, "/queues/team/main", boss.post("/actions/unfreeze", "queue=team/main&from-queue=").header.Get("Location"))
	assert.Regexp(t, `(?s)>unfreeze<.*>hotfix<.*href="/requests/team/main/2".*>freeze<.*By boss, through the console`, ada.get("/activity").body)
	assert.Regexp(t, `(?s)0\.0%.*0 rejected, 1 landed.*Tries</dt><dd class="big">1<`, ada.get("/stats/team/main").body)
	assert.Contains(t, ada.get("/stats/team/main?from=2020-01-01&to=2020-01-31").body, "0 rejected, 0 landed")
	assert.Equal(t, http.StatusBadRequest, ada.get("/stats/team/main?from=yesterday").code)

	assert.Contains(t, boss.get("/mine?name=GRACE").body, "request-team/main/2")
	assert.Contains(t, boss.get("/mine?name=race").body, "Nothing of yours has finished")
	assert.Equal(t, http.StatusForbidden, outsider.get("/stats/team/main").code)
	for _, path := range []string{"/mine", "/mine?name=boss", "/activity", "/stats/other"} {
		page := outsider.get(path)
		assert.Equal(t, http.StatusOK, page.code, path)
		assert.NotContains(t, page.body, "team/main", path)
	}
}
