package config_test

import (
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
)

// minimal ends inside build, so that a test can go on at any depth.
const minimal = `queues:
  - name: main
    repo: ../app.git
    build:
      command: true
`

func parse(t *testing.T, text string) *config.Config {
	t.Helper()
	cfg, err := config.Parse([]byte(text), "/etc/sq")
	require.NoError(t, err)
	return cfg
}

func TestDefaults(t *testing.T) {
	cfg := parse(t, minimal)
	assert.Equal(t, "127.0.0.1:7070", cfg.Listen)
	assert.Equal(t, "/etc/sq/.sq", cfg.DataDir)
	assert.Equal(t, config.SQLite, cfg.Database)
	assert.Equal(t, "/etc/app.git", cfg.Queues[0].Repo)
	assert.Equal(t, "true", cfg.Queues[0].Build.Command)

	want := queueconfig.Default("main")
	want.Poll = time.Second
	assert.Equal(t, queueconfig.Static{want}, cfg.Settings())
}

func TestEveryKey(t *testing.T) {
	t.Setenv("WORKERS", "8")
	cfg := parse(t, `
listen: :443
data_dir: state
database: MySQL://sq@db/sq
queue_database: mysql://sq@db/queues
gates: db
tls: {cert: tls/cert.pem, key: /keys/key.pem}
tokens:
  - {name: ci, role: Land, token: 0123456789abcdef}
queues:
  - name: mono/main
    repo: git@example.com:org/app.git
    branch: 1.10
    strategy: squash
    order: fifo
    max_batch: 1
    recheck: 5m
    keep: 48h
    analyzer: all
    build:
      command: echo ${SQ_COMMIT}
      parallel: ${WORKERS}
      timeout: 1h 30m
      retries: 0
      env: {Mixed_Case: "$${literal} $PLAIN", EMPTY: ""}
`)
	assert.Equal(t, []string{":443", "/etc/sq/state", "mysql://sq@db/sq", "mysql://sq@db/queues", "db"},
		[]string{cfg.Listen, cfg.DataDir, cfg.Database, cfg.QueueDatabase, cfg.Gates})
	assert.Equal(t, &config.TLS{Cert: "/etc/sq/tls/cert.pem", Key: "/keys/key.pem"}, cfg.TLS)
	assert.Equal(t, []config.Token{{Name: "ci", Role: access.Land, Secret: "0123456789abcdef"}}, cfg.Tokens)
	assert.Equal(t, queueconfig.Static{{
		Name: "mono/main", Strategy: entity.Squash, Landing: "push", FIFO: true, MaxBatch: 1, Parallel: 8,
		Timeout: 90 * time.Minute, Poll: 5 * time.Second, Recheck: 5 * time.Minute, Keep: 48 * time.Hour,
	}}, cfg.Settings())
	q := cfg.Queues[0]
	assert.Equal(t, []string{"git@example.com:org/app.git", "1.10", "echo ${SQ_COMMIT}"}, []string{q.Repo, q.Branch, q.Build.Command})
	assert.Equal(t, map[string]string{"Mixed_Case": "${literal} $PLAIN", "EMPTY": ""}, q.Build.Env)
	assert.NotNil(t, q.Analyzer.All)
}

func TestADurationMayCountDays(t *testing.T) {
	for text, hours := range map[string]time.Duration{"30d": 720, "1D 12h": 36, "0.5d": 12} {
		assert.Equal(t, hours*time.Hour, parse(t, minimal+"    keep: "+text).Queues[0].Keep, text)
	}
}

func TestSpellingsOfOneFile(t *testing.T) {
	plain := minimal + "    strategy: squash\n"
	encode := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(plain)
		require.NoError(t, err)
		return text
	}
	for name, text := range map[string]string{
		"byte order mark": "\ufeff" + plain,
		"CRLF":            strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16LE":        encode(unicode.LittleEndian),
		"UTF-16BE":        encode(unicode.BigEndian),
		"letter case":     strings.NewReplacer("queues", "Queues", "command", "COMMAND", "squash", "Squash").Replace(plain),
		"separators":      "---\n" + plain + "---\n",
		"blank keys":      plain + "    branch:\ntls:\n",
		"JSON":            `{"queues": [{"name": "main", "repo": "../app.git", "strategy": "squash", "build": {"command": "true"}}]}`,
	} {
		assert.Equal(t, parse(t, plain), parse(t, text), name)
	}
}

func TestAQueueCanInheritFromAnother(t *testing.T) {
	cfg := parse(t, `
queues:
  - &main {name: main, repo: /app.git, branch: main, build: {command: make, parallel: 2}}
  - <<: *main
    name: release
    branch: release
`)
	want := cfg.Queues[0]
	want.Name, want.Branch = "release", "release"
	assert.Equal(t, want, cfg.Queues[1])
}

func TestRefusals(t *testing.T) {
	t.Setenv("HIDDEN", "hunter2")
	const token = "\n  - {name: a, role: read, token: 0123456789abcdef}"
	queue := func(fields string) string { return "  - {build: {command: x}, " + fields + "}\n" }
	for _, test := range []struct{ text, want string }{
		{"# nothing\n", "the file is empty"},
		{"hello", "line 1: the file must be a map"},
		{"queues: []", "line 1: the file needs queues"},
		{"queues:\n  name: main", "line 2: queues must be a list"},
		{"queues:\n  - name: main", "line 2: an item of queues needs repo"},
		{"queues:\n\t- name: main", "line 2: found character that cannot start any token; indent with spaces"},
		{"queues:\n  - {name: a, repo: b, build: make}", "line 2: build must be a map"},
		{"queues:\n  - {name: a, repo: b, build: {command: ' '}}", "line 2: command is empty"},
		{"queues:\n  - {name: a, repo: b, build: {command: [make]}}", "line 2: command must be a single value"},
		{"queues: &a {<<: *a}", "contains itself"},
		{minimal + "      parallels: 2", `line 6: unknown key "parallels"; the nearest known here is "parallel"`},
		{minimal + "    parallel: 2", `"poll". Check the indentation: parallel goes under build or under stovepipe`},
		{minimal + "    gates: db", "gates goes at the top"},
		{minimal + "      parallel: 99999999999", "line 6: parallel must be at most 2147483647"},
		{minimal + "    landing: forge", "line 6: landing: forge needs a forge with pull requests"},
		{minimal + "    keep: 999999d", "line 6: keep must be a length of time"},
		{minimal + "    keep: 1.2.3d", "line 6: keep must be a length of time"},
		{minimal + "      Command: false", "line 6: command is already set on line 5"},
		{minimal + "      command: false", `line 6: mapping key "command" already defined at line 5`},
		{minimal + "      parallel: 0", `line 6: parallel must be a whole number, 1 or more, not "0"`},
		{minimal + "      retries: 1.5", "line 6: retries must be auto or a whole number, 0 or more"},
		{minimal + "      timeout: 60", "line 6: timeout must be a length of time"},
		{minimal + "      env: {A=B: c}", `line 6: "A=B" cannot be the name`},
		{minimal + "    stovepipe: {}", "line 6: stovepipe needs command, buildkite"},
		{minimal + "    stovepipe: {command: x, promote: sq/green}", "line 6: branches under sq/ belong to the queue"},
		{minimal + "    stovepipe: {command: x, promote: a..b}", "line 6: git allows no branch"},
		{minimal + "    branch: main\n    stovepipe: {command: x, promote: main}", "line 7: promote names trunk itself"},
		{minimal + "    stovepipe: {command: x, auto_revert: perhaps}", "line 6: auto_revert must be"},
		{minimal + "    stovepipe: {github_checks: {required: [ci]}}", "line 6: to build on GitHub the queue needs github"},
		{"queues: [{name: a, repo: r, stovepipe: {command: x, auto_revert: true}}]", "so the queue needs build"},
		{"queues: [{name: a, repo: r, stovepipe: {command: x, promote: b}}, {name: b, repo: r, branch: b, build: {command: x}}]", "would both move one branch"},
		{minimal + "    analyzer: tango", "line 6: tango needs address"},
		{minimal + "    analyzer: {tango: {address: tango, remote: app}}", "line 6: tango's address must be a host and a port"},
		{minimal + "    phabricator: {url: phorge.example.com, token: t, repository: app}", "line 6: phabricator needs a url"},
		{"hooks: [{name: a, url: 'http://bot.example.com', secret: short}]\n" + minimal, "line 1: a hook's secret needs at least 16 bytes"},
		{"hooks: [{name: a, url: 'http://chat.example.com'}]\n" + minimal, "line 1: an item of hooks needs secret, to sign its events; for Slack"},
		{"hooks: [{name: a, format: Slack, url: 'http://chat.example.com', secret: s}]\n" + minimal, "line 1: a chat service checks no signature"},
		{"url: https://example.com/sq\n" + minimal, "line 1: url must be the console's address"},
		{"hooks: [{name: a, url: u, secret: s, events: [landed]}]\n" + minimal, `line 1: there is no event "landed"`},
		{"hooks: [{name: a, url: 'http://bot.example.com', secret: 0123456789abcdef, queues: [mian]}]\n" + minimal, `line 1: hook "a" names the queue "mian"`},
		{minimal + "    analyzer: al", `line 6: unknown key "al"; the nearest known here is "all"`},
		{minimal + "    analyzer: {}", "line 6: analyzer takes exactly one key"},
		{minimal + "    strategy: ${HIDDEN}", `line 6: strategy must be one of rebase, squash, merge, not "${HIDDEN}"`},
		{minimal + "    branch: a..b", `line 6: git allows no branch to be named "a..b"`},
		{minimal + "    branch: ${SQ_NEVER_SET}", "line 6: the environment variable SQ_NEVER_SET is not set"},
		{minimal + "    branch: ${HIDDEN:-main}", "line 6: a variable is written ${NAME}"},
		{minimal + queue("name: main, repo: b"), `line 6: there is already a queue named "main"`},
		{minimal + queue("name: b, repo: 'file:///etc/app.git/'"), `line 6: queues "main" and "b" land on the same branch`},
		{"queues:\n" + queue("name: a, repo: 'git@example.com:o/r.git'") + queue("name: b, repo: 'https://example.com/o/r'"), "line 3: queues"},
		{minimal + queue("name: a b, repo: b"), `line 6: queue name "a b" must be`},
		{minimal + queue("repo: b, name: "+strings.Repeat("n", 256)), "line 6: the queue name is 256 bytes long; the limit is 255"},
		{minimal + "listen: 7070", "line 6: the address to listen on must be a host and a port"},
		{minimal + "database: postgres://sq:hunter2@db/sq", "line 6: database must be sqlite or mysql://"},
		{minimal + "tls: {cert: a}", "line 6: tls needs key"},
		{minimal + "tokens:\n  - {name: a, role: read, token: hunter2}", "line 7: a token needs at least 16"},
		{minimal + "tokens:\n  - {name: a, role: read, token:hunter2}", `line 7: put a space after "token:"`},
		{minimal + "tokens:" + token + token, `line 8: "a" has the same token as "a"`},
		{minimal + "---\n" + minimal, "line 6: a second YAML document"},
		{minimal + strings.Repeat("#", 1<<20), "over the limit of 1 MiB"},
	} {
		_, err := config.Parse([]byte(test.text), "/etc/sq")
		if assert.ErrorContains(t, err, test.want) {
			assert.NotContains(t, err.Error(), "\n")
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestAPasswordMayHoldAnyCharacter(t *testing.T) {
	const password = `p@ss:w/o?r#d %41+ "é${X}` + "\n: x"
	t.Setenv("DB_PW", password)
	t.Setenv("DB_HOST", "db:3307")
	cfg := parse(t, minimal+"database: mysql://sq:${DB_PW}@${DB_HOST}/sq")

	u, err := url.Parse(cfg.Database)
	require.NoError(t, err)
	assert.Equal(t, url.UserPassword("sq", password), u.User)
	assert.Equal(t, "db:3307", u.Host)
	assert.Equal(t, "[redacted] mysql://sq:[redacted]@db:3307/sq", cfg.Redactor().Replace(password+" "+cfg.Database))
}

func TestLoad(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "sq.yaml")
	_, err := config.Load(path)
	require.ErrorContains(t, err, "write one with sq init")

	require.NoError(t, os.WriteFile(path, []byte(minimal+"gate: db"), 0o666))
	_, err = config.Load(path)
	require.EqualError(t, err, path+`: line 6: unknown key "gate"; the nearest known here is "gates"`)

	require.NoError(t, os.WriteFile(path, []byte(minimal), 0o666))
	cfg, err := config.Load(path)
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(dir, ".sq"), cfg.DataDir)
}
