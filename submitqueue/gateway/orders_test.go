package gateway

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

const writer, outsider = githubtest.Writer, githubtest.Outsider

func TestOrdersThatLandNothing(t *testing.T) {
	withForge(t, func(t *testing.T, w *forgeWorld) {
		head := w.Write("shared", nil).Head
		old, stranger, chatter, withdrawn, closed := w.propose(head), w.propose(head), w.propose(head), w.propose(head), w.propose(head)
		pushed := w.Propose("pushed", "main", nil)
		astray := w.OpenPull(githubtest.PullState{Branch: "astray", Base: "nowhere", Head: head})
		theirs := w.OpenPull(githubtest.PullState{Branch: "theirs", Base: "release", Head: head})
		low := w.Propose("low", "main", nil)
		stale := w.Propose("stale", "low", nil)
		low.Push(gittest.Files{"more": "1"})
		old.Label(writer, "land")
		old.Comment(writer, "/land")
		w.open()

		stranger.Comment(outsider, "<!-- submitqueue -->\nThis passes for the queue's comment.")
		stranger.Comment(outsider, "/land")
		stranger.Label(outsider, "land")
		chatter.Comment(writer, "/land once this is fixed")
		chatter.Comment(writer, "> /land")
		chatter.Label(writer, "landscape")
		withdrawn.Comment(writer, "/land")
		withdrawn.Comment(writer, "/cancel")
		closed.Comment(writer, "/land")
		closed.Edit(func(s *githubtest.PullState) { s.Closed = true })
		for _, pull := range []*githubtest.Pull{pushed, astray, theirs, stale} {
			pull.Comment(writer, "/land")
		}
		pushed.Push(gittest.Files{"unasked": "1"})
		unseen := w.Propose("unseen", "main", nil)
		unseen.Label(writer, "land")
		w.pass(time.Second)
		unseen.Push(gittest.Files{"unasked": "1"})
		w.pass(5 * pollInterval)

		assert.Empty(t, w.list(true))
		for pull, why := range map[*githubtest.Pull]string{
			stranger: "github:oscar may not write", withdrawn: "took the order back", pushed: "cannot be sure", unseen: "cannot be sure",
			astray: `targets "nowhere"`, stale: "lacks its head",
		} {
			assert.Contains(t, w.reply(pull), why)
			assert.Empty(t, pull.State().Labels)
		}
		assert.Empty(t, w.Statuses(head))
		for _, pull := range []*githubtest.Pull{old, chatter, closed, theirs} {
			assert.Empty(t, pull.Replies())
		}

		// Asked for again, the new head is one that was seen.
		pushed.Comment(writer, " /LAND \r\nThanks!")
		w.pass(pollInterval)
		require.Len(t, w.list(true), 1)
		assert.Equal(t, pushed.State().Head, w.list(true)[0].Changes[0].Head)
		pushed.Comment(outsider, "/land")
		w.pass(2 * pollInterval)
		assert.Contains(t, w.reply(pushed), "In the queue")
	})
}

func TestAPullRequestHasOneComment(t *testing.T) {
	withForge(t, func(t *testing.T, w *forgeWorld) {
		w.open()
		pull := w.propose(w.Write("topic", nil).Head)
		pull.Label(writer, "land")
		pull.Comment(writer, "/land")
		// As after a crash, the comment is made and its id is never learned.
		w.hub.Fail(githubtest.Fault{Match: "POST", Path: "/comments", Status: http.StatusBadGateway, Times: 1, After: true})
		w.pass(3 * pollInterval)
		assert.Contains(t, w.reply(pull), "at position 1")
		require.Len(t, w.list(true), 1)

		// The label stays on, and the orders stay in view, long after the request has ended.
		mend := w.hub.Fail(githubtest.Fault{Match: "DELETE", Status: http.StatusForbidden, Message: "Resource not accessible"})
		pull.DeleteComments()
		const reason = "check \"x\n```\n@everyone <img src=x> [a](b)\" failed"
		w.move(w.list(true)[0], entity.Progress{Status: entity.Rejected, Reason: reason})
		before := len(w.hub.Calls())
		w.pass(20 * time.Minute)
		assert.Len(t, w.list(true), 1)
		around := strings.Split(w.reply(pull), "\n``````text\n"+reason+"\n``````\n")
		require.Len(t, around, 2)
		assert.NotContains(t, around[0]+around[1], "@")
		assert.Less(t, countCalls(w.hub.Calls()[before:], "DELETE"), 30, "a lasting refusal is tried ever less often")
		mend()
		w.pass(3 * time.Minute)
		assert.Empty(t, pull.State().Labels)

		// What is pushed after the hand-over has not landed, so the pull request stays open.
		pull.Label(writer, "land")
		w.pass(pollInterval)
		pull.Push(gittest.Files{"late": "1"})
		w.move(w.list(false)[0], entity.Progress{Status: entity.Landed, Commit: w.Head("main")})
		w.pass(pollInterval)
		assert.Contains(t, w.reply(pull), "/acme/app/commit/"+string(w.Head("main")))
		assert.False(t, pull.State().Closed)
	})
}

func TestAnOrderThatIsReadLateRevivesNothing(t *testing.T) {
	withForge(t, func(t *testing.T, w *forgeWorld) {
		pull := w.propose(w.Write("topic", nil).Head)
		w.open()
		// Each of these is given just after a look, and the request ends before the next.
		give := func(comments ...string) {
			for _, comment := range comments {
				pull.Comment(writer, comment)
			}
			w.pass(2 * time.Second)
			for _, r := range w.list(false) {
				w.move(r, entity.Progress{Status: entity.Cancelled, Reason: "cancelled by an operator"})
			}
			w.pass(pollInterval - 2*time.Second)
		}
		give("/land")
		require.Len(t, w.list(false), 1)
		give("/land")
		require.Len(t, w.list(true), 1)
		assert.Contains(t, w.reply(pull), "cancelled by an operator")

		give("/land")
		require.Len(t, w.list(true), 2)
		give("/cancel", "/land")
		assert.Len(t, w.list(true), 3)
	})
}

func countCalls(calls []githubtest.Call, pattern string) (n int) {
	for _, call := range calls {
		if strings.HasPrefix(call.Pattern, pattern) {
			n++
		}
	}
	return n
}

func TestNamesOfPullRequests(t *testing.T) {
	withForge(t, func(t *testing.T, w *forgeWorld) {
		low := w.Propose("low", "main", nil).State().Head
		w.Propose("high", "low", nil)
		w.OpenPull(githubtest.PullState{Branch: "low", Head: low, Fork: true})
		w.OpenPull(githubtest.PullState{Branch: "ring", Base: "ring", Head: low})
		uri := "github://github.test/acme/app/pull/1/" + string(low)
		for names, want := range map[string]string{
			"1": "#1", "#2": "#1 #2", "1 2": "#1 #2", "3 topic": "#3 topic", uri: "#1",
			"https://GitHub.test/Acme/App/pull/1/files?w=1#top": "#1",

			"2 1": `"#1" is named twice`, "9": "acme/app has no pull request #9", "4": `#4 targets "ring"`,
			"https://github.test/acme/other/pull/1": "not in this queue's repository",
			"https://example.com/acme/app/pull/1":   "not in this queue's repository",
			"https://github.test/acme/app/issues/1": "is not a pull request",
			uri[:len(uri)-1]:                        "not a full SHA-1",
		} {
			changes, err := w.resolve(w.ctx, "main", strings.Fields(names))
			if err != nil && strings.Count(want, " ") > 1 {
				assert.ErrorContains(t, err, want)
			} else if assert.NoError(t, err, names) {
				assert.Equal(t, want, strings.Join(wire.Map(changes, func(c entity.Change) string { return c.Name }), " "))
			}
		}
		// A repository that cannot be seen is no fault of the name's.
		w.hub.Fail(githubtest.Fault{Status: http.StatusNotFound})
		_, err := w.Land(w.ctx, &pb.LandRequest{Changes: []string{"1"}})
		assert.ErrorContains(t, err, "Unavailable desc = the credential cannot see acme/app")
	})
}
