package exporter_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/services/internal/exporter"
	"github.com/submitqueue/submitqueue/submitqueue/metrics"
)

func TestASourceThatFailsIsAbsentAndCostsTheOthersNothing(t *testing.T) {
	for name, fail := range map[string]func(context.Context) error{
		"error": func(context.Context) error { return errors.New("the database is away") },
		"hang":  func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() },
		"panic": func(context.Context) error { panic("a bug") },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				e, err := exporter.New(zap.NewNop().Sugar())
				require.NoError(t, err)
				defer e.Close()
				e.Read(metrics.FromQueues, func(ctx context.Context) ([]metrics.Sample, error) {
					return []metrics.Sample{metrics.Active.Is(0, "main")}, fail(ctx)
				})
				e.Read(metrics.FromGates, func(context.Context) ([]metrics.Sample, error) {
					return []metrics.Sample{metrics.ClosedGates.Is(2)}, nil
				})
				metrics.Wait.In(e.Scope, "team/main").Record(1500 * time.Millisecond)

				answer := httptest.NewRecorder()
				e.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
				text := answer.Body.String()
				assert.NotContains(t, text, "sq_requests_active")
				assert.Contains(t, text, `sq_source_readable{source="queues"} 0`)
				assert.Contains(t, text, `sq_source_readable{source="gates"} 1`)
				assert.Contains(t, text, "sq_gates_closed 2")
				assert.Contains(t, text, `sq_request_wait_seconds_sum{queue="team/main"} 1.5`)
			})
		})
	}
}
