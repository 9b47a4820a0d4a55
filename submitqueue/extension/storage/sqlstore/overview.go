package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// searchKeys returns the columns submitter and change_names. Text that is too long
// for an index is NULL, which every search lets through to [storage.Query.Matches].
func searchKeys(s entity.Submission) (submitter, changeNames sql.Null[string]) {
	key := func(text string) sql.Null[string] {
		text = strings.ToLower(text)
		return sql.Null[string]{V: text, Valid: len(text) <= database.MaxKeyLen}
	}
	names := make([]string, len(s.Changes))
	for i, c := range s.Changes {
		names[i] = c.Name
	}
	return key(s.Submitter), key(strings.Join(names, " "))
}

// requestEnding returns the columns ended_at and waited, which only a landing has.
func requestEnding(r entity.Request) (endedAt int64, waited sql.Null[int64]) {
	if !r.Status.Terminal() {
		return 0, waited
	}
	return r.UpdatedAt.UnixMicro(), sql.Null[int64]{V: r.UpdatedAt.Sub(r.AcceptedAt).Microseconds(), Valid: r.Status == entity.Landed}
}

// buildEnding returns the columns ended_at and flaky, which only a build that ran has.
func buildEnding(b entity.Build) (endedAt int64, flaky sql.Null[bool]) {
	if b.EndedAt.IsZero() {
		return 0, flaky
	}
	return b.EndedAt.UnixMicro(), sql.Null[bool]{V: b.Flaky, Valid: b.Commit != "" && !b.Reused() && b.Status != entity.BuildImpossible}
}

const rowsPerSearch = 64

func (s gatewayStore) Search(ctx context.Context, queue string, q storage.Query) (found []entity.Request, _ error) {
	for len(found) < q.Limit {
		requests, err := s.possibleMatches(ctx, queue, q)
		if err != nil {
			return nil, err
		}
		for _, r := range requests {
			if q.Matches(r) {
				found = append(found, r)
			}
			q.Before = r.ID.Number
		}
		if len(requests) < rowsPerSearch {
			break
		}
	}
	return found[:min(len(found), q.Limit)], nil
}

// possibleMatches returns the next requests that the index cannot rule out.
func (s gatewayStore) possibleMatches(ctx context.Context, queue string, q storage.Query) ([]entity.Request, error) {
	filter, args := "", []any{queue, cmp.Or(q.Before, math.MaxInt64)}
	if len(q.Statuses) > 0 {
		filter += " AND (status IS NULL OR status IN (" + database.Placeholders(len(q.Statuses)) + "))"
		for _, status := range q.Statuses {
			args = append(args, string(status))
		}
	}
	contains := func(column, part string) {
		if part != "" {
			filter += " AND (" + column + " IS NULL OR INSTR(" + column + ", ?) > 0)"
			args = append(args, strings.ToLower(part))
		}
	}
	contains("submitter", q.Submitter)
	contains("change_names", q.Change)
	// The inner query reads only the index, which is far smaller than the documents.
	return selectDocs[entity.Request](ctx, s.tables, `SELECT r.doc FROM (
			SELECT queue, number FROM gateway_requests`+s.db.UseIndex("gateway_requests_search")+`
			WHERE queue = ? AND number < ?`+filter+` ORDER BY number DESC LIMIT ?
		) p`+s.db.JoinInOrder()+`gateway_requests r ON r.queue = p.queue AND r.number = p.number ORDER BY p.number DESC`, append(args, rowsPerSearch)...)
}

func (s gatewayStore) JustEnded(ctx context.Context, queue string, limit int) ([]entity.Request, error) {
	return selectDocs[entity.Request](ctx, s.tables, `SELECT doc FROM gateway_requests`+s.db.UseIndex("gateway_requests_ended")+`
		WHERE queue = ? AND ended_at > 0 ORDER BY ended_at DESC LIMIT ?`, queue, limit)
}

func (s gatewayStore) Landings(ctx context.Context, queue string, periods storage.Periods) ([]storage.Landings, error) {
	return sumEach(ctx, s.tables, "gateway_requests", "waited", queue, periods, func(count int, sum int64) storage.Landings {
		return storage.Landings{Count: count, Wait: time.Duration(sum) * time.Microsecond}
	})
}

func (s orchestratorStore) BuildCounts(ctx context.Context, queue string, periods storage.Periods) ([]storage.BuildCount, error) {
	return sumEach(ctx, s.tables, "orchestrator_builds", "flaky", queue, periods, func(count int, sum int64) storage.BuildCount {
		return storage.BuildCount{Ran: count, Flaky: int(sum)}
	})
}

// sumEach counts and sums a column over the rows that ended in each period. It asks
// for one range of the index a period, where GROUP BY would sort every row.
func sumEach[T any](ctx context.Context, t tables, table, column, queue string, periods storage.Periods, result func(count int, sum int64) T) ([]T, error) {
	var args []any
	for i := range periods.Count {
		args = append(args, i, queue, periods.Start(i).UnixMicro(), periods.Start(i+1).UnixMicro())
	}
	one := `SELECT ? AS place, COUNT(` + column + `), COALESCE(SUM(` + column + `), 0) FROM ` + table + t.db.UseIndex(table+"_ended") +
		` WHERE queue = ? AND ended_at >= ? AND ended_at < ?`
	scan := func(rows *sql.Rows) (T, error) {
		var (
			place, count int
			sum          int64
		)
		err := rows.Scan(&place, &count, &sum)
		return result(count, sum), err
	}
	return database.Select(ctx, t.db, scan, strings.Join(slices.Repeat([]string{one}, periods.Count), " UNION ALL ")+" ORDER BY place", args...)
}

// OutputEnd reads few chunks at first, since they may be large, and more once they
// have proved small.
func (s buildTables) OutputEnd(ctx context.Context, id entity.BuildID, size int) (end []byte, _ error) {
	for before, limit := int64(math.MaxInt64), 2; len(end) < size; limit = min(limit*4, 128) {
		chunks, err := database.Select(ctx, s.db, scanChunk, `SELECT id, data FROM `+s.service+`_output
			WHERE queue = ? AND build = ? AND id < ? ORDER BY id DESC LIMIT ?`, id.Queue, id.Number, before, limit)
		if err != nil {
			return nil, err
		}
		var earlier []byte
		for _, c := range slices.Backward(chunks) {
			earlier = append(earlier, c.Data...)
		}
		if end = append(earlier, end...); len(chunks) < limit {
			break
		}
		before = chunks[limit-1].Number
	}
	return end[max(len(end)-size, 0):], nil
}
