package storage

import (
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Quarantines holds the tests that people have put in quarantine. They are never pruned.
type Quarantines interface {
	// Quarantined lists a queue's quarantined tests, by name.
	Quarantined(ctx context.Context, queue string) ([]entity.Quarantine, error)
	// SaveQuarantine adds a quarantine, or replaces that of the same test.
	SaveQuarantine(ctx context.Context, queue string, q entity.Quarantine) error
	DeleteQuarantine(ctx context.Context, queue string, test entity.TestName) error
}

// TestRecords holds what a service's builds have shown of flaky and quarantined tests.
// [BuildRecords].PruneBuilds also removes the records that were last updated before its time.
type TestRecords interface {
	// TestRecords lists a queue's records, by name.
	TestRecords(ctx context.Context, queue string) ([]entity.TestRecord, error)
	// SaveTestRecords adds or replaces records. If the queue then has more than
	// [entity.MaxTestRecords], it removes those that were updated longest ago.
	SaveTestRecords(ctx context.Context, queue string, records []entity.TestRecord) error
}
