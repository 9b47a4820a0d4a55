package submitqueue_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/runway"
)

// untilWaitsFor returns once the gateway says that a service has yet to be given the queue.
func (s *site) untilWaitsFor(id, service string) {
	s.t.Helper()
	until(s.t, id+" waits for the "+service, func() bool {
		r, err := s.gateway.Get(s.ctx, &pb.GetRequest{Id: id})
		require.NoError(s.t, err)
		require.False(s.t, entity.Status(r.Status).Terminal(), r.Reason)
		return strings.Contains(r.Reason, "the config of the "+service+" has no queue")
	})
}

func TestARequestWaitsForAnOrchestratorThatHasItsQueue(t *testing.T) {
	t.Parallel()
	for name, removedEarlier := range map[string]bool{"a new queue": false, "a queue that is added back": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, old, added := newSite(t), landsOn("old", "", "old"), landsOn("added", "", "main")
			s.queue = "added"
			if removedEarlier {
				s.restart(onBuilder, old, added)
				s.ends(s.land("first"), entity.Landed)
			}
			s.restart(onBuilder, old)
			_, s.gateway = onBuilder(s, old, added) // only its calls are used
			id := s.land("a")
			s.untilWaitsFor(id, "orchestrator")
			s.restart(onBuilder, old, added)
			s.ends(id, entity.Landed)
		})
	}
}

func TestARequestWaitsForARunwayThatHasItsQueue(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.restart(onEngine, landsOn("main", "", "main"))
	id, open := s.landUpTo("runway-mergeconflictcheck", "a")
	s.stop()
	open()
	behind, err := pipeline.Construct(runway.Deps{Storage: s.store, Queues: s.queues, Merger: extension.ByQueue[merger.Merger]{}}, runway.Stages)
	require.NoError(t, err)
	require.NoError(t, behind.Start(s.ctx))
	s.stop = func() { require.NoError(t, behind.Stop(s.ctx)) }
	t.Cleanup(s.stop)
	until(t, "the check has failed or waits", func() bool {
		stalls, err := s.queues.Stalled(s.ctx, "main")
		require.NoError(t, err)
		return len(stalls) > 0
	})
	s.untilWaitsFor(id, "runway")
	s.restart(onEngine, landsOn("main", "", "main"))
	s.ends(id, entity.Landed)
}
