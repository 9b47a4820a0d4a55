package sqlstore

import (
	"context"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

type stovepipeStore struct{ buildTables }

func (s stovepipeStore) Trunk(ctx context.Context, queue string) (storage.Trunk, error) {
	return orZero(selectDoc[storage.Trunk](ctx, s.tables, `SELECT doc FROM stovepipe_trunks WHERE queue = ?`, queue))
}

func (s stovepipeStore) Lock(ctx context.Context, queue string) (storage.Trunk, time.Time, error) {
	return lockDoc[storage.Trunk](ctx, s.tables, "stovepipe_trunks", queue)
}

func (s stovepipeStore) SaveTrunk(ctx context.Context, queue string, t storage.Trunk) error {
	return s.exec(ctx, `UPDATE stovepipe_trunks SET doc = ? WHERE queue = ?`, asDoc(&t), queue)
}

func (s stovepipeStore) SaveBuild(ctx context.Context, b entity.Build) error {
	if !b.Status.Live() {
		s.db.AfterCommit(ctx, func() { s.ends.notify(b.ID) })
	}
	return s.exec(ctx, `REPLACE INTO stovepipe_builds (queue, number, doc) VALUES (?, ?, ?)`, b.ID.Queue, b.ID.Number, asDoc(&b))
}
