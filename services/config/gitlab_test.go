package config_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/services/config"
)

func parseGitLab(repo, entries string) (*config.Config, error) {
	return config.Parse(fmt.Appendf(nil, "queues: [{name: main, repo: %q, gitlab: {token: glpat-123456, %s}, build: {gitlab_ci: {}}}]", repo, entries), ".")
}

func TestGitLabsAddressFollowsFromTheRepo(t *testing.T) {
	for _, row := range []struct{ repo, entries, url, project string }{
		{"https://gitlab.com/acme/platform/app.git", "", "https://gitlab.com", "acme/platform/app"},
		{"https://gitlab.com/gitlab/tools/app", "", "https://gitlab.com", "gitlab/tools/app"},
		{"ssh://git@altssh.gitlab.com:443/acme/app.git", "", "https://gitlab.com", "acme/app"},
		{"http://example.com:8080/gitlab/acme/app.git", "", "http://example.com:8080/gitlab", "acme/app"},
		{"https://example.com/code/acme/app.git", "url: 'https://example.com/code/'", "https://example.com/code", "acme/app"},
		{"git@example.com:code/acme/app.git", "url: 'https://example.com/code'", "https://example.com/code", "code/acme/app"},
		{"git@mirror.example.com:app.git", "url: 'https://gitlab.com', repository: acme/app", "https://gitlab.com", "acme/app"},
	} {
		cfg, err := parseGitLab(row.repo, row.entries)
		require.NoError(t, err, row.repo)
		want := &config.GitLab{URL: row.url, Repository: row.project, Token: "glpat-123456", PullRequests: config.PullRequests{Label: "land", Approvals: 1}}
		assert.Equal(t, want, cfg.Queues[0].GitLab)
		assert.Equal(t, 30*time.Second, cfg.Queues[0].Poll)
		assert.Equal(t, "[redacted]", cfg.Redactor().Replace("glpat-123456"))
	}
}

func TestMistakesInGitLabsBlockAreNamed(t *testing.T) {
	for entries, want := range map[string]string{
		"url: gitlab.com":                  "the url that a browser uses",
		"url: 'https://gitlab.com/api/v4'": "the url that a browser uses",
		"repository: app":                  "group/name",
		"repository: acme/../app":          "group/name",
		"label: 'a,b'":                     "no comma",
		"webhook_secret: short":            "at least 16 characters",
	} {
		_, err := parseGitLab("https://gitlab.com/acme/app", entries)
		assert.ErrorContains(t, err, want, entries)
	}
	_, err := config.Parse([]byte("queues: [{name: main, repo: app.git, build: {gitlab_ci: {}}}]"), ".")
	assert.ErrorContains(t, err, "the queue needs gitlab")
}
