package sqlstore

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

const (
	// buildPoll is the longest that a build runs on after another process has stopped it.
	buildPoll = time.Second
	// buildsPerQuery keeps a query within every dialect's limits.
	buildsPerQuery = 400
)

// A buildWatch wakes those who wait for one service's builds to end. A commit in this
// process wakes them at once. To learn of commits in other processes, it polls for all
// the builds together, for as long as anyone waits.
type buildWatch struct {
	mu          sync.Mutex
	waiters     map[chan struct{}]entity.BuildID
	stopPolling context.CancelFunc
}

// add returns a channel that receives when the build may have ended, and a function
// that ends the wait.
func (w *buildWatch) add(s buildTables, id entity.BuildID) (wake <-chan struct{}, remove func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.waiters) == 0 {
		ctx, cancel := context.WithCancel(context.Background())
		w.waiters, w.stopPolling = map[chan struct{}]entity.BuildID{}, cancel
		go w.poll(ctx, s)
	}
	waiter := make(chan struct{}, 1)
	w.waiters[waiter] = id
	return waiter, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if delete(w.waiters, waiter); len(w.waiters) == 0 {
			w.stopPolling()
		}
	}
}

func (w *buildWatch) notify(id entity.BuildID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for waiter, awaited := range w.waiters {
		if awaited == id {
			select {
			case waiter <- struct{}{}:
			default:
			}
		}
	}
}

func (w *buildWatch) poll(ctx context.Context, s buildTables) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(buildPoll):
		}
		w.mu.Lock()
		awaited := slices.Collect(maps.Values(w.waiters))
		w.mu.Unlock()
		for ids := range slices.Chunk(awaited, buildsPerQuery) {
			live, err := s.liveAmong(ctx, ids)
			if err != nil {
				continue // the next poll tries again
			}
			for _, id := range ids {
				if !live[id] {
					w.notify(id)
				}
			}
		}
	}
}

// liveAmong returns which of the builds are live, with one query.
func (s buildTables) liveAmong(ctx context.Context, ids []entity.BuildID) (map[entity.BuildID]bool, error) {
	numbers := map[string][]string{}
	for _, id := range ids {
		numbers[id.Queue] = append(numbers[id.Queue], strconv.FormatInt(id.Number, 10))
	}
	var conditions []string
	var queues []any
	for queue, list := range numbers {
		conditions, queues = append(conditions, "(queue = ? AND number IN ("+strings.Join(list, ", ")+"))"), append(queues, queue)
	}
	builds, err := selectDocs[entity.Build](ctx, s.tables,
		`SELECT doc FROM `+s.service+`_builds WHERE `+strings.Join(conditions, " OR "), queues...)
	live := map[entity.BuildID]bool{}
	for _, b := range builds {
		live[b.ID] = b.Status.Live()
	}
	return live, err
}

func (s buildTables) AwaitBuildEnd(ctx context.Context, id entity.BuildID) error {
	wake, remove := s.watch.add(s, id)
	defer remove()
	for {
		if b, err := s.Build(ctx, id); err != nil || !b.Status.Live() {
			return err
		}
		select {
		case <-wake:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
