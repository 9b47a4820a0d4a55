package config

import (
	"cmp"
	"errors"
	"path"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/giteachecks"
)

// giteaPoll is the default for a queue on Gitea, where each look is a few calls to a server
// that is often small.
const giteaPoll = 15 * time.Second

// Gitea makes a queue's changes the pull requests of Gitea or Forgejo, and reports to them.
type Gitea struct {
	// URL and Repository, as "owner/name", default to those of the queue's repo.
	URL        string `yaml:"url"`
	Repository string `yaml:"repository"`
	Token      string `yaml:"token" is:"required secret header"`
	PullRequests
}

// checkIn fills in the defaults that follow from the queue's repo, and the queue's default poll.
func (g *Gitea) checkIn(q *Queue) error {
	q.Poll = cmp.Or(q.Poll, giteaPoll)
	site, repository := GitHubLocation(q.Repo)
	// The server may be served below a path.
	if below := path.Dir(path.Dir(repository)); below != "." {
		site, repository = site+"/"+below, strings.TrimPrefix(repository, below+"/")
	}
	g.URL, g.Repository = strings.TrimRight(cmp.Or(g.URL, site), "/"), cmp.Or(g.Repository, repository)
	if !isWebAddress(g.URL) {
		return errors.New("gitea needs a url such as https://git.example.com")
	}
	if !repositoryName.MatchString(g.Repository) {
		return errors.New("gitea needs a repository written as owner/name")
	}
	return nil
}

// GiteaChecks names the commit statuses that a candidate must pass. A zero duration is the default.
type GiteaChecks struct {
	Required []string      `yaml:"required" is:"required"`
	Grace    time.Duration `yaml:"grace"`
	Poll     time.Duration `yaml:"poll"`
}

func (c *GiteaChecks) check() error { return blame("required", giteachecks.CheckNames(c.Required)) }

func (*GiteaChecks) refuseEnv() error {
	return errors.New("env cannot reach a build that a push starts; set it in the CI's own definition")
}

func (*GiteaChecks) checkIn(q *Queue) error {
	if q.Gitea == nil {
		return errors.New("to wait for gitea_checks the queue needs gitea, with a token")
	}
	return nil
}
