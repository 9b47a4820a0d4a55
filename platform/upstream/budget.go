package upstream

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A budget decides whether a credential may make a call now.
type budget struct {
	config Config

	mu sync.Mutex
	// spent has, for each window, the time of each unit that was spent within its span, oldest first.
	spent  [][]time.Time
	quotas map[quotaKey]quota
	// No call is made before resume, because of cause.
	resume time.Time
	cause  *Refusal
	// strikes counts the pauses since a call last went through.
	strikes int
	// After a pause one call finds out whether the trouble is over. The others wait for
	// its answer, but no longer than until probeEnds.
	probeEnds time.Time
}

// quotaHeaders start the names of the headers Limit, Remaining and Reset.
var quotaHeaders = []string{"X-RateLimit-", "RateLimit-", "RateLimit-User-"}

type quotaKey struct{ name, header string }

// A quota is a limit as the service last told it.
type quota struct {
	limit, remaining int
	reset            time.Time
}

// A hold is why a call cannot be made yet.
type hold struct {
	error
	until time.Time
	// afterRefusal is set if the service has refused a call. Otherwise the hold keeps within a limit.
	afterRefusal bool
}

func (h *hold) Unwrap() error { return h.error }

func newBudget(c Config) *budget {
	if c.Quota == nil {
		c.Quota = func(*http.Request) string { return "" }
	}
	return &budget{config: c, spent: make([][]time.Time, len(c.Windows)), quotas: map[quotaKey]quota{}}
}

// spend counts a call against the limits, or returns why it must not be made now.
func (b *budget) spend(req *http.Request) *hold {
	reserve := func(limit int) int {
		if b.config.SharesLimits || req.Context().Value(deferrableKey{}) != nil {
			return limit / 5
		}
		return 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	now, service := time.Now(), b.config.Service
	if now.Before(b.resume) {
		return &hold{fmt.Errorf("waiting until %s: %w", clock(b.resume), b.cause), b.resume, true}
	}
	if now.Before(b.probeEnds) {
		return &hold{fmt.Errorf("waiting to see whether %s answers again: %w", service, b.cause), b.probeEnds, true}
	}
	for _, header := range quotaHeaders {
		if q := b.quotas[quotaKey{b.config.Quota(req), header}]; now.Before(q.reset) && q.remaining <= reserve(q.limit) {
			return &hold{error: fmt.Errorf("waiting until %s for %s's rate limit of %d to be renewed", clock(q.reset), service, q.limit), until: q.reset}
		}
	}
	for i, w := range b.config.Windows {
		for len(b.spent[i]) > 0 && now.Sub(b.spent[i][0]) >= w.Span {
			b.spent[i] = b.spent[i][1:]
		}
		cost := w.Cost(req)
		if over := len(b.spent[i]) + cost + reserve(w.Limit) - w.Limit; cost > 0 && over > 0 {
			until := b.spent[i][over-1].Add(w.Span)
			return &hold{error: fmt.Errorf("waiting until %s to stay inside %s's secondary rate limits", clock(until), service), until: until}
		}
	}
	for i, w := range b.config.Windows {
		b.spent[i] = append(b.spent[i], slices.Repeat([]time.Time{now}, w.Cost(req))...)
	}
	if b.strikes > 0 {
		b.probeEnds = now.Add(time.Second)
	}
	return nil
}

// learn reads the limits from an answer. If that is a refusal, it sets its Kind, and returns how
// long calls must now wait.
func (b *budget) learn(req *http.Request, a answer, refused *Refusal) (wait time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	b.probeEnds = time.Time{}
	renewal := b.readQuotas(req, a.header, now)
	if refused == nil {
		b.strikes = 0
		return 0
	}
	told := min(time.Duration(number(a.header, "Retry-After"))*time.Second, time.Hour)
	refused.Kind = kindOf(refused, told > 0 || renewal > 0)
	switch kind := refused.Kind; {
	case kind == Forbidden:
		// This may be about one call only, so the others go on.
		b.strikes = 0
		return 0
	case told > 0:
		wait = told
	case now.Before(b.resume):
		return b.resume.Sub(now)
	case kind == RateLimited && renewal > 0:
		return renewal // The quota holds back the calls that count against it.
	case kind == RateLimited && !b.config.ThrottlesBriefly:
		wait = time.Minute << min(b.strikes, 4)
	default:
		wait = backoff(b.strikes)
	}
	if resume := now.Add(wait); resume.After(b.resume) {
		b.resume, b.cause = resume, refused
		b.strikes++
	}
	return wait
}

func backoff(failures int) time.Duration { return time.Second << min(failures, 6) }

// kindOf tells a rate limit from a lack of permission, for both of which GitHub answers 403.
func kindOf(r *Refusal, toldToWait bool) Kind {
	switch {
	case r.Status == http.StatusUnauthorized:
		return Revoked
	case r.Status == http.StatusTooManyRequests:
		return RateLimited
	case r.Status != http.StatusForbidden:
		return Down
	case toldToWait || strings.Contains(strings.ToLower(r.Message), "rate limit"):
		return RateLimited
	}
	return Forbidden
}

// readQuotas returns the time until a limit that is used up is renewed, or 0 if none is.
func (b *budget) readQuotas(req *http.Request, h http.Header, now time.Time) (renewal time.Duration) {
	// GitHub and GitLab give the reset as a Unix time, and Buildkite as the seconds that are left.
	const earliestUnixTime = 1e8
	for _, header := range quotaHeaders {
		q := quota{limit: number(h, header+"Limit"), remaining: number(h, header+"Remaining")}
		if q.limit == 0 {
			continue
		}
		left := time.Duration(number(h, header+"Reset")) * time.Second
		if left > earliestUnixTime*time.Second {
			left = time.Unix(0, 0).Add(left).Sub(now)
		}
		q.reset = now.Add(min(left, time.Hour))
		if b.quotas[quotaKey{b.config.Quota(req), header}] = q; q.remaining == 0 {
			renewal = max(renewal, q.reset.Sub(now))
		}
	}
	return renewal
}

// number returns a header's number, or 0 if it has none.
func number(h http.Header, name string) int {
	n, _ := strconv.Atoi(h.Get(name))
	return n
}

func clock(t time.Time) string { return t.UTC().Format("15:04:05 UTC") }
