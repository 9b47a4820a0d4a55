package access

import (
	"cmp"
	"context"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
)

type callKey struct{}

type call struct {
	caller Caller
	need   Role
}

// WithCaller says who is making a call, and which role they need in the queue that it turns out to be about.
func WithCaller(ctx context.Context, caller Caller, need Role) context.Context {
	return context.WithValue(ctx, callKey{}, call{caller, need})
}

func callOf(ctx context.Context) call {
	if c, ok := ctx.Value(callKey{}).(call); ok {
		return c
	}
	return call{caller: Trusted("", API)}
}

// CallerOf returns who is making a call.
func CallerOf(ctx context.Context) Caller { return callOf(ctx).caller }

// Check refuses a call whose caller lacks, in that queue, the role that the call needs.
func Check(ctx context.Context, queue string) error {
	c := callOf(ctx)
	return c.caller.Require(cmp.Or(c.need, Read), queue, "this")
}

// Require refuses a caller who lacks a role in a queue, or in the [WholeServer]. What names
// the thing that needs it. The answer is the same whether or not the queue exists.
func (c Caller) Require(need Role, queue, what string) error {
	has := c.RoleIn(queue)
	if has.Includes(need) {
		return nil
	}
	if queue == WholeServer {
		return entity.Errorf(entity.ErrDenied, "%s needs the %s role in every queue, which %q lacks", what, need, c.Name)
	}
	return entity.Errorf(entity.ErrDenied, "%s needs the %s role in queue %.255q, and %q has %s there", what, need, queue, c.Name, cmp.Or(has, "no role"))
}

// Visible returns the queues as each call's caller sees them. List leaves out those that
// the caller may not read, and Get applies [Check].
func Visible(queues queueconfig.Store) queueconfig.Store { return visible{queues} }

type visible struct{ all queueconfig.Store }

func (v visible) List(ctx context.Context) ([]queueconfig.Queue, error) {
	queues, err := v.all.List(ctx)
	caller := CallerOf(ctx)
	return slices.DeleteFunc(slices.Clone(queues), func(q queueconfig.Queue) bool { return !caller.Sees(q.Name) }), err
}

func (v visible) Get(ctx context.Context, name string) (queueconfig.Queue, error) {
	if err := Check(ctx, name); err != nil {
		return queueconfig.Queue{}, err
	}
	if CallerOf(ctx).Sees(WholeServer) {
		return v.all.Get(ctx, name)
	}
	// The store's own error would list every queue.
	queues, err := v.List(ctx)
	if err != nil {
		return queueconfig.Queue{}, err
	}
	return queueconfig.Static(queues).Get(ctx, name)
}
