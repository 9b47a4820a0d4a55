package sqlstore

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// buildsPerPrune keeps a transaction small, though each build may have a full log.
const buildsPerPrune = 16

func (s gatewayStore) PruneRequests(ctx context.Context, queue string, through int64) error {
	return s.prune(ctx, queue, through, "gateway_requests", "request", "gateway_events", "gateway_receipts")
}

func (s orchestratorStore) PruneRequests(ctx context.Context, queue string, through int64) error {
	return s.prune(ctx, queue, through, "orchestrator_requests", "request", "orchestrator_heads", "orchestrator_commits")
}

func (s buildTables) PruneBuilds(ctx context.Context, queue string, before time.Time) error {
	if err := s.exec(ctx, `DELETE FROM `+s.service+`_tests WHERE queue = ? AND updated_at < ?`, queue, before.UnixMicro()); err != nil {
		return err
	}
	for {
		oldest, err := selectDocs[entity.Build](ctx, s.tables,
			`SELECT doc FROM `+s.service+`_builds WHERE queue = ? ORDER BY number LIMIT ?`, queue, buildsPerPrune)
		if i := slices.IndexFunc(oldest, func(b entity.Build) bool { return b.Status.Live() || !b.EndedAt.Before(before) }); i >= 0 {
			oldest = oldest[:i]
		}
		if err != nil || len(oldest) == 0 {
			return err
		}
		if err := s.prune(ctx, queue, oldest[len(oldest)-1].ID.Number, s.service+"_builds", "build", s.service+"_output"); err != nil {
			return err
		}
	}
}

// prune deletes a table's rows through a number, with the rows of other tables that
// refer to them by a column, and records that number as the table's horizon. A missing
// row at or below the horizon is reported as pruned.
func (t tables) prune(ctx context.Context, queue string, through int64, table, column string, others ...string) error {
	return t.db.InTx(ctx, func(ctx context.Context) error {
		err := t.exec(ctx, `INSERT INTO horizons (queue, table_name, number) VALUES (?, ?, ?) `+
			t.db.Upsert([]string{"queue", "table_name"}, "number = CASE WHEN number < ? THEN ? ELSE number END"),
			queue, table, through, through, through)
		if err != nil {
			return err
		}
		if table == "gateway_requests" || table == "orchestrator_builds" { // stats are worked out from these
			if err := t.noteLastEnding(ctx, table, queue, through); err != nil {
				return err
			}
		}
		for _, other := range others {
			if err := t.exec(ctx, `DELETE FROM `+other+` WHERE queue = ? AND `+column+` <= ?`, queue, through); err != nil {
				return err
			}
		}
		return t.exec(ctx, `DELETE FROM `+table+` WHERE queue = ? AND number <= ?`, queue, through)
	})
}

// selectNumbered reads the document of a table that is pruned. Its error includes
// the name, and says whether the row was pruned or never existed.
func selectNumbered[T any](ctx context.Context, t tables, table, queue string, number int64, name string) (T, error) {
	var (
		value   T
		data    []byte
		horizon int64
	)
	err := t.db.QueryRow(ctx, `SELECT (SELECT doc FROM `+table+` WHERE queue = ? AND number = ?),
		COALESCE((SELECT number FROM horizons WHERE queue = ? AND table_name = ?), 0)`, queue, number, queue, table).Scan(&data, &horizon)
	switch {
	case err != nil:
		return value, err
	case data != nil:
		err = json.Unmarshal(data, &value)
		return value, err
	case 0 < number && number <= horizon:
		return value, entity.Errorf(entity.ErrPruned, "%s ended long ago, and has been pruned", name)
	default:
		return value, entity.Errorf(entity.ErrNotFound, "there is no %s", name)
	}
}
