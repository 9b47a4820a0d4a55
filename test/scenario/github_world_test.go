package scenario

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/github"
)

const deliverySecret = "a-secret-that-signs-deliveries"

// A hubWorld is a world whose queues are on a GitHub.
type hubWorld struct {
	*world
	hub    *githubtest.Server
	repos  []*githubtest.Repo
	queues []string
}

func newHubWorld(t testing.TB) *hubWorld {
	return &hubWorld{world: emptyWorld(t), hub: githubtest.New(t).Listen()}
}

// addQueue adds a queue for repo. credential and settings are entries of YAML maps.
func (w *hubWorld) addQueue(repo *githubtest.Repo, credential, settings string) {
	w.repos = append(w.repos, repo)
	w.queues = append(w.queues, fmt.Sprintf("  - {name: %s, repo: %q, %s, github: {url: %q, repository: %s, webhook_secret: %s, %s}}\n",
		repo.Name, repo.CloneURL(), settings, w.hub.URL, repo.FullName(), deliverySecret, credential))
}

// start returns once the server has seen the heads of the pull requests so far.
func (w *hubWorld) start() {
	w.config = filepath.Join(w.dir, "sq.yaml")
	require.NoError(w.t, os.WriteFile(w.config, []byte("listen: 127.0.0.1:0\nqueues:\n"+strings.Join(w.queues, "")), 0o600))
	w.addProcess()
	w.looks(1)
}

// looks waits for each queue to start so many more looks for orders.
func (w *hubWorld) looks(n int) {
	from := len(w.hub.Calls())
	for _, repo := range w.repos {
		w.eventually(repo.Name+" is polled", func() bool {
			other := func(c githubtest.Call) bool { return !strings.HasSuffix(c.Path, "/"+repo.Name+"/issues/events") }
			return len(slices.DeleteFunc(w.hub.Calls()[from:], other)) >= n
		})
	}
}

func (w *hubWorld) hookURL() string { return "http://" + w.addr + "/webhooks/github" }

// says waits for a pull request's comment to hold these words, and returns it.
func (w *hubWorld) says(pull *githubtest.Pull, words string) (comment string) {
	w.t.Helper()
	w.eventually(fmt.Sprintf("#%d says %q", pull.Number, words), func() bool {
		replies := pull.Replies()
		require.LessOrEqual(w.t, len(replies), 1, "comments on #%d", pull.Number)
		comment = strings.Join(replies, "")
		return strings.Contains(comment, words)
	})
	return comment
}

// shows waits for a pull request to have that status and no label.
func (w *hubWorld) shows(repo *githubtest.Repo, pull *githubtest.Pull, status string) {
	w.t.Helper()
	w.showsOn(repo, pull, pull.State().Head, status)
}

// showsOn is shows for the head that was submitted, which a landing moves.
func (w *hubWorld) showsOn(repo *githubtest.Repo, pull *githubtest.Pull, head entity.SHA, status string) {
	w.t.Helper()
	w.eventually(fmt.Sprintf("#%d is marked %s", pull.Number, status), func() bool {
		return repo.Statuses(head)[github.StatusContext] == status && len(pull.State().Labels) == 0
	})
}

// landed checks that a pull request ends merged, or closed with a link into trunk.
func (w *hubWorld) landed(repo *githubtest.Repo, pull *githubtest.Pull) {
	w.t.Helper()
	_, link, _ := strings.Cut(w.says(pull, "**Landed**"), "("+w.hub.URL+"/"+repo.FullName()+"/commit/")
	commit, _, _ := strings.Cut(link, ")")
	assert.Contains(w.t, repo.Paths(commit), pull.State().Branch)
	repo.Git("merge-base", "--is-ancestor", commit, "main")
	_, submitted, _ := strings.Cut(link, "This was `")
	w.showsOn(repo, pull, entity.SHA(repo.Git("rev-parse", submitted[:10])), "success")
	w.eventually(fmt.Sprintf("#%d is closed", pull.Number), func() bool { return pull.State().Closed })
}

// propose opens an approved pull request that adds one file, named as its branch is.
func propose(repo *githubtest.Repo, branch, base string) *githubtest.Pull {
	return repo.Propose(branch, base, map[string]string{branch: branch + "\n"}).Approve()
}

func strategies() []entity.Strategy {
	return []entity.Strategy{entity.Rebase, entity.Squash, entity.Merge}
}
