package landing

import (
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// A QueueLedger is the part of runway's record of copies that belongs to one queue, as a
// combiner reads it.
type QueueLedger struct {
	Store storage.Runway
	Queue string
}

// CopiesOf implements merger.Ledger.
func (l QueueLedger) CopiesOf(ctx context.Context, sources []entity.SHA) ([]entity.Copy, error) {
	return l.Store.CopiesOf(ctx, l.Queue, sources)
}

// CopiesIn implements merger.Ledger.
func (l QueueLedger) CopiesIn(ctx context.Context, landed []entity.SHA) ([]entity.Copy, error) {
	return l.Store.CopiesIn(ctx, l.Queue, landed)
}
