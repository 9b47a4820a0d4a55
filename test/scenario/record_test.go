package scenario

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

var record = flag.String("record", "", "write the fixtures of this `version` under "+releases)

// A century of keep saves the fixtures from being pruned when they are opened.
const fixtureConfig = `listen: 127.0.0.1:0
advertise: none
database: ${DATABASE}
gates: db
queues:
  - name: main
    repo: ` + fixtureRepo + `
    branch: main
    strategy: rebase
    order: any
    max_batch: 8
    poll: 1h
    recheck: 1h
    keep: 876000h
    analyzer:
      paths:
        lib: {files: ["lib/**"]}
        app: {files: ["app/**"], deps: [lib]}
    scorer: learned
    build:
      command: |
        echo "$GREETING"
        if test -e withdrawn && mkdir "$HOME/flaked" 2>/dev/null; then outcome='<failure message="it flaked"/>'; fi
        echo "<testsuite><testcase name='shaky'>$outcome</testcase></testsuite>" >report.xml
        test -z "$outcome" && ! git grep BROKEN
      reports: [report.xml]
      parallel: 2
      timeout: 10m
      retries: 1
      env: {GREETING: building}
    stovepipe:
      command: echo checking; ! git grep SLOW
      retries: 0
      promote: verified
      depth: 16
`

func TestRecordARelease(t *testing.T) {
	if *record == "" {
		t.Skip("this writes fixtures, and needs -record")
	}
	for _, dialect := range []string{"sqlite", "mysql"} {
		t.Run(dialect, func(t *testing.T) {
			fixture := filepath.Join(releases, *record, dialect)
			require.NoDirExists(t, fixture, "a release's fixtures are never replaced")
			s := newSite(t, dialect)
			require.NoError(t, os.WriteFile(s.config, []byte(fixtureConfig), 0o600))
			s.publishGarbage()
			s.serve()
			s.beginTheStory()
			said := s.askEverything()
			s.crash()
			s.save(fixture, said)
		})
	}
}

// publishGarbage gives the site a dead letter.
func (s *site) publishGarbage() {
	db := s.open()
	defer db.Close()
	queues := sqlqueue.New(db)
	require.NoError(s.t, queues.Migrate(s.ctx))
	require.NoError(s.t, queues.Append(s.ctx, messagequeue.Message{Topic: string(topickey.Start), Partition: "main", Payload: []byte("garbage")}))
}

func keyedRequest() *pb.LandRequest {
	return &pb.LandRequest{Changes: []string{"good"}, Priority: 2, IdempotencyKey: "first", Actor: "tester"}
}

// beginTheStory leaves a request with each ending but error, a hotfix, a try, a flaky test, a
// quarantine, a mended culprit, a passed request under a pause and a freeze, a parked one, and a
// closed gate of each backend.
func (s *site) beginTheStory() {
	s.Write("good", gittest.Files{"README.md": "one way\n"})
	s.Write("clash", gittest.Files{"README.md": "another\n"})
	s.Write("lower", fine("lib/lower"))
	s.Commit("upper", gittest.Commit{Base: "lower", Files: fine("app/upper")})
	s.addBroken("broken")
	for _, branch := range []string{"tried", "withdrawn", "passed", "parked"} {
		s.add(branch)
	}
	s.allLand(s.submit(keyedRequest()))
	s.allLand(s.submit(&pb.LandRequest{Changes: []string{"lower", "upper"}, Strategy: "squash", Message: "Add “both”", Hotfix: new(true), Actor: "tester"}))
	s.ends(s.land("broken"), entity.Rejected)
	s.ends(s.land("clash"), entity.Rejected)
	tried, err := s.gateway.Try(s.ctx, &pb.TryRequest{Changes: []string{"tried"}, Actor: "tester"})
	require.NoError(s.t, err)
	s.ends(tried.Id, entity.Passed)
	_, err = s.gateway.AddQuarantine(s.ctx, &pb.AddQuarantineRequest{Test: "other", Reason: "It times out.", Actor: "tester"})
	require.NoError(s.t, err)

	s.settled()
	s.push("main", 3, edits{1: slow("app/x")})
	require.Len(s.t, s.settled().Culprits, 1)
	s.push("main", 1, edits{0: fine("app/x")})
	s.settled()
	s.closeGate("stovepipe-process")

	s.pause()
	withdrawn := s.land("withdrawn")
	s.untilSays(withdrawn, "when the queue is resumed")
	s.cancel(withdrawn)
	s.ends(withdrawn, entity.Cancelled)
	s.untilSays(s.land("passed"), "when the queue is resumed")
	_, err = s.gateway.Freeze(s.ctx, &pb.FreezeRequest{Reason: "A release is being cut.", Actor: "tester"})
	require.NoError(s.t, err)
	s.closeGate("orchestrator-start")
	s.land("parked")
	s.untilParked("orchestrator-start")
	s.eventually("the garbage is a dead letter", func() bool { return len(s.deadLetters()) == 1 })
}

func (s *site) askEverything() answers {
	routes := []string{
		"/v1/requests?all=true", "/v1/builds", "/v1/audit", "/v1/queues", "/v1/dead-letters", "/v1/trunk", "/v1/green?target=lib",
		"/v1/quarantine", "/v1/flakes", // Not the actions, which expire whatever keep says.
	}
	for n := 1; n <= 8; n++ {
		routes = append(routes, fmt.Sprintf("/v1/requests/main/%d:history", n))
	}
	for _, b := range s.listBuilds() {
		if len(b.Requests) > 0 {
			routes = append(routes, fmt.Sprintf("/v1/requests/%s:logs?build=%d", b.Requests[0], b.Number))
		}
	}
	for _, b := range s.settled().Builds {
		routes = append(routes, fmt.Sprintf("/v1/trunk/builds/%d:logs", b.Number))
	}
	said := answers{}
	for _, route := range routes {
		said[route] = s.fetch(route)
	}

	// A delivery is parked anew after a restart, so only the gates must stay the same.
	var list struct {
		Gates json.RawMessage `json:"gates"`
	}
	require.NoError(s.t, json.Unmarshal(s.fetch("/v1/gates")[0], &list))
	gates, err := json.Marshal(list)
	require.NoError(s.t, err)
	said["/v1/gates"] = []json.RawMessage{gates}
	return said
}

func (s *site) save(fixture string, said answers) {
	fixture, err := filepath.Abs(fixture)
	require.NoError(s.t, err)
	write := func(name string, data []byte, err error) {
		require.NoError(s.t, err)
		require.NoError(s.t, os.WriteFile(filepath.Join(fixture, name), data, 0o600))
	}
	require.NoError(s.t, os.CopyFS(filepath.Join(fixture, gateDir), os.DirFS(filepath.Join(s.dir, gateDir))))
	write(configFile, []byte(fixtureConfig), nil)
	text, err := json.MarshalIndent(said, "", " ")
	write(answersFile, append(text, '\n'), err)
	s.Git("bundle", "create", "--quiet", filepath.Join(fixture, bundleFile), "--all")

	if s.mysql == "" {
		db := s.open()
		defer db.Close()
		_, err = db.Exec(s.ctx, "VACUUM INTO ?", filepath.Join(fixture, sqliteFile))
		require.NoError(s.t, err)
		return
	}
	u, err := url.Parse(s.mysql)
	require.NoError(s.t, err)
	password, _ := u.User.Password()
	dump := exec.CommandContext(s.ctx, "mysqldump", "--no-defaults", "--compact", "--hex-blob", "--skip-extended-insert",
		"--protocol=tcp", "--host", u.Hostname(), "--port", u.Port(), "--user", u.User.Username(), strings.TrimPrefix(u.Path, "/"))
	dump.Env = append(os.Environ(), "MYSQL_PWD="+password)
	text, err = dump.Output()
	// The comments set up a client's session, and the test restores through a pool.
	write(mysqlFile, dumpComments.ReplaceAll(text, nil), err)
}

var dumpComments = regexp.MustCompile(`(?m)^(/\*|SET ).*\n`)
