package nodes

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/disk"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/version"
)

const (
	heartbeat = 5 * time.Second
	// Lifetime is how long after its last heartbeat a node counts as live.
	Lifetime = 3 * heartbeat
	// databaseTimeout bounds each use of the database, so that a node starts and stops without one.
	databaseTimeout = 2 * time.Second
	// retry is the pause after a heartbeat that failed.
	retry = time.Second

	// These are how long the registry keeps a node. One that did not stop cleanly may only
	// have lost the database, so it is kept longer.
	keepStopped = time.Hour
	keepSilent  = 24 * time.Hour
)

// A Node keeps one process in the registry.
type Node struct {
	db  *database.DB
	log *zap.SugaredLogger
	// writing keeps an older phase from overwriting a newer one.
	writing sync.Mutex

	mu       sync.Mutex
	report   Report
	services []func() Service
	dirs     []string
	failing  bool
}

// New returns a node that registers in db once it is run.
func New(db *database.DB, id Identity, log *zap.SugaredLogger) *Node {
	machine, _ := os.Hostname() // a nameless machine is still told apart by the rest of the id
	id.ID = cmp.Or(id.ID, fmt.Sprintf("%.200s-%.8s", machine, strings.ToLower(rand.Text())))
	return &Node{db: db, log: log, report: Report{
		Identity: id, Machine: machine, Version: version.String(), Phase: Starting, StartedAt: time.Now().UTC(),
	}}
}

// Add adds a service to the node. The node calls describe for each report.
func (n *Node) Add(describe func() Service) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.services = append(n.services, describe)
}

// WritesTo has the node report the room on the disks that hold those directories.
func (n *Node) WritesTo(dirs ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.dirs = append(n.dirs, dirs...)
}

// Report returns the node's present report. It needs no database.
func (n *Node) Report() Report {
	n.mu.Lock()
	defer n.mu.Unlock()
	report := n.report
	for _, describe := range n.services {
		report.Services = append(report.Services, describe())
	}
	for _, dir := range n.dirs {
		if room := disk.Measure(dir); room.Bytes.Total > 0 {
			report.Disks = append(report.Disks, room)
		}
	}
	return report
}

// SetConfig has the node report that digest of its config from now on.
func (n *Node) SetConfig(digest string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.report.Config = digest
}

// Run returns a component that runs work, and keeps the node's phase and heartbeat
// in the registry meanwhile. A registry that is out of reach stops nothing.
func (n *Node) Run(work lifecycle.Component) lifecycle.Component {
	return lifecycle.NewGroup(
		transition{n, Starting, Stopped}, lifecycle.Loop(n.keepBeating, nil), work, transition{n, Serving, Draining})
}

// A transition enters one phase when it starts and another when it stops.
type transition struct {
	node        *Node
	start, stop Phase
}

func (t transition) Start(ctx context.Context) error { t.node.enter(ctx, t.start); return nil }
func (t transition) Stop(ctx context.Context) error  { t.node.enter(ctx, t.stop); return nil }

func (n *Node) enter(ctx context.Context, phase Phase) {
	n.mu.Lock()
	if n.report.Phase == Stopped {
		n.report.StartedAt = time.Now().UTC()
	}
	n.report.Phase = phase
	failing := n.failing
	n.mu.Unlock()
	// While heartbeats fail, keepBeating retries them, and waiting here would only slow
	// the start or the stop. Nothing would retry the last one.
	if !failing || phase == Stopped {
		n.beat(ctx)
	}
}

func (n *Node) keepBeating(ctx context.Context) {
	pruned, last := false, time.Now()
	for tick := time.Tick(retry); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-tick:
			n.mu.Lock()
			failing := n.failing
			n.mu.Unlock()
			if !failing && now.Sub(last) < heartbeat-retry/2 {
				continue
			}
			if last = now; n.beat(ctx) && !pruned {
				pruned = n.prune(ctx) == nil
			}
		}
	}
}

// beat writes the node's report, and says whether it could.
func (n *Node) beat(ctx context.Context) bool {
	n.writing.Lock()
	defer n.writing.Unlock()
	err := n.write(ctx)
	if ctx.Err() != nil {
		return false
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if err != nil && !n.failing {
		n.log.Warnw("cannot write this node's heartbeat; retrying", "error", err)
	}
	n.failing = err != nil
	return err == nil
}

func (n *Node) write(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, databaseTimeout)
	defer cancel()
	report := n.Report()
	text, err := json.Marshal(report)
	if err != nil {
		return err
	}
	now := n.db.NowMicros()
	_, err = n.db.Exec(ctx, "INSERT INTO consumer_nodes (node, heartbeat_at, report) VALUES (?, "+now+", ?)"+
		n.db.Upsert([]string{"node"}, "heartbeat_at = "+now+", report = ?"), report.ID, text, text)
	return err
}

// prune forgets the nodes that are long gone, except one that holds the only
// record of a topic. Nodes are added only by starting, so once for each start is enough.
func (n *Node) prune(ctx context.Context) error {
	entries, err := List(ctx, n.db)
	if err != nil {
		return err
	}
	known := map[string]bool{}
	for _, e := range entries {
		before := len(known)
		for _, s := range e.Services {
			for _, t := range s.Topics {
				known[t.Name] = true
			}
		}
		if gone := e.Silence > keepSilent || e.Phase == Stopped && e.Silence > keepStopped; !gone || len(known) > before {
			continue
		}
		if _, err := n.db.Exec(ctx, "DELETE FROM consumer_nodes WHERE node = ? AND heartbeat_at = ?", e.ID, e.HeartbeatAt.UnixMicro()); err != nil {
			return err
		}
	}
	return nil
}
