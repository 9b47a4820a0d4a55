package backup

import (
	"bytes"
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
)

func quiet(string, int64, int64) {}

// A site is a config with no queues, and its open databases.
type site struct {
	*config.Config
	dbs host.Databases
}

func newSite(t *testing.T, where string) site {
	cfg := &config.Config{Database: where, DataDir: t.TempDir(), Gates: "db"}
	dbs, err := host.OpenDatabases(cfg, holder(t))
	require.NoError(t, err)
	return site{cfg, dbs}
}

func holder(t *testing.T) *host.Resources {
	held := &host.Resources{}
	t.Cleanup(func() { require.NoError(t, held.Release()) })
	return held
}

func (s site) restore(ctx context.Context, path string, progress Progress) error {
	var held host.Resources
	defer held.Release() //nolint:errcheck // the next call would find the directory locked
	_, err := Restore(ctx, s.Config, &held, path, progress)
	return err
}

func (s site) moveTo(ctx context.Context, target site, progress Progress) error {
	var held host.Resources
	defer held.Release() //nolint:errcheck // the next call would find the directory locked
	return Move(ctx, s.Config, target.Config, &held, progress)
}

// liveTables asks an SQLite database itself for its tables, and not the code under test.
func liveTables(t *testing.T, db *database.DB) []string {
	names, err := database.Select(t.Context(), db, database.Column[string], `SELECT name FROM sqlite_schema
		WHERE type = 'table' AND name NOT LIKE 'sqlite_%' AND name NOT LIKE '%_schema_versions' AND name NOT LIKE 'copy_%' ORDER BY rowid`)
	require.NoError(t, err)
	return names
}

// fillEveryTable gives each table a row of large and awkward values, and one of empty values and NULLs.
func fillEveryTable(t *testing.T, db *database.DB) {
	for _, table := range liveTables(t, db) {
		if table == "consumer_nodes" {
			continue // a copy has no nodes
		}
		rows, err := database.Select(t.Context(), db, func(rows *sql.Rows) (row [2]string, err error) {
			var kind string
			var required bool
			switch err = rows.Scan(&kind, &required); kind {
			case "TEXT":
				row = [2]string{"CAST(x'6bff2027c3a920' AS TEXT)", "''"}
			case "BLOB":
				row = [2]string{"x'00ff275c'", "x''"}
			case "BOOLEAN":
				row = [2]string{"1", "0"}
			default:
				row = [2]string{"9007199254740993", "7"}
			}
			if !required {
				row[1] = "NULL"
			}
			return row, err
		}, `SELECT type, "notnull" OR pk FROM pragma_table_info(?) ORDER BY cid`, table)
		require.NoError(t, err)
		for i := range 2 {
			var values []string
			for _, column := range rows {
				values = append(values, column[i])
			}
			if table == "consumer_gates" {
				values[0] = "'runway-merge'"
			}
			_, err := db.Exec(t.Context(), "INSERT INTO "+table+" VALUES ("+strings.Join(values, ", ")+")")
			require.NoError(t, err, table)
		}
	}
}

// contents returns the rows of every table of an SQLite database, with the type of each value.
func contents(t *testing.T, db *database.DB) map[string][]string {
	all := map[string][]string{}
	for _, table := range liveTables(t, db) {
		columns, err := database.Select(t.Context(), db, database.Column[string], `SELECT 'typeof(' || name || ') || hex(' || name || ')' FROM pragma_table_info(?)`, table)
		require.NoError(t, err)
		all[table], err = database.Select(t.Context(), db, database.Column[string], "SELECT "+strings.Join(columns, " || ' ' || ")+" FROM "+table+" ORDER BY 1")
		require.NoError(t, err)
	}
	return all
}

func TestNoTableOrValueIsLeftBehind(t *testing.T) {
	t.Parallel()
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "backup")
	first, middle, last := newSite(t, config.SQLite), newSite(t, dbtest.MySQLURL(t)), newSite(t, config.SQLite)
	require.NoError(t, first.dbs.Migrate(ctx))
	fillEveryTable(t, first.dbs.Storage)

	require.NoError(t, first.moveTo(ctx, middle, quiet))
	_, err := Write(ctx, middle.Config, holder(t), path, quiet)
	require.NoError(t, err)
	file, err := os.Open(path)
	require.NoError(t, err)
	defer file.Close()
	f := &filler{dbs: last.dbs, progress: quiet}
	require.NoError(t, readFile(ctx, file, f))
	require.NoError(t, f.complete(ctx))

	want := contents(t, first.dbs.Storage)
	require.Len(t, want["gateway_requests"], 2)
	assert.Equal(t, want, contents(t, last.dbs.Storage))
	info, err := file.Stat()
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
}

func TestABackupIsOfOneMomentAndHoldsUpNoWriter(t *testing.T) {
	t.Parallel()
	for name, where := range map[string]func(testing.TB) string{"sqlite": func(testing.TB) string { return config.SQLite }, "mysql": dbtest.MySQLURL} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, where(t))
			require.NoError(t, s.dbs.Migrate(t.Context()))
			store := sqlstore.New(s.dbs.Storage)
			_, err := store.Next(t.Context(), "main")
			require.NoError(t, err)
			var seen []string
			rows, err := Write(t.Context(), s.Config, holder(t), filepath.Join(t.TempDir(), "backup"), func(table string, _, _ int64) {
				seen = append(seen, table)
				assert.NoError(t, store.AddTicket(t.Context(), "main", "written to a table that has yet to be read"))
			})
			require.NoError(t, err)
			assert.Equal(t, []string{"counters"}, seen)
			assert.EqualValues(t, 1, rows)
		})
	}
}

// usedSite has a count, a ticket and a session.
func usedSite(t *testing.T) (_ site, backup string) {
	s, path := newSite(t, config.SQLite), filepath.Join(t.TempDir(), "backup")
	require.NoError(t, s.dbs.Migrate(t.Context()))
	store := sqlstore.New(s.dbs.Storage)
	_, err := store.Next(t.Context(), "main")
	require.NoError(t, err)
	require.NoError(t, store.AddTicket(t.Context(), "main", "ticket"))
	require.NoError(t, store.Gateway().AddSession(t.Context(), entity.Session{Digest: "digest", CreatedAt: time.Now(), ExpiresAt: time.Now().Add(time.Hour)}))
	_, err = Write(t.Context(), s.Config, holder(t), path, quiet)
	require.NoError(t, err)
	return s, path
}

func TestWhatCannotBeRestoredIsRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	used, path := usedSite(t)
	good, err := os.ReadFile(path)
	require.NoError(t, err)
	flipped := slices.Clone(good)
	flipped[len(good)-20] ^= 1
	_, err = writeFile(path+"-newer", quiet, func(to sink) error {
		return to.begin(t.Context(), header{Versions: map[string]int64{"storage": sqlstore.Schema.Latest() + 1}})
	})
	require.NoError(t, err)
	newer, err := os.ReadFile(path + "-newer")
	require.NoError(t, err)

	empty := newSite(t, config.SQLite)
	for _, c := range []struct {
		cause string
		file  []byte
	}{
		{"it is not a backup", nil},
		{"it is not a backup", []byte("SQLite format 3\x00")},
		{"it is damaged: it ends too soon", good[:len(good)-1]},
		{"it is damaged: it ends too soon", good[:len(fmt.Sprintf(firstLine, format))]},
		{"it is damaged", flipped},
		{"it is damaged", append(slices.Clone(good), "and some more bytes"...)},
		{"a newer release made it, in format 2", bytes.Replace(good, []byte("format 1"), []byte("format 2"), 1)},
		{"a newer release made it, with version", newer},
	} {
		bad := filepath.Join(t.TempDir(), "bad")
		require.NoError(t, os.WriteFile(bad, c.file, 0o600))
		require.ErrorContains(t, empty.restore(t.Context(), bad, quiet), c.cause)
	}
	assert.Empty(t, liveTables(t, empty.dbs.Storage))
	require.NoError(t, empty.dbs.Storage.CheckMarks(t.Context()))

	before := contents(t, used.dbs.Storage)
	require.ErrorContains(t, used.restore(t.Context(), path, quiet), "not empty: its table counters has rows")
	assert.Equal(t, before, contents(t, used.dbs.Storage))
	_, err = Write(t.Context(), used.Config, holder(t), host.SQLiteFile(used.Config), quiet)
	require.ErrorContains(t, err, "exists and is not a backup")
}

func TestARestoreEndsEverySession(t *testing.T) {
	t.Parallel()
	source, path := usedSite(t)
	restored := newSite(t, config.SQLite)
	require.NoError(t, restored.restore(t.Context(), path, quiet))
	assert.Len(t, contents(t, source.dbs.Storage)["gateway_sessions"], 1)
	assert.Empty(t, contents(t, restored.dbs.Storage)["gateway_sessions"])
}

func TestAnInterruptedCopyHarmsNothingAndCanBeRunAgain(t *testing.T) {
	t.Parallel()
	source, path := usedSite(t)
	interrupted := func(job func(context.Context, Progress) error) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		require.Error(t, job(ctx, func(table string, _, _ int64) {
			if table == "runway_tickets" {
				cancel()
			}
		}))
	}
	isWhole := func(s site) {
		require.NoError(t, s.dbs.Check(t.Context()))
		has, err := sqlstore.New(s.dbs.Storage).HasTicket(t.Context(), "main", "ticket")
		require.NoError(t, err)
		assert.True(t, has)
	}

	interrupted(func(ctx context.Context, p Progress) error {
		_, err := Write(ctx, source.Config, holder(t), path, p)
		return err
	})
	left, err := filepath.Glob(path + "*")
	require.NoError(t, err)
	assert.Equal(t, []string{path}, left, "the earlier backup stays, and is restored next")

	restored := newSite(t, config.SQLite)
	interrupted(func(ctx context.Context, p Progress) error { return restored.restore(ctx, path, p) })
	require.ErrorContains(t, restored.dbs.Migrate(t.Context()), "only half filled")
	require.NoError(t, restored.restore(t.Context(), path, quiet))
	isWhole(restored)

	moved := newSite(t, dbtest.MySQLURL(t))
	interrupted(func(ctx context.Context, p Progress) error { return source.moveTo(ctx, moved, p) })
	require.ErrorContains(t, moved.dbs.Check(t.Context()), "run that sq restore or sq migrate --to again")
	isWhole(source)
	require.NoError(t, source.moveTo(t.Context(), moved, quiet))
	isWhole(moved)
	require.ErrorContains(t, source.dbs.Migrate(t.Context()), "has been moved")
	_, err = Write(t.Context(), source.Config, holder(t), path, quiet)
	require.ErrorContains(t, err, "has been moved")
	require.ErrorContains(t, moved.moveTo(t.Context(), source, quiet), "move the files sq.db* out of "+source.DataDir)
}
