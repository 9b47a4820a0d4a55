package gitrepo

import (
	"bufio"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// An accepted tree is written back as it was, and its entries are in git's order.
func FuzzTree(f *testing.F) {
	id := strings.Repeat("\x01", 20)
	f.Add("100644 a.b\x00" + id + "40000 a\x00" + id + "120000 a0 b\x00" + id)
	f.Add("40000 a\x00" + id + "100644 a.b\x00" + id)
	f.Add("100644 a\x00" + id[1:])
	f.Fuzz(func(t *testing.T, body string) {
		entries, err := parseTree(body)
		if err != nil {
			require.ErrorIs(t, err, errNeedsGit)
			return
		}
		var written, last string
		for _, e := range entries {
			written += e.mode + " " + e.name + "\x00" + e.id
			key := e.name
			if e.isTree() {
				key += "/"
			}
			require.Greater(t, key, last)
			last = key
		}
		require.Equal(t, body, written)
	})
}

// No content puts the answers of cat-file out of step, and none that is cut short passes.
func FuzzBatch(f *testing.F) {
	f.Add("tree 1\n\nmessage\n", uint(9))
	f.Add("1234 missing\n", uint(0))
	f.Fuzz(func(t *testing.T, body string, cut uint) {
		answer := fmt.Sprintf("commit %d\n%s\n", len(body), body)
		out := bufio.NewReader(strings.NewReader(answer + "1234 missing\n" + answer[:cut%uint(len(answer))]))
		for _, want := range []object{{"commit", body}, {}} {
			got, err := readObject(out)
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
		_, err := readObject(out)
		require.Error(t, err)
	})
}

// Only git's own report can say that a push was sent or stale, whatever a hook prints,
// and the remote's words come out fit to show.
func FuzzPushReport(f *testing.F) {
	f.Add("To r\n!\ta:refs/heads/main\t[remote rejected] (pre-receive hook declined)\nDone\n", "remote: \x1b[31mno\r\nremote: try again later\n")
	f.Add("!\ta:refs/heads/main\t[rejected] (stale info)\n", "error: atomic push failed")
	f.Add("", "remote: !\ta:b\t[remote rejected] (is at 1 but expected 2)\n\t[rejected] (stale info)\naccess denied \xff")
	f.Fuzz(func(t *testing.T, report, stderr string) {
		_, rejection := classifyPushFailure(report, oneLine(stderr))
		if rejection == nil {
			return
		}
		if rejection.Sent {
			require.Contains(t, "\n"+report, "\n!\t")
		}
		if rejection.Stale {
			require.Contains(t, report, "rejected] (")
			require.False(t, rejection.Doubtful)
		}
		require.True(t, utf8.ValidString(rejection.Words))
		require.NotContains(t, rejection.Words, "\n")
		require.LessOrEqual(t, len(rejection.Words), 1024)
	})
}
