// Package extension resolves the seams that differ from queue to queue. Each
// package below it defines one seam, and holds its implementations in turn.
package extension

import (
	"fmt"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Config says which queue an implementation is wanted for.
type Config struct {
	QueueName string
}

// A Factory picks a queue's implementation of the seam T. It is asked on each
// delivery, so it should look one up and not make one.
type Factory[T any] interface {
	For(Config) (T, error)
}

// FactoryFunc is a function that is a [Factory].
type FactoryFunc[T any] func(Config) (T, error)

// For calls f.
func (f FactoryFunc[T]) For(c Config) (T, error) { return f(c) }

// ByQueue is a [Factory] that maps queue names to implementations.
type ByQueue[T any] map[string]T

// For looks the queue up.
func (m ByQueue[T]) For(c Config) (T, error) {
	impl, ok := m[c.QueueName]
	if !ok {
		return impl, entity.Errorf(entity.ErrNotFound, "queue %q is not configured here", c.QueueName)
	}
	return impl, nil
}

// A Checker is an implementation that can tell, without the network, that it was
// set up wrongly. Its constructor then needs no error of its own, and the problem
// is reported with all the others when the queue is created or started.
type Checker interface {
	Check() error
}

// Check returns the problem of an implementation that is a [Checker], after the seam's name.
func Check[T any](seam string, implementation T) error {
	if c, ok := any(implementation).(Checker); ok {
		if err := c.Check(); err != nil {
			return fmt.Errorf("%s: %w", seam, err)
		}
	}
	return nil
}

// A Fingerprinter is an analyzer that can say what it does, as a runner does in its
// capabilities. The results of builds outlive a restart only if the queue's runner and
// analyzer both have the same fingerprint as before. Without one, every start voids them.
type Fingerprinter interface {
	// Fingerprint covers every setting that can change a result, and leaves out the
	// rest, such as an API token. It is empty if the settings are not known.
	Fingerprint() entity.Digest
}

// FingerprintOf returns an implementation's fingerprint, or "" if it has none. A
// wrapper that changes no result can return this as its own.
func FingerprintOf[T any](implementation T) entity.Digest {
	if f, ok := any(implementation).(Fingerprinter); ok {
		return f.Fingerprint()
	}
	return ""
}
