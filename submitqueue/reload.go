package submitqueue

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/wiring"
)

// Reload replaces the App's queues and hooks with those of a builder that has nothing else:
//
//	err := app.Reload(ctx, submitqueue.New().Queue(main).Queue(release))
//
// Running builds go on unless their own settings have changed. If there is an error, nothing
// has changed. It is [wiring.ErrPendingWork] if a queue that has pending requests would be
// removed, or would land elsewhere. See [wiring.Set.Replace].
func (a *App) Reload(ctx context.Context, b *Builder) error {
	rest := *b
	rest.queues, rest.shared.Hooks, rest.mistakes = nil, nil, nil
	if !reflect.ValueOf(rest).IsZero() {
		return errors.New("only Queue and Hook can be reloaded; to change anything else, create another App")
	}
	return a.whileRunning(ctx, func(ctx context.Context) error {
		a.reloading.Lock()
		defer a.reloading.Unlock()
		queues, err := describeAll(b.queues, a.repos)
		if err = errors.Join(errors.Join(b.mistakes...), b.checkHooks(), err); err == nil {
			err = a.set.Replace(ctx, wiring.Update{Queues: queues, Hooks: slices.Clone(b.shared.Hooks)})
		}
		if err != nil {
			a.repos.owned.Abort()
			return err
		}
		a.repos.owned.Commit(a.set)
		return nil
	})
}
