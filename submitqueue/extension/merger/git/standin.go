package git

import (
	"context"
	"fmt"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Candidate implements [merger.Merger].
//
// A stand-in is one commit on base with tip's tree. It is for a CI that starts
// on a push and reports by commit: no pull request or earlier build has results
// on it, and none of the requests' messages can tell the CI to skip it.
func (m *Merger) Candidate(ctx context.Context, build entity.BuildID, base, tip entity.SHA) (entity.SHA, error) {
	if !m.StandIns {
		return tip, nil
	}
	return m.StandIn(ctx, build, base, tip)
}

// StandIn implements [merger.StandInMaker].
func (m *Merger) StandIn(ctx context.Context, build entity.BuildID, base, tip entity.SHA) (entity.SHA, error) {
	return m.repo.StandIn(ctx, base, tip, fmt.Sprintf("Build %d of queue %s.", build.Number, build.Queue))
}
