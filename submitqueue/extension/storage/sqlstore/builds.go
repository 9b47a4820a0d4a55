package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

// buildTables are a service's tables of builds and of their output.
type buildTables struct {
	tables
	service string
	ends    *watch[entity.BuildID]
}

// buildPoll is the longest that a build runs on after another process has stopped it.
const buildPoll = time.Second

func newBuildTables(t tables, service string) buildTables {
	s := buildTables{tables: t, service: service}
	s.ends = &watch[entity.BuildID]{pollEvery: buildPoll, poll: s.endedAmong}
	return s
}

func (s buildTables) AwaitBuildEnd(ctx context.Context, id entity.BuildID) error {
	return s.ends.await(ctx, id, func() (bool, error) {
		b, err := s.Build(ctx, id)
		return !b.Status.Live(), err
	})
}

// endedAmong returns those of the builds that are no longer live. It leaves out any that
// it cannot read, since the next poll tries again.
func (s buildTables) endedAmong(ctx context.Context, ids []entity.BuildID) (ended []entity.BuildID) {
	for some := range slices.Chunk(ids, rowsPerStatement) {
		var args []any
		for _, id := range some {
			args = append(args, id.Queue, id.Number)
		}
		const one = "(queue = ? AND number = ?)"
		builds, err := selectDocs[entity.Build](ctx, s.tables,
			`SELECT doc FROM `+s.service+`_builds WHERE `+one+strings.Repeat(" OR "+one, len(some)-1), args...)
		for _, id := range some {
			if err == nil && !slices.ContainsFunc(builds, func(b entity.Build) bool { return b.ID == id && b.Status.Live() }) {
				ended = append(ended, id)
			}
		}
	}
	return ended
}

func (s buildTables) LatestBuilds(ctx context.Context, queue string, limit int) ([]entity.Build, error) {
	return selectDocs[entity.Build](ctx, s.tables,
		`SELECT doc FROM `+s.service+`_builds WHERE queue = ? ORDER BY number DESC LIMIT ?`, queue, limit)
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
	if b.Status == entity.BuildPassed && b.Targets.All() && !b.Reused() {
		passedTree = string(b.Tree)
	}
	if !b.Status.Live() {
		s.db.AfterCommit(ctx, func() { s.ends.notify(b.ID) })
	}
	endedAt, flaky := buildEnding(b)
	took := sql.Null[int64]{V: b.Took().Microseconds(), Valid: b.Ran()}
	return s.exec(ctx, `INSERT INTO orchestrator_builds (queue, number, passed_tree, ended_at, flaky, took, doc) VALUES (?, ?, ?, ?, ?, ?, ?) `+
		s.db.Upsert([]string{"queue", "number"}, "passed_tree = ?, ended_at = ?, flaky = ?, took = ?, doc = ?"),
		b.ID.Queue, b.ID.Number, passedTree, endedAt, flaky, took, asDoc(&b), passedTree, endedAt, flaky, took, asDoc(&b))
}

func (s orchestratorStore) PassedBuild(ctx context.Context, queue string, tree entity.SHA) (entity.Build, error) {
	return selectDoc[entity.Build](ctx, s.tables,
		`SELECT doc FROM orchestrator_builds`+s.db.UseIndex("orchestrator_builds_tree")+`
		WHERE queue = ? AND passed_tree = ? AND passed_tree <> '' ORDER BY number DESC LIMIT 1`, queue, string(tree))
}

func (s buildTables) AppendOutput(ctx context.Context, id entity.BuildID, data []byte) error {
	_, err := s.db.ExecUnsynced(ctx, `INSERT INTO `+s.service+`_output (queue, build, data) VALUES (?, ?, ?)`, id.Queue, id.Number, data)
	return err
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
