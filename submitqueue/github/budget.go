package github

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

type deferrableKey struct{}

// Deferrable marks the calls made with ctx as ones that no landing waits for.
// They leave the last fifth of every limit to the others.
func Deferrable(ctx context.Context) context.Context {
	return context.WithValue(ctx, deferrableKey{}, true)
}

// A window is one of GitHub's secondary limits.
type window struct {
	span  time.Duration
	limit int
	cost  func(method string) int
	// spent holds the time of each unit that was spent within span, oldest first.
	spent []time.Time
}

// points is what a call costs under the limit of points per minute.
func points(method string) int {
	if method == http.MethodGet || method == http.MethodHead {
		return 1
	}
	return 5
}

func creations(method string) int {
	if method == http.MethodPost {
		return 1
	}
	return 0
}

// A budget decides whether a credential may make a call now.
type budget struct {
	mu      sync.Mutex
	windows []window
	// The primary limit, as GitHub last told it.
	limit, remaining int
	reset            time.Time
	// No call is made before resume, because of cause.
	resume time.Time
	cause  *refusal
	// strikes counts the pauses since a call last went through.
	strikes int
	// After a pause one call finds out whether the trouble is over. The others wait for
	// its answer, but no longer than until probeEnds.
	probeEnds time.Time
}

// newBudget stays a little under each limit, since GitHub's clock is not ours.
func newBudget() *budget {
	return &budget{windows: []window{
		{span: time.Minute, limit: 850, cost: points},
		{span: time.Minute, limit: 75, cost: creations},
		{span: time.Hour, limit: 490, cost: creations},
	}}
}

// spend counts a call against the limits, or returns why it must not be made now.
func (b *budget) spend(req *http.Request) error {
	reserve := func(limit int) int {
		if req.Context().Value(deferrableKey{}) != nil {
			return limit / 5
		}
		return 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if now.Before(b.resume) {
		return fmt.Errorf("waiting until %s: %w", clock(b.resume), b.cause)
	}
	if now.Before(b.probeEnds) {
		return fmt.Errorf("waiting to see whether GitHub answers again: %w", b.cause)
	}
	if now.Before(b.reset) && b.remaining <= reserve(b.limit) {
		return fmt.Errorf("waiting until %s for GitHub's hourly limit of %d calls to be renewed", clock(b.reset), b.limit)
	}
	for i := range b.windows {
		w := &b.windows[i]
		for len(w.spent) > 0 && now.Sub(w.spent[0]) > w.span {
			w.spent = w.spent[1:]
		}
		cost := w.cost(req.Method)
		if over := len(w.spent) + cost + reserve(w.limit) - w.limit; cost > 0 && over > 0 {
			return fmt.Errorf("waiting until %s to stay inside GitHub's secondary rate limits", clock(w.spent[over-1].Add(w.span)))
		}
	}
	for i := range b.windows {
		w := &b.windows[i]
		w.spent = append(w.spent, slices.Repeat([]time.Time{now}, w.cost(req.Method))...)
	}
	if b.strikes > 0 {
		b.probeEnds = now.Add(time.Second)
	}
	return nil
}

// learn reads the rate limit from an answer, and starts a pause if GitHub refused the call.
func (b *budget) learn(a answer, refused *refusal) {
	number := func(name string) int {
		n, _ := strconv.Atoi(a.header.Get(name)) // An Enterprise server may have no limits.
		return n
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.probeEnds = time.Time{}
	if limit := number("X-RateLimit-Limit"); limit > 0 {
		b.limit, b.remaining, b.reset = limit, number("X-RateLimit-Remaining"), time.Unix(int64(number("X-RateLimit-Reset")), 0)
	}
	var pause time.Duration
	switch told := number("Retry-After"); {
	case refused == nil:
		b.strikes = 0
	case told > 0:
		pause = min(time.Duration(told)*time.Second, time.Hour)
	case now.Before(b.resume), b.remaining == 0 && now.Before(b.reset):
		// There is a pause already.
	case a.status == http.StatusTooManyRequests || strings.Contains(strings.ToLower(refused.message), "rate limit"):
		pause = time.Minute << min(b.strikes, 4)
	case a.status >= http.StatusInternalServerError || a.status == http.StatusUnauthorized:
		pause = time.Second << min(b.strikes, 6)
	}
	if resume := now.Add(pause); pause > 0 && resume.After(b.resume) {
		b.resume, b.cause = resume, refused
		b.strikes++
	}
}

func clock(t time.Time) string { return t.UTC().Format("15:04:05 UTC") }
