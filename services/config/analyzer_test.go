package config_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/submitqueue/submitqueue/services/config"
)

func TestAnalyzersAndScorers(t *testing.T) {
	queue := func(keys string) config.Queue { return parse(t, minimal+"    "+keys).Queues[0] }
	assert.NotNil(t, queue("analyzer: go").Analyzer.Go)
	assert.NotNil(t, queue("analyzer: fileoverlap").Analyzer.FileOverlap)
	assert.NotNil(t, queue("analyzer: noop").Analyzer.Noop)
	assert.NotNil(t, queue(`analyzer: {paths: {lib: {files: ["lib/**"]}, app: {deps: [lib]}}}`).Analyzer.Paths)
	assert.Equal(t, new("list ${SQ_BASE}"), queue(`analyzer: {command: "list ${SQ_BASE}"}`).Analyzer.Command)
	assert.Equal(t, time.Minute, queue("analyzer_timeout: 1m").AnalyzerTimeout)
	assert.NotNil(t, queue("scorer: heuristic").Scorer.Heuristic)
	assert.Equal(t, new(0.8), queue("scorer: {constant: 0.8}").Scorer.Constant)

	for keys, want := range map[string]string{
		"analyzer: paths":                        "line 6: paths needs at least one target",
		"analyzer: {paths: {a: {deps: [b]}}}":    `line 6: target "a" depends on "b"`,
		"analyzer: {paths: {a: {files: ['[']}}}": `line 6: target "a": the glob "[" is malformed`,
		"analyzer: {paths: {a: {file: [a]}}}":    `line 6: unknown key "file"; the nearest known here is "files"`,
		"analyzer: {command: ' '}":               "line 6: command is empty",
		"scorer: {constant: high}":               `line 6: constant must be a number, not "high"`,
		"scorer: {constant: 90}":                 "line 6: constant must be a chance",
		"scorer: {constant: NaN}":                "line 6: constant must be a chance",
	} {
		_, err := config.Parse([]byte(minimal+"    "+keys), "/etc/sq")
		assert.ErrorContains(t, err, want)
	}
}
