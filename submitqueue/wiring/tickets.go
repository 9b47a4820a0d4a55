package wiring

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/runway"
)

// observeTimeout keeps a remote that does not answer from holding up a start.
const observeTimeout = 3 * time.Second

// CheckTickets returns [runway.ErrDatabaseBehind] if a queue has moved its ticket since the
// database's last record. Call it before any service starts, since all of them would act on the
// old state. It passes over a remote that does not answer, because runway checks before each landing too.
func (s *Set) CheckTickets(ctx context.Context) error {
	return s.checkTickets(ctx, s.now.Load().queues)
}

func (s *Set) checkTickets(ctx context.Context, queues []*derived) error {
	d := runway.Deps{Storage: s.shared.Storage, Tickets: s.shared.Tickets}
	problems := make([]error, len(queues))
	var checks sync.WaitGroup
	for i, q := range queues {
		if q.Settings.WatchOnly {
			continue
		}
		checks.Go(func() {
			asking, cancel := context.WithTimeout(ctx, observeTimeout)
			defer cancel()
			remote, err := q.Merger.Observe(asking)
			if err == nil {
				err = d.CheckTicket(ctx, q.Merger, q.Settings.Name, remote)
			}
			if errors.Is(err, runway.ErrDatabaseBehind) {
				problems[i] = err
			}
		})
	}
	checks.Wait()
	return errors.Join(problems...)
}
