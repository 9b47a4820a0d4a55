package gateway

import (
	"context"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/services/internal/exporter"
	"github.com/submitqueue/submitqueue/submitqueue/metrics"
)

// exportHealth calls the same RPCs as sq health and the console, so that an alert
// cannot disagree with them.
func exportHealth(exported *exporter.Exporter, rpcs pb.GatewayServer) {
	exported.Read(metrics.FromHealth, func(ctx context.Context) ([]metrics.Sample, error) {
		health, err := rpcs.Health(ctx, &pb.HealthRequest{})
		return healthSamples(health), err
	})
	exported.Read(metrics.FromGates, func(ctx context.Context) ([]metrics.Sample, error) {
		list, err := rpcs.ListGates(ctx, &pb.ListGatesRequest{})
		return []metrics.Sample{metrics.ClosedGates.Is(float64(len(list.GetGates())))}, err
	})
}

func healthSamples(health *pb.HealthResponse) (samples []metrics.Sample) {
	for _, check := range health.GetChecks() {
		verdict := check.Verdict
		if check.Follows != "" {
			verdict = "follows"
		}
		samples = append(samples, metrics.Check.IsOneOf(verdict, check.Name)...)
	}
	for _, s := range health.GetStages() {
		for state, count := range map[string]int32{"due": s.Due, "in_flight": s.InFlight, "held": s.Held, "retrying": s.Retrying, "parked": s.Parked} {
			samples = append(samples, metrics.Messages.Is(float64(count), s.Group, s.Topic, state))
		}
		samples = append(samples,
			metrics.OldestDue.Is(s.OldestDueSeconds, s.Group, s.Topic),
			metrics.DeadLetters.Is(float64(s.DeadLetters), s.Group, s.Topic),
		)
	}
	return samples
}
