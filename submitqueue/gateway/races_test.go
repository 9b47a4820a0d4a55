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
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/pullrequest"
	"github.com/submitqueue/submitqueue/submitqueue/internal/pulls"
)

// objection returns what the check before landing has against a request.
func (w *forgeWorld) objection(r entity.Submission) (reasons string) {
	objections, err := pullrequest.New(w.target, pullrequest.Usual(1)...).Validate(w.ctx, validator.Check{Requests: []entity.Submission{r}})
	require.NoError(w.t, err)
	for _, objection := range objections {
		reasons += objection.Reason
	}
	return reasons
}

func TestAHeadThatIsPutBackHasNoOrderAndNoApproval(t *testing.T) {
	withForge(t, func(t *testing.T, w *forgeWorld) {
		hidden, shown := w.commit("hidden"), w.commit("shown")
		w.commit("release")
		fork := w.site.Open(forgetest.Proposal{Branch: "fork", Head: hidden, Fork: true})
		retargeted := w.site.Open(forgetest.Proposal{Branch: "retargeted", Base: "release", Head: shown})
		w.open()
		fork.ForcePush(shown)
		w.pass(time.Second)
		fork.Approve(reviewer)
		fork.Comment(writer, "/land")
		retargeted.Comment(writer, "/land")
		w.pass(time.Second)
		fork.ForcePush(hidden)
		retargeted.Retarget("main")
		w.pass(pollInterval)
		require.Empty(t, w.list(true))
		assert.Contains(t, w.reply(fork), "cannot be sure")
		assert.Contains(t, w.reply(retargeted), "cannot be sure")

		fork.Comment(writer, "/land")
		w.pass(pollInterval)
		require.Len(t, w.list(true), 1)
		r := w.list(true)[0].Submission
		assert.Contains(t, w.objection(r), "1 more approval of its head commit")
		fork.Approve(reviewer)
		assert.Empty(t, w.objection(r))
	})
}

// Polling is never started, so the gateway reads no order.
func TestACancelThatNobodyHeardStopsTheLanding(t *testing.T) {
	withForge(t, func(t *testing.T, w *forgeWorld) {
		head := w.commit("shared")
		accept := func(pull forgetest.Pull, by string) entity.Submission {
			w.pass(time.Second)
			defer w.pass(time.Second)
			return entity.Submission{Changes: []entity.Change{w.target.Change(pull.Number(), head)}, Submitter: by, AcceptedAt: time.Now()}
		}
		labelled, typed := w.propose(head), w.propose(head)
		labelled.Comment(writer, "/cancel")
		typed.Comment(writer, "/cancel")
		w.pass(time.Second)
		labelled.Label(writer)
		byLabel, byToken := accept(labelled, w.site.User(writer)), accept(typed, "token:ci")
		labelled.Comment(outsider, "/cancel")
		assert.Empty(t, w.objection(byLabel))

		labelled.Unlabel(reviewer)
		assert.Contains(t, w.objection(byLabel), "cancelled by "+w.site.User(reviewer))
		assert.Contains(t, w.objection(accept(labelled, w.site.User(writer))), "cancelled by "+w.site.User(reviewer), "between the order and its acceptance")
		assert.Empty(t, w.objection(byToken))

		typed.Comment(writer, "/cancel")
		w.pass(time.Second)
		typed.EditComment("/cancel\nIt breaks the migration.")
		assert.Contains(t, w.objection(byToken), "cancelled by "+w.site.User(writer))
	})
}

func TestAnOrderThatFailsHoldsUpNoOtherPullRequest(t *testing.T) {
	withForge(t, func(t *testing.T, w *forgeWorld) {
		head := w.commit("shared")
		stuck, other := w.propose(head), w.propose(head)
		w.open()
		first := func(c forgetest.Call) bool { return strings.HasSuffix(c.Path, "/1") }
		mend := w.site.Tap().Fail(forgetest.Fault{Topic: forgetest.ReadPull, Match: first, Status: http.StatusUnprocessableEntity})
		stuck.Comment(writer, "/land")
		w.pass(2 * pulls.RereadWindow)
		other.ForcePush(w.commit("new"))
		w.pass(pollInterval)
		other.Comment(writer, "/land")
		w.pass(pollInterval)
		assert.Contains(t, w.reply(other), "In the queue")
		require.Empty(t, stuck.State().Replies)
		mend()
		w.pass(pollInterval)
		assert.Contains(t, w.reply(stuck), "In the queue")
	})
}

func TestARefusalErasesNoEnding(t *testing.T) {
	withForge(t, func(t *testing.T, w *forgeWorld) {
		landed, rejected := w.propose(w.commit("landed")), w.propose(w.commit("rejected"))
		w.open()
		landed.Comment(writer, "/land")
		rejected.Comment(writer, "/land")
		w.pass(pollInterval)
		mend := w.site.Tap().Fail(forgetest.Fault{Topic: forgetest.EditComment, Status: http.StatusUnprocessableEntity})
		requests := w.list(false)
		w.move(requests[0], entity.Progress{Status: entity.Landed, Commit: w.trunk()})
		w.move(requests[1], entity.Progress{Status: entity.Rejected, Reason: "it failed"})
		landed.Comment(outsider, "/land")
		rejected.Comment(writer, "/land")
		rejected.Comment(writer, "/cancel")
		w.pass(2 * pollInterval)
		mend()
		w.pass(3 * pollInterval)

		assert.Contains(t, w.reply(landed), "**Landed**")
		assert.True(t, landed.State().Closed)
		assert.Equal(t, forge.Passed, w.status(landed))
		assert.Equal(t, forge.Failed, w.status(rejected))
		assert.Contains(t, w.reply(rejected), "took the order back")
	})
}

func TestAnEarlierHeadThatLandsHidesNoLaterOne(t *testing.T) {
	withForge(t, func(t *testing.T, w *forgeWorld) {
		pull := w.propose(w.commit("first"))
		w.open()
		pull.Comment(writer, "/land")
		w.pass(pollInterval)
		pull.ForcePush(w.commit("second"))
		w.pass(pollInterval)
		pull.Comment(writer, "/land")
		w.pass(pollInterval)
		requests := w.list(false)
		require.Len(t, requests, 2)
		for _, r := range requests {
			w.move(r, entity.Progress{Status: entity.Landed, Commit: w.trunk()})
			w.pass(pollInterval)
			assert.Contains(t, w.reply(pull), requests[1].ID.String())
		}
		assert.True(t, pull.State().Closed)
	})
}
