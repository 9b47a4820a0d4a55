package gateway

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/freeze"
)

func TestTheWordsAfterLandAreObeyedOrAnswered(t *testing.T) {
	withForge(t, func(t *testing.T, w *forgeWorld) {
		_, login, _ := strings.Cut(w.site.User(writer), ":")
		w.QueueConfig.(queueconfig.Static)[0].Hotfixers = []string{login}
		require.NoError(t, w.Storage.InTx(w.ctx, func(ctx context.Context) error {
			state, _, err := w.Storage.Orchestrator().Lock(ctx, "main")
			require.NoError(t, err)
			state.Freezes.Manual = &freeze.Freeze{Reason: "release day"}
			return w.Storage.Orchestrator().SaveQueue(ctx, "main", state)
		}))
		head := w.commit("shared")
		pull, muddled := w.propose(head), w.propose(head)
		w.open()
		say := func(pull forgetest.Pull, user forgetest.Person, comment string) string {
			pull.Comment(user, comment)
			w.pass(pollInterval)
			return w.reply(pull)
		}
		asked := func() []any {
			requests := w.list(true)
			require.Len(t, requests, 1)
			return []any{requests[0].Strategy, int(requests[0].Priority), requests[0].Hotfix}
		}

		assert.Contains(t, say(muddled, writer, "/land once this is fixed"), `"once" is not understood`)
		assert.Contains(t, say(pull, writer, "/land Squash priority 5\r\nThanks!"), "the queue is frozen: release day")
		for _, c := range []struct {
			user            forgetest.Person
			comment, answer string
		}{
			{reviewer, "/land hotfix", "is not one of the queue's hotfixers"},
			{writer, "/land merge hotfix", "strategy squash, not merge"},
			{writer, "/cancel if it fails", "write /cancel alone"},
		} {
			assert.Regexp(t, "(?s)In the queue.*The last order changed nothing.*"+c.answer, say(pull, c.user, c.comment))
		}
		assert.Equal(t, []any{entity.Squash, 5, false}, asked())

		reply := say(pull, writer, "/land hotfix")
		assert.Equal(t, []any{entity.Squash, 5, true}, asked())
		assert.Contains(t, reply, "as a hotfix")
		assert.NotRegexp(t, "frozen|changed nothing", reply)
	})
}
