package scenario

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestChatHearsOfARejectionAndStatsFeedTheSimulator(t *testing.T) {
	t.Parallel()
	said := make(chan string, 10)
	chat := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message struct{ Text string }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&message))
		said <- message.Text
	}))
	defer chat.Close()
	w := newWorld(t, setup{build: []string{"retries: 0"}, top: []string{
		"url: https://sq.example.com/", "hooks: [{name: chat, format: slack, url: " + chat.URL + "}]",
	}})
	trace := filepath.Join(w.dir, "trace.jsonl")
	out, code := w.sq("stats", "--trace", trace)
	assert.Equal(t, 1, code)
	assert.Contains(t, out, "no trace was written")

	w.add("a")
	w.ends(w.land("a"), entity.Landed)
	w.Commit("b", gittest.Commit{Files: gittest.Files{"b": "BROKEN\n"}, Message: "Tell <!channel>"})
	try, err := w.gateway.Try(w.ctx, &pb.TryRequest{Changes: []string{"b"}})
	require.NoError(t, err)
	w.eventually("the try has failed", func() bool { return w.get(try.Id).Status == string(entity.Failed) })
	w.ends(w.land("b"), entity.Rejected)
	select {
	case text := <-said:
		assert.Regexp(t, "(?s)^❌ Rejected: `Tell `&lt;`!channel`&gt;\n`main/3` · `b` · by `.*<https://sq.example.com/requests/main/3\\|", text)
	case <-w.ctx.Done():
		require.FailNow(t, "no message came")
	}

	type outcomes struct{ Landed, Rejected, Tries int }
	read := func(args ...string) (o outcomes) {
		out, code := w.sq(args...)
		require.Zero(t, code, out)
		require.NoError(t, json.Unmarshal([]byte(out), &o), out)
		return o
	}
	assert.Equal(t, outcomes{1, 1, 1}, read("stats", "--json"))
	assert.Equal(t, outcomes{}, read("stats", "--json", "--since", "2020-01-01", "--until", "1d"))
	out, _ = w.sq("stats", "--since", "1h", "--trace", trace)
	assert.Regexp(t, `(?s)rejection rate +50.0%.*Wrote 2 requests`, out)
	assert.Equal(t, outcomes{1, 1, 0}, read("sim", "--trace", trace, "--workers", "8", "--flake", "0", "--policy", "planner", "--json"))
}
