package gateway

import (
	"context"
	"net/http"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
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

func (s *server) startListening(ctx context.Context) error {
	return s.pullHandler().StartListening(ctx)
}

func (s *server) serveWebhook(w http.ResponseWriter, r *http.Request) {
	s.pullHandler().ServeWebhook(w, r)
}
