package services_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/services"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func noProgress(string, int64, int64) {}

func (n node) submit(t *testing.T, branch, strategy string) string {
	t.Helper()
	request, err := n.Land(t.Context(), &pb.LandRequest{Changes: []string{branch}, Strategy: strategy})
	require.NoError(t, err)
	return request.Id
}

func (n node) setGate(t *testing.T, group string, closed bool) {
	t.Helper()
	var err error
	if closed {
		_, err = n.CloseGate(t.Context(), &pb.CloseGateRequest{Group: group, Reason: "an incident"})
	} else {
		_, err = n.OpenGate(t.Context(), &pb.OpenGateRequest{Group: group})
	}
	require.NoError(t, err)
}

// closedGates lists each as its group, backend and reason.
func (n node) closedGates(t *testing.T) (gates []string) {
	t.Helper()
	list, err := n.ListGates(t.Context(), &pb.ListGatesRequest{})
	require.NoError(t, err)
	for _, g := range list.Gates {
		gates = append(gates, fmt.Sprintf("%s in %s for %s", g.Group, g.Backend, g.Reason))
	}
	return gates
}

func backUp(t *testing.T, cfg *config.Config) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "backup")
	_, err := services.Backup(t.Context(), cfg, path, noProgress)
	require.NoError(t, err)
	return path
}

func refusesToStart(t *testing.T, cfg *config.Config, words string) {
	t.Helper()
	server, err := services.Start(t.Context(), services.Options{Config: cfg})
	if err == nil {
		require.NoError(t, server.Stop(t.Context()))
	}
	require.ErrorContains(t, err, words)
}

func TestARestoreSettlesEveryRequestAgainstGit(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var heard []string
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		heard = append(heard, string(body))
	}))
	t.Cleanup(receiver.Close)
	remote, settings := gittest.NewRemote(t), fmt.Sprintf("gates: db\nhooks: [{name: chat, url: %q, secret: 0123456789abcdefgh}]\n", receiver.URL)
	lines := strings.Repeat("a line that stays the same\n", 20)
	remote.Write(gittest.Trunk, gittest.Files{"old": lines})
	for _, branch := range []string{"before", "unwanted", "rebase", "squash", "merge", "after"} {
		remote.Write(branch, gittest.Files{branch: "1"})
	}
	remote.Write("rebase", gittest.Files{"rebase": "2"})
	remote.Write("squash", gittest.Files{"squash": "2"})
	remote.Commit("unwanted-above", gittest.Commit{Base: "rebase", Files: gittest.Files{"unwanted-above": "1"}})
	// The rename gives lower's copy another patch than its own, so only the ledger can tie the two.
	remote.Write("lower", gittest.Files{"old": lines + "more\n", "deleted": "1"})
	remote.Commit("upper", gittest.Commit{Base: "lower", Files: gittest.Files{"upper": "1"}})
	remote.Write(gittest.Trunk, gittest.Files{"old": gittest.Deleted, "new": lines})

	cfg := newConfig(t, remote, settings+"queue_database: sqlite")
	old := start(t, cfg)
	old.setGate(t, "orchestrator-hook", true)
	before := old.await(t, old.submit(t, "before", ""), "landed")
	old.setGate(t, "orchestrator-speculate", true)
	ids := map[string]string{}
	for _, branch := range []string{"rebase", "squash", "merge"} {
		ids[branch] = old.submit(t, branch, branch)
	}
	unwanted := []string{old.submit(t, "unwanted", ""), old.submit(t, "unwanted-above", "")}
	path := backUp(t, cfg)

	for _, id := range unwanted {
		_, err := old.Cancel(t.Context(), &pb.CancelRequest{Id: id})
		require.NoError(t, err)
	}
	old.setGate(t, "orchestrator-speculate", false)
	commits := map[string]string{}
	for _, id := range ids {
		commits[id] = old.await(t, id, "landed").Commit
	}
	old.await(t, old.submit(t, "lower", ""), "landed")
	require.NoError(t, old.Stop(t.Context()))
	remote.Write(gittest.Trunk, gittest.Files{"deleted": gittest.Deleted})

	cfg = newConfig(t, remote, settings+"database: "+dbtest.MySQLURL(t))
	refusesToStart(t, cfg, "has no record of any landing")
	ticket := remote.Git("rev-parse", "refs/sq/ticket/main")
	reports, err := services.Restore(t.Context(), cfg, path, noProgress)
	require.NoError(t, err)
	require.Len(t, reports, 1)
	assert.Equal(t, []int64{2, 3, 4}, reports[0].Landed)
	assert.Equal(t, []int64{5, 6}, reports[0].Cancelled)
	assert.Equal(t, ticket, remote.Git("rev-parse", "refs/sq/ticket/main"), "a restore only reads the remote")

	n := start(t, cfg)
	assert.Equal(t, []string{"orchestrator-hook in db for an incident", "orchestrator-speculate in db for an incident"}, n.closedGates(t))
	n.setGate(t, "orchestrator-hook", false)
	n.setGate(t, "orchestrator-speculate", false)
	for id, commit := range commits {
		assert.Equal(t, commit, n.await(t, id, "landed").Commit, id)
	}
	explained, err := n.Explain(t.Context(), &pb.ExplainRequest{Id: ids["rebase"]})
	require.NoError(t, err)
	assert.Contains(t, explained.Lines[0], "after the backup")
	assert.Contains(t, n.await(t, unwanted[0], "cancelled").Reason, "restored")
	upper := n.await(t, n.submit(t, "upper", ""), "landed")
	assert.Equal(t, "main/200001", upper.Id)
	assert.Greater(t, upper.Build, int64(200_000))
	assert.Equal(t, []string{"README.md", "before", "merge", "new", "rebase", "squash", "upper"}, remote.Paths(gittest.Trunk))

	audit, err := n.Audit(t.Context(), &pb.AuditRequest{})
	require.NoError(t, err)
	assert.Empty(t, audit.Problems)
	assert.EqualValues(t, 2, audit.Verified)
	require.Len(t, audit.Gaps, 1+6)
	assert.Contains(t, audit.Gaps[0].Text, "from "+before.Commit[:10])
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		mu.Lock()
		defer mu.Unlock()
		require.Len(c, heard, 1, "the delivery that waited in the backup would have come first")
		assert.Contains(c, heard[0], upper.Id)
	}, patience, 10*time.Millisecond)

	reports, err = services.Restore(t.Context(), newConfig(t, remote, ""), path, noProgress)
	require.NoError(t, err)
	assert.EqualValues(t, 400_001, reports[0].Next, "a second restore of the same backup goes on above the first")
}

func TestADatabaseThatIsBehindTheRemoteLandsNothing(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	for _, branch := range []string{"first", "second", "third"} {
		remote.Write(branch, gittest.Files{branch: "1"})
	}
	cfg, stale := newConfig(t, remote, ""), newConfig(t, remote, "")
	n := start(t, cfg)
	n.await(t, n.submit(t, "first", ""), "landed")
	require.NoError(t, n.Stop(t.Context()))
	require.NoError(t, os.CopyFS(stale.DataDir, os.DirFS(cfg.DataDir)))

	// The copy is started while it is still up to date, so only the check before a push can stop it.
	behind, n := start(t, stale), start(t, cfg)
	n.await(t, n.submit(t, "second", ""), "landed")
	require.NoError(t, n.Stop(t.Context()))
	third := behind.submit(t, "third", "")
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, answer := fetch(c, behind.Addr(), "GET /v1/requests/"+third, "")
		assert.Contains(c, answer, "sq restore --from-git")
	}, patience, 20*time.Millisecond)
	_, err := services.RestoreFromGit(t.Context(), stale, noProgress)
	require.ErrorContains(t, err, "stop it first")
	require.NoError(t, behind.Stop(t.Context()))
	refusesToStart(t, stale, "an old copy")
	assert.NotContains(t, remote.Paths(gittest.Trunk), "third")

	_, err = services.RestoreFromGit(t.Context(), stale, noProgress)
	require.NoError(t, err)
	n = start(t, stale)
	retried, err := n.Retry(t.Context(), &pb.RetryRequest{Id: third})
	require.NoError(t, err)
	n.await(t, retried.Id, "landed")
	audit, err := n.Audit(t.Context(), &pb.AuditRequest{})
	require.NoError(t, err)
	assert.Empty(t, audit.Problems)
	require.NoError(t, n.Stop(t.Context()))

	require.NoError(t, os.RemoveAll(stale.DataDir))
	refusesToStart(t, stale, "to start afresh, run sq restore --from-git")
	_, err = services.RestoreFromGit(t.Context(), stale, noProgress)
	require.NoError(t, err)
	assert.Equal(t, "main/400001", start(t, stale).submit(t, "first", ""))
}

func TestACopyFromBeforeACancelIsRefused(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	remote.Write("unwanted", gittest.Files{"unwanted": "1"})
	cfg, stale := newConfig(t, remote, "gates: db"), newConfig(t, remote, "gates: db")
	n := start(t, cfg)
	n.setGate(t, "orchestrator-validate", true)
	id := n.submit(t, "unwanted", "")
	require.NoError(t, n.Stop(t.Context()))
	require.NoError(t, os.CopyFS(stale.DataDir, os.DirFS(cfg.DataDir)))

	n = start(t, cfg)
	_, err := n.Cancel(t.Context(), &pb.CancelRequest{Id: id})
	require.NoError(t, err)
	require.Eventually(t, func() bool { return remote.Git("for-each-ref", "refs/sq/ticket") != "" }, patience, 50*time.Millisecond)
	require.NoError(t, n.Stop(t.Context()))
	refusesToStart(t, stale, "sq restore --from-git")

	// Without its commits, git cannot show that it is not among those that trunk has gained.
	remote.Write(gittest.Trunk, gittest.Files{"outside": "1"})
	remote.Git("branch", "-D", "unwanted")
	remote.Git("reflog", "expire", "--expire=now", "--all")
	remote.Git("gc", "--quiet", "--prune=now")
	require.NoError(t, os.RemoveAll(filepath.Join(stale.DataDir, "git")))
	reports, err := services.RestoreFromGit(t.Context(), stale, noProgress)
	require.NoError(t, err)
	assert.Empty(t, reports[0].Cancelled)
	assert.Equal(t, []int64{1}, reports[0].Unknown)
}

func TestPendingWorkGoesOnAfterAMove(t *testing.T) {
	t.Parallel()
	remote, url := gittest.NewRemote(t), dbtest.MySQLURL(t)
	remote.Write("a", gittest.Files{"a": "1"})
	cfg := newConfig(t, remote, "gates: db\nqueue_database: sqlite")
	n := start(t, cfg)
	n.setGate(t, "runway-merge", true)
	id := n.submit(t, "a", "")
	n.await(t, id, "landing")
	require.ErrorContains(t, services.Move(t.Context(), cfg, url, "", noProgress), "stop it first")
	require.NoError(t, n.Stop(t.Context()))

	moved, err := cfg.WithDatabases(url, "")
	require.NoError(t, err)
	refusesToStart(t, moved, "sq migrate --to")
	require.ErrorContains(t, services.Migrate(t.Context(), moved), "sq migrate --to")
	require.ErrorContains(t, services.Move(t.Context(), cfg, strings.Replace(url, "mysql://", "mysql://nobody", 1), "", noProgress), "the database server refused")
	require.NoError(t, services.Move(t.Context(), cfg, url, "", noProgress))
	refusesToStart(t, cfg, "has been moved")
	mistaken, err := cfg.WithDatabases(url, dbtest.MySQLURL(t))
	require.NoError(t, err)
	refusesToStart(t, mistaken, "set queue_database to")

	n = start(t, moved)
	assert.Equal(t, []string{"runway-merge in db for an incident"}, n.closedGates(t))
	n.setGate(t, "runway-merge", false)
	n.await(t, id, "landed")
	elsewhere := newConfig(t, remote, "database: "+url)
	require.ErrorContains(t, services.Move(t.Context(), elsewhere, config.SQLite, "", noProgress), "stop every server")
}

func TestAClosedGateStaysClosedWhenItsBackendChanges(t *testing.T) {
	t.Parallel()
	first := newConfig(t, gittest.NewRemote(t), "gates: db")
	first.GateDir = ""
	with := func(gates, dir, queueDatabase string) *config.Config {
		cfg, err := first.WithDatabases(config.SQLite, queueDatabase)
		require.NoError(t, err)
		cfg.Gates, cfg.GateDir = gates, dir
		return cfg
	}
	// Each step closes a gate of its own, and opens the one that it was handed. The backends are
	// the database, a queue database, one directory, another, and the database again.
	groups := []string{"runway-merge", "runway-prepare", "runway-sweep", "orchestrator-build", "orchestrator-start"}
	for i, cfg := range []*config.Config{first, with("db", "", config.SQLite), with("off", t.TempDir(), config.SQLite), with("off", t.TempDir(), ""), first} {
		n := start(t, cfg)
		if i > 0 {
			assert.Contains(t, strings.Join(n.closedGates(t), "\n"), groups[i-1], "step %d", i)
			n.setGate(t, groups[i-1], false)
		}
		n.setGate(t, groups[i], true)
		require.NoError(t, n.Stop(t.Context()))
		if i == 1 {
			refusesToStart(t, first, "kept its gates in a queue_database")
		}
	}
	refusesToStart(t, with("off", "", ""), "the gate orchestrator-start is closed")
}

func TestAnEditOfTheQueueDatabaseLeavesNoMessageBehind(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	remote.Write("held", gittest.Files{"hold": "1"})
	cfg := newConfig(t, remote, "queue_database: sqlite")
	n := start(t, cfg)
	request, err := n.Land(t.Context(), &pb.LandRequest{Changes: []string{"held"}})
	require.NoError(t, err)
	n.await(t, request.Id, "building")
	require.NoError(t, n.Stop(t.Context()))

	for _, other := range []string{"", dbtest.MySQLURL(t)} {
		edited, err := cfg.WithDatabases(config.SQLite, other)
		require.NoError(t, err)
		refusesToStart(t, edited, "the messages of the pending requests of main would be left behind")
	}
	start(t, cfg)
}

func TestARestoreReplaysNoOrderOnAPullRequest(t *testing.T) {
	t.Parallel()
	repo := githubtest.Site.Serve(t)
	configure := func() *config.Config {
		cfg, err := config.Parse(fmt.Appendf(nil,
			"listen: 127.0.0.1:0\ngates: db\nqueues: [{name: main, %s, branch: main, landing: forge, strategy: squash, poll: 1s, build: {command: 'true'}}]", repo.Config("")), t.TempDir())
		require.NoError(t, err)
		return cfg
	}
	open := func(branch string) forgetest.Pull {
		pull := repo.Open(forgetest.Proposal{Branch: branch, Files: gittest.Files{branch: "1"}})
		pull.Approve(forgetest.Reviewer)
		return pull
	}
	eventually := func(holds func() bool) { require.Eventually(t, holds, patience, 20*time.Millisecond) }
	polls := func(n int) {
		n += repo.Tap().Count(forgetest.Poll)
		eventually(func() bool { return repo.Tap().Count(forgetest.Poll) >= n })
	}
	says := func(pull forgetest.Pull, words string) {
		eventually(func() bool { return strings.Contains(strings.Join(pull.State().Replies, ""), words) })
	}
	wanted, unwanted, cfg := open("wanted"), open("unwanted"), configure()
	old := start(t, cfg)
	old.setGate(t, "orchestrator-speculate", true)
	polls(1)
	wanted.Comment(forgetest.Author, "/land")
	says(wanted, "main/1")
	path := backUp(t, cfg)
	unwanted.Comment(forgetest.Author, "/land")
	says(unwanted, "main/2")
	_, err := old.Cancel(t.Context(), &pb.CancelRequest{Id: "main/2"})
	require.NoError(t, err)
	old.setGate(t, "orchestrator-speculate", false)
	commit := old.await(t, "main/1", "landed").Commit
	eventually(func() bool { return repo.Git().Git("for-each-ref", "refs/sq/ticket") != "" })
	require.NoError(t, old.Stop(t.Context()))

	cfg = configure()
	refusesToStart(t, cfg, "has no record of any landing")
	_, err = services.Restore(t.Context(), cfg, path, noProgress)
	require.NoError(t, err)
	n := start(t, cfg)
	polls(2)
	list, err := n.List(t.Context(), &pb.ListRequest{All: true})
	require.NoError(t, err)
	require.Len(t, list.Requests, 1)
	assert.Equal(t, commit, list.Requests[0].Commit)
}
