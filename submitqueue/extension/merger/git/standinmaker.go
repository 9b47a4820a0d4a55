package git

import (
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// StandIn implements [merger.StandInMaker]. It makes the commit that [Merger.Candidate]
// makes when StandIns is set.
func (m *Merger) StandIn(ctx context.Context, build entity.BuildID, base, tip entity.SHA) (entity.SHA, error) {
	return (&Merger{StandIns: true, repo: m.repo}).Candidate(ctx, build, base, tip)
}
