package console_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

const (
	finished, active = 100_000, 1_000
	benchQueue       = "team/main"
)

// BenchmarkPages fetches each page over HTTP, and reports its slowest fetch too. All
// the finished requests lie within the charts' week.
func BenchmarkPages(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) { benchmarkPages(b, "") })
	b.Run("mysql", func(b *testing.B) { benchmarkPages(b, "database: "+dbtest.MySQLURL(b)) })
}

func benchmarkPages(b *testing.B, database string) {
	cfg := newConfig(b, gittest.NewRemote(b), database)
	db := openDatabase(b, cfg)
	require.NoError(b, db.InTx(b.Context(), func(ctx context.Context) error { return errors.Join(loadFinished(ctx, db), loadActive(ctx, db)) }))
	require.NoError(b, db.Close())
	v := start(b, cfg)
	v.await("/trunk/team/main", ">green</a>")

	for _, page := range []struct{ name, path, shows string }{
		{"queue", "/", "950 more"},
		{"queue_week", "/?range=week", "90000 <small>landed"},
		{"search_all", "/search/team/main", "Older requests"},
		{"search_miss", "/search/team/main?author=author&branch=nowhere", "No request matches"},
		{"stats_year", "/stats/team/main?range=year", "10000 rejected, 90000 landed"},
		{"mine", "/mine?name=author-1@example.com", "Change 99801"},
		{"mine_miss", "/mine?name=author", "Nothing of yours has finished"},
		{"activity", "/activity", "is on record"},
		{"request_active", fmt.Sprint("/requests/team/main/", finished+active), "If every build passes"},
		{"request_finished", "/requests/team/main/5", "proves this landing"},
		{"build_16MiB_log", fmt.Sprint("/builds/team/main/", finished), "This is the end of the log"},
		{"trunk", "/trunk/team/main", "First commit"},
		{"operations", "/operations", "No gate is closed"},
		{"nodes", "/nodes", "serving"},
		{"stages", "/stages", "speculate"},
		{"health", "/health", "Checked"},
	} {
		b.Run(page.name, func(b *testing.B) {
			var slowest time.Duration
			cpuBefore := cpuTime(b)
			for b.Loop() {
				began := time.Now()
				got := v.get(page.path)
				slowest = max(slowest, time.Since(began))
				require.Equal(b, http.StatusOK, got.code)
				require.Contains(b, got.body, page.shows)
			}
			b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
			b.ReportMetric((cpuTime(b)-cpuBefore).Seconds()*1000/float64(b.N), "cpu-ms/op")
		})
	}
}

// cpuTime is that of this process, which has the server and SQLite but not MySQL.
func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	require.NoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func benchRequest(number int64, status entity.Status, at time.Time) entity.Request {
	name, head := fmt.Sprint("feature/change-", number), entity.SHA(fmt.Sprintf("%040x", number))
	commit := entity.Commit{ID: head, Subject: fmt.Sprint("Change ", number), Author: fmt.Sprintf("Author %[1]d <author-%[1]d@example.com>", number%200)}
	return entity.Request{
		Submission: entity.Submission{
			ID: entity.RequestID{Queue: benchQueue, Number: number}, Strategy: entity.Rebase,
			Changes:   []entity.Change{{URI: "git:///" + name + "/" + string(head), Name: name, Ref: "refs/heads/" + name, Head: head}},
			Submitter: fmt.Sprint("author-", number%200), AcceptedAt: at.Add(-time.Minute),
		},
		Progress: entity.Progress{Version: 1, Status: status, UpdatedAt: at, Commits: entity.ListCommits([]entity.Commit{commit}, 1)},
	}
}

// loadFinished writes rows, a build for each request, since the store would take minutes.
func loadFinished(ctx context.Context, db *database.DB) error {
	const perStatement = 50
	insert := func(into string, args []any) error {
		row := "(" + database.Placeholders(len(args)/perStatement) + ")"
		_, err := db.Exec(ctx, "INSERT INTO "+into+" VALUES "+strings.Join(slices.Repeat([]string{row}, perStatement), ", "), args...)
		return err
	}
	var requests, builds []any
	for number := int64(1); number <= finished; number++ {
		at := time.Now().Add(-time.Duration(finished-number) * 5 * time.Second)
		r := benchRequest(number, entity.Landed, at)
		waited := new(number * 7919 % 3600 * 1e6)
		if r.Build = number; number%10 == 0 {
			r.Status, waited = entity.Rejected, nil
		}
		request, _ := json.Marshal(r)
		build, _ := json.Marshal(entity.Build{
			ID: entity.BuildID{Queue: benchQueue, Number: number}, Requests: []int64{number}, Commit: r.Changes[0].Head,
			Status: entity.BuildPassed, StartedAt: r.AcceptedAt, EndedAt: at,
		})
		requests = append(requests, benchQueue, number, false, string(r.Status), strings.ToLower(strings.Join(r.People(), "\n")), r.Changes[0].Name, at.UnixMicro(), waited, request)
		builds = append(builds, benchQueue, number, "", at.UnixMicro(), number%50 == 0, time.Minute.Microseconds(), build)
		if number%perStatement > 0 {
			continue
		}
		err := errors.Join(
			insert("gateway_requests (queue, number, active, status, submitter, change_names, ended_at, waited, doc)", requests),
			insert("orchestrator_builds (queue, number, passed_tree, ended_at, flaky, took, doc)", builds))
		if err != nil {
			return err
		}
		requests, builds = nil, nil
	}
	return nil
}

// loadActive leaves no message, so the requests stand still in their plan.
func loadActive(ctx context.Context, db *database.DB) error {
	store := sqlstore.New(db)
	_, err := store.Gateway().Lock(ctx, benchQueue)
	plan := &planner.State{History: planner.History{BuildTime: time.Hour}}
	for number := int64(finished + 1); number <= finished+active; number++ {
		err = errors.Join(err, store.Gateway().Accept(ctx, benchRequest(number, entity.Queued, time.Now())))
		change := &planner.Change{ID: planner.ChangeID(number), Targets: planner.Targets{planner.Everything}, Wait: planner.Wait{Reason: planner.ForWorker}}
		if plan.Changes = append(plan.Changes, change); len(plan.Sequence) < 64 {
			change.Wait = planner.Wait{Reason: planner.ForBuild, Build: planner.BuildID(finished + 1 + len(plan.Builds))}
			if plan.Sequence = append(plan.Sequence, change.ID); len(plan.Sequence)%16 == 0 {
				plan.Builds = append(plan.Builds, planner.Build{
					ID: change.Wait.Build, Applied: plan.Sequence, Scope: plan.Sequence[len(plan.Sequence)-16:], Verifies: change.Targets, Started: time.Now(),
				})
			}
		}
	}
	chunk := []byte(strings.Repeat("\x1b[32mok\x1b[0m   a line of log...\n", 8<<10))
	for range entity.MaxLogBytes / len(chunk) {
		err = errors.Join(err, store.Orchestrator().AppendOutput(ctx, entity.BuildID{Queue: benchQueue, Number: finished}, chunk))
	}
	return errors.Join(err, store.Orchestrator().SavePlan(ctx, benchQueue, plan))
}
