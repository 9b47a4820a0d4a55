package giteatest

import (
	"net/http"
	"slices"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
)

// An event is an entry of a pull request's timeline. A comment is one too.
type event struct {
	ID      int64      `json:"id"`
	Type    string     `json:"type"`
	Body    string     `json:"body"`
	User    *sdk.User  `json:"user"`
	Label   *sdk.Label `json:"label"`
	Created time.Time  `json:"created_at"`
	Updated time.Time  `json:"updated_at"`
}

// theLabel is the repository's one label.
var theLabel = &sdk.Label{ID: 7, Name: forgetest.Label}

func (p *pull) labels() []*sdk.Label {
	if p.labelled {
		return []*sdk.Label{theLabel}
	}
	return []*sdk.Label{}
}

func (m *model) addEvent(p *pull, login string, e event) *event {
	p.updated = now()
	e.ID, e.User, e.Created, e.Updated = m.nextID(), user(login), p.updated, p.updated
	p.events = append(p.events, &e)
	return &e
}

func (m *model) routeIssues() {
	m.handle("GET", "/issues", m.listIssues)
	m.handlePull("GET", "/issues/{number}/timeline", listTimeline)

	m.handlePull("GET", "/issues/{number}/comments", listComments)
	m.handlePull("POST", "/issues/{number}/comments", withPullBody(func(r *request, p *pull, asked sdk.CreateIssueCommentOption) reply {
		comment := m.addEvent(p, r.login, event{Type: "comment", Body: asked.Body})
		m.notify(r.login, "issue_comment", map[string]any{"action": "created", "comment": comment})
		return created(comment)
	}))
	m.handle("PATCH", "/issues/comments/{id}", withBody(m.editComment))

	m.handle("POST", "/labels", func(*request) reply { return created(theLabel) })
	m.handle("GET", "/labels", func(r *request) reply { return ok(page(r, []*sdk.Label{theLabel})) })
	m.handlePull("GET", "/issues/{number}/labels", func(_ *request, p *pull) reply { return ok(p.labels()) })
	m.handlePull("POST", "/issues/{number}/labels", func(r *request, p *pull) reply { return m.setLabel(r, p, "1", ok([]*sdk.Label{theLabel})) })
	m.handlePull("DELETE", "/issues/{number}/labels/{id}", func(r *request, p *pull) reply {
		if r.number("id") != theLabel.ID {
			return refuse(http.StatusUnprocessableEntity, "label does not exist")
		}
		return m.setLabel(r, p, "", done)
	})

	m.handlePull("GET", "/issues/{number}/dependencies", func(r *request, p *pull) reply {
		listed := m.asIssues(page(r, p.dependencies))
		r.header.Del("X-Total-Count")
		return ok(listed)
	})
	m.handlePull("POST", "/issues/{number}/dependencies", withPullBody(func(r *request, p *pull, asked sdk.IssueMeta) reply {
		p.dependencies = append(p.dependencies, m.pulls[asked.Index-1])
		m.addEvent(p, r.login, event{Type: "add_dependency"})
		return created(sdk.Issue{Index: p.number})
	}))
}

func (m *model) asIssues(pulls []*pull) []sdk.Issue {
	issues := []sdk.Issue{}
	for _, p := range pulls {
		issues = append(issues, sdk.Issue{Index: p.number, State: p.state(), Updated: p.updated, Repository: &sdk.RepositoryMeta{FullName: modelFullName}})
	}
	return issues
}

// listIssues lists the pull requests, newest first.
func (m *model) listIssues(r *request) reply {
	pulls := slices.DeleteFunc(slices.Clone(m.pulls), func(p *pull) bool { return !p.isIn(r.FormValue("state")) || p.updated.Before(r.since()) })
	slices.Reverse(pulls)
	return ok(m.asIssues(page(r, pulls)))
}

// listTimeline cuts a page before it hides the comments on code, and counts only what is left.
func listTimeline(r *request, p *pull) reply {
	events := page(r, slices.DeleteFunc(slices.Clone(p.events), func(e *event) bool { return e.Updated.Before(r.since()) }))
	events = slices.DeleteFunc(events, func(e *event) bool { return e.Type == "code" })
	if r.setTotal(len(events)); len(events) == 0 {
		return ok(nil)
	}
	return ok(events)
}

// listComments lists them all, whichever page is asked for.
func listComments(r *request, p *pull) reply {
	comments := slices.DeleteFunc(slices.Clone(p.events), func(e *event) bool { return e.Type != "comment" })
	r.setTotal(len(comments))
	return ok(comments)
}

// editComment leaves the pull request's time of update as it is.
func (m *model) editComment(r *request, asked sdk.EditIssueCommentOption) reply {
	for _, p := range m.pulls {
		for _, e := range p.events {
			if e.ID == r.number("id") && e.Type == "comment" {
				e.Body, e.Updated = asked.Body, slices.MaxFunc([]time.Time{now(), e.Created.Add(time.Second)}, time.Time.Compare)
				return ok(e)
			}
		}
	}
	return notFound
}

// setLabel takes the body of the label's event, which is "1" if it is added and empty if it is removed.
func (m *model) setLabel(r *request, p *pull, body string, success reply) reply {
	if !m.mayWrite(r.login) {
		return refuse(http.StatusForbidden, "")
	}
	if added := body != ""; added != p.labelled {
		p.labelled = added
		m.addEvent(p, r.login, event{Type: "label", Label: theLabel, Body: body})
		m.notify(r.login, "pull_request", map[string]any{"action": "label_updated"})
	}
	return success
}
