package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/platform/pipeline"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/host"
)

// Move copies cfg's databases to those of target, which must be empty. It then marks the old ones,
// so that the pending work cannot go on in both.
func Move(ctx context.Context, cfg, target *config.Config, held *host.Resources, progress Progress) error {
	if target.Database == cfg.Database {
		return errors.New("that is the database that the config names; the config must name the old one until the move is done")
	}
	from, err := openExisting(cfg, held)
	if err != nil {
		return err
	}
	if _, err := host.LockStopped(cfg, held); err != nil {
		return err
	}
	if err := refuseMarked(ctx, from); err != nil {
		return err
	}
	if err := awaitStopped(ctx, from); err != nil {
		return err
	}
	to, err := open(target, held)
	if err != nil {
		return err
	}
	f := &filler{dbs: to, progress: progress, dataDir: target.DataDir}
	if err := readAll(ctx, cfg, from, f); err != nil {
		return err
	}
	if err := f.complete(ctx); err != nil {
		return err
	}
	if err := relayOutboxes(ctx, from, to); err != nil {
		return err
	}
	// A server on another machine may have started meanwhile.
	if err := awaitStopped(ctx, from); err != nil {
		return err
	}
	err = f.finish(ctx)
	for _, db := range distinct(from) {
		if err == nil {
			err = db.SetMark(context.WithoutCancel(ctx), database.Moved)
		}
	}
	return err
}

// relayOutboxes delivers the messages that were still on their way to the old queue database.
func relayOutboxes(ctx context.Context, from, to host.Databases) error {
	if from.Queues == from.Storage {
		return nil
	}
	outbox, queues := sqlqueue.New(from.Storage), sqlqueue.New(to.Queues)
	for _, service := range serviceNames {
		messages, err := outbox.Messages(ctx, pipeline.OutboxTopic(service))
		if err != nil {
			return err
		}
		for _, m := range messages {
			if m, err = pipeline.Unwrap(m); err == nil {
				err = queues.Append(ctx, m)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// awaitStopped fails if a server is using the databases. The caller holds the data directory,
// which settles that for SQLite. On MySQL a node that was killed looks live for some seconds,
// so it waits until each such node has either written a heartbeat or stayed silent for too long.
func awaitStopped(ctx context.Context, dbs host.Databases) error {
	if version, err := dbs.Storage.Version(ctx, sqlqueue.Schema); err != nil || version == 0 || dbs.Storage.Dialect() == database.SQLite {
		return err
	}
	first, err := nodes.Running(ctx, dbs.Storage)
	for entries := first; err == nil && slices.ContainsFunc(entries, nodes.Entry.Live); {
		if latest := entries[0]; latest.Live() && latest.HeartbeatAt.After(first[0].HeartbeatAt) {
			return fmt.Errorf("a server on %s is using the database; stop every server first", latest.Machine)
		}
		if err = lifecycle.Sleep(ctx, 250*time.Millisecond); err == nil {
			entries, err = nodes.List(ctx, dbs.Storage)
		}
	}
	return err
}
