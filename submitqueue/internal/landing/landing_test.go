package landing

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
)

type copies []entity.Copy

func (c copies) CopiesIn(context.Context, string, []entity.SHA) ([]entity.Copy, error) { return c, nil }

func TestACommitThatChangedNothingClaimsNoNeighbour(t *testing.T) {
	line := []sourcecontrol.Commit{{ID: "d", ByQueue: true}, {ID: "c", ByQueue: true}, {ID: "b", ByQueue: true}, {ID: "outside"}, {ID: "a"}}
	requests, err := Requests(t.Context(), copies{
		{Source: "a", Landed: "a", Request: 1},
		{Source: "empty", Landed: "outside", Request: 3},
		{Source: "b0", Landed: "b", Request: 3},
		{Source: "empty too", Landed: "b", Request: 2},
		{Source: "c0", Landed: "c", Request: 2},
		{Source: "d0", Landed: "d", Request: 2},
	}, "main", line)
	require.NoError(t, err)
	assert.Equal(t, []int64{2, 2, 3, 0, 1}, requests)
}

func TestACommitOfAnEarlierCommitterIsStillItsRequests(t *testing.T) {
	requests, err := Requests(t.Context(), copies{{Source: "a0", Landed: "a", Request: 1, Added: true}}, "main", []sourcecontrol.Commit{{ID: "a"}})
	require.NoError(t, err)
	assert.Equal(t, []int64{1}, requests)
}
