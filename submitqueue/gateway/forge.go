package gateway

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/internal/pulls"
)

// pullHandler returns the handler of pull requests. It submits and cancels through
// the same code as the RPCs.
func (s *server) pullHandler() pulls.Handler {
	return pulls.Handler{
		Storage: s.Storage, Requests: s.requests, QueueConfig: s.QueueConfig, Forges: s.Forge, Publisher: s.publisher,
		Submit: func(ctx context.Context, submission entity.Submission, named pulls.Options) error {
			call := &pb.LandRequest{Strategy: string(named.Strategy), Priority: submission.Priority, PriorityGiven: named.Priority != nil}
			if named.Hotfix {
				call.Hotfix = new(true)
			}
			_, err := s.submit(byPullRequest(ctx), submission, idempotency{call: call})
			if refusal := status.Convert(err); refusal.Code() == codes.FailedPrecondition {
				return entity.Errorf(pulls.ErrOptions, "%s", refusal.Message())
			}
			return err
		},
		Cancel: func(ctx context.Context, id entity.RequestID, by string) (bool, error) {
			answer, err := s.Cancel(byPullRequest(ctx), &pb.CancelRequest{Id: id.String(), Actor: by})
			return answer.GetVerdict() == verdictPending, err
		},
	}
}

// byPullRequest marks a call as an order on a pull request. The forge's own permissions have admitted it.
func byPullRequest(ctx context.Context) context.Context {
	return access.WithCaller(ctx, access.Trusted("", access.PullRequest), access.None)
}

func (d Deps) listen(ctx context.Context, in consumer.Delivery, _ *pb.Nudge) error {
	return newServer(d, in.Publisher).pullHandler().Listen(ctx, in)
}

func (d Deps) report(ctx context.Context, in consumer.Delivery, _ *pb.Nudge) error {
	return newServer(d, in.Publisher).pullHandler().Report(ctx, in)
}

// startListening is the job that starts the polling of the forges.
func startListening(d Deps, opts ...pipeline.Option) lifecycle.Component {
	return lifecycle.OnStart(newServer(d, pipeline.NewPublisher(d, opts...)).pullHandler().StartListening)
}
