package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
)

// checkQueueDatabase refuses a queue_database that has been added, removed or replaced in the
// config, if the old place may hold closed gates or the messages of pending requests.
func checkQueueDatabase(ctx context.Context, cfg *config.Config, dbs host.Databases) error {
	entries, err := nodes.List(ctx, dbs.Storage)
	if err != nil {
		return err
	} else if len(entries) == 0 {
		return checkCopy(ctx, cfg, dbs)
	}
	last := entries[0]
	if changed, err := queuesHaveMoved(ctx, dbs, entries); err != nil || !changed {
		return err
	}
	const remedy = "undo the edit, and move the data with sq migrate --to and --queues-to"
	if slices.ContainsFunc(last.Services, func(s nodes.Service) bool { return s.Gates == "db" && hadQueueDatabase(s) }) {
		return fmt.Errorf(`the server kept its gates in a queue_database that the config no longer names, so a closed one would open; %s, or start once with "gates: off"`, remedy)
	}
	for _, q := range cfg.Queues {
		if _, active, err := sqlstore.New(dbs.Storage).Gateway().Position(ctx, entity.RequestID{Queue: q.Name}); err != nil {
			return err
		} else if active > 0 {
			return fmt.Errorf("queue_database has changed, and the messages of the pending requests of %s would be left behind; %s, "+
				"or let the requests end first; if the old database is lost, run sq restore --from-git", q.Name, remedy)
		}
	}
	return nil
}

// checkCopy is [checkQueueDatabase] for the first start after a restore or a move, when no node
// is on record. The database that got the messages and the gates also got the list of topics.
func checkCopy(ctx context.Context, cfg *config.Config, dbs host.Databases) error {
	if subscribed, err := sqlqueue.New(dbs.Queues).Subscribed(ctx); err != nil || len(subscribed) > 0 {
		return err
	}
	store := sqlstore.New(dbs.Storage)
	for _, q := range cfg.Queues {
		state, err := store.Orchestrator().Queue(ctx, q.Name)
		if err != nil {
			return err
		} else if state.Config.Since.IsZero() {
			continue // no server has run the queue, so this may be a new database
		}
		if _, active, err := store.Gateway().Position(ctx, entity.RequestID{Queue: q.Name}); err != nil {
			return err
		} else if active > 0 || cfg.Gates == "db" {
			return errors.New("the move or the restore that filled the database put its messages and gates in one that the config does not give them; " +
				"set queue_database to the URL that --queues-to or the restore had, or leave it out if there was none")
		}
	}
	return nil
}

// queuesHaveMoved reports whether the messages are now in another database than the last node used.
// Another address for the same database does not count.
func queuesHaveMoved(ctx context.Context, dbs host.Databases, entries []nodes.Entry) (bool, error) {
	had, has := slices.ContainsFunc(entries[0].Services, hadQueueDatabase), dbs.Queues != dbs.Storage
	if !had || !has {
		return had != has, nil
	}
	// At a first start, other nodes may have registered and have yet to subscribe.
	if !slices.ContainsFunc(entries, func(e nodes.Entry) bool {
		return e.Phase == nodes.Stopped || e.HeartbeatAt.Sub(e.StartedAt) > time.Minute
	}) {
		return false, nil
	}
	subscribed, err := sqlqueue.New(dbs.Queues).Subscribed(ctx)
	return !slices.ContainsFunc(nodes.Topics(entries), func(t nodes.Consumed) bool { return slices.Contains(subscribed, t.Name) }), err
}
