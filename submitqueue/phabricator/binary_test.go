package phabricator

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAMissingBinaryHasExactPathsOrIsRefused(t *testing.T) {
	var refused missingBinary
	for head, want := range map[string]missingBinary{
		"a/x b/y b/x b/y":                               {written: "x b/y"},
		`"a/\303\244\t" "b/\303\244\t"`:                 {written: "ä\t"},
		"a/x b/x\ndeleted file mode 100644":             {removed: "x"},
		"a/x b/y b/z\nrename from x\nrename to y b/z":   {written: "y b/z", removed: "x"},
		"a/x \"b/y\\t\"\ncopy from x\ncopy to \"y\\t\"": {written: "y\t"},
		"a/x b/y":                             refused,
		"a/x b/y b/z":                         refused,
		"a/x b/y\nrename from x\nrename to z": refused,
		`"a/\q" "b/\q"`:                       refused,
		"":                                    refused,
	} {
		got, err := parseMissingBinary(head + "\nindex 0..0\nGIT binary patch\n")
		assert.Equal(t, want, got, head)
		assert.Equal(t, want == refused, err != nil, head)
	}
}

func TestAMovedFileMayOnlyLeaveItsOldPath(t *testing.T) {
	moved := missingBinary{written: "new", removed: "old"}
	assert.True(t, moved.allows("old", true))
	assert.False(t, moved.allows("old", false))
	assert.False(t, moved.allows("new", true))
}
