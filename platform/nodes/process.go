package nodes

import (
	"context"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/platform/lifecycle"
)

// deadAfter is how long a process must have been silent to be taken for dead. It is longer
// than [Lifetime], because a caller that asks can afford to wait, and cannot afford to be wrong.
const deadAfter = time.Minute + heartbeat

// A Process is one life of a node, from a start to the stop or the death that follows.
type Process struct {
	Node      string
	StartedAt time.Time
}

type contextKey struct{}

// Context returns a context whose work runs on the node.
func (n *Node) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, contextKey{}, n)
}

// Self returns the process that ctx runs in, or the zero Process if ctx is on no node.
func Self(ctx context.Context) Process {
	n, ok := ctx.Value(contextKey{}).(*Node)
	if !ok {
		return Process{}
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return Process{Node: n.report.ID, StartedAt: n.report.StartedAt}
}

// Died reports whether a process that was last known to be at work has died. It tells a crash
// from a process that was only suspended, or cut off from the database.
//
// It waits until the process writes a heartbeat, its node starts again, or it has been silent
// for over a minute. A process that the registry of ctx's node does not have counts as dead.
func Died(ctx context.Context, p Process) (bool, error) {
	n, ok := ctx.Value(contextKey{}).(*Node)
	if !ok || n.db == nil {
		return true, nil
	}
	var lastHeard time.Time
	// After an outage of the database every process has been silent, so each gets time to write.
	for earliest := time.Now().Add(Lifetime); ; {
		entries, err := List(ctx, n.db)
		if err != nil {
			return false, err
		}
		i := slices.IndexFunc(entries, func(e Entry) bool { return e.ID == p.Node && e.StartedAt.Equal(p.StartedAt) })
		if i < 0 {
			return true, nil
		}
		switch e := entries[i]; {
		case e.Phase == Stopped, !lastHeard.IsZero() && e.HeartbeatAt.After(lastHeard):
			return false, nil
		case e.Silence >= deadAfter && !time.Now().Before(earliest):
			return true, nil
		default:
			lastHeard = e.HeartbeatAt
		}
		if err := lifecycle.Sleep(ctx, retry/4); err != nil {
			return false, err
		}
	}
}
