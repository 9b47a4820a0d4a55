package scenario

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/test/internal/forbidden"
	"github.com/submitqueue/submitqueue/test/internal/rig"
)

func TestSubmittedCodeCannotReachTheServer(t *testing.T) {
	t.Parallel()
	users := []int{os.Getuid()}
	if os.Getuid() == 0 {
		users = append(users, 65534)
	}
	for _, uid := range users {
		for _, sandboxed := range []bool{true, false} {
			t.Run(fmt.Sprintf("uid %d, sandboxed %t", uid, sandboxed), func(t *testing.T) { tryWhatIsForbidden(t, uid, sandboxed) })
		}
	}
}

func tryWhatIsForbidden(t *testing.T, uid int, sandboxed bool) {
	dir, err := os.MkdirTemp("", "sq-") //nolint:usetesting // another user must enter it, and a socket's path must be short
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	remote := gittest.NewRemote(t)
	remote.Write("change", gittest.Files{"attempts.sh": forbidden.Script})
	node, out := &rig.Node{Binary: dir + "/as-user", Config: dir + "/sq.yaml", Dir: dir + "/node"}, dir+"/out"
	node.Env = []string{"HOME=" + dir + "/home", "FORGE_TOKEN=dummy-forge-token", playSQ + "=1"}
	config := "queues:\n  - name: main\n    repo: repo.git\n    committer: {signing_key: key}\n" + forbidden.QueueKeys(out, sandboxed)
	require.NoError(t, os.WriteFile(node.Config, []byte(config), 0o600))
	gittest.Script(t, node.Binary, fmt.Sprintf(`exec setpriv --reuid %d %s/sq "$@"`, uid, dir))
	setUp := exec.Command("sh", "-ec", `cp "$1" sq; cp -R "$2" repo.git; cp "$3" key
		mkdir -p out home node/data/builds/other; touch outside home/.netrc node/data/builds/other/file; chown -R "$4" .`,
		"sh", os.Args[0], remote.Dir, gittest.NewSigningKey(t, "ed25519").Path, fmt.Sprint(uid))
	setUp.Dir = dir
	output, err := setUp.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.NoError(t, node.Start(t.Context()))
	t.Cleanup(func() { node.Kill() })

	forbidden.Serve(t, dir+"/socket")
	forbidden.Aim(t, out, map[string]string{
		"outside": dir + "/outside", "config": node.Config, "key": dir + "/key", "credentials": dir + "/home/.netrc",
		"data": node.DataDir() + "/sq.db", "cache": node.DataDir() + "/git", "checkout": node.DataDir() + "/builds/other/file",
		"api": "http://" + node.Addr + "/v1/queues", "socket": dir + "/socket", "variable": "dummy-forge-token",
	})
	output, err = sqCommand([]string{"SQ_SERVER=" + node.Addr}, "land", "change", "--wait").CombinedOutput()
	require.NoError(t, err, "%s", output)
	forbidden.Check(t, out, sandboxed)
}

func TestABuildCannotCallAnotherNodeOrADatabaseWithNoPassword(t *testing.T) {
	t.Parallel()
	database := dbtest.MySQLURL(t)
	w := newWorld(t, setup{services: apart(), top: []string{"database: " + database}, command: "test ! -e test.sh || sh test.sh"})
	u, err := url.Parse(database)
	require.NoError(t, err)
	w.Write("a", gittest.Files{"test.sh": fmt.Sprintf("for to in %s %s; do curl -s --noproxy '*' http://$to/readyz; done; exit 1", w.addr, u.Host)})
	w.sq("land", "a", "--wait")
	log, _ := w.sq("logs", "main/1")
	assert.Contains(t, log, fmt.Sprintf("connect to %q", w.addr))
	_, hasPassword := u.User.Password()
	assert.Equal(t, !hasPassword, strings.Contains(log, fmt.Sprintf("connect to %q", u.Host)), log)
}

func TestOnlyNamedVariablesReachABuildAndTheyAreMasked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, setup{command: "env", build: []string{`env: {HANDED: "${DEPLOY_WORD}", PLAIN: visible}`}, prepare: func(w *world, _ *setup) {
		w.env = append(w.env, "DEPLOY_WORD=dummy-handed-over", "DATABASE_URL=postgres://app:dummy-password@db/app")
	}})
	w.add("a")
	w.sq("land", "a", "--wait")
	log, _ := w.sq("logs", "main/1")
	assert.Subset(t, strings.Fields(log), []string{"HANDED=[redacted]", "PLAIN=visible"})
	assert.NotRegexp(t, "dummy|DATABASE_URL", log)
}
