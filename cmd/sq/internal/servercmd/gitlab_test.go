package servercmd_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestInitRecognisesGitLab(t *testing.T) {
	t.Setenv("GITLAB_TOKEN", "a-token")
	for args, want := range map[string]string{
		"--repo git@gitlab.com:acme/platform/app.git":         "https://gitlab.com acme/platform/app",
		"--repo https://gitlab.example.com/acme/app.git":      "https://gitlab.example.com acme/app",
		"--repo https://example.com/gitlab/acme/app --gitlab": "https://example.com/gitlab acme/app",
		"--repo ssh://git@altssh.gitlab.com:443/acme/app.git": "https://gitlab.com acme/app",
	} {
		t.Chdir(t.TempDir())
		block := initQueue(t, append(strings.Fields(args), "--command", "true")...).GitLab
		require.NotNil(t, block, args)
		assert.Equal(t, want, block.URL+" "+block.Repository)
	}

	inClone(t, gittest.Files{"go.mod": "module m", ".gitlab-ci.yml": ""})
	require.NoError(t, exec.Command("git", "remote", "set-url", "origin", "https://git.example.com/acme/app.git").Run())
	assert.NotNil(t, initQueue(t).GitLab)
}
