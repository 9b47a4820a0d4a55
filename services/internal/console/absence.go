package console

import (
	"context"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// absentAfter leaves room for a restart.
const absentAfter = 30 * time.Second

// An absence is a service that a page depends on, and that no node runs. What it
// last stored, such as a running build or a green trunk, may no longer be true.
type absence struct {
	Service string
	// Since is its last heartbeat, or zero if it has never run.
	Since time.Time
}

// landers are the services without which no request lands.
func landers() []string { return []string{topickey.Orchestrator, topickey.Runway} }

func servicesOf(q queueconfig.Queue) (services []string) {
	if !q.WatchOnly {
		services = landers()
	}
	if q.Stovepipe != nil {
		services = append(services, topickey.Stovepipe)
	}
	return services
}

// absences goes by heartbeats, since asking the nodes can take seconds.
func (c *console) absences(ctx context.Context, services ...string) (absent []absence, _ error) {
	entries, err := nodes.List(ctx, c.Registry)
	if err != nil {
		return nil, err
	}
	for _, service := range services {
		newest := slices.IndexFunc(entries, func(e nodes.Entry) bool {
			_, runs := e.Service(service)
			return runs
		})
		if newest < 0 {
			absent = append(absent, absence{Service: service})
		} else if entries[newest].Silence >= absentAfter {
			absent = append(absent, absence{service, entries[newest].HeartbeatAt})
		}
	}
	return absent, nil
}

// despite withdraws an estimate that counts on a service which is absent.
func (e estimate) despite(absent []absence) estimate {
	for _, a := range absent {
		if slices.Contains(landers(), a.Service) {
			return estimate{Unknown: "no node runs " + a.Service}
		}
	}
	return e
}
