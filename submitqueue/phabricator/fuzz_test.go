package phabricator

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A name that is accepted is a revision of this site, and its URI reads back.
func FuzzRevisionName(f *testing.F) {
	for _, name := range []string{
		"D123", "fix/login", "https://Example.invalid/D123/new/", "https://example.invalid/D123?id=45",
		"phab://example.invalid/D123/45", "phab://other.invalid/D123/45",
	} {
		f.Add(name)
	}
	site, err := New(Config{URL: "https://example.invalid", Token: "unused", Repository: "app"}) // Parsing makes no call.
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, name string) {
		p, err := site.parse(name)
		if err != nil {
			require.ErrorIs(t, err, entity.ErrInvalid)
			require.Less(t, len(err.Error()), 4096)
		}
		if p == (pin{}) {
			return
		}
		require.Positive(t, p.revision)
		if name != p.name() {
			require.Contains(t, strings.ToLower(name), "example.invalid")
		}
		p.diff = cmp.Or(p.diff, 1)
		again, err := site.parse(site.uri(p))
		require.NoError(t, err)
		require.Equal(t, p, again)
		again, ok := pinOf(entity.Change{URI: site.uri(p)})
		require.True(t, ok)
		require.Equal(t, p, again)
	})
}

// A binary file without content leaves the patch under its exact paths, whatever they
// are, and the text file beside it stays whole.
func FuzzPatch(f *testing.F) {
	f.Add("x b/y", "x b/y", "text")
	f.Add("a/ä\t", "\"new\"\nrename to z", "diff --git a/x b/x\nindex 0..0\nGIT binary patch")
	f.Fuzz(func(t *testing.T, from, to, content string) {
		if from == "" || to == "" {
			t.Skip("no file has such a name")
		}
		want, moves := missingBinary{written: to}, ""
		if from != to {
			want.removed, moves = from, "rename from "+quoted(from)+"\nrename to "+quoted(to)+"\n"
		}
		binary := "diff --git " + quoted("a/"+from) + " " + quoted("b/"+to) + "\n" + moves + "index 0000..0000\nGIT binary patch\nliteral 0\n"
		text := "diff --git a/t b/t\n--- a/t\n+++ b/t\n@@ -0,0 +1 @@\n+" + strings.ReplaceAll(content, "\n", "\n+") + "\n"
		rest, missing, err := withoutMissingBinaries(text + binary)
		require.NoError(t, err)
		require.Equal(t, []missingBinary{want}, missing)
		require.Equal(t, text, rest)
	})
}

// quoted writes a path as a patch does.
func quoted(path string) string {
	var escaped []byte
	for _, c := range []byte(path) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			escaped = fmt.Appendf(escaped, "\\%03o", c)
		} else {
			escaped = append(escaped, c)
		}
	}
	if len(escaped) == len(path) {
		return path
	}
	return `"` + string(escaped) + `"`
}
