package gateway

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

func TestOrdersOnAPullRequestAreRecorded(t *testing.T) {
	withGitHub(t, func(t *testing.T, w *forgeWorld, _ *githubtest.Repo) {
		pull := w.propose(w.commit("topic"))
		w.open()
		pull.Comment(writer, "/land")
		w.pass(pollInterval)
		require.Len(t, w.list(false), 1)
		r := w.list(false)[0]
		assert.False(t, access.Caller{Name: string(writer), Grants: []access.Grant{{Role: access.Submit}}}.Controls("main", r.Owner))

		// With no orchestrator the cancel stays pending, and so is given again.
		for range 2 {
			pending, err := w.pullHandler().Cancel(w.ctx, r.ID, string(reviewer))
			require.NoError(t, err)
			require.True(t, pending)
		}
		actions, err := w.requests.Actions(w.ctx, storage.ActionQuery{Limit: 9})
		require.NoError(t, err)
		var record []string
		for _, a := range actions {
			record = append(record, fmt.Sprintf("%s %s by %s on a %s", a.Kind, a.Subject, a.By, a.Via))
		}
		assert.Equal(t, []string{"cancel main/1 by " + string(reviewer) + " on a pull request"}, record)
	})
}
