package wiring

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/internal/announce"
	"github.com/submitqueue/submitqueue/submitqueue/internal/configcheck"
	"github.com/submitqueue/submitqueue/submitqueue/internal/destination"
)

// findDefaultTimeout bounds the look at a remote's default branch during a replacement.
const findDefaultTimeout = 5 * time.Second

// ErrPendingWork is the refusal to take a queue away from its pending requests.
var ErrPendingWork = errors.New("let them end, or cancel them, and then reload")

// An Update is all the queues and hooks that a [Set] is to have.
type Update struct {
	Queues []Queue
	Hooks  []hook.Receiver
}

// Check returns the error that [Set.Replace] would return now, and changes nothing.
func (s *Set) Check(ctx context.Context, u Update) error {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	_, leaving, err := s.prepare(ctx, u)
	if err != nil {
		return err
	}
	return s.whileIdle(ctx, leaving, func() {})
}

// Replace swaps the set's queues and hooks while its services run. If it returns an error,
// nothing has changed. It refuses what [New] or a start would, and returns [ErrPendingWork]
// for a queue with pending requests that would be removed, lose its build, or land elsewhere.
//
// Running builds go on, unless the fingerprint of their runner or analyzer has changed. One that has
// no fingerprint counts as changed unless it is the same value as before. Each stage's Job is
// stopped and started again. A [Repositories] closes the repositories that are left over.
func (s *Set) Replace(ctx context.Context, u Update) error {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	next, leaving, err := s.prepare(ctx, u)
	if err != nil {
		return err
	}
	swap := func() {
		next.noteChanges(s.now.Load())
		s.now.Store(next)
	}
	if err := s.whileIdle(ctx, leaving, swap); err != nil {
		return err
	}
	_ = s.tellCollectors(ctx) // it cannot fail
	s.restartJobs(ctx)
	return nil
}

// A departure is a queue whose pending requests could not land after a replacement.
type departure struct{ queue, how string }

func (s *Set) prepare(ctx context.Context, u Update) (*contents, []departure, error) {
	if problems := append(problemsOf(u.Queues), announce.Check(u.Hooks)); errors.Join(problems...) != nil {
		return nil, nil, errors.Join(problems...)
	}
	before := s.now.Load()
	next := derive(s.shared.Storage, u, before)
	var problems []error
	for _, q := range next.queues {
		if err := configcheck.Source(ctx, next.sources(), q.Settings); err != nil {
			problems = append(problems, fmt.Errorf("queue %q: %w", q.Settings.Name, err))
		}
	}
	if s.shared.Tickets != nil && s.landsChanges.Load() {
		known := func(q *derived) bool {
			earlier := before.find(q.Settings.Name)
			return earlier != nil && !earlier.Settings.WatchOnly && earlier.Repo == q.Repo
		}
		problems = append(problems, s.checkTickets(ctx, slices.DeleteFunc(slices.Clone(next.queues), known)))
	}
	var leaving []departure
	for _, q := range before.queues {
		if q.Settings.WatchOnly || !s.landsChanges.Load() {
			continue
		}
		if how := next.departureOf(ctx, q.Settings.Name, destination.LocatorOf(q.Settings, before.sources())); how != "" {
			leaving = append(leaving, departure{q.Settings.Name, how})
		}
	}
	return next, leaving, errors.Join(problems...)
}

func (c *contents) sources() sourcecontrol.Factory {
	return factoryOf(func() *contents { return c }, func(q *derived) sourcecontrol.SourceControl { return q.Source })
}

// departureOf says why c could not land what a queue has accepted for its old destination, or is "" if it could.
func (c *contents) departureOf(ctx context.Context, name string, old queueconfig.Locator) string {
	q := c.find(name)
	if q == nil {
		return "be removed"
	} else if q.Settings.WatchOnly {
		return "lose its build"
	}
	locator := destination.LocatorOf(q.Settings, c.sources())
	_, followed := old.Destination()
	if _, follows := locator.Destination(); follows != followed {
		ctx, cancel := context.WithTimeout(ctx, findDefaultTimeout)
		defer cancel()
		// If the remote is away, the orchestrator finds out later, and cancels what was for another branch.
		_, _ = old.FindDefault(ctx, time.Time{}), locator.FindDefault(ctx, time.Time{})
	}
	from, _ := old.Destination()
	to, _ := locator.Destination()
	if from.Contradicts(to) {
		return fmt.Sprintf("move from %s to %s", from, to)
	}
	if destination.Taken(c.settings(false), c.sources(), name, to.Or(from)) != "" {
		return "lose its branch to another queue"
	}
	return ""
}

// whileIdle calls do if none of the queues has a pending request. It holds their logs meanwhile, and
// a submission looks its queue up again under that lock. So a submission that races with
// a removal is either counted here or refused.
func (s *Set) whileIdle(ctx context.Context, leaving []departure, do func()) error {
	if len(leaving) == 0 {
		do()
		return nil
	}
	done := false
	err := s.shared.Storage.InTx(ctx, func(ctx context.Context) error {
		var problems []error
		for _, d := range leaving {
			log, err := s.shared.Storage.Gateway().Lock(ctx, d.queue)
			if err != nil {
				return fmt.Errorf("count the pending requests of queue %s: %w", d.queue, err)
			}
			if log.Active > 0 {
				problems = append(problems, pendingError{d, log.Active})
			}
		}
		if len(problems) == 0 && !done {
			do()
			done = true
		}
		return errors.Join(problems...)
	})
	if done {
		return nil // the transaction was only for its locks, so it need not have committed
	}
	return err
}

type pendingError struct {
	departure
	active int
}

func (e pendingError) Error() string {
	return fmt.Sprintf("queue %s cannot %s while it has pending requests (%d); %v", e.queue, e.how, e.active, ErrPendingWork)
}

func (pendingError) Is(target error) bool {
	return target == ErrPendingWork || target == entity.ErrInvalid
}

// A builder is the orchestrator or stovepipe, as the service that builds for one queue.
type builder struct {
	queue     string
	stovepipe bool
}

// noteChanges records the time for each builder that may now build in another way, or on another repository.
func (c *contents) noteChanges(before *contents) {
	c.changedAt = maps.Clone(before.changedAt)
	for _, q := range slices.Concat(before.queues, c.queues) {
		for _, b := range []builder{{q.Settings.Name, false}, {q.Settings.Name, true}} {
			if !slices.EqualFunc(before.partsOf(b), c.partsOf(b), same) {
				c.changedAt[b] = time.Now()
			}
		}
	}
}

// partsOf returns what decides the results of a builder's builds, as the host gave it.
func (c *contents) partsOf(b builder) []any {
	q := c.find(b.queue)
	switch {
	case q == nil, b.stovepipe && q.Settings.Stovepipe == nil, !b.stovepipe && q.Settings.WatchOnly:
		return nil
	case b.stovepipe:
		return []any{q.Stovepipe.Repo, or(q.given.Stovepipe.Runner, q.given.Runner), or(q.given.Stovepipe.Analyzer, q.given.Analyzer)}
	default:
		return []any{q.Repo, q.given.Source, q.given.Runner, q.given.Analyzer}
	}
}

// same is == for implementations, which need not be comparable.
func same(a, b any) bool {
	return a == nil && b == nil || reflect.ValueOf(a).Comparable() && a == b
}

// changedAt returns the ChangedAt of the orchestrator's or of stovepipe's Deps.
func (s *Set) changedAt(stovepipe bool) func(queue string) time.Time {
	return func(queue string) time.Time { return s.now.Load().changedAt[builder{queue, stovepipe}] }
}
