package sqlstore

import (
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

func (s gatewayStore) PullRecord(ctx context.Context, queue string, pull int64) (storage.PullRecord, error) {
	return orZero(selectDoc[storage.PullRecord](ctx, s.tables, `SELECT doc FROM gateway_threads WHERE queue = ? AND pull = ?`, queue, pull))
}

func (s gatewayStore) SavePullRecord(ctx context.Context, queue string, pull int64, t storage.PullRecord) error {
	return s.exec(ctx, `INSERT INTO gateway_threads (queue, pull, doc) VALUES (?, ?, ?) `+s.db.Upsert([]string{"queue", "pull"}, "doc = ?"),
		queue, pull, asDoc(&t), asDoc(&t))
}

func (s gatewayStore) PollState(ctx context.Context, queue string) (storage.PollState, error) {
	return orZero(selectDoc[storage.PollState](ctx, s.tables, `SELECT doc FROM gateway_bookmarks WHERE queue = ?`, queue))
}

func (s gatewayStore) SavePollState(ctx context.Context, queue string, b storage.PollState) error {
	return s.exec(ctx, `INSERT INTO gateway_bookmarks (queue, doc) VALUES (?, ?) `+s.db.Upsert([]string{"queue"}, "doc = ?"), queue, asDoc(&b), asDoc(&b))
}

func (s gatewayStore) Position(ctx context.Context, id entity.RequestID) (position, active int, err error) {
	err = s.db.QueryRow(ctx, `SELECT COUNT(CASE WHEN number <= ? AND (status IS NULL OR status <> ?) THEN 1 END), COUNT(*)
		FROM gateway_requests WHERE queue = ? AND active = TRUE`, id.Number, string(entity.Waiting), id.Queue).Scan(&position, &active)
	return position, active, err
}
