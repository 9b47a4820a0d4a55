package console

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

const (
	// After a page is rendered, its feed rests for restFactor times as long as that took,
	// and for at least leastRest. A slow database is therefore read less often.
	leastRest  = 250 * time.Millisecond
	restFactor = 4
	// renderedAtOnce keeps many open pages from crowding out the queue's own work.
	renderedAtOnce = 4
	eventsPerRead  = 500
)

// livePages keeps open pages up to date. It follows a queue's events once, however many
// pages show that queue, and renders a page once, however many browsers show it to the
// same viewer. Each of its goroutines ends when the last browser that needs it leaves.
type livePages struct {
	events    storage.Gateway
	rendering *semaphore.Weighted

	mu    sync.Mutex
	feeds map[feedKey]*feed
	// followers has, by queue, the function that stops following its events.
	followers map[string]context.CancelFunc
}

// A feedKey identifies the pages that can share a feed.
type feedKey struct {
	url string
	// viewer keeps apart the pages of different tokens and sessions.
	viewer string
	// subject is the request whose events make the page out of date. With no number it
	// means every request of the queue, and with no queue it means none.
	subject entity.RequestID
}

// A feed renders one page for all the browsers that have it open.
type feed struct {
	wake chan struct{}
	stop context.CancelFunc
	// Each browser's channel holds only the newest update, so a browser that stalls
	// misses updates and does not hold up the others.
	browsers map[chan []byte]struct{}
	latest   []byte
}

// A renderer returns a page's update, and how soon to render it again if no event comes.
type renderer func(context.Context) (update []byte, refresh time.Duration)

func newLivePages(events storage.Gateway) *livePages {
	return &livePages{
		events: events, rendering: semaphore.NewWeighted(renderedAtOnce),
		feeds: map[feedKey]*feed{}, followers: map[string]context.CancelFunc{},
	}
}

// join returns a page's updates, starting with its present state, until leave is called.
func (l *livePages) join(key feedKey, render renderer) (updates <-chan []byte, leave func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := l.feeds[key]
	if f == nil {
		ctx, stop := context.WithCancel(context.Background())
		f = &feed{wake: make(chan struct{}, 1), stop: stop, browsers: map[chan []byte]struct{}{}}
		l.feeds[key] = f
		go l.run(ctx, f, render)
	}
	if queue := key.subject.Queue; queue != "" && l.followers[queue] == nil {
		ctx, stop := context.WithCancel(context.Background())
		l.followers[queue] = stop
		go l.follow(ctx, queue)
	}
	browser := make(chan []byte, 1)
	if f.browsers[browser] = struct{}{}; f.latest != nil {
		browser <- f.latest
	}
	return browser, func() { l.leave(key, browser) }
}

// leave removes a browser, and stops the feed and the follower if nothing else needs them.
func (l *livePages) leave(key feedKey, browser chan []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	f := l.feeds[key]
	if delete(f.browsers, browser); len(f.browsers) > 0 {
		return
	}
	f.stop()
	delete(l.feeds, key)
	for other := range l.feeds {
		if other.subject.Queue == key.subject.Queue {
			return
		}
	}
	if stop := l.followers[key.subject.Queue]; stop != nil {
		stop()
		delete(l.followers, key.subject.Queue)
	}
}

func (l *livePages) run(ctx context.Context, f *feed, render renderer) {
	for ctx.Err() == nil {
		start := time.Now()
		update, refresh := l.renderInTurn(ctx, render)
		l.publish(f, update)
		rest := min(max(leastRest, restFactor*time.Since(start)), loadTimeout)
		sleep(ctx, rest)
		select {
		case <-f.wake:
		case <-time.After(refresh - rest):
		case <-ctx.Done():
		}
	}
}

// renderInTurn counts the wait for a turn as part of loadTimeout. If the database hangs,
// every page then reports the timeout at once, and not four at a time.
func (l *livePages) renderInTurn(ctx context.Context, render renderer) ([]byte, time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	if l.rendering.Acquire(ctx, 1) == nil {
		defer l.rendering.Release(1)
	}
	return render(ctx)
}

func (l *livePages) publish(f *feed, update []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if bytes.Equal(update, f.latest) {
		return
	}
	f.latest = update
	for browser := range f.browsers {
		select {
		case <-browser:
		default:
		}
		browser <- update
	}
}

// follow wakes the feeds that a queue's events concern. It ignores errors, because the
// feeds also refresh on a timer, and report a database that cannot be read.
func (l *livePages) follow(ctx context.Context, queue string) {
	for ; ctx.Err() == nil; sleep(ctx, refreshUsual) {
		after, err := l.events.LastEvent(ctx, queue)
		for err == nil {
			var events []entity.Event
			events, err = l.events.AwaitEvents(ctx, entity.RequestID{Queue: queue}, storage.Page{After: after, Limit: eventsPerRead})
			if len(events) == 0 {
				break
			}
			after = events[len(events)-1].Sequence
			l.wake(func(subject entity.RequestID) bool {
				return subject == entity.RequestID{Queue: queue} || slices.ContainsFunc(events, func(e entity.Event) bool { return e.Request.ID == subject })
			})
		}
	}
}

// wake has a page rendered again if its subject has changed.
func (l *livePages) wake(changed func(subject entity.RequestID) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key, f := range l.feeds {
		if changed(key.subject) {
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
