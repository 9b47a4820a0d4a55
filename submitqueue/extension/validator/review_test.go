package validator_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
)

// covers is a validator that applies its rules to one change, and finds nothing wrong.
type covers entity.Change

func (c covers) Validate(_ context.Context, check validator.Check) ([]validator.Objection, error) {
	check.Covers(entity.Change(c))
	return nil, nil
}

func TestAChangeThatNeedsReviewIsRefusedUnlessAValidatorCoversIt(t *testing.T) {
	var request entity.Submission
	for _, uri := range []string{"github://h/o/r/pull/1/a", "github://h/o/r/pull/2/a", "phab://h/D1/1", "acme+review://h/1", "git:///b/a", "acme://h/1"} {
		request.Changes = append(request.Changes, entity.Change{URI: uri})
	}
	objections, err := validator.RequireReview(t.Context(), validator.All{covers(request.Changes[0])}, validator.Check{Requests: []entity.Submission{request}})
	require.NoError(t, err)
	var refused []entity.Change
	for _, o := range objections {
		refused = append(refused, o.Change)
	}
	assert.Equal(t, request.Changes[1:4], refused)
}
