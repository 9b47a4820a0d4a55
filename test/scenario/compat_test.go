package scenario

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// A fixture is what a release left behind when it was killed with work in hand:
// testdata/releases/<version>/<dialect>, with these files. None is ever edited.
const (
	releases    = "testdata/releases"
	configFile  = "sq.yaml"
	sqliteFile  = "sq.db"
	mysqlFile   = "dump.sql"
	gateDir     = "gate-dir"
	bundleFile  = "remote.bundle"
	answersFile = "answers.json"
)

// fixtureRepo is the remote's name in every fixture, whichever host stands for it.
const fixtureRepo = "https://git.invalid/team/app.git"

// answers holds the JSON that each route gave: one value, or several from a stream.
type answers map[string][]json.RawMessage

func TestEveryReleaseOpensWhole(t *testing.T) {
	t.Parallel()
	fixtures, err := filepath.Glob(filepath.Join(releases, "*", "*"))
	require.NoError(t, err)
	require.NotEmpty(t, fixtures)
	for _, fixture := range fixtures {
		t.Run(strings.TrimPrefix(fixture, releases+"/"), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, filepath.Base(fixture))
			s.restore(fixture)
			s.serve()

			var recorded answers
			require.NoError(t, json.Unmarshal(s.read(fixture, answersFile), &recorded))
			require.NotEmpty(t, recorded)
			for route, then := range recorded {
				assert.Empty(t, lost(route, s.decode(then), s.decode(s.fetch(route))))
			}
			s.finishTheStory(filepath.Base(filepath.Dir(fixture)))
		})
	}
}

// finishTheStory takes up the work that beginTheStory left in a version's fixture.
func (s *site) finishTheStory(version string) {
	passed, parked, next, rebuilds := "main/7", "main/8", "main/9", 0
	if version == "1" {
		// Its story had no try, and its pass has no record of the build settings.
		passed, parked, next, rebuilds = "main/6", "main/7", "main/8", 1
	}
	assert.Equal(s.t, "main/1", s.submit(keyedRequest()), "an idempotency key still holds")
	assert.Equal(s.t, parked, s.land("parked"), "a pending change is not queued twice")
	s.untilParked("orchestrator-start")

	builds := len(s.listBuilds())
	s.resume()
	_, err := s.gateway.Unfreeze(s.ctx, &pb.UnfreezeRequest{})
	require.NoError(s.t, err)
	s.allLand(passed)
	assert.Len(s.t, s.listBuilds(), builds+rebuilds)
	s.openGate("orchestrator-start")
	s.allLand(parked)
	assert.Equal(s.t, next, s.land("clash"), "the numbering goes on")
	s.ends(next, entity.Rejected, "README.md")
	s.onceEach("Change good", "Change passed", "Change parked")

	s.openGate("stovepipe-process")
	s.ingest()
	trunk := s.settled()
	assert.EqualValues(s.t, s.Head(gittest.Trunk), trunk.Promoted)
	assert.Len(s.t, trunk.Culprits, 1, "stovepipe still has its verdicts")
	audit, err := s.gateway.Audit(s.ctx, &pb.AuditRequest{})
	require.NoError(s.t, err)
	assert.Empty(s.t, audit.Problems)
	assert.Len(s.t, s.deadLetters(), 1, "no message was unreadable but the one that always was")
}

// lost lists what was in an answer then and is missing or different now. A later
// release may add fields.
func lost(path string, then, now any) (losses []string) {
	switch then := then.(type) {
	case map[string]any:
		fields, _ := now.(map[string]any)
		for name, value := range then {
			losses = append(losses, lost(path+"."+name, value, fields[name])...)
		}
	case []any:
		items, _ := now.([]any)
		if len(items) != len(then) {
			return []string{fmt.Sprintf("%s had %d items and has %d", path, len(then), len(items))}
		}
		for i := range then {
			losses = append(losses, lost(fmt.Sprintf("%s[%d]", path, i), then[i], items[i])...)
		}
	default:
		if then != now {
			return []string{fmt.Sprintf("%s was %v and is %v", path, then, now)}
		}
	}
	return losses
}

// A site is a world whose config and stored data name none of its directories.
type site struct {
	*pipe
	dataDir string
	// mysql is the database's URL, or empty for SQLite.
	mysql string
}

func newSite(t *testing.T, dialect string) *site {
	s := &site{dataDir: t.TempDir()}
	where := "sqlite"
	if dialect == "mysql" {
		s.mysql = dbtest.MySQLURL(t)
		where = s.mysql
	}
	w := idleWorld(t)
	w.env = []string{
		"DATABASE=" + where, "CONSUMER_GATE_DIR=" + filepath.Join(w.dir, gateDir), "GIT_ALLOW_PROTOCOL=http",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url." + w.host.url + ".insteadOf", "GIT_CONFIG_VALUE_0=" + fixtureRepo,
	}
	s.pipe = &pipe{world: w, queue: "main", poll: gentlePoll}
	return s
}

func (s *site) serve() {
	s.addProcessIn(s.dataDir)
	s.dial(s.t, s.processes[0])
}

// open connects to the site's database, for the caller to close.
func (s *site) open() *database.DB {
	opener, where := database.OpenMySQL, s.mysql
	if s.mysql == "" {
		opener, where = database.OpenSQLite, filepath.Join(s.dataDir, sqliteFile)
	}
	db, err := opener(where)
	require.NoError(s.t, err)
	return db
}

func (s *site) restore(fixture string) {
	require.NoError(s.t, os.Remove(s.config))
	require.NoError(s.t, os.CopyFS(s.dir, os.DirFS(fixture)))
	s.Git("fetch", "--quiet", filepath.Join(s.dir, bundleFile), "+refs/*:refs/*")
	if s.mysql == "" {
		require.NoError(s.t, os.WriteFile(filepath.Join(s.dataDir, sqliteFile), s.read(fixture, sqliteFile), 0o600))
		return
	}
	db := s.open()
	defer db.Close()
	for statement := range strings.SplitSeq(strings.TrimSuffix(string(s.read(fixture, mysqlFile)), ";\n"), ";\n") {
		_, err := db.Exec(s.ctx, statement)
		require.NoError(s.t, err, statement)
	}
}

func (s *site) read(dir, name string) []byte {
	data, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(s.t, err)
	return data
}

func (s *site) fetch(route string) (values []json.RawMessage) {
	request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, "http://"+s.addr+route, http.NoBody)
	require.NoError(s.t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(s.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(s.t, err)
	require.Equal(s.t, http.StatusOK, response.StatusCode, "%s: %s", route, body)
	for stream := json.NewDecoder(bytes.NewReader(body)); stream.More(); {
		var value json.RawMessage
		require.NoError(s.t, stream.Decode(&value))
		values = append(values, value)
	}
	return values
}

func (s *site) decode(values []json.RawMessage) []any {
	trees := make([]any, len(values))
	for i, value := range values {
		require.NoError(s.t, json.Unmarshal(value, &trees[i]))
	}
	return trees
}
