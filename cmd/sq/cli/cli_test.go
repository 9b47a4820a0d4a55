package cli_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/submitqueue/submitqueue/cmd/sq/cli"
	"github.com/submitqueue/submitqueue/cmd/sq/client"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/view"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/services"
	"github.com/submitqueue/submitqueue/services/config"
)

// patience bounds a wait that is expected to be short.
const patience = 3 * time.Minute

// usualConfig serves a script that brings no sq.yaml. Its build prints the file
// named say, lasts while there is one named hold and none named $WORK/release,
// and fails on one named broken.
const usualConfig = `
gates: db
queues:
  - name: main
    repo: remote.git
    build:
      retries: 0
      command: |
        test ! -e say || cat say
        while test -e hold && test ! -e %q; do sleep 0.05; done
        test ! -e broken
`

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"sq": func() { os.Exit(cli.Main(os.Args[1:])) }})
}

// TestScripts runs testdata/*.txtar. Each script starts in $WORK, beside a
// repository, remote.git, and a clone of it, work. Git knows no identity but the
// clone's.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup:               setUp,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"push": push, "serve": serve, "halt": halt, "exits": exits, "await": await, "until": until, "poison": poison,
		},
	})
}

// A rig is the server of one script.
type rig struct {
	server *services.Server
	// address outlasts the server, so that a restart comes back to it.
	address string
}

type rigKey struct{}

func setUp(env *testscript.Env) error {
	env.Values[rigKey{}] = &rig{}
	env.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	// The race detector would otherwise keep each sq alive for a second.
	env.Setenv("GORACE", "atexit_sleep_ms=0")
	// Most of a short command's time goes to starting the race detector. The server is in this process, and is still watched.
	if binary := os.Getenv("SQ_TEST_BINARY"); binary != "" {
		env.Setenv("PATH", filepath.Dir(binary)+string(filepath.ListSeparator)+env.Getenv("PATH"))
	}
	// A script must never reach a server that the developer is running.
	env.Setenv("SQ_SERVER", "no server yet")
	cmd := exec.Command("sh", "-ec", `
		git init -q --bare -b main remote.git
		git init -q -b main work
		cd work
		git config user.name Sample
		git config user.email sample@example.com
		git remote add origin ../remote.git
		git commit -q --allow-empty -m Start
		git push -q -u origin main`)
	cmd.Dir, cmd.Env = env.WorkDir, env.Vars
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

// push BRANCH FILE... pushes a branch from the first commit that adds the files.
// Each has the content of its namesake in $WORK, or else the branch's name.
func push(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(ts.Exec("sh", append([]string{"-ec", `
		cd "$WORK/work"
		git switch -q -C "$0" main
		for file; do cat "../$file" >"$file" 2>/dev/null || echo "$0" >"$file"; done
		git add -A
		git commit -q -m "Add $*"
		git push -q -u origin HEAD`}, args...)...))
}

func loadConfig(ts *testscript.TestScript) *config.Config {
	work := ts.Getenv("WORK")
	text, err := os.ReadFile(work + "/sq.yaml")
	if err != nil {
		text = fmt.Appendf(nil, usualConfig, work+"/release")
	}
	cfg, err := config.Parse(text, work)
	ts.Check(err)
	cfg.GateDir = ""
	return cfg
}

// serve starts the real server and points SQ_SERVER at it.
func serve(ts *testscript.TestScript, _ bool, _ []string) {
	r, cfg := ts.Value(rigKey{}).(*rig), loadConfig(ts)
	cfg.Listen = cmp.Or(r.address, "127.0.0.1:0")
	server, err := services.Start(context.Background(), services.Options{Config: cfg})
	ts.Check(err)
	ts.Defer(func() { _ = server.Stop(context.Background()) })
	r.server, r.address = server, server.Addr()
	ts.Setenv("SQ_SERVER", r.address)
}

// halt stops the server.
func halt(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(ts.Value(rigKey{}).(*rig).server.Stop(context.Background()))
}

// exits CODE COMMAND... checks a command's exit code, and that a refusal is one
// line on stderr and nothing on stdout.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = failure.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
	if code > 1 && (strings.Count(ts.ReadFile("stderr"), "\n") != 1 || ts.ReadFile("stdout") != "") {
		ts.Fatalf("a refusal must be one line on stderr")
	}
}

// await ID REGEXP waits for an event of the request whose JSON matches.
func await(ts *testscript.TestScript, _ bool, args []string) {
	gateway, err := client.New(client.Config{Server: ts.Getenv("SQ_SERVER")})
	ts.Check(err)
	defer gateway.Close()
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for r, err := range gateway.Follow(ctx, "", args[0], func(bool) {}) {
		ts.Check(err)
		if regexp.MustCompile(args[1]).MatchString(view.JSON(r)) {
			return
		}
	}
	ts.Fatalf("%s ended without matching %s", args[0], args[1])
}

// until REGEXP COMMAND... repeats a command until its output matches. It is for
// what makes no event.
func until(ts *testscript.TestScript, _ bool, args []string) {
	want, ticker := regexp.MustCompile("(?m)"+args[0]), time.NewTicker(250*time.Millisecond)
	defer ticker.Stop()
	for start := time.Now(); time.Since(start) < patience; <-ticker.C {
		if ts.Exec(args[1], args[2:]...) == nil && want.MatchString(ts.ReadFile("stdout")) {
			return
		}
	}
	ts.Fatalf("the output never matched %s", args[0])
}

// poison TOPIC publishes a message that no stage can read. The server must not
// have started.
func poison(ts *testscript.TestScript, _ bool, args []string) {
	ctx, cfg := context.Background(), loadConfig(ts)
	ts.Check(services.Migrate(ctx, cfg))
	db, err := database.OpenSQLite(cfg.DataDir + "/sq.db")
	ts.Check(err)
	defer db.Close()
	ts.Check(sqlqueue.New(db).Append(ctx, messagequeue.Message{Topic: args[0], Partition: "main", Payload: []byte("garbage")}))
}
