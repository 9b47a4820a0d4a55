// Package landing says which request put each commit on trunk.
package landing

import (
	"context"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

// A Ledger has runway's record of copies, which is written before each push.
type Ledger interface {
	CopiesIn(ctx context.Context, queue string, landed []entity.SHA) ([]entity.Copy, error)
}

// Requests returns, for each commit of a first-parent line that starts with the
// newest, the number of the request that landed it, or 0.
func Requests(ctx context.Context, ledger Ledger, queue string, line []sourcecontrol.Commit) ([]int64, error) {
	copies, err := ledger.CopiesIn(ctx, queue, wire.Map(line, func(c sourcecontrol.Commit) entity.SHA { return c.ID }))
	if err != nil {
		return nil, err
	}
	carried := map[entity.SHA][]entity.Copy{}
	for _, c := range copies {
		carried[c.Landed] = append(carried[c.Landed], c)
	}
	// A submitted commit that changed nothing is tied to the one that it would have
	// followed, which may be an earlier request's or come from outside the queue.
	requests := make([]int64, len(line))
	var child int64
	for i, commit := range line {
		var claims []int64
		for _, c := range carried[commit.ID] {
			if c.Request != 0 && (c.Added || commit.ByQueue || c.Source == c.Landed) {
				claims = append(claims, c.Request)
			}
		}
		if others := slices.DeleteFunc(slices.Clone(claims), func(r int64) bool { return r == child }); len(others) > 0 {
			claims = others
		}
		if len(claims) > 0 {
			requests[i] = slices.Min(claims)
		}
		child = requests[i]
	}
	return requests, nil
}
