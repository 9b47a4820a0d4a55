package runway

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
)

func TestPairCommits(t *testing.T) {
	// A commit is written as its id, newest first. Its subject is that id in lower case.
	line := func(ids string) (commits []sourcecontrol.Commit) {
		for id := range strings.FieldsSeq(ids) {
			commits = append(commits, sourcecontrol.Commit{ID: entity.SHA(id), Subject: strings.ToLower(id)})
		}
		return commits
	}
	type pairs = map[entity.SHA]entity.SHA
	for name, c := range map[string]struct {
		ours, trunk string
		want        pairs
		parent      entity.SHA
	}{
		"a rebase":                      {"b a", "B A base", pairs{"b": "B", "a": "A"}, "base"},
		"a rebase onto an outside push": {"b a", "B A outside", pairs{"b": "B", "a": "A"}, "outside"},
		"an empty commit is dropped":    {"b empty a", "B A base older", pairs{"b": "B", "empty": "A", "a": "A"}, "base"},
		"every commit is dropped":       {"empty", "base older", pairs{"empty": "base"}, "base"},
		"a squash with another subject": {"a", "S base", pairs{"a": "S"}, "base"},
		"a squash onto an outside push": {"a", "S outside", pairs{"a": "S"}, "outside"},
	} {
		theirs, parent := pairCommits(line(c.ours), line(c.trunk), "base")
		assert.Equal(t, c.want, theirs, name)
		assert.Equal(t, c.parent, parent, name)
	}
}
