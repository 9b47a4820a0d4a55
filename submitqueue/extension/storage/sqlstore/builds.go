package sqlstore

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// buildTables are a service's tables of builds and of their output.
type buildTables struct {
	tables
	service string
	watch   *buildWatch
}

func (s buildTables) Build(ctx context.Context, id entity.BuildID) (entity.Build, error) {
	return selectNumbered[entity.Build](ctx, s.tables, s.service+"_builds", id.Queue, id.Number, fmt.Sprintf("build %d of %s", id.Number, id.Queue))
}

func (s orchestratorStore) Builds(ctx context.Context, queue string, page storage.Page) ([]entity.Build, error) {
	return selectDocs[entity.Build](ctx, s.tables,
		`SELECT doc FROM orchestrator_builds WHERE queue = ? AND number > ? ORDER BY number LIMIT ?`, queue, page.After, page.Limit)
}

func (s orchestratorStore) SaveBuild(ctx context.Context, b entity.Build) error {
	var passedTree string
	if b.Status == entity.BuildPassed && b.Targets.All() && b.SameAs == 0 {
		passedTree = string(b.Tree)
	}
	if !b.Status.Live() {
		s.db.AfterCommit(ctx, func() { s.watch.notify(b.ID) })
	}
	endedAt, flaky := buildEnding(b)
	return s.exec(ctx, `INSERT INTO orchestrator_builds (queue, number, passed_tree, ended_at, flaky, doc) VALUES (?, ?, ?, ?, ?, ?) `+
		s.db.Upsert([]string{"queue", "number"}, "passed_tree = ?, ended_at = ?, flaky = ?, doc = ?"),
		b.ID.Queue, b.ID.Number, passedTree, endedAt, flaky, asDoc(&b), passedTree, endedAt, flaky, asDoc(&b))
}

func (s orchestratorStore) PassedBuild(ctx context.Context, queue string, tree entity.SHA) (entity.Build, error) {
	return selectDoc[entity.Build](ctx, s.tables,
		`SELECT doc FROM orchestrator_builds`+s.db.UseIndex("orchestrator_builds_tree")+`
		WHERE queue = ? AND passed_tree = ? AND passed_tree <> '' ORDER BY number DESC LIMIT 1`, queue, string(tree))
}

func (s buildTables) AppendOutput(ctx context.Context, id entity.BuildID, data []byte) error {
	return s.db.InUnsyncedTx(ctx, func(ctx context.Context) error {
		return s.exec(ctx, `INSERT INTO `+s.service+`_output (queue, build, data) VALUES (?, ?, ?)`, id.Queue, id.Number, data)
	})
}

// BeginRun keeps its note as an empty chunk, which lasts as long as the log does.
func (s buildTables) BeginRun(ctx context.Context, id entity.BuildID) (bool, error) {
	result, err := s.db.Exec(ctx, `INSERT INTO `+s.service+`_output (queue, build, data)
		SELECT ?, ?, '' FROM (SELECT COUNT(*) AS chunks FROM `+s.service+`_output WHERE queue = ? AND build = ?) earlier WHERE chunks = 0`,
		id.Queue, id.Number, id.Queue, id.Number)
	if err != nil {
		return false, err
	}
	if noted, err := result.RowsAffected(); noted > 0 || err != nil {
		return false, err
	}
	return true, s.exec(ctx, `DELETE FROM `+s.service+`_output WHERE queue = ? AND build = ? AND data <> ''`, id.Queue, id.Number)
}

func scanChunk(rows *sql.Rows) (c storage.Chunk, err error) {
	err = rows.Scan(&c.Number, &c.Data)
	return c, err
}

func (s buildTables) Output(ctx context.Context, id entity.BuildID, page storage.Page) ([]storage.Chunk, error) {
	return database.Select(ctx, s.db, scanChunk,
		`SELECT id, data FROM `+s.service+`_output WHERE queue = ? AND build = ? AND id > ? AND data <> '' ORDER BY id LIMIT ?`, id.Queue, id.Number, page.After, page.Limit)
}
