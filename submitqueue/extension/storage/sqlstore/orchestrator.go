package sqlstore

import (
	"context"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

type orchestratorStore struct{ buildTables }

func (s orchestratorStore) Queue(ctx context.Context, name string) (storage.Queue, error) {
	return orZero(selectDoc[storage.Queue](ctx, s.tables, `SELECT doc FROM orchestrator_queues WHERE queue = ?`, name))
}

func (s orchestratorStore) QueueNames(ctx context.Context) ([]string, error) {
	return database.Select(ctx, s.db, database.Column[string], `SELECT queue FROM orchestrator_queues ORDER BY queue`)
}

func (s orchestratorStore) Lock(ctx context.Context, queue string) (storage.Queue, time.Time, error) {
	return lockDoc[storage.Queue](ctx, s.tables, "orchestrator_queues", queue)
}

func (s orchestratorStore) SaveQueue(ctx context.Context, name string, q storage.Queue) error {
	return s.exec(ctx, `UPDATE orchestrator_queues SET doc = ? WHERE queue = ?`, asDoc(&q), name)
}

func (s orchestratorStore) Plan(ctx context.Context, queue string) (*planner.State, error) {
	plan, err := orZero(selectDoc[planner.State](ctx, s.tables, `SELECT doc FROM orchestrator_plans WHERE queue = ?`, queue))
	return &plan, err
}

func (s orchestratorStore) SavePlan(ctx context.Context, queue string, plan *planner.State) error {
	return s.exec(ctx, `REPLACE INTO orchestrator_plans (queue, doc) VALUES (?, ?)`, queue, asDoc(plan))
}

func (s orchestratorStore) Request(ctx context.Context, id entity.RequestID) (storage.Request, error) {
	return selectNumbered[storage.Request](ctx, s.tables, "orchestrator_requests", id.Queue, id.Number, "request "+id.String())
}

func (s orchestratorStore) ActiveRequests(ctx context.Context, queue string, page storage.Page) ([]storage.Request, error) {
	return selectDocs[storage.Request](ctx, s.tables,
		`SELECT doc FROM orchestrator_requests`+s.db.UseIndex("orchestrator_requests_active")+`
		WHERE queue = ? AND active = TRUE AND number > ? ORDER BY number LIMIT ?`, queue, page.After, page.Limit)
}

func (s orchestratorStore) LatestEnded(ctx context.Context, queue string, limit int) ([]storage.Request, error) {
	return selectDocs[storage.Request](ctx, s.tables,
		`SELECT doc FROM orchestrator_requests`+s.db.UseIndex("orchestrator_requests_active")+`
		WHERE queue = ? AND active = FALSE ORDER BY number DESC LIMIT ?`, queue, limit)
}

func (s orchestratorStore) AddRequest(ctx context.Context, r storage.Request) error {
	err := s.exec(ctx, `INSERT INTO orchestrator_requests (queue, number, active, doc) VALUES (?, ?, ?, ?)`,
		r.ID.Queue, r.ID.Number, !r.Status.Terminal(), asDoc(&r))
	if err != nil || r.Try {
		return err
	}
	return s.addSHAs(ctx, "orchestrator_heads", r.ID, r.Heads())
}

func (s orchestratorStore) SaveRequest(ctx context.Context, r storage.Request) error {
	return s.exec(ctx, `UPDATE orchestrator_requests SET active = ?, doc = ? WHERE queue = ? AND number = ?`,
		!r.Status.Terminal(), asDoc(&r), r.ID.Queue, r.ID.Number)
}

func (s orchestratorStore) SaveCommits(ctx context.Context, id entity.RequestID, commits []entity.SHA) error {
	if err := s.exec(ctx, `DELETE FROM orchestrator_commits WHERE queue = ? AND request = ?`, id.Queue, id.Number); err != nil {
		return err
	}
	return s.addSHAs(ctx, "orchestrator_commits", id, commits)
}

func (s orchestratorStore) addSHAs(ctx context.Context, table string, id entity.RequestID, shas []entity.SHA) error {
	return insertAll(ctx, s.tables, `INSERT INTO `+table+` (queue, request, sha)`, "", slices.Compact(slices.Sorted(slices.Values(shas))),
		func(sha entity.SHA) []any { return []any{id.Queue, id.Number, string(sha)} })
}

func (s orchestratorStore) HasLanded(ctx context.Context, queue string, head entity.SHA) (bool, error) {
	requests, err := selectDocs[storage.Request](ctx, s.tables, `SELECT doc FROM orchestrator_requests WHERE queue = ? AND number IN (
		SELECT request FROM orchestrator_heads WHERE queue = ? AND sha = ?)`, queue, queue, head)
	return slices.ContainsFunc(requests, func(r storage.Request) bool { return r.Status == entity.Landed }), err
}

func (s orchestratorStore) Below(ctx context.Context, id entity.RequestID) ([]storage.Request, error) {
	return s.sharing(ctx, id, "orchestrator_commits", "orchestrator_heads")
}

func (s orchestratorStore) Above(ctx context.Context, id entity.RequestID) ([]storage.Request, error) {
	return s.sharing(ctx, id, "orchestrator_heads", "orchestrator_commits")
}

// sharing lists the other requests that have a SHA in common with id. It looks up the
// SHAs of id in the table own, and those of the others in the table theirs.
func (s orchestratorStore) sharing(ctx context.Context, id entity.RequestID, own, theirs string) ([]storage.Request, error) {
	// CROSS JOIN fixes SQLite's join order, which it would otherwise have to guess.
	return selectDocs[storage.Request](ctx, s.tables, `SELECT doc FROM orchestrator_requests WHERE queue = ? AND number IN (
		SELECT b.request FROM `+own+` a CROSS JOIN `+theirs+` b
		WHERE a.queue = ? AND a.request = ? AND b.queue = a.queue AND b.sha = a.sha AND b.request <> a.request
	) ORDER BY number`, id.Queue, id.Queue, id.Number)
}

func (s orchestratorStore) AddPush(ctx context.Context, queue string, p entity.Push) error {
	return s.exec(ctx, `INSERT INTO orchestrator_pushes (queue, number, doc) VALUES (?, ?, ?)`, queue, p.Number, asDoc(&p))
}

func (s orchestratorStore) Pushes(ctx context.Context, queue string, page storage.Page) ([]entity.Push, error) {
	return selectDocs[entity.Push](ctx, s.tables,
		`SELECT doc FROM orchestrator_pushes WHERE queue = ? AND number > ? ORDER BY number LIMIT ?`, queue, page.After, page.Limit)
}
