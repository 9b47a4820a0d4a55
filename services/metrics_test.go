package services_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/metrics"
)

// startMetered runs every service on the queue team/main, whose remote has the
// branches good, broken and held.
func startMetered(t *testing.T) (node, *config.Config) {
	remote := gittest.NewRemote(t)
	remote.Write("good", gittest.Files{"good": "1"})
	remote.Write("broken", gittest.Files{"broken": "1"})
	remote.Write("held", gittest.Files{"hold": "1"})
	cfg, err := config.Parse(fmt.Appendf(nil, `
listen: 127.0.0.1:0
gates: db
queues:
  - name: team/main
    repo: %q
    build: {command: "test ! -e broken && (%s)", retries: 0}
    stovepipe: {command: "true"}`, remote.Dir, buildUnlessHeld), t.TempDir())
	require.NoError(t, err)
	return start(t, cfg), cfg
}

// awaitMetrics returns the first scrape that has all of the lines.
func (n node) awaitMetrics(t *testing.T, lines ...string) (text string) {
	t.Helper()
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		var code int
		code, text = fetch(t, n.Addr(), "GET /metrics", "")
		require.Equal(t, http.StatusOK, code, text)
		for _, line := range lines {
			found := strings.Contains(text, "\n"+line+"\n") // assert.Contains would print the whole scrape
			assert.True(t, found, "no line is %s", line)
		}
	}, patience, 250*time.Millisecond)
	return text
}

func TestALiveServerReportsTheCatalogueAndNothingElse(t *testing.T) {
	t.Parallel()
	n, _ := startMetered(t)
	for _, step := range []struct{ branch, status string }{{"good", "landed"}, {"broken", "rejected"}, {"held", "building"}, {"held", "building"}} {
		r, err := n.Land(t.Context(), &pb.LandRequest{Changes: []string{step.branch}})
		require.NoError(t, err)
		n.await(t, r.Id, step.status)
	}
	_, err := n.Pause(t.Context(), &pb.PauseRequest{})
	require.NoError(t, err)
	_, err = n.CloseGate(t.Context(), &pb.CloseGateRequest{Group: "runway-merge"})
	require.NoError(t, err)
	require.Error(t, n.conn.Invoke(t.Context(), "/submitqueue.v1.Gateway/MadeUp", &pb.PingRequest{}, &pb.PingResponse{}))
	_, err = n.Land(t.Context(), &pb.LandRequest{Queue: "MadeUp", Changes: []string{"good"}})
	require.Error(t, err)
	fetch(t, n.Addr(), "GET /v1/MadeUp", "")

	text := n.awaitMetrics(t,
		`sq_requests_accepted_total{queue="team/main"} 3`,
		`sq_requests_ended_total{queue="team/main",status="landed"} 1`,
		`sq_requests_ended_total{queue="team/main",status="rejected"} 1`,
		`sq_request_wait_seconds_count{queue="team/main"} 1`,
		`sq_requests_active{queue="team/main"} 1`,
		`sq_queue_paused{queue="team/main"} 1`,
		`sq_build_seconds_count{outcome="failed",queue="team/main",service="orchestrator"} 1`,
		`sq_trunk_health{health="green",queue="team/main"} 1`,
		`sq_stovepipe_health{health="green",queue="team/main"} 1`,
		`sq_stovepipe_commits_behind{queue="team/main"} 0`,
		`sq_stage_messages{group="orchestrator-build",state="in_flight",topic="build"} 1`,
		`sq_health_check{check="database",verdict="ok"} 1`,
		`sq_gates_closed 1`,
	)
	assert.NotContains(t, text, "MadeUp", "a caller chose the value of a label")

	parser := expfmt.NewTextParser(model.LegacyValidation)
	live, err := parser.TextToMetricFamilies(strings.NewReader(text))
	require.NoError(t, err)
	for _, series := range metrics.All() {
		if family := live[series.FullName()]; assert.NotNil(t, family, "%s is in the catalogue and not in /metrics", series.FullName()) {
			assertDescribes(t, series, family)
		}
		delete(live, series.FullName())
	}
	for name := range live {
		assert.Regexp(t, "^(go|process)_", name, "it is in /metrics and not in the catalogue")
	}
}

func assertDescribes(t *testing.T, s metrics.Series, family *dto.MetricFamily) {
	assert.Equal(t, s.Help, family.GetHelp())
	assert.EqualValues(t, s.Kind, strings.ToLower(family.GetType().String()), s.Name)
	for _, metric := range family.GetMetric() {
		require.Len(t, metric.GetLabel(), len(s.Labels), s.Name)
		for _, pair := range metric.GetLabel() {
			i := slices.Index(s.LabelNames(), pair.GetName())
			require.GreaterOrEqual(t, i, 0, "%s has the label %s", s.Name, pair.GetName())
			if values := s.Labels[i].Values; values != nil {
				assert.Contains(t, values, pair.GetValue(), s.Name)
			}
		}
		for i, bound := range s.Buckets {
			assert.InEpsilon(t, bound.Seconds(), metric.GetHistogram().GetBucket()[i].GetUpperBound(), 1e-9, s.Name)
		}
	}
}

// A series that first appears with the fault would leave its alert silent.
func TestAlertsHaveTheirSeriesFromTheStartAndLoseWhatCannotBeRead(t *testing.T) {
	t.Parallel()
	n, cfg := startMetered(t)
	rules, err := os.ReadFile("../deploy/monitoring/alerts.yml")
	require.NoError(t, err)
	const idle = `sq_requests_active{queue="team/main"} 0`
	text := n.awaitMetrics(t, idle, `sq_source_readable{source="health"} 1`)
	for _, selector := range regexp.MustCompile(`(sq_\w+)(\{.*?\})?`).FindAllStringSubmatch(string(rules), -1) {
		found := strings.Contains(text, "\n"+selector[1]+"{")
		assert.True(t, found, "a new server lacks %s", selector[1])
		for _, matcher := range regexp.MustCompile(`(\w+)=~?"(.*?)"`).FindAllStringSubmatch(selector[2], -1) {
			for value := range strings.SplitSeq(matcher[2], "|") {
				found = regexp.MustCompile(fmt.Sprintf(`\n%s\{.*\b%s=%q`, selector[1], matcher[1], value)).MatchString(text)
				assert.True(t, found, "a new server lacks %s with %s=%q", selector[1], matcher[1], value)
			}
		}
	}

	db, err := database.OpenSQLite(filepath.Join(cfg.DataDir, "sq.db"))
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec(t.Context(), "ALTER TABLE gateway_requests RENAME TO hidden")
	require.NoError(t, err)
	text = n.awaitMetrics(t, `sq_source_readable{source="queues"} 0`, `sq_source_readable{source="stovepipe"} 1`)
	assert.NotContains(t, text, "sq_requests_active")

	_, err = db.Exec(t.Context(), "ALTER TABLE hidden RENAME TO gateway_requests")
	require.NoError(t, err)
	n.awaitMetrics(t, idle, `sq_source_readable{source="queues"} 1`)
}
