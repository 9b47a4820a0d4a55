package config_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/services/config"
)

// save writes files into a new directory, and returns the path of sq.yaml there.
func save(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return filepath.Join(dir, "sq.yaml")
}

const everySecret = `
database: mysql://sq:${file:db}@db/sq
tokens: [{name: ci, role: land, token: "${file:token}"}]
hooks: [{name: chat, url: "https://chat.example.com/${file:hook-url}", secret: "${file:hook}"}]
queues:
  - name: main
    repo: https://github.com/acme/app.git
    github: {token: "${file:forge}", webhook_secret: "${file:webhook}"}
    build: {buildkite: {organization: acme, pipeline: app, token: "${file:ci}"}, env: {NPM: "${file:env}"}}
  - name: watched
    repo: https://bot:${file:watched-repo}@example.com/acme/lib.git
    analyzer: {command: ./targets}
    build: {command: make, env: {NPM: "${file:analyzer-env}"}}
    stovepipe: {command: make all, env: {NPM: "${file:stovepipe-env}"}}
  - name: plain
    repo: https://bot:${file:repo}@example.com/acme/docs.git
    build: {command: make}
`

func TestAServiceNeedsExactlyTheSecretsThatItUses(t *testing.T) {
	digests := map[string]bool{}
	for service, needs := range map[string]string{
		"gateway":      "db token forge webhook watched-repo repo",
		"orchestrator": "db hook-url hook forge ci env watched-repo analyzer-env repo",
		"runway":       "db forge watched-repo repo",
		"stovepipe":    "db hook-url hook watched-repo analyzer-env stovepipe-env",
		"migrate":      "db",
		"backup":       "db",
	} {
		files := map[string]string{"sq.yaml": everySecret}
		for name := range strings.FieldsSeq(needs) {
			files[name] = "the-secret-" + name + "-of-" + service
		}
		load := func(path string) (*config.Config, error) { return config.LoadFor(path, []string{service}) }
		switch service {
		case "migrate":
			load = config.LoadSettings
		case "backup":
			load = config.LoadStorage
		}
		path := save(t, files)
		cfg, err := load(path)
		require.NoError(t, err, service)
		if service != "backup" {
			digests[cfg.Digest()] = true
			assert.Equal(t, service != "gateway", config.IsUnread(cfg.Tokens[0].Secret), service)
			assert.Contains(t, cfg.OwnFiles(), filepath.Join(filepath.Dir(path), "token"), "a file is hidden from builds, read or not")
		}
		for name := range strings.FieldsSeq(needs) {
			file := filepath.Join(filepath.Dir(path), name)
			require.NoError(t, os.Rename(file, file+".away"))
			_, err := load(path)
			require.ErrorContains(t, err, file+" cannot be read", service)
			require.NoError(t, os.Rename(file+".away", file))
		}
	}
	assert.Len(t, digests, 1)
}

func TestAnyServiceAcceptsATokenThatItIsGiven(t *testing.T) {
	t.Setenv("SCRAPER", "token-of-the-scraper")
	path := save(t, map[string]string{"sq.yaml": minimal + `tokens: [{name: a, role: read, token: "${SCRAPER}"}, {name: b, role: admin, token: "${SQ_NEVER_SET}"}]`})
	cfg, err := config.LoadFor(path, []string{"Runway"})
	require.NoError(t, err)
	assert.Equal(t, "token-of-the-scraper", cfg.Tokens[0].Secret)
	assert.True(t, config.IsUnread(cfg.Tokens[1].Secret))
}

func TestOnlyStorageIsReadButAMisspeltKeyIsNot(t *testing.T) {
	_, err := config.LoadStorage(save(t, map[string]string{"sq.yaml": "databse: mysql://db/sq\n" + minimal}))
	assert.ErrorContains(t, err, `the nearest known here is "database"`)
}

func TestAMistakeStopsAMigrationButNotABackup(t *testing.T) {
	for mistake, want := range map[string]string{
		"    stratgy: squash": `unknown key "stratgy"`,
		`tokens: [{name: a, role: boss, token: "${SQ_NEVER_SET}"}]`: "role must be one of",
		`hooks: [{name: a, url: "${SQ_NEVER_SET}"}]`:                "needs secret",
	} {
		path := save(t, map[string]string{"sq.yaml": minimal + mistake})
		_, err := config.LoadSettings(path)
		require.ErrorContains(t, err, want)
		_, err = config.LoadStorage(path)
		require.NoError(t, err)
	}
}

func TestSecretsComeFromFiles(t *testing.T) {
	const password, key = `p@ss/w"rd`, "first line\nsecond line"
	path := save(t, map[string]string{
		"sq.yaml":     minimal + "      env: {KEY: '${credential:key}', LITERAL: '$${file:x}'}\ndatabase: mysql://sq:${file:secrets/db}@db/sq\nqueue_database: ${file:url}",
		"url":         "mysql://db/queues \n\n",
		"secrets/db":  "\ufeff" + password + "\r\n",
		"systemd/key": key + "\n",

		"secrets/..data/db": "as in a volume of Kubernetes",
	})
	dir := filepath.Dir(path)
	t.Setenv("CREDENTIALS_DIRECTORY", filepath.Join(dir, "systemd"))
	cfg, err := config.Load(path)
	require.NoError(t, err)
	assert.Equal(t, "mysql://sq:p%40ss%2Fw%22rd@db/sq", cfg.Database)
	assert.Equal(t, "mysql://db/queues", cfg.QueueDatabase)
	assert.Equal(t, map[string]string{"KEY": key, "LITERAL": "${file:x}"}, cfg.Queues[0].Build.Env)
	assert.Equal(t, []string{key}, cfg.SecretsOf(cfg.Queues[0].Build))
	assert.Equal(t, "[redacted] [redacted]", cfg.Redactor().Replace(password+` first line\nsecond line`))
	assert.Subset(t, cfg.OwnFiles(), []string{filepath.Join(dir, "secrets"), filepath.Join(dir, "secrets/db"), filepath.Join(dir, "systemd/key")})

	t.Setenv("CREDENTIALS_DIRECTORY", "")
	for written, want := range map[string]string{
		"${file:missing}":    "missing cannot be read: no such file",
		"${file:.}":          "is not an ordinary file",
		"${file:utf16}":      "utf16 is not text in UTF-8",
		"${file:}":           "a file ${file:PATH}",
		"${credential:a}":    "CREDENTIALS_DIRECTORY is not set",
		"${credential:../a}": "has no slash",
	} {
		_, err := config.Load(save(t, map[string]string{"sq.yaml": minimal + "    branch: " + written, "utf16": "\xff\xfea\x00"}))
		assert.ErrorContains(t, err, want)
	}
}

func TestTheDigestFollowsSettingsAndNoSecret(t *testing.T) {
	const text = `listen: 127.0.0.1:1
tokens: [{name: ci, role: land, token: token-of-sixteen-bytes}]
queues: [{name: main, repo: "https://bot:password@example.com/a.git", analyzer: go, build: {command: make, env: {A: b, NPM_TOKEN: npm}}}]`
	digest := func(from, to string) string {
		require.Contains(t, text, from)
		return parse(t, strings.Replace(text, from, to, 1)).Digest()
	}
	plain := digest("", "")
	for from, to := range map[string]string{"sixteen": "seventeen", "password": "other", ": npm": ": other", ":1\n": ":2 # here\n", "name: ci, role: land": "Role: land, name: ci"} {
		assert.Equal(t, plain, digest(from, to), from)
	}
	seen := []string{plain}
	for from, to := range map[string]string{"land": "read", "a.git": "b.git", "make": "make all", "A: b": "A: c", ": go": ": noop", "command": "sandbox: off, command"} {
		assert.False(t, slices.Contains(seen, digest(from, to)), from)
		seen = append(seen, digest(from, to))
	}
}
