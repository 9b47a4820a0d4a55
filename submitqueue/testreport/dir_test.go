package testreport_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/testreport"
)

func TestOnlyTheReportsThatACommandWroteInItsDirectoryAreRead(t *testing.T) {
	const none = "the command wrote no report"
	for _, c := range []struct {
		pattern, before, command string
		ran                      int
		problem                  string
	}{
		{"**/*.xml", "", "mkdir -p a/b; cp ../r.xml a/b", 2, ""},
		{"./r.xml", "echo old >r.xml", "cp ../r.xml .", 2, ""},
		{"*.xml", "echo old >committed.xml", "cp ../r.xml .", 2, ""},
		{"*.xml", "cp ../r.xml .", "", 0, none},
		{"**/*.xml", "mkdir .git", "cp ../r.xml .git", 0, none},
		{"r.xml", "", "ln -s ../r.xml .", 0, "a link or a special file"},
		{"*.xml", "", `ln -s "$PWD/../r.xml" .`, 0, "a link or a special file"},
		{"out/*.xml", "", "ln -s .. out", 0, none},
		{"out/r.xml", "", "ln -s .. out", 0, none},
		{"**/*.xml", "", "ln -s .. out; ln -s . loop", 0, none},
		{"unit.xml e2e.xml", "", "cp ../r.xml unit.xml", 2, none + " that matches e2e.xml"},
		{"r.xml", "", "mkfifo r.xml", 0, "a link or a special file"},
		{"out/*.xml", "", "mkfifo out", 0, none},
		{"*.xml", "", "cp ../r.xml .; dd if=/dev/null of=big.xml bs=1048576 seek=65", 2, "big.xml was not read: the reports are over the limit of 64 MiB"},
	} {
		outside := t.TempDir()
		inside := filepath.Join(outside, "checkout")
		require.NoError(t, os.Mkdir(inside, 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(outside, "r.xml"), []byte(suite(fine, shaky)), 0o644))
		run := func(script string) {
			cmd := exec.Command("sh", "-ec", script)
			cmd.Dir = inside
			require.NoError(t, cmd.Run(), script)
		}
		run(c.before)
		dir, err := testreport.OpenDir(t.Context(), inside, strings.Fields(c.pattern))
		require.NoError(t, err)
		run(c.command)
		reports := testreport.NewCollector(nil)
		reports.ReadDir(t.Context(), dir)
		require.NoError(t, dir.Close())

		results := reports.Results()
		assert.Equal(t, c.ran, results.Ran, c)
		assert.Contains(t, results.Problem, c.problem, c)
		assert.Equal(t, c.problem == "", results.Problem == "", c)
	}
}

func TestAPatternMustStayInsideTheDirectory(t *testing.T) {
	assert.NoError(t, testreport.Patterns{"**/TEST-*.xml", "./{a,b}.xml"}.Check())
	for _, pattern := range []string{"", "/tmp/r.xml", "../*.xml", "a/../../r.xml", "[.xml"} {
		assert.Error(t, testreport.Patterns{pattern}.Check(), pattern)
	}
}
