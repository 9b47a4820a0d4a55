package gitrepo_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

func TestParseURLReadsEveryFormThatGitDoes(t *testing.T) {
	t.Parallel()
	for raw, want := range map[string]gitrepo.Location{
		"https://me:pw@Example.com:443/Org/app.git/": {Scheme: "https", Host: "example.com", Port: "443", Path: "Org/app", Name: "example.com/org/app"},
		"git@example.com:org/app.git":                {Scheme: "ssh", Host: "example.com", Path: "org/app", Name: "example.com/org/app"},
		"ssh://git@example.com:2222/org/app":         {Scheme: "ssh", Host: "example.com", Port: "2222", Path: "org/app", Name: "example.com:2222/org/app"},
		"file:///absent/app/.git":                    {Scheme: "file", Path: "absent/app", Name: "/absent/app"},
		"/absent/a:b":                                {Path: "absent/a:b", Name: "/absent/a:b"},
	} {
		got, err := gitrepo.ParseURL(raw)
		require.NoError(t, err)
		assert.Equal(t, want, got, raw)
	}
}
