package simcmd

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/sim"
)

const twoChanges = `{"id":"a","at":0,"duration":10,"targets":["x"]}
{"id":"b","at":0,"duration":10,"targets":["x"]}
`

func sq(t *testing.T, stdin string, args ...string) (string, error) {
	var out, status bytes.Buffer
	cmd := Command()
	cmd.SilenceUsage, cmd.SilenceErrors = true, true
	cmd.SetArgs(append([]string{}, args...))
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(&out)
	cmd.SetErr(&status)
	err := cmd.ExecuteContext(t.Context())
	require.Empty(t, status.String(), "a pipe gets no progress bar")
	return out.String(), err
}

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func TestTableComparesEveryPolicy(t *testing.T) {
	out, err := sq(t, twoChanges, "--trace", "-", "--flake", "0")
	require.NoError(t, err)
	require.Equal(t, `standard input: 2 changes, flake 0, seed 1

POLICY     WORKERS  WAIT  P50   P95   COST  BUILDS  LANDED  REJECTED  WRONGED
planner    4        1.00  1.00  1.00  1.00  2       2       0         0
serial     4        1.50  1.00  2.00  1.00  2       2       0         0
chain      4        1.00  1.00  1.00  1.00  2       2       0         0
batch      4        1.00  1.00  1.00  0.50  1       2       0         0
bestfirst  4        1.00  1.00  1.00  1.50  3       2       0         0

`+legend+"\n", out)
}

func TestJSONAndLog(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	out, err := sq(t, twoChanges, "--trace", "-", "--flake", "0", "--policy", "serial", "--json", "--log", log)
	require.NoError(t, err)
	require.JSONEq(t, `{"policy":"serial","workers":4,"wait":1.5,"p50":1,"p95":2,"cost":1,
		"builds":2,"landed":2,"rejected":0,"wronged":0}`, out)
	require.Contains(t, read(t, log), `{"t":20,"event":"land","changes":["b"]}`+"\n")

	out, err = sq(t, twoChanges, "--trace", "-", "--json")
	require.NoError(t, err)
	var results []sim.Result
	require.NoError(t, json.Unmarshal([]byte(out), &results))
	require.Len(t, results, len(sim.Policies()))
}

func TestChartStandsAlone(t *testing.T) {
	for workers, sizes := range map[string]int{"1": 2, "8": 5} {
		path := filepath.Join(t.TempDir(), "chart.html")
		_, err := sq(t, twoChanges, "--trace", "-", "--workers", workers, "--html", path)
		require.NoError(t, err)
		page := read(t, path)
		require.Equal(t, 2*sizes*len(sim.Policies()), strings.Count(page, "<circle"))
		require.NotRegexp(t, `NaN|Inf|ZgotmplZ|src=|href=|<script`, page)
	}
}

func TestBadInputSaysWhatIsWrong(t *testing.T) {
	for args, complaint := range map[string]string{
		"":                                "give one of --trace, --kind and --from-git",
		"--kind team --trace -":           "give one of",
		"--kind huge":                     `no kind "huge"; choose from team, busy`,
		"--kind team --policy lucky":      `no policy "lucky"`,
		"--kind team --workers 0":         "workers must be",
		"--kind team --flake NaN":         "flake must be",
		"--kind team --depth 1":           "--depth applies only to --from-git",
		"--trace -":                       "standard input: line 3: not valid JSON",
		"--trace absent.jsonl":            "absent.jsonl: no such file",
		"--from-git absent":               "cannot read the history of absent",
		"--from-git absent --broken 2":    "broken must be",
		"--from-git absent --commits -10": "commits must be",
	} {
		_, err := sq(t, twoChanges+"oops", strings.Fields(args)...)
		require.ErrorContains(t, err, complaint, args)
	}
}

func TestFromGitFollowsFirstParents(t *testing.T) {
	repo := t.TempDir()
	build := exec.Command("sh", "-ec", `
		at() { export GIT_COMMITTER_DATE="$((1700000000 + $1)) +0000"; shift; git "$@"; }
		git init -b main; git config user.name n; git config user.email n@example.com
		echo > top; git add .; at 0 commit -m top
		mkdir -p lib/deep 'é app'; echo > lib/deep/a; git add .; at 60 commit -m lib
		git checkout -b side; git mv lib/deep/a 'é app/a'; at 70 commit -m move
		git checkout main; at 100 merge --no-ff side -m merge
		at 130 commit --allow-empty -m empty`)
	build.Dir, build.Env = repo, append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	said, err := build.CombinedOutput()
	require.NoError(t, err, "%s", said)

	saved := filepath.Join(t.TempDir(), "trace")
	out, err := sq(t, "", "--from-git", repo, "--depth", "1", "--save", saved)
	require.NoError(t, err)
	require.Contains(t, out, "4 changes")
	trace, err := sim.ReadTrace(strings.NewReader(read(t, saved)))
	require.NoError(t, err)
	got := map[float64]planner.Targets{}
	for _, c := range trace {
		got[c.At] = c.Targets
	}
	require.Equal(t, map[float64]planner.Targets{0: {"*"}, 60: {"lib"}, 100: {"lib", "é app"}, 130: {"*"}}, got)
}

func TestATerminalGetsAProgressBar(t *testing.T) {
	trace, err := sim.ReadTrace(strings.NewReader(twoChanges))
	require.NoError(t, err)
	var drawn bytes.Buffer
	terminal := screen.NewTerminal(&drawn, func() (int, int) { return 80, 24 })
	_, err = runAll(t.Context(), terminal, trace, []sim.Options{{Policy: sim.Planner, Workers: 1}})
	require.NoError(t, err)
	require.Regexp(t, `Simulating .*\d%`, drawn.String())
}
