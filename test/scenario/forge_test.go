package scenario

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/internal/models/forgetest/sites"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/test/internal/promises"
)

// A forgeWorld is a world whose queue is on a repository of some forge.
type forgeWorld struct {
	*world
	repo forgetest.Repo
}

// polls waits for the queue to start so many more looks for orders.
func (w forgeWorld) polls(n int) {
	n += w.repo.Tap().Count(forgetest.Poll)
	w.eventually("the forge is polled", func() bool { return w.repo.Tap().Count(forgetest.Poll) >= n })
}

// says waits for a pull request's one comment to hold these words, and returns it.
func (w forgeWorld) says(pull forgetest.Pull, words string) (comment string) {
	w.t.Helper()
	w.eventually(fmt.Sprintf("%s says %q", pull.URL(), words), func() bool {
		replies := pull.State().Replies
		require.LessOrEqual(w.t, len(replies), 1, "comments on %s", pull.URL())
		comment = strings.Join(replies, "")
		return strings.Contains(comment, words)
	})
	return comment
}

// failed waits for a pull request to have a failed status and no label.
func (w forgeWorld) failed(pull forgetest.Pull) {
	w.t.Helper()
	w.eventually(pull.URL()+" is marked as not landed", func() bool {
		state := pull.State()
		status, _ := w.repo.Check(state.Head, forge.StatusName)
		return status == forge.Failed && !state.Labelled
	})
}

func (w forgeWorld) landed(pull forgetest.Pull) {
	w.t.Helper()
	w.says(pull, "**Landed**")
	w.eventually(pull.URL()+" is closed", func() bool { return pull.State().Closed })
}

func (w forgeWorld) requests() int {
	list, err := w.gateway.List(w.ctx, &pb.ListRequest{All: true})
	require.NoError(w.t, err)
	return len(list.Requests)
}

// On each forge, one server tells all of these stories, in turn.
func TestLifeOnAForge(t *testing.T) {
	t.Parallel()
	sites.Each(t, func(t *testing.T, site forgetest.Site) {
		const author, reviewer = forgetest.Author, forgetest.Reviewer
		repo := site.Serve(t)
		w := forgeWorld{emptyWorld(t), repo}
		if w.Remote = repo.Git(); site.InMemory != nil {
			w.callWitness(promises.Config{Queue: "main", NoBuildRecords: true}) // It needs the site's own copy of the repository.
		}
		repo.Push("release", gittest.Commit{})
		pulls := map[string]forgetest.Pull{}
		for _, name := range []string{"cancelled", "closed", "draft", "retargeted", "pushed", "revoked", "patient", "low", "high", "broken"} {
			proposal := forgetest.Proposal{Branch: name, Files: gittest.Files{name: strings.ToUpper(name)}}
			if name == "high" {
				proposal.Base = "low"
			}
			if pulls[name] = repo.Open(proposal); name != "patient" {
				pulls[name].Approve(reviewer)
			}
		}
		_, robot, _ := strings.Cut(repo.User(forgetest.Robot), ":")
		w.config = filepath.Join(w.dir, "sq.yaml")
		require.NoError(t, os.WriteFile(w.config, fmt.Appendf(nil,
			"listen: 127.0.0.1:0\nqueues:\n  - {name: main, %s, branch: main, strategy: squash, poll: 1s, build: {command: '! git grep BROKEN', parallel: 1, retries: 0}}\n",
			repo.Config(fmt.Sprintf("bots: [%q]", robot))), 0o600))
		w.addProcess()
		w.polls(1)
		repo.Webhook("http://" + w.addr)

		t.Log("Only one who may write can cancel, and a crash revives nothing.")
		w.pause()
		pull := pulls["cancelled"]
		pull.Label(author)
		w.says(pull, "at position 1")
		pull.Comment(forgetest.Outsider, "/cancel")
		pull.Comment(reviewer, "/cancel")
		w.says(pull, "cancelled by "+repo.User(reviewer))
		w.failed(pull)
		repo.Webhook("")
		w.crash()
		w.restart()
		w.polls(2)
		assert.Equal(t, 1, w.requests())

		t.Log("With every delivery lost, a new label is a new request, and taking it off cancels that.")
		pull.Label(author)
		w.says(pull, "`main/2`")
		pull.Unlabel(author)
		w.says(pull, "cancelled by "+repo.User(author))

		t.Log("What changes during the build is noticed before landing.")
		mishaps := []struct {
			name, reason string
			asker        forgetest.Person
			happen       func(forgetest.Pull)
		}{
			{"closed", "is closed", reviewer, forgetest.Pull.Close},
			{"draft", "is a draft", reviewer, func(p forgetest.Pull) { p.SetDraft(true) }},
			{"retargeted", `targets "release"`, reviewer, func(p forgetest.Pull) { p.Retarget("release") }},
			{"pushed", "has a new head", reviewer, func(p forgetest.Pull) { p.Push(gittest.Files{"more": "1"}) }},
			{"revoked", "may not write", forgetest.Owner, func(forgetest.Pull) { repo.Revoke(forgetest.Owner) }},
		}
		for _, m := range mishaps {
			pulls[m.name].Comment(m.asker, "/land")
		}
		w.eventually("all are accepted", func() bool { return w.requests() == 2+len(mishaps) })
		for i := range mishaps {
			w.untilSays(fmt.Sprint(3+i), "when the queue is resumed")
		}
		for _, m := range mishaps {
			m.happen(pulls[m.name])
		}
		w.resume()
		for _, m := range mishaps {
			assert.Contains(t, w.says(pulls[m.name], "**Cancelled.**"), m.reason)
		}

		t.Log("A bot asks before the review, and each place says what the request waits for.")
		const awaited = "waits for 1 more approval"
		pulls["patient"].Comment(forgetest.Robot, "/land")
		w.says(pulls["patient"], awaited)
		id := fmt.Sprint(w.requests())
		explained, _ := w.sq("explain", id)
		assert.Contains(t, explained, awaited)
		page, err := http.Get("http://" + w.addr + "/requests/main/" + id)
		require.NoError(t, err)
		defer page.Body.Close()
		html, err := io.ReadAll(page.Body)
		require.NoError(t, err)
		assert.Contains(t, string(html), awaited)

		t.Log("It enters by itself, and an outage blames nobody.")
		w.pause()
		pulls["patient"].Approve(reviewer)
		w.untilSays(id, "when the queue is resumed")
		for _, status := range []int{http.StatusForbidden, http.StatusServiceUnavailable} {
			repo.Tap().Fail(forgetest.Fault{Topic: forgetest.ReadStandings, Status: status, Times: 1})
		}
		w.resume()
		w.landed(pulls["patient"])

		t.Log("The parts of a stack may be asked for one by one, and a branch lands where no rule forbids it.")
		w.pause()
		repo.Push("branch", gittest.Commit{Files: gittest.Files{"branch": "1"}})
		ids := []string{w.land(pulls["low"].URL()), w.land(fmt.Sprint(pulls["high"].Number())), w.land("branch")}
		assert.Equal(t, ids[0], w.land(w.get(ids[0]).Changes[0].Uri))
		assert.Equal(t, ids[0], w.land("low"))
		w.resume()
		w.allLand(ids...)
		w.landed(pulls["low"])
		w.landed(pulls["high"])

		t.Log("A failure is told.")
		pulls["broken"].Label(reviewer)
		w.says(pulls["broken"], "**Rejected.**")
		w.failed(pulls["broken"])
		w.Remote = repo.Git()
		w.trunkHas("patient", "low", "high", "branch")
	})
}
