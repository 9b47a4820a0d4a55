package metrics_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/metrics"
)

var update = flag.Bool("update", false, "rewrite the tables of docs/metrics.md")

const (
	page   = "docs/metrics.md"
	marker = "<!-- The rest of this page is written by make generate, from submitqueue/metrics. -->\n"
)

func TestTheDocsTablesAreCurrent(t *testing.T) {
	prose, written, found := strings.Cut(string(read(t, page)), marker)
	require.True(t, found, "%s lacks the line %s", page, marker)
	if *update {
		require.NoError(t, os.WriteFile(filepath.Join(root, page), []byte(prose+marker+tables()), 0o666))
		return
	}
	assert.Equal(t, tables(), written, "%s is out of date; run make generate", page)
}

func TestEachAlertIsExplainedAndTested(t *testing.T) {
	docs, tests := string(read(t, page)), string(read(t, "deploy/monitoring/alerts_test.yml"))
	for _, r := range rules(t) {
		assert.Contains(t, docs, "`"+r.Alert+"`", "%s does not explain it", page)
		assert.Contains(t, tests, `"`+r.Alert+`"`, "no case in alerts_test.yml fires it")
	}
}

func tables() string {
	var out strings.Builder
	var section string
	var labels, buckets []string
	for _, s := range metrics.All() {
		if s.Section != section {
			section = s.Section
			fmt.Fprintf(&out, "\n### %s\n\n| Series | Kind | Labels | Source | Meaning |\n|---|---|---|---|---|\n", section)
		}
		fmt.Fprintf(&out, "| `%s` | %s | %s | %s | %s |\n", s.FullName(), s.Kind, quoted(s.LabelNames()), s.Source, s.Help)
		for _, label := range s.Labels {
			labels = append(labels, fmt.Sprintf("| `%s` | %s |\n", label.Name, label.Bound+quoted(label.Values)))
		}
		if s.Buckets != nil {
			buckets = append(buckets, fmt.Sprintf("| `%s` | %s |\n", s.FullName(), bounds(s.Buckets)))
		}
	}
	slices.Sort(labels)
	return out.String() +
		"\n### Labels\n\n| Label | Values |\n|---|---|\n" + strings.Join(slices.Compact(labels), "") +
		"\n### Buckets\n\n| Histogram | Upper bounds |\n|---|---|\n" + strings.Join(buckets, "")
}

func quoted(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return "`" + strings.Join(words, "`, `") + "`"
}

var zeroUnits = regexp.MustCompile(`([hm])(0[ms])+\b`)

func bounds(buckets []time.Duration) string {
	list := strings.ReplaceAll(strings.Trim(fmt.Sprint(buckets), "[]"), " ", ", ")
	return zeroUnits.ReplaceAllString(list, "$1")
}
