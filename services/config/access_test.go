package config_test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/services/config"
)

func TestAccessThatWouldMisleadIsRefused(t *testing.T) {
	const (
		queue = "queues: [{name: main, repo: r, build: {command: x}}]\n"
		site  = "url: https://sq.example.com\n"
		oidc  = "login: {oidc: {issuer: 'https://id.example.com', client_id: a, client_secret: b}}\n"
		rule  = "access: [{group: g, role: read}]\n"
		token = "tokens:\n  - name: a\n    role: read\n    token: 0123456789abcdef\n"
	)
	for text, want := range map[string]string{
		token + "    queues: []":     "line 6: queues is empty",
		token + "    queues:":        "line 6: queues is empty",
		token + "    queues: [Main]": `token "a" names the queue "Main", and there is none`,
		"login:":                     "login is empty",
		rule:                         "so it needs login",
		site + oidc:                  "login needs access",
		oidc + rule:                  "login needs url",
		site + rule + "login: {expires_after: 1h}":                                                   "either oidc or github",
		site + rule + "login: {github: {url: 'http://example.com', client_id: a, client_secret: b}}": "must be an https:// address",
		site + oidc + "access: [{role: admin}]":                                                      "either user or group",
		site + oidc + "access: [{user: a@b, group: g, role: admin}]":                                 "either user or group",
		site + oidc + "access: [{user: login, role: admin}]":                                         "would match nobody",
		site + oidc + "access: [{group: g, role: admin, queues: [other]}]":                           `names the queue "other"`,
	} {
		_, err := config.Parse([]byte(queue+text), t.TempDir())
		require.ErrorContains(t, err, want, text)
	}

	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("XDG_CONFIG_HOME", filepath.Join(home, "elsewhere"))
	cfg, err := config.Parse([]byte(queue+site+oidc+rule), t.TempDir())
	require.NoError(t, err)
	assert.False(t, cfg.AdmitsEverybody())
	sessions, err := config.SavedSessionsDir()
	require.NoError(t, err)
	assert.Contains(t, cfg.OwnFiles(), sessions, "builds are kept from what sq login saves")
}
