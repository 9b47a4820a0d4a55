package sqlstore

import (
	"cmp"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/hex"
	"errors"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

type gatewayStore struct {
	tables
	// events has a key for each request, and one with the number 0 for each queue.
	events *watch[entity.RequestID]
}

// eventPoll is the longest that it takes to see an event that another gateway recorded.
const eventPoll = 400 * time.Millisecond

func newGatewayStore(t tables) gatewayStore {
	all := func(_ context.Context, ids []entity.RequestID) []entity.RequestID { return ids }
	return gatewayStore{t, &watch[entity.RequestID]{pollEvery: eventPoll, poll: all}}
}

func (s gatewayStore) Lock(ctx context.Context, queue string) (log storage.Log, err error) {
	log.Now, err = s.lockRow(ctx, "gateway_queues", queue, "active", 0, &log.Active)
	return log, err
}

func (s gatewayStore) Accept(ctx context.Context, r entity.Request) error {
	people, changeNames := searchKeys(r)
	err := s.exec(ctx, `INSERT INTO gateway_requests (queue, number, active, status, submitter, change_names, is_try, doc) VALUES (?, ?, TRUE, ?, ?, ?, ?, ?)`,
		r.ID.Queue, r.ID.Number, string(r.Status), people, changeNames, r.Try, asDoc(&r))
	if err != nil {
		return err
	}
	err = insertAll(ctx, s.tables, `INSERT INTO gateway_active_changes (queue, uri_hash, request)`, "", r.Changes,
		func(c entity.Change) []any { return []any{r.ID.Queue, uriHash(c), r.ID.Number} })
	if err != nil {
		return err
	}
	return s.addEvent(ctx, r, +1)
}

func (s gatewayStore) Record(ctx context.Context, id entity.RequestID, p entity.Progress) (bool, error) {
	var r entity.Request
	// The join takes the queue's lock.
	err := s.db.QueryRow(ctx, `SELECT r.doc FROM gateway_queues q JOIN gateway_requests r ON r.queue = q.queue
		WHERE q.queue = ? AND r.number = ?`+s.db.ForUpdate(), id.Queue, id.Number).Scan(asDoc(&r))
	if errors.Is(err, sql.ErrNoRows) {
		_, why := s.Request(ctx, id)
		return false, cmp.Or(why, entity.ErrNotFound)
	}
	if err != nil || p.Version <= r.Version || r.Status.Terminal() {
		return false, err
	}
	r.Progress = p
	people, _ := searchKeys(r)
	endedAt, waited := requestEnding(r)
	reviewed := sql.Null[int64]{V: r.ReviewWait.Microseconds(), Valid: r.ReviewWait > 0}
	err = s.exec(ctx, `UPDATE gateway_requests SET active = ?, status = ?, submitter = ?, ended_at = ?, waited = ?, reviewed = ?, doc = ?
		WHERE queue = ? AND number = ?`,
		!p.Status.Terminal(), string(p.Status), people, endedAt, waited, reviewed, asDoc(&r), id.Queue, id.Number)
	if err != nil {
		return false, err
	}
	if !p.Status.Terminal() {
		return true, s.addEvent(ctx, r, 0)
	}
	for _, c := range r.Changes {
		err := s.exec(ctx, `DELETE FROM gateway_active_changes WHERE queue = ? AND uri_hash = ? AND request = ?`, id.Queue, uriHash(c), id.Number)
		if err != nil {
			return false, err
		}
	}
	return true, s.addEvent(ctx, r, -1)
}

func (s gatewayStore) Reprioritize(ctx context.Context, id entity.RequestID, priority int32, hotfix bool) error {
	r, err := s.Request(ctx, id)
	if err != nil {
		return err
	}
	r.Priority, r.Hotfix = priority, hotfix
	return s.exec(ctx, `UPDATE gateway_requests SET doc = ? WHERE queue = ? AND number = ?`, asDoc(&r), id.Queue, id.Number)
}

// addEvent numbers the event under the queue's lock, so that events commit in
// the order of their numbers and a reader's cursor can miss none.
func (s gatewayStore) addEvent(ctx context.Context, r entity.Request, moreActive int) error {
	err := s.exec(ctx, `UPDATE gateway_queues SET last_event = last_event + 1, active = active + ? WHERE queue = ?`, moreActive, r.ID.Queue)
	if err != nil {
		return err
	}
	r.Commits = nil // They are stored once, with the request.
	s.db.AfterCommit(ctx, func() { s.events.notify(r.ID, entity.RequestID{Queue: r.ID.Queue}) })
	return s.exec(ctx, `INSERT INTO gateway_events (queue, number, request, doc)
		SELECT queue, last_event, ?, ? FROM gateway_queues WHERE queue = ?`, r.ID.Number, asDoc(&r.Progress), r.ID.Queue)
}

func (s gatewayStore) Request(ctx context.Context, id entity.RequestID) (entity.Request, error) {
	return selectNumbered[entity.Request](ctx, s.tables, "gateway_requests", id.Queue, id.Number, "request "+id.String())
}

func (s gatewayStore) Requests(ctx context.Context, queue string, all bool, page storage.Page) ([]entity.Request, error) {
	index, filter := s.db.UseIndex("gateway_requests_active"), " AND active = TRUE"
	if all {
		index, filter = "", ""
	}
	return selectDocs[entity.Request](ctx, s.tables,
		`SELECT doc FROM gateway_requests`+index+` WHERE queue = ?`+filter+` AND number > ? ORDER BY number LIMIT ?`, queue, page.After, page.Limit)
}

func (s gatewayStore) ActiveWith(ctx context.Context, queue string, change entity.Change) ([]entity.Request, error) {
	return selectDocs[entity.Request](ctx, s.tables, `SELECT r.doc FROM gateway_active_changes c
		JOIN gateway_requests r ON r.queue = c.queue AND r.number = c.request
		WHERE c.queue = ? AND c.uri_hash = ? ORDER BY c.request`, queue, uriHash(change))
}

// uriHash returns the key under which a URI is stored, since the URI may be too long for one.
func uriHash(c entity.Change) string {
	sum := sha256.Sum256([]byte(c.URI))
	return hex.EncodeToString(sum[:])
}

func (s gatewayStore) SaveReceipt(ctx context.Context, queue, key string, r storage.Receipt) error {
	return s.exec(ctx, `INSERT INTO gateway_receipts (queue, idempotency_key, digest, request) VALUES (?, ?, ?, ?)`, queue, key, r.Digest, r.Request)
}

func (s gatewayStore) Receipt(ctx context.Context, queue, key string) (r storage.Receipt, err error) {
	err = s.db.QueryRow(ctx, `SELECT digest, request FROM gateway_receipts WHERE queue = ? AND idempotency_key = ?`, queue, key).Scan(&r.Digest, &r.Request)
	return r, notFound(err)
}

func (s gatewayStore) Events(ctx context.Context, of entity.RequestID, page storage.Page) ([]entity.Event, error) {
	index, filter, args := "", "", []any{of.Queue, page.After}
	if of.Number != 0 {
		index, filter, args = s.db.UseIndex("gateway_events_request"), " AND e.request = ?", append(args, of.Number)
	}
	scan := func(rows *sql.Rows) (e entity.Event, err error) {
		var then entity.Progress
		err = rows.Scan(&e.Sequence, asDoc(&e.Request), asDoc(&then))
		then.Commits = e.Request.Commits
		e.Request.Progress = then
		return e, err
	}
	return database.Select(ctx, s.db, scan, `SELECT e.number, r.doc, e.doc FROM gateway_events e`+index+`
		JOIN gateway_requests r ON r.queue = e.queue AND r.number = e.request
		WHERE e.queue = ? AND e.number > ?`+filter+` ORDER BY e.number LIMIT ?`, append(args, page.Limit)...)
}

func (s gatewayStore) AwaitEvents(ctx context.Context, of entity.RequestID, page storage.Page) (events []entity.Event, err error) {
	err = s.events.await(ctx, of, func() (bool, error) {
		events, err = s.Events(ctx, of, page)
		return len(events) > 0, err
	})
	return events, err
}

func (s gatewayStore) LastEvent(ctx context.Context, queue string) (last int64, err error) {
	err = s.db.QueryRow(ctx, `SELECT last_event FROM gateway_queues WHERE queue = ?`, queue).Scan(&last)
	return orZero(last, notFound(err))
}
