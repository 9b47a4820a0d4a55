package sqlstore

import (
	"context"
	"database/sql"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

func micros(n int64) time.Duration { return time.Duration(n) * time.Microsecond }

// endedIn returns the FROM and WHERE clauses that select the rows which ended in a span of time.
func (t tables) endedIn(table, queue string, span storage.Span) (clauses string, args []any) {
	// An ended_at of 0 is that of a row which has not ended.
	return ` FROM ` + table + t.db.UseIndex(table+"_stats") + ` WHERE queue = ? AND ended_at >= ? AND ended_at < ?`,
		[]any{queue, max(span.Since.UnixMicro(), 1), span.Until.UnixMicro()}
}

func (s gatewayStore) RequestStats(ctx context.Context, queue string, span storage.Span) (storage.RequestStats, error) {
	ended, args := s.endedIn("gateway_requests", queue, span)
	stats := storage.RequestStats{Ended: map[entity.Status]int{}}
	_, err := database.Select(ctx, s.db, func(rows *sql.Rows) (status entity.Status, _ error) {
		var count, tries, reviewed int
		var reviewWait int64
		err := rows.Scan(&status, &count, &tries, &reviewed, &reviewWait)
		stats.Tries += tries
		if stats.Ended[status] = count - tries; status == entity.Landed {
			stats.Reviewed, stats.ReviewWait = reviewed, micros(reviewWait)
		}
		return status, err
	}, `SELECT status, COUNT(*), SUM(is_try), COUNT(reviewed), COALESCE(SUM(reviewed), 0)`+ended+` GROUP BY status`, args...)
	landed := stats.Ended[entity.Landed]
	if err != nil || landed == 0 {
		return stats, err
	}
	// The index has the waits in order, so a percentile is found without a sort.
	for percent, wait := range map[int]*time.Duration{50: &stats.WaitP50, 95: &stats.WaitP95} {
		var waited int64
		rank := (landed*percent + 99) / 100
		err := s.db.QueryRow(ctx, `SELECT waited`+ended+` AND status = ? ORDER BY waited LIMIT 1 OFFSET ?`, append(args, string(entity.Landed), rank-1)...).Scan(&waited)
		if err != nil {
			return stats, err
		}
		*wait = micros(waited)
	}
	return stats, nil
}

func (s orchestratorStore) BuildStats(ctx context.Context, queue string, span storage.Span) (storage.BuildStats, error) {
	ended, args := s.endedIn("orchestrator_builds", queue, span)
	var (
		stats                storage.BuildStats
		timed                int
		all, took, flakyTook int64
	)
	// The build of a try has a time, but NULL for flaky.
	const tookToLand = `CASE WHEN flaky IS NOT NULL THEN took END`
	err := s.db.QueryRow(ctx, `SELECT COUNT(flaky), COALESCE(SUM(flaky), 0), COUNT(`+tookToLand+`), COALESCE(SUM(`+tookToLand+`), 0),
		COALESCE(SUM(took * flaky), 0), COALESCE(SUM(took), 0)`+ended, args...).Scan(&stats.Ran, &stats.Flaky, &timed, &took, &flakyTook, &all)
	stats.Time, stats.FlakyTime, stats.TryTime = micros(took), micros(flakyTook), micros(all-took)
	if err != nil || timed == stats.Ran {
		return stats, err
	}
	// Format version 1 has a build's times only in its document.
	_, err = database.Select(ctx, s.db, func(rows *sql.Rows) (struct{}, error) {
		var b entity.Build
		err := rows.Scan(asDoc(&b))
		if stats.Time += b.Took(); b.Flaky {
			stats.FlakyTime += b.Took()
		}
		return struct{}{}, err
	}, `SELECT doc`+ended+` AND flaky IS NOT NULL AND took IS NULL`, args...)
	return stats, err
}

func (s gatewayStore) PrunedUntil(ctx context.Context, queue string) (time.Time, error) {
	var endedAt int64
	err := s.db.QueryRow(ctx, `SELECT COALESCE(MAX(ended_at), 0) FROM horizons WHERE queue = ?`, queue).Scan(&endedAt)
	if err != nil || endedAt == 0 {
		return time.Time{}, err
	}
	return time.UnixMicro(endedAt + 1).UTC(), nil
}

// noteLastEnding records the latest end among the rows that are about to be pruned.
func (t tables) noteLastEnding(ctx context.Context, table, queue string, through int64) error {
	var endedAt int64
	// The sum keeps the database from walking down the index on ended_at, past every row that stays.
	err := t.db.QueryRow(ctx, `SELECT COALESCE(MAX(ended_at + 0), 0) FROM `+table+` WHERE queue = ? AND number <= ?`, queue, through).Scan(&endedAt)
	if err != nil {
		return err
	}
	return t.exec(ctx, `UPDATE horizons SET ended_at = ? WHERE queue = ? AND table_name = ? AND ended_at < ?`, endedAt, queue, table, endedAt)
}
