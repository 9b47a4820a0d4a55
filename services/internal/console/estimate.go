package console

import (
	"context"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// An estimate is when a request should land, or else why that is not known.
type estimate struct {
	At      time.Time
	Unknown string
}

func estimateOf(e *pb.Explanation) estimate {
	if e.ExpectedAt == nil {
		return estimate{Unknown: e.NoEstimate}
	}
	return estimate{At: e.ExpectedAt.AsTime()}
}

// estimateAll gives each row its estimate. Only the gateway knows whether a pause, a gate
// or an outage is blocking the queue. That applies to every planned request, so the gateway
// is asked about one, and the other estimates are worked out from the plan.
func (c *console) estimateAll(ctx context.Context, queue queueconfig.Queue, plan *planner.State, rows []row) error {
	asked, blocked := false, false
	for i, r := range rows {
		why, planned := plan.Explain(planner.ChangeID(r.ID.Number), queue.Input(time.Now(), blocked))
		switch {
		case !planned:
			rows[i].Estimate = estimate{Unknown: string(planner.NotPlanned)}
		case !asked:
			explained, err := c.gateway.Explain(ctx, &pb.ExplainRequest{Id: r.ID.String()})
			if err != nil {
				return err
			}
			rows[i].Estimate = estimateOf(explained)
			blocked = explained.NoEstimate == string(planner.QueueHeld)
			// If this request has just left the plan, the gateway is asked about the next.
			status := entity.Status(explained.Request.Status)
			asked = status == entity.Queued || status == entity.Building
		case why.NoEstimate != "":
			rows[i].Estimate = estimate{Unknown: string(why.NoEstimate)}
		default:
			rows[i].Estimate = estimate{At: why.ETA}
		}
	}
	return nil
}
