package giteatest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A pull is a pull request.
type pull struct {
	number                    int64
	author, title, body, base string
	branch                    string
	fork, closed, labelled    bool
	updated                   time.Time
	// takenIn is the head at its ref, and checked is the base with which it was tested for conflicts.
	takenIn, checked entity.SHA
	// unseenFor counts the reads since its branch moved away from takenIn.
	unseenFor int
	mergedAs  entity.SHA

	events       []*event
	reviews      []*sdk.PullReview
	dependencies []*pull
}

func (p *pull) ref() string { return fmt.Sprintf("refs/pull/%d/head", p.number) }

func (p *pull) state() sdk.StateType {
	if p.closed {
		return sdk.StateClosed
	}
	return sdk.StateOpen
}

func (p *pull) isIn(state string) bool {
	return state == "all" || cmp.Or(state, "open") == string(p.state())
}

func (m *model) routePulls() {
	m.handle("GET", "/pulls", m.listPulls)
	m.handle("POST", "/pulls", withBody(m.createPull))
	m.handlePull("GET", "/pulls/{number}", func(_ *request, p *pull) reply { return ok(m.show(p)) })
	m.handlePull("PATCH", "/pulls/{number}", withPullBody(m.editPull))
	m.handlePull("POST", "/pulls/{number}/merge", withPullBody(m.mergePull))
	m.handlePull("GET", "/git/refs/pull/{number}/head", func(_ *request, p *pull) reply {
		return ok([]sdk.Reference{{Ref: p.ref(), Object: &sdk.GitObject{Type: "commit", SHA: string(p.takenIn)}}})
	})
}

func (m *model) handlePull(method, path string, handler func(*request, *pull) reply) {
	m.handle(method, path, func(r *request) reply {
		if number := r.number("number"); number >= 1 && number <= int64(len(m.pulls)) {
			return handler(r, m.pulls[number-1])
		}
		return notFound
	})
}

func withPullBody[T any](handler func(*request, *pull, T) reply) func(*request, *pull) reply {
	return func(r *request, p *pull) reply {
		return withBody(func(r *request, body T) reply { return handler(r, p, body) })(r)
	}
}

// head returns the commit of a pull request's branch, or "" if that is gone.
func (m *model) head(p *pull) entity.SHA {
	if p.fork {
		return m.forkHeads[p.branch]
	}
	return m.git.QuickHead(p.branch)
}

// pushLag is how many reads of a pull request show a new head before the push is taken in.
const pushLag = 2

// show has the present head of the branch, even if the pull request has merged.
func (m *model) show(p *pull) *sdk.PullRequest {
	head := m.head(p)
	if head != p.takenIn {
		if p.unseenFor++; p.unseenFor > pushLag || head == "" {
			m.takeIn(p)
		}
	}
	shown := &sdk.PullRequest{
		Index: p.number, Poster: user(p.author), Title: p.title, Body: p.body, State: p.state(), Updated: new(p.updated), Labels: p.labels(),
		Base: &sdk.PRBranchInfo{Name: p.base, Ref: p.base, RepoID: 1},
		Head: &sdk.PRBranchInfo{Name: p.branch, Ref: p.branch, RepoID: 1, Sha: string(cmp.Or(head, p.takenIn))},
	}
	if p.fork {
		shown.Head.RepoID = 2
	}
	if head == "" {
		shown.Head.Ref = p.ref()
	}
	if p.mergedAs != "" {
		shown.HasMerged, shown.MergedCommitID = true, new(string(p.mergedAs))
	}
	return shown
}

// takeIn does what the server does some time after a push to an open pull request's branch.
func (m *model) takeIn(p *pull) {
	head := m.head(p)
	if p.unseenFor = 0; p.closed || head == p.takenIn {
		return
	} else if head == "" {
		p.closed = true
		m.addEvent(p, p.author, event{Type: "close"})
		return
	}
	forced := p.takenIn != "" && !m.git.Contains(string(head), p.takenIn)
	push, _ := json.Marshal(map[string]any{"is_force_push": forced, "commit_ids": []entity.SHA{head}}) // These types always encode.
	p.takenIn = head
	m.git.Git("update-ref", p.ref(), string(head))
	m.addEvent(p, p.author, event{Type: "pull_push", Body: string(push)})
	for _, review := range p.reviews {
		review.Stale = review.CommitID != string(head)
		if rule := m.ruleOf(p.base); rule != nil && rule.DismissStaleApprovals && review.State == sdk.ReviewStateApproved {
			review.Dismissed = true
		}
	}
}

// publish implements [server]. Git has the commit already.
func (m *model) publish(u update) bool {
	if !u.fork && m.git.QuickHead(u.branch) != u.commit && u.force {
		m.git.ForcePush(u.branch, string(u.commit))
	}
	defer m.deliver()
	m.mu.Lock()
	defer m.mu.Unlock()
	if u.fork {
		m.forkHeads[u.branch] = u.commit
	}
	for _, p := range m.pulls {
		if p.base == u.branch && !u.fork {
			p.checked = u.commit
		}
		if p.branch == u.branch && p.fork == u.fork && !p.closed && !u.late {
			m.takeIn(p)
			m.notify(p.author, "pull_request", map[string]any{"action": "synchronized"})
		}
	}
	return true
}

func (m *model) listPulls(r *request) reply {
	pulls := slices.DeleteFunc(slices.Clone(m.pulls), func(p *pull) bool { return !p.isIn(r.FormValue("state")) })
	slices.Reverse(pulls)
	if r.FormValue("sort") == "recentupdate" {
		slices.SortStableFunc(pulls, func(a, b *pull) int { return b.updated.Compare(a.updated) })
	}
	listed := []*sdk.PullRequest{}
	for _, p := range page(r, pulls) {
		listed = append(listed, m.show(p))
	}
	return ok(listed)
}

func (m *model) createPull(r *request, asked sdk.CreatePullRequestOption) reply {
	p := &pull{number: int64(len(m.pulls) + 1), author: r.login, title: asked.Title, body: asked.Body, branch: asked.Head, base: asked.Base}
	if _, branch, fork := strings.Cut(asked.Head, ":"); fork {
		p.branch, p.fork = branch, true
	}
	switch {
	case p.title == "" || p.branch == "" || p.base == "":
		return refuse(http.StatusUnprocessableEntity, "[Head]: Required")
	case m.head(p) == "" || m.git.QuickHead(p.base) == "":
		return notFound
	case m.hasTwin(p, p.base):
		return refuse(http.StatusConflict, "pull request already exists for these targets")
	}
	m.pulls, p.checked = append(m.pulls, p), m.git.QuickHead(p.base)
	m.takeIn(p)
	m.askCodeOwner(p)
	m.notify(r.login, "pull_request", map[string]any{"action": "opened"})
	return created(m.show(p))
}

func (m *model) hasTwin(p *pull, base string) bool {
	return slices.ContainsFunc(m.pulls, func(other *pull) bool {
		return !other.closed && other.branch == p.branch && other.fork == p.fork && other.base == base
	})
}

func (m *model) editPull(r *request, p *pull, asked sdk.EditPullRequestOption) reply {
	if asked.State != nil {
		switch closed := *asked.State == sdk.StateClosed; {
		case p.mergedAs != "":
			return refuse(http.StatusPreconditionFailed, "cannot change state of this pull request, it was already merged")
		case closed && p.isBlocked():
			return refuse(http.StatusPreconditionFailed, "cannot close this pull request because it still has open dependencies")
		case closed != p.closed:
			p.closed = closed
			m.addEvent(p, r.login, event{Type: map[bool]string{true: "close", false: "reopen"}[closed]})
		}
	}
	if p.updated = now(); asked.Title != "" && asked.Title != p.title {
		p.title = asked.Title
		m.addEvent(p, r.login, event{Type: "change_title"})
	}
	switch {
	case asked.Base == "" || asked.Base == p.base || p.mergedAs != "":
	case m.git.QuickHead(asked.Base) == "":
		return refuse(http.StatusNotFound, fmt.Sprintf("new base '%s' not exist", asked.Base))
	case p.closed:
		return refuse(http.StatusUnprocessableEntity, "issue is closed")
	case m.hasTwin(p, asked.Base):
		return refuse(http.StatusConflict, "pull request already exists for these targets")
	default:
		p.base, p.checked = asked.Base, m.git.QuickHead(asked.Base)
		m.addEvent(p, r.login, event{Type: "change_target_branch"})
	}
	return created(m.show(p))
}
