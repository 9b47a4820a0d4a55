package gateway

import (
	"context"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/consumergate/dbgate"
	"github.com/submitqueue/submitqueue/platform/consumergate/noopgate"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

// groups maps each group that has a gate to its service. Those on a request's route
// are known even before their service has run.
func groups(entries []nodes.Entry) map[string]string {
	services := map[string]string{}
	for group := range route() {
		services[group], _, _ = strings.Cut(group, "-")
	}
	for _, topic := range nodes.Topics(entries) {
		if topic.Role != nodes.Outbox {
			services[topic.Group] = topic.Service
		}
	}
	return services
}

// gatesOf returns the gate backend that a service's nodes have registered. A service
// that has never run is assumed to have the same backend as the gateway.
func (s *server) gatesOf(entries []nodes.Entry, service string) consumergate.Backend {
	own, ok := s.Gate.(consumergate.Backend)
	if !ok {
		own = noopgate.New()
	}
	names := wire.Map(nodes.Current(entries, service), func(s nodes.Service) string { return s.Gates })
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	backend := noopgate.New()
	switch {
	case len(names) == 0 || names[0] == own.Name():
		backend = own
	case names[0] == "db":
		backend = dbgate.New(s.Queues.Database())
	case names[0] == "file":
		backend = refuse(backend, "the %s keeps its gates in files that the gateway cannot see; give both the same CONSUMER_GATE_DIR", service)
	case names[0] != backend.Name():
		backend = refuse(backend, "the %s has a gate backend, %s, that the gateway lacks; give both the same", service, names[0])
	}
	if len(names) > 1 {
		return refuse(backend, "the %s's replicas use different gate backends (%s), so some would not stop; configure them alike",
			service, strings.Join(names, ", "))
	}
	return backend
}

// backends returns each backend that some service obeys, once.
func (s *server) backends(entries []nodes.Entry) []consumergate.Backend {
	var all []consumergate.Backend
	for _, service := range slices.Compact(slices.Sorted(maps.Values(groups(entries)))) {
		backend := s.gatesOf(entries, service)
		if !slices.ContainsFunc(all, func(b consumergate.Backend) bool { return b.Name() == backend.Name() }) {
			all = append(all, backend)
		}
	}
	return all
}

// An unclosable backend lists and opens gates, but refuses to close one, because the
// service might not see it and would go on working.
type unclosable struct {
	consumergate.Backend
	why error
}

func refuse(backend consumergate.Backend, format string, args ...any) consumergate.Backend {
	return unclosable{backend, status.Errorf(codes.FailedPrecondition, format, args...)}
}

func (u unclosable) Close(context.Context, consumergate.Closure) error { return u.why }
