package console

import (
	"context"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// stoppedAfter is how long a service may go without a heartbeat. It is enough for a restart.
const stoppedAfter = 30 * time.Second

// A stoppedService is a service that a page depends on, and that no node runs. What it
// last stored, such as a running build or a green trunk, may no longer be true.
type stoppedService struct {
	Service string
	// Since is its last heartbeat, or zero if it has never run.
	Since time.Time
}

// landingServices are the services without which no request lands.
func landingServices() []string { return []string{topickey.Orchestrator, topickey.Runway} }

func servicesOf(q queueconfig.Queue) (services []string) {
	if !q.WatchOnly {
		services = landingServices()
	}
	if q.Stovepipe != nil {
		services = append(services, topickey.Stovepipe)
	}
	return services
}

// stoppedServices returns those of the services that no node runs. It reads their
// heartbeats, since asking the nodes themselves can take seconds.
func (c *console) stoppedServices(ctx context.Context, services ...string) (stopped []stoppedService, _ error) {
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
			stopped = append(stopped, stoppedService{Service: service})
		} else if entries[newest].Silence >= stoppedAfter {
			stopped = append(stopped, stoppedService{service, entries[newest].HeartbeatAt})
		}
	}
	return stopped, nil
}

// unlessStopped withdraws an estimate if a service that is needed to land has stopped.
func (e estimate) unlessStopped(stopped []stoppedService) estimate {
	for _, a := range stopped {
		if slices.Contains(landingServices(), a.Service) {
			return estimate{Unknown: "no node runs " + a.Service}
		}
	}
	return e
}
