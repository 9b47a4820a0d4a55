package upstream

import (
	"context"
	"slices"
	"sync"
)

// A Report says how the calls of one credential have been going.
type Report struct {
	Service  string    `json:"service"`
	Troubles []Trouble `json:"troubles,omitempty"`
}

// A Registry knows the transports that have been called with its context. Its zero value is ready to use.
type Registry struct {
	mu      sync.Mutex
	members []*troubles
}

type registryKey struct{}

// Context returns a context whose calls make their transports known to r.
func (r *Registry) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, registryKey{}, r)
}

// Reports returns a report for each transport, in the order of their first calls.
func (r *Registry) Reports() (reports []Report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, member := range r.members {
		reports = append(reports, member.report())
	}
	return reports
}

func join(ctx context.Context, t *troubles) {
	r, ok := ctx.Value(registryKey{}).(*Registry)
	if !ok {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.members, t) {
		r.members = append(r.members, t)
	}
}
