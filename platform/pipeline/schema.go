package pipeline

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
)

// A SchemaChecker is a store that can tell whether it has been migrated.
type SchemaChecker interface {
	// CheckSchema returns [database.ErrSchemaBehind] if it has not.
	CheckSchema(context.Context) error
}

// schemaTimeout keeps a database that does not answer from holding up a start.
const schemaTimeout = 2 * time.Second

// schemaCheck is a component whose start fails if the host has not migrated a store.
// A database that cannot be read is no reason to fail, since the stages wait for it.
type schemaCheck Runtime

func (rt schemaCheck) Start(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, schemaTimeout)
	defer cancel()
	var problems []error
	check := func(name string, store SchemaChecker) {
		if store == nil {
			return
		}
		if err := store.CheckSchema(ctx); errors.Is(err, database.ErrSchemaBehind) {
			problems = append(problems, fmt.Errorf("%s: call Migrate on the %s before Start: %w", rt.Service, name, err))
		}
	}
	queues, _ := rt.Queues.(SchemaChecker)
	check("storage", rt.Storage)
	check("message queue", queues)
	return errors.Join(problems...)
}

func (schemaCheck) Stop(context.Context) error { return nil }
