package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

type runwayStore struct{ tables }

func (s runwayStore) LockPush(ctx context.Context, queue string, push int64) (storage.PushRecord, error) {
	for {
		m, err := selectDoc[storage.PushRecord](ctx, s.tables, `SELECT doc FROM runway_merges WHERE queue = ? AND push = ?`+s.db.ForUpdate(), queue, push)
		if !errors.Is(err, entity.ErrNotFound) {
			return m, err
		}
		if err := s.exec(ctx, `INSERT INTO runway_merges (queue, push, doc) VALUES (?, ?, ?)`, queue, push, emptyDoc()); !database.IsDuplicate(err) {
			return m, err
		}
	}
}

func (s runwayStore) SavePush(ctx context.Context, queue string, push int64, m storage.PushRecord) error {
	return s.exec(ctx, `UPDATE runway_merges SET doc = ? WHERE queue = ? AND push = ?`, asDoc(&m), queue, push)
}

// A copyDoc is the part of a copy that has no column of its own.
type copyDoc struct {
	Ref   string           `json:"ref,omitempty"`
	Added bool             `json:"added,omitempty"`
	Move  *entity.HeadMove `json:"move,omitempty"`
}

func (s runwayStore) AddCopies(ctx context.Context, queue string, copies []entity.Copy) error {
	return insertAll(ctx, s.tables, `INSERT INTO runway_copies (queue, source, landed, request, doc)`,
		s.db.Upsert([]string{"queue", "source", "landed"}, "request = request"), copies,
		func(c entity.Copy) []any {
			return []any{queue, string(c.Source), string(c.Landed), c.Request, asDoc(&copyDoc{Ref: c.Ref, Added: c.Added, Move: c.Move})}
		})
}

func (s runwayStore) CopiesOf(ctx context.Context, queue string, sources []entity.SHA) ([]entity.Copy, error) {
	return s.copiesBy(ctx, queue, "source", sources)
}

func (s runwayStore) CopiesIn(ctx context.Context, queue string, landed []entity.SHA) ([]entity.Copy, error) {
	return s.copiesBy(ctx, queue, "landed", landed)
}

func (s runwayStore) copiesBy(ctx context.Context, queue, column string, shas []entity.SHA) ([]entity.Copy, error) {
	scan := func(rows *sql.Rows) (c entity.Copy, err error) {
		var rest copyDoc
		err = rows.Scan(&c.Source, &c.Landed, &c.Request, asDoc(&rest))
		c.Ref, c.Added, c.Move = rest.Ref, rest.Added, rest.Move
		return c, err
	}
	var all []entity.Copy
	for chunk := range slices.Chunk(shas, rowsPerStatement) {
		args := []any{emptyDoc(), queue}
		for _, sha := range chunk {
			args = append(args, string(sha))
		}
		copies, err := database.Select(ctx, s.db, scan,
			`SELECT source, landed, request, COALESCE(doc, ?) FROM runway_copies WHERE queue = ? AND `+column+` IN (`+database.Placeholders(len(chunk))+`)`, args...)
		if err != nil {
			return nil, err
		}
		all = append(all, copies...)
	}
	return all, nil
}
