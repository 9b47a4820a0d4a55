// Package nodes is the registry of a deployment's processes: where each is, what
// it runs, and when it was last heard from.
//
// Services are configured one by one, so no process can tell from its own
// settings which stages exist or which gates they obey. A pipeline therefore
// registers itself. The table belongs to sqlqueue's schema.
package nodes

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/disk"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/upstream"
)

// A Phase is how far through its life a node is.
type Phase string

// The phases, in order.
const (
	Starting Phase = "starting"
	Serving  Phase = "serving"
	Draining Phase = "draining"
	Stopped  Phase = "stopped"
)

// PeerProtocol is offered in the TLS handshake by a node that calls another. It asks for the
// certificate that the other registered, which may since have been renewed.
const PeerProtocol = "sq-node"

// Identity says who a node is and how to ask it.
type Identity struct {
	// ID should survive a restart, so that a node replaces its former self. If it
	// is empty, the node makes one up.
	ID string `json:"id"`
	// Address is the host and port at which it answers for itself. A node without
	// one is known by its heartbeat alone.
	Address string `json:"address,omitempty"`
	// Key authenticates a call from another node, so only readers of the registry can make one.
	Key string `json:"key,omitempty"`
	// Certificate is the SHA-256 digest of the one that it presents, if it uses TLS.
	Certificate []byte `json:"certificate,omitempty"`
	// GateDir is the directory of its file gates, if it has any.
	GateDir string `json:"gate_dir,omitempty"`
}

// A Report is what a node says of itself.
type Report struct {
	Identity
	Machine   string    `json:"machine"`
	Version   string    `json:"version"`
	Phase     Phase     `json:"phase"`
	StartedAt time.Time `json:"started_at"`
	Services  []Service `json:"services"`
	// Disks are those that it writes to.
	Disks []disk.Room `json:"disks,omitempty"`
	// Config is a digest of the config that it runs, if it has one.
	Config string `json:"config,omitempty"`
}

// A Service is one pipeline of a node.
type Service struct {
	Name   string  `json:"name"`
	Gates  string  `json:"gates"` // the name of the backend that it obeys
	Topics []Topic `json:"topics"`
	// Upstreams are the outside services that its stages have called.
	Upstreams []upstream.Report `json:"upstreams,omitempty"`
}

// A Role is the part that a topic plays in a pipeline.
type Role string

// The roles.
const (
	Stage      Role = "stage"
	Reconciler Role = "reconciler"
	Outbox     Role = "outbox"
)

// A Topic is one that a service consumes.
type Topic struct {
	Name     string        `json:"name"` // as stored
	Group    string        `json:"group"`
	Role     Role          `json:"role"`
	Coalesce bool          `json:"coalesce,omitempty"`
	Load     consumer.Load `json:"load"`
}

// Service returns the service of that name, if the node runs it.
func (r Report) Service(name string) (Service, bool) {
	i := slices.IndexFunc(r.Services, func(s Service) bool { return s.Name == name })
	if i < 0 {
		return Service{}, false
	}
	return r.Services[i], true
}

// An Entry is a node's last report.
type Entry struct {
	Report
	HeartbeatAt time.Time
	// Silence is the heartbeat's age when the registry was read, on the database's clock.
	Silence time.Duration
}

// Live reports whether the node has not stopped, and its heartbeat is on time.
func (e Entry) Live() bool { return e.Phase != Stopped && e.Silence < Lifetime }

// List returns every node in the registry, the one last heard from first. It writes only if
// it finds that the database's clock has been set back.
func List(ctx context.Context, db *database.DB) ([]Entry, error) {
	var now int64
	entries, err := database.Select(ctx, db, func(rows *sql.Rows) (e Entry, err error) {
		var id string
		var at int64
		var report []byte
		if err := rows.Scan(&id, &at, &now, &report); err != nil {
			return e, err
		}
		if err := json.Unmarshal(report, &e.Report); err != nil {
			return e, fmt.Errorf("the record of node %q in consumer_nodes is damaged (%w); delete that row", id, err)
		}
		e.HeartbeatAt, e.Silence = time.UnixMicro(at).UTC(), time.Duration(max(now-at, 0))*time.Microsecond
		return e, nil
	}, "SELECT node, heartbeat_at, "+db.NowMicros()+", report FROM consumer_nodes ORDER BY heartbeat_at DESC, node")
	if err == nil && len(entries) > 0 && entries[0].HeartbeatAt.Sub(time.UnixMicro(now)) > clockSlack {
		backdate(ctx, db, entries, time.UnixMicro(now))
	}
	return entries, err
}

// Running returns the live nodes, for a caller that must not act beside any. When the database
// has just come back from an outage, a node that still runs is as silent as one that was killed.
// So before it answers that there are none, it gives silent nodes the time to write a heartbeat.
func Running(ctx context.Context, db *database.DB) ([]Entry, error) {
	for deadline := time.Now().Add(heartbeat + retry); ; {
		entries, err := List(ctx, db)
		if err != nil {
			return nil, err
		}
		mayReturn := slices.ContainsFunc(entries, func(e Entry) bool { return e.Phase != Stopped && e.Silence < keepSilent })
		live := slices.DeleteFunc(entries, func(e Entry) bool { return !e.Live() })
		if len(live) > 0 || !mayReturn || time.Now().After(deadline) {
			return live, nil
		}
		if err := lifecycle.Sleep(ctx, retry/4); err != nil {
			return nil, err
		}
	}
}

// clockSlack allows for a heartbeat that is written after a query has read the clock.
const clockSlack = time.Second

// backdate moves the heartbeats that lie in the future back, all by the same amount,
// so that the latest is now. Otherwise a dead node would count as live until the clock
// had caught up. The entries are in the order of [List], before and after.
func backdate(ctx context.Context, db *database.DB, entries []Entry, now time.Time) {
	ctx, cancel := context.WithTimeout(ctx, databaseTimeout)
	defer cancel()
	ahead := entries[0].HeartbeatAt.Sub(now)
	for i, e := range entries {
		if !e.HeartbeatAt.After(now) {
			break
		}
		at := e.HeartbeatAt.Add(-ahead)
		entries[i].HeartbeatAt, entries[i].Silence = at, now.Sub(at)
		// If this fails, the list is still of use, and the next reader tries again.
		_, _ = db.Exec(ctx, "UPDATE consumer_nodes SET heartbeat_at = ? WHERE node = ? AND heartbeat_at = ?", at.UnixMicro(), e.ID, e.HeartbeatAt.UnixMicro())
	}
	slices.SortStableFunc(entries, func(a, b Entry) int { return b.HeartbeatAt.Compare(a.HeartbeatAt) })
}

// Current returns a service as each of its live nodes runs it. If none is live it
// returns the latest report of it, or nothing if it has never run. The entries
// must be in the order of [List].
func Current(entries []Entry, service string) []Service {
	var live, last []Service
	for _, e := range entries {
		switch s, runs := e.Service(service); {
		case runs && e.Live():
			live = append(live, s)
		case runs && last == nil:
			last = []Service{s}
		}
	}
	if live == nil {
		return last
	}
	return live
}

// A Consumed topic is one that some node has registered.
type Consumed struct {
	Topic
	Service string
	// Retired is set if it is not among those of its service's [Current] nodes.
	Retired bool
}

// Topics returns every topic of the deployment once, each service's in the order of
// its table. Loads differ from node to node, and are left out.
func Topics(entries []Entry) []Consumed {
	var all []Consumed
	seen := map[string]bool{}
	add := func(s Service, retired bool) {
		for _, t := range s.Topics {
			if t.Load = (consumer.Load{}); !seen[t.Name] {
				all, seen[t.Name] = append(all, Consumed{t, s.Name, retired}), true
			}
		}
	}
	begun := map[string]bool{}
	for _, e := range entries {
		for _, s := range e.Services {
			if !begun[s.Name] {
				begun[s.Name] = true
				for _, current := range Current(entries, s.Name) {
					add(current, false)
				}
			}
			add(s, true)
		}
	}
	return all
}

// Forget empties the registry, as is right for a copy of a database, which no node has used.
func Forget(ctx context.Context, db *database.DB) error {
	_, err := db.Exec(ctx, "DELETE FROM consumer_nodes")
	return err
}
