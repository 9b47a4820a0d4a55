package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"math"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

func (s gatewayStore) AddAction(ctx context.Context, a entity.Action) error {
	if err := s.exec(ctx, `DELETE FROM gateway_actions WHERE done_at < ?`, a.At.Add(-entity.KeepActions).UnixMicro()); err != nil {
		return err
	}
	return s.exec(ctx, `INSERT INTO gateway_actions (queue, done_at, doc) VALUES (?, ?, ?)`, a.Queue, a.At.UnixMicro(), asDoc(&a))
}

func (s gatewayStore) Actions(ctx context.Context, q storage.ActionQuery) ([]entity.Action, error) {
	filter, args := "", []any{cmp.Or(q.Before, math.MaxInt64)}
	if len(q.Queues) > 0 {
		filter = ` AND queue IN (` + database.Placeholders(len(q.Queues)) + `)`
	}
	for _, queue := range q.Queues {
		args = append(args, queue)
	}
	scan := func(rows *sql.Rows) (a entity.Action, err error) {
		err = rows.Scan(&a.Number, asDoc(&a))
		return a, err
	}
	return database.Select(ctx, s.db, scan, `SELECT number, doc FROM gateway_actions WHERE number < ?`+filter+` ORDER BY number DESC LIMIT ?`, append(args, q.Limit)...)
}

func (s gatewayStore) AddSession(ctx context.Context, session entity.Session) error {
	if err := s.exec(ctx, `DELETE FROM gateway_sessions WHERE expires_at <= ?`, session.CreatedAt.UnixMicro()); err != nil {
		return err
	}
	err := s.exec(ctx, `INSERT INTO gateway_sessions (digest, expires_at, doc) VALUES (?, ?, ?)`, session.Digest, session.ExpiresAt.UnixMicro(), asDoc(&session))
	if database.IsDuplicate(err) {
		return entity.Errorf(entity.ErrInvalid, "that sign-in has been completed already")
	}
	return err
}

func (s gatewayStore) Session(ctx context.Context, digest string) (entity.Session, error) {
	return selectDoc[entity.Session](ctx, s.tables, `SELECT doc FROM gateway_sessions WHERE digest = ?`, digest)
}

func (s gatewayStore) Sessions(ctx context.Context) ([]entity.Session, error) {
	return selectDocs[entity.Session](ctx, s.tables, `SELECT doc FROM gateway_sessions ORDER BY expires_at, digest`)
}

func (s gatewayStore) DeleteSession(ctx context.Context, digest string) error {
	return s.exec(ctx, `DELETE FROM gateway_sessions WHERE digest = ?`, digest)
}
