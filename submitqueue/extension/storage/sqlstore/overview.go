package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"math"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// searchKeys returns the columns submitter, which has the authors too, and change_names. Text that
// is too long for an index is NULL, which every search lets through to [storage.Query.Matches].
func searchKeys(r entity.Request) (people, changeNames sql.Null[string]) {
	key := func(text string) sql.Null[string] {
		text = strings.ToLower(text)
		return sql.Null[string]{V: text, Valid: len(text) <= database.MaxKeyLen}
	}
	var names []string
	for _, c := range r.Changes {
		if names = append(names, c.Name); c.Branch != "" {
			names = append(names, c.Branch)
		}
	}
	return key(strings.Join(r.People(), "\n")), key(strings.Join(names, " "))
}

// requestEnding returns the columns ended_at and waited, which only a landing has.
func requestEnding(r entity.Request) (endedAt int64, waited sql.Null[int64]) {
	if !r.Status.Terminal() {
		return 0, waited
	}
	return r.UpdatedAt.UnixMicro(), sql.Null[int64]{V: r.Waited(r.UpdatedAt).Microseconds(), Valid: r.Status == entity.Landed}
}

// buildEnding returns the columns ended_at and flaky, which only a build that ran, and is not of a try, has.
func buildEnding(b entity.Build) (endedAt int64, flaky sql.Null[bool]) {
	if b.EndedAt.IsZero() {
		return 0, flaky
	}
	return b.EndedAt.UnixMicro(), sql.Null[bool]{V: b.Flaked(), Valid: b.Ran() && !b.Try}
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
			if q.OldestFirst {
				q.After = r.ID.Number
			} else {
				q.Before = r.ID.Number
			}
		}
		if len(requests) < rowsPerSearch {
			break
		}
	}
	return found[:min(len(found), q.Limit)], nil
}

// possibleMatches returns the next requests that the index cannot rule out.
func (s gatewayStore) possibleMatches(ctx context.Context, queue string, q storage.Query) ([]entity.Request, error) {
	filter, args := "", []any{queue, q.After, cmp.Or(q.Before, math.MaxInt64)}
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
	contains("submitter", q.Person)
	if name := strings.ToLower(q.Whose); name != "" {
		// The name of one person is often part of another's, so a plain INSTR would rule out too little.
		filter += " AND (submitter IS NULL OR submitter = ? OR INSTR(submitter, ?) = 1 OR INSTR(submitter, ?) > 0 OR INSTR(submitter, ?) > 0)"
		args = append(args, name, name+"\n", "\n"+name+" <", "<"+name+">")
	}
	contains("change_names", q.Change)
	if name := strings.ToLower(q.Named); name != "" {
		filter += " AND (change_names IS NULL OR change_names = ? OR INSTR(change_names, ?) > 0 OR INSTR(change_names, ?) > 0)"
		args = append(args, name, name+" ", " "+name)
	}
	order := " DESC"
	if q.OldestFirst {
		order = ""
	}
	// The inner query reads only the index, which is far smaller than the documents.
	return selectDocs[entity.Request](ctx, s.tables, `SELECT r.doc FROM (
			SELECT queue, number FROM gateway_requests`+s.db.UseIndex("gateway_requests_search")+`
			WHERE queue = ? AND number > ? AND number < ?`+filter+` ORDER BY number`+order+` LIMIT ?
		) p`+s.db.JoinInOrder()+`gateway_requests r ON r.queue = p.queue AND r.number = p.number ORDER BY p.number`+order, append(args, rowsPerSearch)...)
}

func (s gatewayStore) JustEnded(ctx context.Context, queue string, limit int) ([]entity.Request, error) {
	return selectDocs[entity.Request](ctx, s.tables, `SELECT doc FROM gateway_requests`+s.db.UseIndex("gateway_requests_ended")+`
		WHERE queue = ? AND ended_at > 0 ORDER BY ended_at DESC LIMIT ?`, queue, limit)
}

func (s gatewayStore) Landings(ctx context.Context, queue string, periods storage.Periods) ([]storage.Landings, error) {
	return sumEach(ctx, s.tables, "gateway_requests", "waited", queue, periods, func(count int, sum int64) storage.Landings {
		return storage.Landings{Count: count, Wait: micros(sum)}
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
