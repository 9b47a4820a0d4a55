package gateway_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/inmemory"
)

func TestHealthNamesATopicThatNothingConsumes(t *testing.T) {
	t.Parallel()
	ctx, queues := t.Context(), inmemory.NewQueues()
	t.Cleanup(func() { queues.Close() })
	gateway, _ := deploy(t, queues, func(context.Context, consumer.Delivery) error { return nil },
		pipeline.TopicNames(map[consumer.TopicKey]string{"audit": "renamed"}))

	withoutTheNames := pipeline.NewPublisher(pipeline.Runtime{Service: "host", Queues: queues})
	require.NoError(t, withoutTheNames.Publish(ctx, consumer.Message{Topic: "audit", Partition: "main"}))
	_, err := queues.Database().Exec(ctx, "UPDATE mq_lanes SET due_at = due_at - 60000000") // a minute passes
	require.NoError(t, err)

	health, err := gateway.Health(ctx, &pb.HealthRequest{})
	require.NoError(t, err)
	backlog := health.Checks[slices.IndexFunc(health.Checks, func(c *pb.Check) bool { return c.Name == "backlog" })]
	assert.NotEqual(t, "ok", backlog.Verdict)
	assert.Contains(t, backlog.Reason, `no stage consumes the topic "audit"`)
}
