package consumer

import (
	"sync"
	"time"

	"github.com/uber-go/tally/v4"
	"go.uber.org/zap"
)

const errorLogInterval = 30 * time.Second

// An errorReporter reports the errors of a call that is made many times a second. It
// counts each one, but logs few enough that an outage does not flood the log.
type errorReporter struct {
	log     *zap.SugaredLogger
	message string
	count   tally.Counter

	mu       sync.Mutex
	loggedAt time.Time
}

func newErrorReporter(log *zap.SugaredLogger, message string, count tally.Counter) *errorReporter {
	return &errorReporter{log: log, message: message, count: count}
}

// report does nothing if err is nil.
func (f *errorReporter) report(err error) {
	if err == nil {
		return
	}
	f.count.Inc(1)
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.loggedAt) >= errorLogInterval {
		f.loggedAt = time.Now()
		f.log.Warnw(f.message, "error", err)
	}
}
