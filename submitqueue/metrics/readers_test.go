package metrics_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/submitqueue/submitqueue/platform/metric"
	"github.com/submitqueue/submitqueue/submitqueue/metrics"
)

const root = "../.."

// waived has the reason for each series that nothing of ours reads.
var waived = map[string]string{
	"sq_consumer_parked": "sq_stage_messages has the fleet's parked messages; this finds the process that holds them",
}

func TestWhatIsReadIsWhatIsCatalogued(t *testing.T) {
	assert.Empty(t, mismatches(slices.Concat(alerts(t), panels(t), console(t)), metrics.All(), waived))
}

func TestTheGuardSeesEachKindOfMismatch(t *testing.T) {
	catalogue := []metrics.Series{{Series: metrics.Ended.Series}, {Series: metrics.Wait.Series}}
	const good = `sum by (le) (sq_request_wait_seconds_bucket{le="1"}) + sq_requests_ended_total{status=~"landed|error"}`
	judge := func(query string, waived map[string]string) string {
		return strings.Join(mismatches([]reader{{"a panel", query}}, catalogue, waived), "\n")
	}
	assert.Empty(t, judge(good, nil))
	for wrong, complaint := range map[[2]string]string{
		{"ended_total", "finished_total"}: "reads sq_requests_finished_total, which is not in the catalogue",
		{"_bucket", ""}:                   "reads sq_request_wait_seconds, which is not in the catalogue",
		{"sq_requests_ended_total", "up"}: "nothing reads sq_requests_ended_total",
		{"status=", "state="}:             "has no label state",
		{"by (le)", "by (le, branch)"}:    "groups by branch",
		{"error", "failed"}:               `status is never "failed"`,
	} {
		assert.Contains(t, judge(strings.Replace(good, wrong[0], wrong[1], 1), nil), complaint)
	}
	assert.Empty(t, judge("sq_requests_ended_total", map[string]string{"sq_request_wait_seconds": "a reason"}))
	assert.Contains(t, judge("sq_requests_ended_total", map[string]string{"sq_request_wait_seconds": ""}), "nothing reads")
	assert.Contains(t, judge(good, map[string]string{"sq_request_wait_seconds": "a reason"}), "drop the waiver")
	assert.Contains(t, judge(good, map[string]string{"sq_gone": "a reason"}), "drop the waiver")
}

// A reader is a query, or a file that may hold some.
type reader struct{ name, text string }

var (
	selector = regexp.MustCompile(`\b(` + metrics.Prefix + `_[a-z0-9_]+)(?:\{([^}]*)\})?`)
	matcher  = regexp.MustCompile(`(\w+)\s*(?:=~|!~|!=|=)\s*"([^"]*)"`)
	grouping = regexp.MustCompile(`\b(?:by|on) \(([\w, ]+)\)`)
	word     = regexp.MustCompile(`\w+`)
	// added are the labels that Prometheus itself gives a series.
	added = []string{"job", "instance", "le"}
)

func mismatches(readers []reader, catalogue []metrics.Series, waived map[string]string) (found []string) {
	report := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	unread := map[string]bool{}
	for _, s := range catalogue {
		unread[s.FullName()] = true
	}
	for _, r := range readers {
		var labels []string
		for _, selected := range selector.FindAllStringSubmatch(r.text, -1) {
			i := slices.IndexFunc(catalogue, func(s metrics.Series) bool { return exposes(s, selected[1]) })
			if i < 0 {
				report("%s reads %s, which is not in the catalogue", r.name, selected[1])
				continue
			}
			delete(unread, catalogue[i].FullName())
			labels = slices.Concat(labels, catalogue[i].LabelNames(), added)
			for _, m := range matcher.FindAllStringSubmatch(selected[2], -1) {
				if err := canMatch(catalogue[i], m[1], m[2]); err != nil {
					report("%s: %v", r.name, err)
				}
			}
		}
		for _, grouped := range grouping.FindAllStringSubmatch(r.text, -1) {
			for _, label := range word.FindAllString(grouped[1], -1) {
				if labels != nil && !slices.Contains(labels, label) {
					report("%s groups by %s, which none of its series has", r.name, label)
				}
			}
		}
	}
	for name := range unread {
		if waived[name] == "" {
			report("nothing reads %s: give it a panel or an alert, or waive it with a reason", name)
		}
	}
	for name := range waived {
		if !unread[name] {
			report("%s is read, or is no series: drop the waiver", name)
		}
	}
	return found
}

func exposes(s metrics.Series, name string) bool {
	suffix, ok := strings.CutPrefix(name, s.FullName())
	if s.Kind == metric.KindHistogram {
		return ok && slices.Contains([]string{"_bucket", "_count", "_sum"}, suffix)
	}
	return ok && suffix == ""
}

func canMatch(s metrics.Series, label, alternatives string) error {
	i := slices.Index(s.LabelNames(), label)
	if slices.Contains(added, label) {
		return nil
	} else if i < 0 {
		return fmt.Errorf("%s has no label %s", s.FullName(), label)
	}
	for value := range strings.SplitSeq(alternatives, "|") {
		if known := s.Labels[i].Values; known != nil && !slices.Contains(known, value) {
			return fmt.Errorf("in %s, %s is never %q", s.FullName(), label, value)
		}
	}
	return nil
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, path))
	require.NoError(t, err)
	return text
}

type rule struct {
	Alert, Expr, For    string
	Labels, Annotations map[string]string
}

func rules(t *testing.T) (all []rule) {
	var file struct{ Groups []struct{ Rules []rule } }
	require.NoError(t, yaml.Unmarshal(read(t, "deploy/monitoring/alerts.yml"), &file))
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	require.NotEmpty(t, all)
	return all
}

func alerts(t *testing.T) (readers []reader) {
	for _, r := range rules(t) {
		readers = append(readers, reader{"the alert " + r.Alert, r.Expr})
	}
	return readers
}

func panels(t *testing.T) (readers []reader) {
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Query string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	require.NoError(t, json.Unmarshal(read(t, "deploy/monitoring/dashboard.json"), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			readers = append(readers, reader{fmt.Sprintf("the panel %q", panel.Title), target.Expr})
		}
	}
	require.NotEmpty(t, readers)
	for _, variable := range dashboard.Templating.List {
		readers = append(readers, reader{"the dashboard's variable " + variable.Name, variable.Query})
	}
	return readers
}

// console returns the console's source. It takes its figures from RPCs, but a series
// that it came to name would be held to the catalogue like any other.
func console(t *testing.T) (readers []reader) {
	withoutCookies := strings.NewReplacer("sq_session", "", "sq_sign_in", "")
	require.NoError(t, fs.WalkDir(os.DirFS(root), "services/internal/console", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasSuffix(path, "_test.go") {
			readers = append(readers, reader{path, withoutCookies.Replace(string(read(t, path)))})
		}
		return err
	}))
	return readers
}
