package gateway

import (
	"context"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/internal/pulls"
)

// pullHandler returns the handler of pull requests. It submits and cancels through
// the same code as the RPCs.
func (s *server) pullHandler() pulls.Handler {
	return pulls.Handler{
		Storage: s.Storage, Requests: s.requests, QueueConfig: s.QueueConfig, Forges: s.Forge, Publisher: s.publisher,
		Submit: func(ctx context.Context, submission entity.Submission) error {
			_, err := s.submit(ctx, submission, idempotency{})
			return err
		},
		Cancel: func(ctx context.Context, id entity.RequestID, by string) (bool, error) {
			answer, err := s.Cancel(ctx, &pb.CancelRequest{Id: id.String(), Actor: by})
			return answer.GetVerdict() == verdictPending, err
		},
	}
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
