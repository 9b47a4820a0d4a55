package scenario

import (
	"bufio"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestTheFirstReleasesDataIsBackedUpRestoredAndMoved(t *testing.T) {
	t.Parallel()
	url, s := dbtest.MySQLURL(t), newSite(t, "sqlite")
	s.restore(filepath.Join(releases, "1", "sqlite"))
	run := func(dataDir string, args ...string) string {
		out, err := sqCommand(s.env, slices.Concat(args, []string{"--config", s.config, "--data-dir", dataDir})...).CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	path := filepath.Join(t.TempDir(), "backup")
	assert.Contains(t, run(s.dataDir, "backup", path), "Backed up")
	db := s.open()
	version, err := db.Version(s.ctx, sqlstore.Schema)
	require.NoError(t, errors.Join(err, db.Close()))
	assert.EqualValues(t, 1, version, "the first release can still open it")
	assert.Contains(t, run(t.TempDir(), "restore", path), "cancelled, for sq retry: main/6, main/7")

	assert.Contains(t, run(s.dataDir, "migrate", "--to", url), "set database to the new one")
	s.env = append(s.env, "DATABASE="+url)
	assert.Contains(t, run(s.dataDir, "migrate"), "nothing in "+s.dataDir+" was migrated")
	// The gates that were in files have come along.
	require.NoError(t, os.RemoveAll(filepath.Join(s.dir, gateDir)))
	s.serve()
	s.finishTheStory("1")
}

func TestAnOldCopyOfTheFirstReleasesDataIsNoticed(t *testing.T) {
	t.Parallel()
	s := newSite(t, "sqlite")
	s.restore(filepath.Join(releases, "1", "sqlite"))
	// That release lands once more, long after the copy was made.
	s.Write(gittest.Trunk, gittest.Files{"later": "1"})
	const stamp = "SubmitQueue <submitqueue@localhost> 4102444800 +0000"
	ticket := s.Pipe("tree "+s.Git("write-tree")+"\nauthor "+stamp+"\ncommitter "+stamp+"\n\nTicket X\n", "hash-object", "-w", "-t", "commit", "--stdin")
	s.Git("update-ref", "refs/sq/ticket/main", strings.TrimSpace(ticket))

	serve := sqCommand(s.env, "serve", "--config", s.config, "--data-dir", s.dataDir)
	stderr, err := serve.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, serve.Start())
	said, _ := bufio.NewReader(stderr).ReadString('\n')
	_, _ = serve.Process.Kill(), serve.Wait()
	assert.Contains(t, said, "the database is behind the remote")
}
