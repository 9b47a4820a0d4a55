package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/services/config"
)

func TestTheSandboxIsOffOrHasPaths(t *testing.T) {
	for text, want := range map[string]config.Sandbox{
		"":                                       {},
		"sandbox: off":                           {Off: true},
		"sandbox: {read: [sdk], write: [/a/b/]}": {Read: []string{"/etc/sq/sdk"}, Write: []string{"/a/b"}},
	} {
		cfg, err := config.Parse([]byte(minimal+"      "+text), "/etc/sq")
		require.NoError(t, err)
		assert.Equal(t, want, cfg.Queues[0].Build.Sandbox)
		assert.NoError(t, validate(t, minimal+"      "+text))
	}
	for text, want := range map[string]string{
		"sandbox: on":            "line 6: sandbox is on by default; it must be off, or a map with the keys read, write",
		"sandbox: {write: /tmp}": "line 6: write must be a list",
		"sandbox: {read: ['']}":  "line 6: an item of read is empty",
	} {
		_, err := config.Parse([]byte(minimal+"      "+text), "/etc/sq")
		assert.ErrorContains(t, err, want)
	}
}

func TestTheServersOwnFilesAndTheSecretsThatItHandsOver(t *testing.T) {
	for name, value := range map[string]string{"WORD": "handed", "DB_PW": "kept", "USER": "builder", "CONSUMER_GATE_DIR": "/gates"} {
		t.Setenv(name, value)
	}
	cfg, err := config.Parse([]byte(`
database: mysql://sq:${DB_PW}@db/sq
tls: {cert: /tls/cert, key: /tls/key}
queues:
  - {name: a, repo: "file:///opt/a.git", build: {command: make, env: {A: "x ${WORD}", B: "${USER}"}, sandbox: {read: [/sdk]}}}
  - {name: b, repo: "https://example.com/b.git", build: {command: make}, committer: {signing_key: key}}`), "/etc/sq")
	require.NoError(t, err)
	sessions, err := config.SavedSessionsDir()
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{sessions, "/etc/sq", "/etc/sq/.sq", "/etc/sq/key", "/gates", "/tls/cert", "/tls/key", "/opt/a.git"}, cfg.OwnFiles())
	assert.Equal(t, []string{"handed"}, cfg.SecretsOf(cfg.Queues[0].Build))
}
