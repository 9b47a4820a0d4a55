package gateway

import (
	"fmt"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

// noteGaps reports each restore, and the commits of its gap. No evidence can be had for those,
// and git does not show which of them came from outside, so they count as neither.
func (a *audit) noteGaps(restores []storage.Restore) {
	for _, r := range restores {
		text := fmt.Sprintf("the database was restored at %s", r.At.UTC().Format(time.RFC3339))
		if r.From != r.To {
			text += fmt.Sprintf(", and has no record of how trunk got from %s to %s", r.From.Short(), r.To.Short())
		}
		a.report.Gaps = append(a.report.Gaps, &pb.AuditNote{Text: text})
		newest, found := a.index[r.To]
		for i := newest; found && i < len(a.history) && a.history[i].ID != r.From && !a.accounted[i]; i++ {
			c := a.history[i]
			a.accounted[i] = true
			a.report.Gaps = append(a.report.Gaps, &pb.AuditNote{Commit: string(c.ID), Text: wire.Text(c.Author + ": " + c.Subject)})
		}
	}
}
