package phabricator

import (
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// Probe returns sq doctor's check of the token and of the staging area. It opens the staging
// area with git's CacheDir and Env.
func (s *Site) Probe(git gitrepo.Config) probe.Probe {
	return probe.Probe{Name: "phabricator", Run: func(ctx context.Context, _ probe.Trunk) probe.Finding {
		if _, err := s.repository(ctx); err != nil {
			return probe.Fail(err.Error(), "check url, that token is a Conduit API token, and that its user can see the repository")
		}
		if s.config.Staging != "" {
			staging, err := gitrepo.Open(gitrepo.Config{URL: s.config.Staging, Queue: "staging", CacheDir: git.CacheDir, Env: git.Env})
			if err == nil {
				defer staging.Close()
				_, err = staging.Refs(ctx, []string{gitrepo.Heads + "*"})
			}
			if err != nil {
				return probe.Fail(err.Error(), "check staging, and that git ls-remote works on it for this user without a prompt")
			}
		}
		return probe.OK("the token sees the repository %s", s.config.Repository)
	}}
}
