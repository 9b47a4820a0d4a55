package config_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/submitqueue/submitqueue/services/config"
)

var (
	yamlBlock  = regexp.MustCompile("(?ms)^( *)```ya?ml\n(.*?)^ *```")
	variable   = regexp.MustCompile(`\$\{(\w+)\}`)
	secretFile = regexp.MustCompile(`\$\{(file|credential):[^}]+\}`)
	// foreign matches a workflow, a pipeline, a compose file, a Prometheus config, a Kubernetes object or a chart's values.
	foreign = regexp.MustCompile(`(?m)^(jobs|workflow|steps|services|scrape_configs|apiVersion|secrets|test):`)
)

func TestEverySampleInTheDocsLoads(t *testing.T) {
	root := filepath.Join("..", "..")
	pages, err := filepath.Glob(filepath.Join(root, "README.md"))
	require.NoError(t, err)
	require.NoError(t, filepath.WalkDir(filepath.Join(root, "docs"), func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			pages = append(pages, path)
		}
		return err
	}))
	samples := 0
	for _, page := range pages {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		for _, block := range yamlBlock.FindAllStringSubmatch(string(text), -1) {
			sample := regexp.MustCompile("(?m)^"+block[1]).ReplaceAllString(block[2], "")
			if foreign.MatchString(sample) {
				assert.NoError(t, yaml.Unmarshal([]byte(sample), new(any)), "%s:\n%s", page, sample)
				continue
			}
			files := 0
			sample = secretFile.ReplaceAllStringFunc(sample, func(string) string { files++; return fmt.Sprintf("${FILE_%d}", files) })
			for _, name := range variable.FindAllStringSubmatch(sample, -1) {
				t.Setenv(name[1], "a-long-value-of-"+name[1])
			}
			samples++
			file, err := loadSample(sample)
			assert.NoError(t, err, "%s:\n%s", page, sample)
			assert.NoError(t, validate(t, file), "%s:\n%s", page, sample)
		}
	}
	assert.Greater(t, samples, 5)
}

// loadSample takes a whole file, or keys of the file, of a queue or of a build,
// which it lays over the least that is valid. It returns the file that this makes.
func loadSample(sample string) (string, error) {
	const (
		queue = "queues:\n  - <<: {name: main, repo: 'https://github.com/acme/app.git', build: {command: make}}\n"
		build = queue + "    build:\n      <<: {command: make}\n"
	)
	indent := func(by string) string { return regexp.MustCompile(`(?m)^`).ReplaceAllString(dedent(sample), by) }
	whole := "<<: {queues: [{name: main, repo: app.git, build: {command: make}}]}\n" + indent("")
	_, err := config.Parse([]byte(whole), ".")
	for _, part := range []string{queue + indent("    "), build + indent("      ")} {
		if err == nil || strings.HasPrefix(sample, "queues:") {
			break
		}
		if _, partErr := config.Parse([]byte(part), "."); partErr == nil {
			return part, nil
		}
	}
	return whole, err
}

func dedent(text string) string {
	margin := text[:len(text)-len(strings.TrimLeft(text, " "))]
	return regexp.MustCompile("(?m)^"+margin).ReplaceAllString(text, "")
}
