package slack

import (
	"encoding/json"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
)

func TestARejectionSaysWhoseChangeFailedWhichTest(t *testing.T) {
	e := hook.Event{Type: hook.RequestRejected, URL: "https://sq.example.com/requests/main/42", Request: &hook.Request{
		ID: "main/42", Status: entity.Rejected, Title: "Fix the login", Reason: "build 7 failed", Submitter: "bot", Authors: []string{"Ada <ada@example.com>"},
		Changes:     []hook.Change{{Name: "#9", URL: "https://user:secret@git.example.com/app/pull/9?a=b|c&d"}},
		FailedTests: []hook.FailedTest{{Test: "auth.TestLogin", Message: "got 1\nwant 2"}},
	}}
	assert.Equal(t, "❌ Rejected: `Fix the login`\n`main/42` · `#9` · by `Ada` · submitted by `bot`\nReason: `build 7 failed`\nFailed: `auth.TestLogin` · `got 1`\n"+
		"<https://sq.example.com/requests/main/42|Open the request> · <https://git.example.com/app/pull/9?a=b%7Cc&amp;d|Open the pull request>", describe(e).payload().Text)

	e.URL, e.Request.Changes[0].URL = "", "javascript:alert(1)"
	assert.True(t, strings.HasSuffix(describe(e).payload().Text, "`got 1`\nFor more, run `sq explain main/42`"))
	for _, kind := range hook.Types() {
		assert.Contains(t, headlines, kind)
	}
}

// everywhere returns events in which each field that a user can fill holds the text.
func everywhere(text string) []hook.Event {
	tests, url := slices.Repeat([]hook.FailedTest{{Test: entity.TestName(text), Message: text}}, 5), "https://example.com/"+strings.Repeat("x", maxURLBytes-20)
	return []hook.Event{
		{Type: hook.RequestRejected, URL: url, Request: &hook.Request{
			ID: text, Title: text, Reason: text, Submitter: text + " too", Authors: []string{text + " <a@example.com>"}, Changes: []hook.Change{{Name: text, URL: url}}, FailedTests: tests,
		}},
		{Type: hook.TrunkCulprit, Queue: text, URL: url, Trunk: &hook.Trunk{Reason: text, Author: text, Subject: text, Request: text, Target: text, FailedTests: tests}},
	}
}

func TestWhatUsersWroteStaysText(t *testing.T) {
	codeSpans := regexp.MustCompile("(`[^`\n]+`|&lt;|&gt;|&amp;)+")
	for _, text := range []string{
		"<!channel> <!here|x> <!everyone> <!subteam^S1> <@U1> <#C1>", "@channel @ALL @here @ada ~town-square #tag :tada:",
		"<https://evil.example|safe> [a](https://evil.example)", "![x](y) *b* _i_ ~~s~~ $x$ www.evil.example", "` @all `", "``` @here", "&lt;!here&gt; &#64;all", `ends in \`, `\<\`,
		"a\n\n# b\r\n| c |\n|---|\n> d", "\x1b[31m\u202e\xff", strings.Repeat("a&", 5000), strings.Repeat("é", 5000),
	} {
		for i, e := range everywhere(text) {
			got, harmless := describe(e).payload(), describe(everywhere("x")[i]).payload()
			// Outside the code spans there is only what a harmless event has too.
			assert.Equal(t, codeSpans.ReplaceAllString(harmless.Text, "…"), codeSpans.ReplaceAllString(got.Text, "…"), "%.50q", text)
			assert.Equal(t, strings.Count(harmless.Text, "<"), strings.Count(got.Text, "<"), "both services read <…> inside a span too: %.50q", text)
			assert.NotRegexp(t, "(?i)@(channel|all|here)|``|[\x1b\u202e]", got.Text)
			assert.Less(t, utf8.RuneCountInString(got.Text), 4000)
			for _, part := range got.Blocks[0].Elements[0].Elements {
				assert.NotEmpty(t, part.Text)
				assert.Equal(t, part.Type == "link", strings.HasPrefix(part.Text, "Open the "))
			}
		}
	}
	const generic = "List<Map<K, V>> & *more*"
	got := describe(everywhere(generic)[0]).payload()
	assert.Contains(t, html.UnescapeString(strings.ReplaceAll(got.Text, "`", "")), generic)
	assert.Equal(t, generic, got.Blocks[0].Elements[0].Elements[1].Text)
}

func TestAnswersAreHeededAndNeverRevealTheURL(t *testing.T) {
	answers := make(chan func(http.ResponseWriter), 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var posted json.RawMessage
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&posted))
		assert.JSONEq(t, `{"text": "🟢 Trunk is green again: `+"`main`"+`", "unfurl_links": false, "unfurl_media": false, "blocks": [{"type": "rich_text", "elements": [
			{"type": "rich_text_section", "elements": [{"type": "text", "text": "🟢 Trunk is green again: "}, {"type": "text", "text": "main", "style": {"bold": true}}]}]}]}`, string(posted))
		(<-answers)(w)
	}))
	defer server.Close()
	h, err := New(Config{URL: server.URL + "/hooks/private"})
	require.NoError(t, err)
	deliver := func(status int, body string) error {
		answers <- func(w http.ResponseWriter) {
			w.Header().Set("Retry-After", "30")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, body)
		}
		return h.Deliver(t.Context(), hook.Event{Type: hook.TrunkGreen, Queue: "main", Trunk: &hook.Trunk{}})
	}
	require.NoError(t, deliver(http.StatusOK, "ok"))
	delay, _ := consumer.HoldDelay(deliver(http.StatusTooManyRequests, "rate_limited"))
	assert.Equal(t, 30*time.Second, delay)
	err = deliver(http.StatusGone, "channel_is_archived")
	require.ErrorContains(t, err, "410 Gone (channel_is_archived)")
	assert.True(t, errs.IsPermanent(err))
	require.EqualError(t, deliver(http.StatusBadRequest, `{"message": "Invalid webhook private"}`), "the receiver answered 400 Bad Request")
	server.Close()
	assert.NotContains(t, deliver(http.StatusOK, "").Error(), "private")
}
