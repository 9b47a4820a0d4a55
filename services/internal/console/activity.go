package console

import (
	"context"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

const actionsPerPage = 50

type activityData struct {
	*pb.ListActionsResponse
	// Paged is set if newer actions are on another page.
	Paged bool
}

// activityPage shows the record of who did what.
func (c *console) activityPage(ctx context.Context, at visit) (page, error) {
	token := at.query.Get("page")
	actions, err := c.gateway.ListActions(ctx, &pb.ListActionsRequest{PageSize: actionsPerPage, PageToken: token})
	return page{Title: "Activity", Data: activityData{actions, token != ""}, template: "activity"}, err
}

// IsOnRequest reports whether an action's subject is a request's id.
func (activityData) IsOnRequest(a *pb.Action) bool {
	id, err := entity.ParseRequestID(a.Subject)
	return err == nil && id.Queue != "" && id.Queue == a.Queue
}
