package console

import (
	"context"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
)

const shownParked, lettersPerPage = 50, 25

type operationsData struct {
	Queues     []*pb.Queue
	Groups     []string
	Gates      []*pb.Gate
	Parked     []*pb.Parked
	MoreParked int
	Letters    *pb.ListDeadLettersResponse
	// Paged is set if earlier dead letters are on another page.
	Paged bool
}

func (c *console) operationsPage(ctx context.Context, at visit) (page, error) {
	queues, err := c.gateway.ListQueues(ctx, &pb.ListQueuesRequest{})
	if err != nil {
		return page{}, err
	}
	gates, err := c.gateway.ListGates(ctx, &pb.ListGatesRequest{})
	if err != nil {
		return page{}, err
	}
	token := at.query.Get("letters")
	letters, err := c.gateway.ListDeadLetters(ctx, &pb.ListDeadLettersRequest{PageSize: lettersPerPage, PageToken: token})
	if err != nil {
		return page{}, err
	}
	parked := gates.Parked[:min(len(gates.Parked), shownParked)]
	return page{Title: "Operations", template: "operations", Data: operationsData{
		Queues: queues.Queues, Groups: c.Groups, Gates: gates.Gates,
		Parked: parked, MoreParked: len(gates.Parked) - len(parked), Letters: letters, Paged: token != "",
	}}, nil
}
