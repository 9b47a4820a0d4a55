package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/testreport"
)

// Build says how a queue's candidates are tested.
type Build struct {
	// Exactly one runner is set.
	Command       string         `yaml:"command" is:"command runner"`
	Buildkite     *Buildkite     `yaml:"buildkite" is:"runner"`
	GitHubChecks  *GitHubChecks  `yaml:"github_checks" is:"runner"`
	GitHubActions *GitHubActions `yaml:"github_actions" is:"runner"`
	GitLabCI      *GitLabCI      `yaml:"gitlab_ci" is:"runner"`
	GiteaChecks   *GiteaChecks   `yaml:"gitea_checks" is:"runner"`

	Parallel int               `yaml:"parallel" min:"1"`
	Timeout  time.Duration     `yaml:"timeout"`
	Retries  int               `yaml:"retries" min:"0" is:"auto"`
	Env      map[string]string `yaml:"env" is:"env"`
	Sandbox  Sandbox           `yaml:"sandbox"`
	Reports  []string          `yaml:"reports"`

	Container

	CandidateBranch bool `yaml:"candidate_branch"`
}

// Buildkite names a pipeline. A zero Poll is the default.
type Buildkite struct {
	Organization string        `yaml:"organization" is:"required"`
	Pipeline     string        `yaml:"pipeline" is:"required"`
	Token        string        `yaml:"token" is:"required secret header"`
	URL          string        `yaml:"url"`
	Poll         time.Duration `yaml:"poll"`
}

// Runner returns the key of the runner that is set, or "".
func (b *Build) Runner() string {
	keys, _ := keysSet(b, "runner")
	return strings.Join(keys, " ")
}

// Variables returns b.Env as NAME=value, sorted.
func (b Build) Variables() (env []string) {
	for _, name := range slices.Sorted(maps.Keys(b.Env)) {
		env = append(env, name+"="+b.Env[name])
	}
	return env
}

// LocalBuildLimit returns how many commands the process may run at once.
func (c *Config) LocalBuildLimit() int {
	largest := 1
	for _, q := range c.Queues {
		if q.Build.Command != "" {
			largest = max(largest, q.Build.Parallel)
		}
		if s := q.Stovepipe; s != nil && s.Command != "" {
			largest = max(largest, s.Parallel)
		}
	}
	return cmp.Or(c.MaxLocalBuilds, largest)
}

var variableName = regexp.MustCompile(`^` + namePattern + `$`)

func (b *Build) check() error { return b.checkAs("build") }

func (b *Build) checkAs(key string) error {
	_, set := keysSet(b, "runner")
	if len(set) != 1 {
		runners := keys(slices.DeleteFunc(fieldsOf(reflect.TypeFor[Build]()), func(f field) bool { return !f.is("runner") }))
		last := len(runners) - 1
		return fmt.Errorf("%s needs %s or %s, and only one of them", key, strings.Join(runners[:last], ", "), runners[last])
	}
	if runner, ok := set[0].(envRefuser); ok && len(b.Env) > 0 {
		return blame("env", runner.refuseEnv())
	}
	if b.GiteaChecks != nil && len(b.Reports) > 0 {
		return blame("reports", errors.New("gitea_checks cannot read reports, since a commit status comes with no files"))
	}
	for name := range b.Env {
		if !variableName.MatchString(name) {
			return blame("env", fmt.Errorf("%q cannot be the name of an environment variable", name))
		}
	}
	return cmp.Or(blame("reports", testreport.Patterns(b.Reports).Check()), b.checkContainer())
}

// An envRefuser is a runner that cannot pass variables to its builds.
type envRefuser interface{ refuseEnv() error }

// checkIn checks what b's runner needs of its queue.
func (b *Build) checkIn(q *Queue) error {
	if _, set := keysSet(b, "runner"); len(set) == 1 {
		if runner, ok := set[0].(queueChecker); ok {
			return runner.checkIn(q)
		}
	}
	return nil
}

var slug = regexp.MustCompile(`^\w[\w-]*$`)

func (b *Buildkite) check() error {
	const notSlug = "%s must be the slug that its page's address has, such as my-app"
	switch {
	case !slug.MatchString(b.Organization):
		return blame("organization", fmt.Errorf(notSlug, "organization"))
	case !slug.MatchString(b.Pipeline):
		return blame("pipeline", fmt.Errorf(notSlug, "pipeline"))
	case b.URL != "" && !isWebAddress(b.URL):
		return blame("url", errors.New("url must look like https://api.buildkite.com"))
	}
	return nil
}

func isWebAddress(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Host != "" && u.User == nil && (u.Scheme == "https" || u.Scheme == "http")
}
