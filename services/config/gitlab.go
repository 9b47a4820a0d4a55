package config

import (
	"cmp"
	"errors"
	"net"
	"regexp"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// gitLabPoll is the default for a queue on GitLab, where each look is about ten calls.
const gitLabPoll = 30 * time.Second

// GitLab makes a queue's changes merge requests, and reports to them.
type GitLab struct {
	// URL and Repository, as "group/subgroup/name", default to those of the queue's repo.
	URL        string `yaml:"url"`
	Repository string `yaml:"repository"`
	Token      string `yaml:"token" is:"required secret header"`
	// DevelopersMayLand lets them ask to land where only Maintainers may merge.
	DevelopersMayLand bool `yaml:"developers_may_land"`
	PullRequests
}

func (g *GitLab) check() error {
	if strings.Contains(g.Label, ",") {
		return blame("label", errors.New("GitLab allows no comma in a label"))
	}
	return g.PullRequests.check()
}

var projectPath = regexp.MustCompile(`^\w[\w.+-]*(/\w[\w.+-]*)+$`)

// checkIn fills in the defaults that follow from the queue's repo, and the queue's default poll.
func (g *GitLab) checkIn(q *Queue) error {
	q.Poll = cmp.Or(q.Poll, gitLabPoll)
	site, project := GitLabLocation(q.Repo, g.URL)
	g.URL, g.Repository = site, cmp.Or(strings.Trim(g.Repository, "/"), project)
	if !isWebAddress(g.URL) || strings.Contains(g.URL, "/api/v4") {
		return errors.New("gitlab needs the url that a browser uses, such as https://gitlab.com")
	}
	if !projectPath.MatchString(g.Repository) {
		return errors.New("gitlab needs a repository written as group/name or group/subgroup/name")
	}
	return nil
}

// GitLabLocation returns the web address and the project that a git URL would have on GitLab. A
// path has neither. If site is empty, the server is taken to be at the root of its host, or under
// the customary path /gitlab of a host that has another name.
func GitLabLocation(repo, site string) (_, project string) {
	site = strings.TrimRight(site, "/")
	l, err := gitrepo.ParseURL(repo)
	if err != nil || l.Host == "" {
		return site, ""
	}
	if l.Scheme != "http" && l.Scheme != "https" {
		// The path that the server is under is no part of an SSH address.
		return cmp.Or(site, "https://"+strings.TrimPrefix(l.Host, "altssh.")), l.Path
	}
	if site == "" {
		site = l.Scheme + "://" + strings.TrimSuffix(net.JoinHostPort(l.Host, l.Port), ":")
		if !strings.Contains(l.Host, "gitlab") && strings.HasPrefix(l.Path, "gitlab/") && strings.Count(l.Path, "/") > 1 {
			site += "/gitlab"
		}
	}
	root, _ := gitrepo.ParseURL(site) // A malformed one is refused later.
	return site, strings.TrimPrefix(l.Path, root.Path+"/")
}

// GitLabCI builds each candidate as a pipeline of the queue's project. A zero Poll is the default.
type GitLabCI struct {
	// Variables gives each pipeline SQ_COMMIT and the like. The build's env implies it.
	Variables bool          `yaml:"variables"`
	Poll      time.Duration `yaml:"poll"`
}

func (*GitLabCI) checkIn(q *Queue) error {
	if q.GitLab == nil {
		return errors.New("to build on GitLab the queue needs gitlab, with a token")
	}
	return nil
}
