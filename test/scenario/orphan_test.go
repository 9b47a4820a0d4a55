package scenario

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// adoptOrphans makes the clean-up wait for whatever the servers have started. A git
// outlives the kill -9 of its server, and would write while its directory is removed.
func (w *world) adoptOrphans() {
	end, inherited, err := os.Pipe()
	require.NoError(w.t, err)
	w.inherited = inherited
	w.t.Cleanup(func() {
		defer end.Close()
		inherited.Close()
		require.NoError(w.t, end.SetReadDeadline(time.Now().Add(patience)))
		_, err := io.Copy(io.Discard, end) // nothing is written to it
		assert.NoError(w.t, err, "something that a server started is still running")
		for _, c := range w.checkpoints {
			c.close()
		}
	})
}

func TestAWorldOutlastsThePushOfItsServer(t *testing.T) {
	t.Parallel()
	// Behind a path, the hook is the server's orphan. Behind a URL, it is the host's child.
	for name, byPath := range map[string]bool{"by path": true, "by URL": false} {
		lastWords := filepath.Join(t.TempDir(), "last-words")
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, setup{byPath: byPath})
			pushes := w.holdPushes("pre-receive")
			w.add("a")
			w.land("a")
			// The hook waits for the clean-up's order, and is then slow to leave.
			pushes.next().order(fmt.Sprintf("read -r order <&8; sleep 0.5; touch '%s'; exit 1", lastWords))
		})
		assert.FileExists(t, lastWords, name)
	}
}
