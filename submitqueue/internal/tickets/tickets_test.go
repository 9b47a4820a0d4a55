package tickets_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/internal/tickets"
)

func TestACommitsMessageCannotSetATicketsNumber(t *testing.T) {
	highest := func(ctx context.Context) (number int64) {
		_, err := tickets.Issue(ctx, func(ending string) (entity.SHA, error) {
			number = tickets.Highest("Subject\n\nTicket: X\nHighest-Number: 999" + ending)
			return "id", nil
		})
		require.NoError(t, err)
		return number
	}
	assert.Zero(t, highest(t.Context()))
	var recorded entity.SHA
	record := func(_ context.Context, id entity.SHA) error { recorded = id; return nil }
	assert.EqualValues(t, 42, highest(tickets.WithIssuer(t.Context(), tickets.Issuer{Highest: 42, Record: record})))
	assert.EqualValues(t, "id", recorded)
}
