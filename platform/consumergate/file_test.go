package consumergate_test

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/consumergate"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/internal/mqtest"
)

func write(t *testing.T, path, text string) {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o750))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
}

func TestTouchAndRemoveWorkAFileGate(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		dir, inbox := t.TempDir(), mqtest.NewInbox()
		w := newWorld(t, db, consumergate.Config{Dir: dir})
		mqtest.Run(t, w.Runtime, inbox.Stage())
		write(t, filepath.Join(dir, "gates", mqtest.Group, "notes.txt"), "not a gate")

		for name, reason := range map[string]string{"all": "", "p-team%2Fmain": "back at noon"} {
			path := filepath.Join(dir, "gates", mqtest.Group, name)
			write(t, path, reason)
			w.Publish("team/main", name)
			entry := w.AwaitParked(1)[0]
			record := filepath.Join(dir, "parked", mqtest.Group, mqtest.Topic, strconv.FormatInt(entry.MessageID, 10)+".json")
			require.FileExists(t, record)
			gates := w.Closed()
			require.Len(t, gates, 1)
			require.True(t, gates[0].Covers(mqtest.Group, "team/main"))
			require.Equal(t, reason, gates[0].Reason)

			require.NoError(t, os.Remove(path))
			inbox.Expect(t, name)
			require.NoFileExists(t, record)
		}
	})
}

func TestAnUnreadableGateFailsOpen(t *testing.T) {
	expectOpen := func(t *testing.T, w world) {
		rt, watch := mqtest.Watched(w.Runtime)
		inbox := mqtest.NewInbox()
		mqtest.Run(t, rt, inbox.Stage())
		w.Publish("p", "x")
		inbox.Expect(t, "x")
		require.Positive(t, watch.Counted("gate_errors", ""))
		require.Equal(t, 1, watch.Logs.FilterMessageSnippet("unreadable gate").Len())
	}
	dbtest.Each(t, func(t *testing.T, db *database.DB) {
		t.Run("file", func(t *testing.T) {
			dir := t.TempDir()
			write(t, filepath.Join(dir, "gates"), "a file where the directory should be")
			expectOpen(t, newWorld(t, db, consumergate.Config{Dir: dir}))
		})
		t.Run("db", func(t *testing.T) {
			mqtest.AwaitDrained(t, db)
			w := newWorld(t, db, consumergate.Config{DB: true})
			_, err := db.Exec(t.Context(), "DROP TABLE consumer_gates")
			require.NoError(t, err)
			expectOpen(t, w)
		})
	})
}

func TestAFileGateHoldsEvenIfItCannotRecordTheDelivery(t *testing.T) {
	dir := t.TempDir()
	w := newWorld(t, dbtest.SQLite(t), consumergate.Config{Dir: dir})
	w.Shut("")
	write(t, filepath.Join(dir, "parked"), "a file where the directory should be")

	open, err := w.Enter(t.Context(), consumergate.Entry{Group: mqtest.Group, Topic: mqtest.Topic, Partition: strings.Repeat("/", 200)})
	require.False(t, open)
	require.Error(t, err)
}

func TestTheRecordOfAKilledProcessDoesNotStayListed(t *testing.T) {
	dir := t.TempDir()
	w := newWorld(t, dbtest.SQLite(t), consumergate.Config{Dir: dir})
	w.Shut("")
	enter := func(id int64) {
		open, err := w.Enter(t.Context(), consumergate.Entry{Group: mqtest.Group, Topic: mqtest.Topic, MessageID: id})
		require.NoError(t, err)
		require.False(t, open)
	}
	record := func(id string) string { return filepath.Join(dir, "parked", mqtest.Group, mqtest.Topic, id+".json") }
	enter(1)
	enter(2)
	enter(3)
	require.Len(t, w.Blocked(), 3)

	// Five seconds pass, in which only the owner of 2 is alive to ask again.
	then := time.Now().Add(-5 * time.Second)
	require.NoError(t, os.Chtimes(record("1"), then, then))
	require.NoError(t, os.Chtimes(record("2"), then, then))
	// The owner of 3 died before the clock was set back by an hour.
	require.NoError(t, os.Chtimes(record("3"), then.Add(time.Hour), then.Add(time.Hour)))
	enter(2)

	parked := w.Blocked()
	require.Len(t, parked, 1)
	require.EqualValues(t, 2, parked[0].MessageID)
	require.NoFileExists(t, record("1"))
}
