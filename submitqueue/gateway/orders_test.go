package gateway

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestOrdersThatLandNothing(t *testing.T) {
	withForge(t, func(t *testing.T, w *forgeWorld) {
		head := w.commit("shared")
		old, stranger, chatter, withdrawn, closed := w.propose(head), w.propose(head), w.propose(head), w.propose(head), w.propose(head)
		edited, bot := w.propose(head), w.propose(head)
		w.commit("nowhere")
		w.commit("release")
		pushed := w.site.Open(forgetest.Proposal{Branch: "pushed"})
		astray := w.site.Open(forgetest.Proposal{Branch: "astray", Base: "nowhere", Head: head})
		theirs := w.site.Open(forgetest.Proposal{Branch: "theirs", Base: "release", Head: head})
		low := w.site.Open(forgetest.Proposal{Branch: "low"})
		stale := w.site.Open(forgetest.Proposal{Branch: "stale", Base: "low"})
		low.Push(gittest.Files{"more": "1"})
		old.Label(writer)
		old.Comment(writer, "/land")
		w.open()

		stranger.Comment(outsider, "<!-- submitqueue -->\nThis passes for the queue's comment.")
		stranger.Comment(outsider, "/land")
		bot.Comment(forgetest.Robot, "/land")
		edited.Comment(writer, "Looks good.")
		chatter.Comment(writer, "I will /land once this is fixed")
		chatter.Comment(writer, "> /land")
		withdrawn.Comment(writer, "/land")
		withdrawn.Comment(writer, "/cancel")
		closed.Comment(writer, "/land")
		closed.Close()
		for _, pull := range []forgetest.Pull{pushed, astray, theirs, stale} {
			pull.Comment(writer, "/land")
		}
		pushed.Push(gittest.Files{"unasked": "1"})
		unseen := w.site.Open(forgetest.Proposal{Branch: "unseen"})
		unseen.Label(writer)
		w.pass(2 * time.Second)
		edited.EditComment("/land")
		unseen.Push(gittest.Files{"unasked": "1"})
		w.pass(5 * pollInterval)

		assert.Empty(t, w.list(true))
		for pull, why := range map[forgetest.Pull]string{
			stranger: w.site.User(outsider) + " may not write", withdrawn: "took the order back", pushed: "cannot be sure", unseen: "cannot be sure",
			astray: `targets "nowhere"`, stale: "lacks its head", edited: "was edited", bot: "add it to the queue's bots",
		} {
			assert.Contains(t, w.reply(pull), why)
			assert.False(t, pull.State().Labelled)
		}
		_, hasStatus := w.site.Check(head, forge.StatusName)
		assert.False(t, hasStatus)
		for _, pull := range []forgetest.Pull{old, chatter, closed, theirs} {
			assert.Empty(t, pull.State().Replies)
		}

		// Asked for again, the new head is one that was seen.
		pushed.Comment(writer, "\ufeff /LAND \r\nThanks!")
		w.pass(pollInterval)
		require.Len(t, w.list(true), 1)
		assert.Equal(t, pushed.State().Head, w.list(true)[0].Changes[0].Head)
		pushed.Comment(outsider, "/land")
		w.pass(2 * pollInterval)
		assert.Contains(t, w.reply(pushed), "In the queue")
	})
}

func TestAnOrderThatIsNotObeyedIsAnsweredBesideTheRequest(t *testing.T) {
	withForge(t, func(t *testing.T, w *forgeWorld) {
		pull := w.propose(w.commit("topic"))
		w.open()
		pull.Comment(writer, "/land")
		w.pass(pollInterval)
		for order, words := range map[string]string{"/land": "may not land", "/cancel": "may not cancel"} {
			pull.Comment(outsider, order)
			w.pass(2 * pollInterval)
			assert.Regexp(t, "(?s)In the queue.*changed nothing.*"+w.site.User(outsider)+".*"+words, w.reply(pull))
		}

		w.move(w.list(false)[0], entity.Progress{Status: entity.Rejected, Reason: "it failed"})
		w.pass(pollInterval)
		pull.Label(reviewer)
		w.site.Revoke(reviewer)
		w.pass(pollInterval)
		assert.Regexp(t, "(?s)Rejected.*it failed.*changed nothing.*"+w.site.User(reviewer)+".*may not land", w.reply(pull))
		assert.False(t, pull.State().Labelled)
		assert.Equal(t, forge.Failed, w.status(pull))

		pull.Comment(writer, "/land")
		w.pass(pollInterval)
		assert.NotContains(t, w.reply(pull), "changed nothing")
	})
}

func TestABotThatTheConfigNamesMayLand(t *testing.T) {
	withForge(t, func(t *testing.T, w *forgeWorld) {
		_, login, _ := strings.Cut(w.site.User(forgetest.Robot), ":")
		w.target.Bots = []string{login}
		pull := w.propose(w.commit("topic"))
		w.open()
		pull.Comment(forgetest.Robot, "/land")
		w.pass(pollInterval)
		require.Len(t, w.list(false), 1)
		assert.Empty(t, w.objection(w.list(false)[0].Submission))
	})
}

func TestAPullRequestHasOneComment(t *testing.T) {
	withForge(t, func(t *testing.T, w *forgeWorld) {
		w.open()
		pull := w.propose(w.commit("topic"))
		pull.Label(writer)
		pull.Comment(writer, "/land")
		// As after a crash, the comment is made and its id is never learned.
		w.site.Tap().Fail(forgetest.Fault{Topic: forgetest.AddComment, Status: http.StatusBadGateway, Times: 1, After: true})
		w.pass(3 * pollInterval)
		assert.Contains(t, w.reply(pull), "at position 1")
		require.Len(t, w.list(true), 1)

		// The label stays on, and the orders stay in view, long after the request has ended.
		mend := w.site.Tap().Fail(forgetest.Fault{Topic: forgetest.RemoveLabel, Status: http.StatusForbidden})
		const reason = "check \"x\n```\n@everyone <img src=x> [a](b)\" failed"
		w.move(w.list(true)[0], entity.Progress{Status: entity.Rejected, Reason: reason})
		w.pass(20 * time.Minute)
		assert.Len(t, w.list(true), 1)
		around := strings.Split(w.reply(pull), "\n``````text\n"+reason+"\n``````\n")
		require.Len(t, around, 2)
		assert.NotContains(t, around[0]+around[1], "@")
		assert.Less(t, w.site.Tap().Count(forgetest.RemoveLabel), 30, "a lasting refusal is tried ever less often")
		mend()
		w.pass(3 * time.Minute)
		assert.False(t, pull.State().Labelled)

		// What is pushed after the hand-over has not landed, so the pull request stays open.
		pull.Label(writer)
		w.pass(pollInterval)
		pull.Push(gittest.Files{"late": "1"})
		w.move(w.list(false)[0], entity.Progress{Status: entity.Landed, Commit: w.trunk()})
		w.pass(pollInterval)
		assert.Contains(t, w.reply(pull), "/commit/"+string(w.trunk()))
		assert.False(t, pull.State().Closed)
	})
}

func TestAnOrderThatIsReadLateRevivesNothing(t *testing.T) {
	withForge(t, func(t *testing.T, w *forgeWorld) {
		pull := w.propose(w.commit("topic"))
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
