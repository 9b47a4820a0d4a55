package scenario

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestABuildWaitsForTheSlotThatAnotherQueuesStovepipeHolds(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{services: [][]string{}})
	other, held := gittest.NewRemote(t), w.newCheckpoint("suite")
	// Both have a parallel of 1, so that is the limit of the process.
	config := fmt.Sprintf(`listen: 127.0.0.1:0
queues:
  - {name: main, repo: %q, build: {command: "true", parallel: 1, timeout: 10s}}
  - {name: other, repo: %q, stovepipe: {command: %q, sandbox: {write: [%q]}}}
`, w.host.url, other.Dir, held.script("started"), w.open)
	require.NoError(t, os.WriteFile(w.config, []byte(config), 0o600))
	w.addProcess()
	suite := held.next()

	w.add("a")
	id := w.submit(&pb.LandRequest{Queue: "main", Changes: []string{"a"}})
	// The alarm comes when the build has waited for longer than its timeout.
	w.eventually("health raises an alarm", func() bool {
		said, _ := w.sq("health")
		return strings.Contains(said, "build 1 of main has waited")
	})
	assert.Contains(t, w.get(id).Reason, "build 1 is waiting for a free slot")
	suite.proceed()
	assert.EqualValues(t, 1, w.ends(id, entity.Landed).Build)
}
