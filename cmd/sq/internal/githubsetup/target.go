package githubsetup

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/submitqueue/submitqueue/services/config"
)

// A queue is the part of a queue's settings that the App depends on. Package config cannot read
// the file yet, since it may name a token's variable that will never be set.
type queue struct {
	Name, Repo string
	GitHub     struct {
		URL, Repository, Label string
		App                    *struct{}
	}
	Build, Stovepipe struct {
		Actions *struct{} `yaml:"github_actions"`
		Checks  *struct{} `yaml:"github_checks"`
	}
}

var (
	userInfo       = regexp.MustCompile(`^(https?://)[^/]*@`)
	repositoryName = regexp.MustCompile(`^[\w.-]+/[\w.-]+$`)
)

// location returns the site and the repository, as the server will see them.
func (q queue) location() (site, repository string) {
	site, repository = config.GitHubLocation(os.ExpandEnv(userInfo.ReplaceAllString(q.Repo, "$1")))
	return strings.TrimRight(cmp.Or(os.ExpandEnv(q.GitHub.URL), site), "/"), cmp.Or(os.ExpandEnv(q.GitHub.Repository), repository)
}

// A target is one repository, and all the queues on it.
type target struct {
	site, owner, name string
	queues            []queue
}

// readTarget returns the repository of the named queue, or else the only one.
func readTarget(path, name string) (t target, _ error) {
	var file struct{ Queues []queue }
	text, err := os.ReadFile(path)
	if err != nil {
		return t, err
	}
	if err := yaml.Unmarshal(text, &file); err != nil {
		return t, fmt.Errorf("%s: %w", path, err)
	}
	for _, q := range file.Queues {
		site, repository := q.location()
		switch {
		case name != "" && q.Name != name, site == "", !repositoryName.MatchString(repository):
		case t.site == "":
			t.site = site
			t.owner, t.name, _ = strings.Cut(repository, "/")
		case !t.holds(q):
			return t, errors.New("the queues are on several repositories; choose one with --queue")
		}
	}
	if t.site == "" {
		return t, fmt.Errorf("%s has no queue%s whose repo is on a GitHub, as https://github.com/acme/app.git is", path, strings.TrimRight(" "+name, " "))
	}
	t.queues = slices.DeleteFunc(file.Queues, func(q queue) bool { return !t.holds(q) })
	return t, nil
}

func (t target) repository() string { return t.owner + "/" + t.name }
func (t target) cloneURL() string   { return t.site + "/" + t.repository() + ".git" }

func (t target) holds(q queue) bool {
	site, repository := q.location()
	return strings.EqualFold(site, t.site) && strings.EqualFold(repository, t.repository())
}

func (t target) hasApp() bool {
	return slices.ContainsFunc(t.queues, func(q queue) bool { return q.GitHub.App != nil })
}

// buildsOnGitHub reports whether the queue starts or cancels workflow runs.
func (t target) buildsOnGitHub() bool {
	return slices.ContainsFunc(t.queues, func(q queue) bool {
		return cmp.Or(q.Build.Actions, q.Build.Checks, q.Stovepipe.Actions, q.Stovepipe.Checks) != nil
	})
}

// pushesAsApp is false if some queue's git has credentials of its own, as over SSH.
func (t target) pushesAsApp() bool {
	return !slices.ContainsFunc(t.queues, func(q queue) bool {
		return !strings.HasPrefix(strings.ToLower(os.ExpandEnv(q.Repo)), strings.ToLower(t.site)+"/")
	})
}

func (t target) labels() (names []string) {
	for _, q := range t.queues {
		names = append(names, cmp.Or(os.ExpandEnv(q.GitHub.Label), "land"))
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
