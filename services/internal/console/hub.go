package console

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

const (
	// A feed rests for restFactor times as long as its last drawing took, and at
	// least leastRest, so that a busy queue or a slow database gets fewer drawings.
	leastRest  = 250 * time.Millisecond
	restFactor = 4
	// drawnAtOnce keeps many open pages from crowding out the queue's own work.
	drawnAtOnce   = 4
	eventsPerRead = 500
)

// A hub keeps open pages up to date. It follows a queue's events once, however many
// pages show that queue, and draws a page once, however many browsers show it. Each
// of its goroutines ends with the last browser that needs it.
type hub struct {
	log   storage.Gateway
	turns chan struct{}

	mu        sync.Mutex
	feeds     map[feedKey]*feed
	followers map[string]*follower
}

type feedKey struct {
	url string
	can rights
	// news is the request whose events have the page drawn again. With no number it
	// is a whole queue, and with no queue it is nothing.
	news entity.RequestID
}

// A feed is one page and those who have it open.
type feed struct {
	wake chan struct{}
	stop context.CancelFunc
	// Each reader's channel holds the newest update that it has not taken, so that
	// one who stalls misses updates and holds up nobody.
	readers map[chan []byte]struct{}
	latest  []byte
}

// A follower reads one queue's events.
type follower struct {
	feeds int
	stop  context.CancelFunc
}

// A drawer returns a page's update, and how soon to draw it again without news.
type drawer func(context.Context) (update []byte, refresh time.Duration)

func newHub(log storage.Gateway) *hub {
	return &hub{log: log, turns: make(chan struct{}, drawnAtOnce), feeds: map[feedKey]*feed{}, followers: map[string]*follower{}}
}

// join returns a page's updates, starting with its present state, until leave is called.
func (h *hub) join(key feedKey, draw drawer) (updates <-chan []byte, leave func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	f := h.feeds[key]
	if f == nil {
		f = h.open(key, draw)
	}
	reader := make(chan []byte, 1)
	if f.readers[reader] = struct{}{}; f.latest != nil {
		reader <- f.latest
	}
	return reader, func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		if delete(f.readers, reader); len(f.readers) == 0 {
			h.close(key)
		}
	}
}

func (h *hub) open(key feedKey, draw drawer) *feed {
	ctx, stop := context.WithCancel(context.Background())
	f := &feed{wake: make(chan struct{}, 1), stop: stop, readers: map[chan []byte]struct{}{}}
	h.feeds[key] = f
	go h.run(ctx, f, draw)

	if queue := key.news.Queue; queue != "" {
		if h.followers[queue] == nil {
			ctx, stop := context.WithCancel(context.Background())
			h.followers[queue] = &follower{stop: stop}
			go h.follow(ctx, queue)
		}
		h.followers[queue].feeds++
	}
	return f
}

func (h *hub) close(key feedKey) {
	h.feeds[key].stop()
	delete(h.feeds, key)
	if f := h.followers[key.news.Queue]; f != nil {
		if f.feeds--; f.feeds == 0 {
			f.stop()
			delete(h.followers, key.news.Queue)
		}
	}
}

func (h *hub) run(ctx context.Context, f *feed, draw drawer) {
	for ctx.Err() == nil {
		start := time.Now()
		update, refresh := h.inTurn(ctx, draw)
		h.publish(f, update)
		rest := min(max(leastRest, restFactor*time.Since(start)), loadTimeout)
		sleep(ctx, rest)
		select {
		case <-f.wake:
		case <-time.After(refresh - rest):
		case <-ctx.Done():
		}
	}
}

// inTurn counts the wait for a turn against the time to load, so that a database
// that hangs shows on every page at once.
func (h *hub) inTurn(ctx context.Context, draw drawer) ([]byte, time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	select {
	case h.turns <- struct{}{}:
		defer func() { <-h.turns }()
	case <-ctx.Done():
	}
	return draw(ctx)
}

func (h *hub) publish(f *feed, update []byte) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if bytes.Equal(update, f.latest) {
		return
	}
	f.latest = update
	for reader := range f.readers {
		select {
		case <-reader:
		default:
		}
		reader <- update
	}
}

// follow only hastens the feeds. They refresh without it, and it is they that
// report a database that cannot be read.
func (h *hub) follow(ctx context.Context, queue string) {
	for ; ctx.Err() == nil; sleep(ctx, refreshUsual) {
		after, err := h.log.LastEvent(ctx, queue)
		for err == nil {
			var events []entity.Event
			events, err = h.log.AwaitEvents(ctx, entity.RequestID{Queue: queue}, storage.Page{After: after, Limit: eventsPerRead})
			if len(events) == 0 {
				break
			}
			after = events[len(events)-1].Sequence
			h.wake(func(news entity.RequestID) bool {
				return news == entity.RequestID{Queue: queue} || slices.ContainsFunc(events, func(e entity.Event) bool { return e.Request.ID == news })
			})
		}
	}
}

// wake has the feeds that are concerned drawn again.
func (h *hub) wake(concerned func(news entity.RequestID) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for key, f := range h.feeds {
		if concerned(key.news) {
			select {
			case f.wake <- struct{}{}:
			default:
			}
		}
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
