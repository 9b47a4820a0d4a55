package config

import (
	"cmp"
	"errors"
	"net"
	"regexp"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/githubchecks"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// gitHubPoll is the default for a queue on GitHub, where each look is a few calls
// out of 5,000 an hour.
const gitHubPoll = 30 * time.Second

// GitHub makes a queue's changes pull requests, and reports to them.
type GitHub struct {
	// URL and Repository, as "owner/name", default to those of the queue's repo.
	URL        string `yaml:"url"`
	Repository string `yaml:"repository"`
	// Exactly one of Token and App is set.
	Token string     `yaml:"token" is:"secret header"`
	App   *GitHubApp `yaml:"app"`
	PullRequests
}

// A GitHubApp is one installation of an App.
type GitHubApp struct {
	ID           int64 `yaml:"id" is:"required" min:"1"`
	Installation int64 `yaml:"installation" is:"required" min:"1"`
	// KeyFile holds its private key.
	KeyFile string `yaml:"key" is:"required path"`
}

func (g *GitHub) check() error {
	if (g.Token == "") == (g.App == nil) {
		return errors.New("github needs either token or app")
	}
	return g.PullRequests.check()
}

var repositoryName = regexp.MustCompile(`^[\w.-]+/[\w.-]+$`)

// checkIn fills in the defaults that follow from the queue's repo, and the queue's default poll.
func (g *GitHub) checkIn(q *Queue) error {
	q.Poll = cmp.Or(q.Poll, gitHubPoll)
	site, repository := GitHubLocation(q.Repo)
	g.URL, g.Repository = strings.TrimRight(cmp.Or(g.URL, site), "/"), cmp.Or(g.Repository, repository)
	if !isWebAddress(g.URL) {
		return errors.New("github needs a url such as https://github.com")
	}
	if !repositoryName.MatchString(g.Repository) {
		return errors.New("github needs a repository written as owner/name")
	}
	return nil
}

// GitHubLocation returns the web address and the repository that a git URL would
// have on GitHub. A path has neither.
func GitHubLocation(repo string) (site, repository string) {
	l, err := gitrepo.ParseURL(repo)
	switch {
	case err != nil || l.Host == "":
		return "", ""
	case l.Scheme != "http" && l.Scheme != "https":
		l.Scheme, l.Host, l.Port = "https", strings.TrimPrefix(l.Host, "ssh."), ""
	}
	return l.Scheme + "://" + strings.TrimSuffix(net.JoinHostPort(l.Host, l.Port), ":"), l.Path
}

// onGitHub has the rules of every runner that builds on GitHub.
type onGitHub struct{}

func (onGitHub) refuseEnv() error {
	return errors.New("env cannot reach a build on GitHub; set it in the workflow")
}

func (onGitHub) checkIn(q *Queue) error {
	if q.GitHub == nil {
		return errors.New("to build on GitHub the queue needs github, with a token or an app")
	}
	return nil
}

// GitHubChecks names the checks that a candidate must pass. Here and below, a zero duration is the default.
type GitHubChecks struct {
	onGitHub
	Required []string      `yaml:"required" is:"required"`
	Grace    time.Duration `yaml:"grace"`
	Poll     time.Duration `yaml:"poll"`
}

func (c *GitHubChecks) check() error { return blame("required", githubchecks.CheckNames(c.Required)) }

// GitHubActions names a workflow to dispatch.
type GitHubActions struct {
	onGitHub
	Workflow string        `yaml:"workflow" is:"required"`
	Poll     time.Duration `yaml:"poll"`
}

var workflowFile = regexp.MustCompile(`^[\w.-]+\.ya?ml$`)

func (a *GitHubActions) check() error {
	if a.Workflow = strings.TrimPrefix(a.Workflow, ".github/workflows/"); !workflowFile.MatchString(a.Workflow) {
		return blame("workflow", errors.New("workflow must be the name of a file in .github/workflows, such as queue.yml"))
	}
	return nil
}
