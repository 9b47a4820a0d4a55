package config

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/githubchecks"
)

// Build says how a queue's candidates are tested.
type Build struct {
	// Exactly one of these four is set.
	Command       string         `yaml:"command" is:"command"`
	Buildkite     *Buildkite     `yaml:"buildkite"`
	GitHubChecks  *GitHubChecks  `yaml:"github_checks"`
	GitHubActions *GitHubActions `yaml:"github_actions"`

	Parallel int               `yaml:"parallel" min:"1"`
	Timeout  time.Duration     `yaml:"timeout"`
	Retries  int               `yaml:"retries" min:"0"`
	Env      map[string]string `yaml:"env"`

	CandidateBranch bool `yaml:"candidate_branch"`
}

// Buildkite names a pipeline. Here and below, a zero duration is the default.
type Buildkite struct {
	Organization string        `yaml:"organization" is:"required"`
	Pipeline     string        `yaml:"pipeline" is:"required"`
	Token        string        `yaml:"token" is:"required"`
	URL          string        `yaml:"url"`
	Poll         time.Duration `yaml:"poll"`
}

// GitHubChecks names the checks that a candidate must pass.
type GitHubChecks struct {
	Required []string      `yaml:"required" is:"required"`
	Grace    time.Duration `yaml:"grace"`
	Poll     time.Duration `yaml:"poll"`
}

// GitHubActions names a workflow to dispatch.
type GitHubActions struct {
	Workflow string        `yaml:"workflow" is:"required"`
	Poll     time.Duration `yaml:"poll"`
}

// Builds returns every build of every queue.
func (c *Config) Builds() (builds []Build) {
	for _, q := range c.Queues {
		builds = append(builds, q.Build)
		if q.Stovepipe != nil {
			builds = append(builds, q.Stovepipe.Build)
		}
	}
	return builds
}

var variableName = regexp.MustCompile(`^` + namePattern + `$`)

func (b *Build) check() error { return b.checkAs("build") }

func (b *Build) checkAs(key string) error {
	runners := []bool{b.Command != "", b.Buildkite != nil, b.GitHubChecks != nil, b.GitHubActions != nil}
	if first := slices.Index(runners, true); first < 0 || slices.Contains(runners[first+1:], true) {
		return fmt.Errorf("%s needs command, buildkite, github_checks or github_actions, and only one of them", key)
	}
	if b.onGitHub() && len(b.Env) > 0 {
		return keyError{"env", errors.New("env cannot reach a build on GitHub; set it in the workflow")}
	}
	for name := range b.Env {
		if !variableName.MatchString(name) {
			return keyError{"env", fmt.Errorf("%q cannot be the name of an environment variable", name)}
		}
	}
	return nil
}

func (b *Build) onGitHub() bool { return b.GitHubChecks != nil || b.GitHubActions != nil }

// checkIn checks what b needs of its queue.
func (b *Build) checkIn(q *Queue) error {
	if b.onGitHub() && q.GitHub == nil {
		return errors.New("to build on GitHub the queue needs github, with a token or an app")
	}
	return nil
}

var (
	slug         = regexp.MustCompile(`^\w[\w-]*$`)
	workflowFile = regexp.MustCompile(`^[\w.-]+\.ya?ml$`)
)

func (b *Buildkite) check() error {
	b.Token = strings.TrimSpace(b.Token)
	const notSlug = "%s must be the slug that its page's address has, such as my-app"
	switch u, err := url.Parse(b.URL); {
	case !slug.MatchString(b.Organization):
		return keyError{"organization", fmt.Errorf(notSlug, "organization")}
	case !slug.MatchString(b.Pipeline):
		return keyError{"pipeline", fmt.Errorf(notSlug, "pipeline")}
	case strings.ContainsFunc(b.Token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return keyError{"token", errors.New("a token travels in a header, so it must be ASCII without spaces")}
	case b.URL != "" && (err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http"):
		return keyError{"url", errors.New("url must look like https://api.buildkite.com")}
	}
	return nil
}

func (c *GitHubChecks) check() error {
	if err := githubchecks.CheckNames(c.Required); err != nil {
		return keyError{"required", err}
	}
	return nil
}

func (a *GitHubActions) check() error {
	if a.Workflow = strings.TrimPrefix(a.Workflow, ".github/workflows/"); !workflowFile.MatchString(a.Workflow) {
		return keyError{"workflow", errors.New("workflow must be the name of a file in .github/workflows, such as queue.yml")}
	}
	return nil
}
