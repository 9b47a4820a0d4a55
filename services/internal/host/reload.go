package host

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/local"
	"github.com/submitqueue/submitqueue/submitqueue/wiring"
)

// Queues are the process's queues and hooks, and what they keep from one config to the next.
// Only one of its methods may run at a time.
type Queues struct {
	set   *wiring.Set
	repos wiring.Repositories
	slots *local.Slots
	last  description
	// hidden has the own files of every config so far. A secret that is no longer used may still be valid.
	hidden hiddenFiles

	dir     DataDir
	dbs     Databases
	running Running
}

// A description is what one config has been turned into.
type description struct {
	wiring.Update
	// origins has what each queue was made from, by its name.
	origins map[string]origin
	clients map[any]any
}

// An origin is all that a queue's forge, runners and analyzers are made from, but for its repositories.
type origin struct {
	queue   config.Queue
	appKey  []byte
	secrets []string
	ports   []uint16
}

func newQueues(cfg *config.Config, dir DataDir, dbs Databases, running Running, shared wiring.Shared, held *Resources) (_ *Queues, _ *wiring.Set, err error) {
	q := &Queues{slots: local.NewSlots(cfg.LocalBuildLimit()), dir: dir, dbs: dbs, running: running}
	held.add(q.repos.Close)
	if q.last, err = q.describe(cfg); err != nil {
		return nil, nil, err
	}
	shared.Hooks = q.last.Hooks
	if q.set, err = wiring.New(shared, q.last.Queues...); err != nil {
		return nil, nil, err
	}
	q.repos.Commit(q.set)
	q.hidden.add(cfg.OwnFiles())
	return q, q.set, nil
}

// Replace puts cfg's queues and hooks in force, or, in a dry run, only checks that it could.
// If it fails, nothing has changed.
func (q *Queues) Replace(ctx context.Context, cfg *config.Config, dryRun bool) error {
	defer q.repos.Abort()
	next, err := q.describe(cfg)
	if err != nil {
		return err
	}
	if err := next.keepUnchanged(q.last); err != nil {
		return err
	}
	if dryRun {
		return q.set.Check(ctx, next.Update)
	}
	if err := q.set.Replace(ctx, next.Update); err != nil {
		return err
	}
	q.last = next
	q.hidden.add(cfg.OwnFiles())
	q.repos.Commit(q.set)
	q.slots.Resize(cfg.LocalBuildLimit())
	return nil
}

// keepUnchanged puts back the objects of each queue that is as it was. It checks the new ones first,
// because a file that the config has come to name may be within reach of that queue's builds.
func (d description) keepUnchanged(last description) (problems error) {
	for i, q := range d.Queues {
		name := q.Settings.Name
		if !reflect.DeepEqual(d.origins[name], last.origins[name]) {
			continue
		}
		for _, err := range q.Problems() {
			problems = errors.Join(problems, fmt.Errorf("queue %q: %w", name, err))
		}
		kept := last.Queues[slices.IndexFunc(last.Queues, func(old wiring.Queue) bool { return old.Settings.Name == name })]
		if kept.Repo == q.Repo && kept.Stovepipe.Repo == q.Stovepipe.Repo {
			kept.Settings = q.Settings // some come from the top of the file
			d.Queues[i] = kept
		}
	}
	return problems
}

func originOf(cfg *config.Config, q config.Queue) (o origin, err error) {
	o = origin{queue: q, secrets: cfg.SecretsOf(q.Build), ports: trustingPorts(cfg)}
	if q.Stovepipe != nil {
		o.secrets = append(o.secrets, cfg.SecretsOf(q.Stovepipe.Build)...)
	}
	slices.Sort(o.secrets)
	if q.GitHub != nil && q.GitHub.App != nil {
		o.appKey, err = readKey("github.app.key", q.GitHub.App.KeyFile)
	}
	return o, err
}

// hiddenFiles is a list of paths that only grows.
type hiddenFiles struct {
	mu    sync.Mutex
	paths []string
}

func (h *hiddenFiles) add(paths []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.paths = slices.Compact(slices.Sorted(slices.Values(slices.Concat(h.paths, paths))))
}

func (h *hiddenFiles) list() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.paths
}
