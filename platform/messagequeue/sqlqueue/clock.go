package sqlqueue

import (
	"context"
	"fmt"
	"time"
)

// Due times are on the database's clock, so setting that clock back by an hour would
// add an hour to every lease and delay. Each subpartition therefore stores the length
// of its wait. The poll looks for subpartitions that have more than that length left,
// and their waits are started again. They are not simply ended, because a lease may
// have a live holder.

const (
	// clockCheckEvery is how often the poll checks. It must visit the subpartitions that are
	// not due, so it does not look every time.
	clockCheckEvery = time.Second
	// clockSlack allows for a subpartition that is written after a query has read the clock.
	clockSlack = 100 * time.Millisecond
)

// waitLength is an SQL expression for the length of a subpartition's wait. A process of an
// earlier release does not store it, so a lease counts as no shorter than our own.
func (q *Queues) waitLength() string {
	return fmt.Sprintf("CASE WHEN token <> 0 AND wait_length < %[1]d THEN %[1]d ELSE wait_length END", q.lease.Microseconds())
}

// waitsTooLong is an SQL condition on a subpartition that has more than its whole wait left.
func (q *Queues) waitsTooLong() string {
	return fmt.Sprintf("due_at > %s + %d + %s", q.db.NowMicros(), clockSlack.Microseconds(), q.waitLength())
}

// restartWaits starts every wait that is too long again from now, in all topics. A
// subpartition that is locked is left for the next check.
func (q *Queues) restartWaits(ctx context.Context) error {
	which := q.db.UseIndex("mq_lanes_due") + " WHERE " + q.waitsTooLong()
	for {
		n, err := q.updateUnlocked(ctx, which, rowsPerStatement, "due_at = "+q.db.NowMicros()+" + "+q.waitLength())
		if n < rowsPerStatement {
			return err
		}
	}
}

// failingFor is an SQL expression for how long a subpartition has been failing. It is
// positive for every subpartition that is, even if the first failure now seems to lie
// in the future.
func (q *Queues) failingFor() string {
	return fmt.Sprintf("CASE WHEN failing_since = 0 THEN 0 WHEN failing_since < %[1]s THEN %[1]s - failing_since ELSE 1 END", q.db.NowMicros())
}
