package promises

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
)

// Gateway is the part of [pb.GatewayClient] that a check calls.
type Gateway interface {
	List(context.Context, *pb.ListRequest, ...grpc.CallOption) (*pb.ListResponse, error)
	History(context.Context, *pb.HistoryRequest, ...grpc.CallOption) (*pb.HistoryResponse, error)
	Explain(context.Context, *pb.ExplainRequest, ...grpc.CallOption) (*pb.Explanation, error)
	ListBuilds(context.Context, *pb.ListBuildsRequest, ...grpc.CallOption) (*pb.ListBuildsResponse, error)
	Audit(context.Context, *pb.AuditRequest, ...grpc.CallOption) (*pb.AuditResponse, error)
	ListDeadLetters(context.Context, *pb.ListDeadLettersRequest, ...grpc.CallOption) (*pb.ListDeadLettersResponse, error)
}

// InProcess lets a check call a gateway that has no port.
func InProcess(server pb.GatewayServer) Gateway { return direct{server} }

type direct struct{ server pb.GatewayServer }

func (d direct) List(ctx context.Context, call *pb.ListRequest, _ ...grpc.CallOption) (*pb.ListResponse, error) {
	return d.server.List(ctx, call)
}

func (d direct) History(ctx context.Context, call *pb.HistoryRequest, _ ...grpc.CallOption) (*pb.HistoryResponse, error) {
	return d.server.History(ctx, call)
}

func (d direct) Explain(ctx context.Context, call *pb.ExplainRequest, _ ...grpc.CallOption) (*pb.Explanation, error) {
	return d.server.Explain(ctx, call)
}

func (d direct) ListBuilds(ctx context.Context, call *pb.ListBuildsRequest, _ ...grpc.CallOption) (*pb.ListBuildsResponse, error) {
	return d.server.ListBuilds(ctx, call)
}

func (d direct) Audit(ctx context.Context, call *pb.AuditRequest, _ ...grpc.CallOption) (*pb.AuditResponse, error) {
	return d.server.Audit(ctx, call)
}

func (d direct) ListDeadLetters(ctx context.Context, call *pb.ListDeadLettersRequest, _ ...grpc.CallOption) (*pb.ListDeadLettersResponse, error) {
	return d.server.ListDeadLetters(ctx, call)
}

// Await returns once every request of the queue has ended. It sits out failed calls.
// If ctx ends first, the error says what it was still waiting for.
func Await(ctx context.Context, gateway Gateway, queue string) error {
	var obstacle error
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		switch active, err := gateway.List(ctx, &pb.ListRequest{Queue: queue, PageSize: 1}); {
		case err == nil && len(active.Requests) == 0:
			return nil
		case err == nil:
			r := active.Requests[0]
			obstacle = fmt.Errorf("%s is still %s: %s", r.Id, r.Status, r.Reason)
		case obstacle == nil || ctx.Err() == nil:
			obstacle = err
		}
		select {
		case <-ctx.Done():
			return obstacle
		case <-time.After(pause):
		}
	}
}

// testimony is what the queue says of itself.
type testimony struct {
	requests []request
	// requestsOf has the ids of the requests that each build applied.
	requestsOf  map[int64][]string
	audit       *pb.AuditResponse
	deadLetters []*pb.DeadLetter
}

type request struct {
	*pb.Request
	events      []*pb.Event
	explanation *pb.Explanation
}

func question(ctx context.Context, gateway Gateway, queue string) (*testimony, error) {
	t := &testimony{requestsOf: map[int64][]string{}}
	for call := (&pb.ListRequest{Queue: queue, All: true, PageSize: 1000}); ; {
		page, err := gateway.List(ctx, call)
		if err != nil {
			return nil, err
		}
		for _, r := range page.Requests {
			history, err := gateway.History(ctx, &pb.HistoryRequest{Id: r.Id})
			if err != nil {
				return nil, fmt.Errorf("the history of %s: %w", r.Id, err)
			}
			explanation, err := gateway.Explain(ctx, &pb.ExplainRequest{Id: r.Id})
			if err != nil {
				return nil, fmt.Errorf("explain %s: %w", r.Id, err)
			}
			t.requests = append(t.requests, request{r, history.Events, explanation})
		}
		if call.PageToken = page.NextPageToken; call.PageToken == "" {
			break
		}
	}
	for call := (&pb.ListBuildsRequest{Queue: queue, PageSize: 1000}); ; {
		page, err := gateway.ListBuilds(ctx, call)
		if err != nil {
			return nil, err
		}
		for _, b := range page.Builds {
			t.requestsOf[b.Number] = b.Requests
		}
		if call.PageToken = page.NextPageToken; call.PageToken == "" {
			break
		}
	}
	dead, err := gateway.ListDeadLetters(ctx, &pb.ListDeadLettersRequest{})
	if err != nil {
		return nil, err
	}
	t.deadLetters = dead.DeadLetters
	t.audit, err = gateway.Audit(ctx, &pb.AuditRequest{Queue: queue})
	return t, err
}
