package sqlstore

import (
	"context"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

func (s gatewayStore) Quarantined(ctx context.Context, queue string) ([]entity.Quarantine, error) {
	return selectDocs[entity.Quarantine](ctx, s.tables, `SELECT doc FROM gateway_quarantine WHERE queue = ? ORDER BY test`, queue)
}

func (s gatewayStore) SaveQuarantine(ctx context.Context, queue string, q entity.Quarantine) error {
	return s.exec(ctx, `REPLACE INTO gateway_quarantine (queue, test, doc) VALUES (?, ?, ?)`, queue, string(q.Test), asDoc(&q))
}

func (s gatewayStore) DeleteQuarantine(ctx context.Context, queue string, test entity.TestName) error {
	return s.exec(ctx, `DELETE FROM gateway_quarantine WHERE queue = ? AND test = ?`, queue, string(test))
}

func (s buildTables) TestRecords(ctx context.Context, queue string) ([]entity.TestRecord, error) {
	return selectDocs[entity.TestRecord](ctx, s.tables, `SELECT doc FROM `+s.service+`_tests WHERE queue = ? ORDER BY test`, queue)
}

func (s buildTables) SaveTestRecords(ctx context.Context, queue string, records []entity.TestRecord) error {
	table := s.service + "_tests"
	err := insertAll(ctx, s.tables, `REPLACE INTO `+table+` (queue, test, updated_at, doc)`, "", records, func(r entity.TestRecord) []any {
		return []any{queue, string(r.Test), r.UpdatedAt.UnixMicro(), asDoc(&r)}
	})
	if err != nil {
		return err
	}
	// No more can be over the limit than were just saved.
	oldest, err := database.Select(ctx, s.db, database.Column[string],
		`SELECT test FROM `+table+` WHERE queue = ? ORDER BY updated_at DESC, test LIMIT ? OFFSET ?`, queue, len(records), entity.MaxTestRecords)
	if err != nil {
		return err
	}
	for _, test := range oldest {
		if err := s.exec(ctx, `DELETE FROM `+table+` WHERE queue = ? AND test = ?`, queue, test); err != nil {
			return err
		}
	}
	return nil
}
