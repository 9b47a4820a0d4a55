package githubtest

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strconv"
	"time"

	gh "github.com/google/go-github/v93/github"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Label adds a label.
func (p *Pull) Label(user, name string) {
	p.act("pull_request", "labeled", func() map[string]any {
		require.NotContains(p.repo.server.t, p.state.Labels, name, "a label cannot be added twice")
		p.state.Labels = append(p.state.Labels, name)
		return p.addEvent(user, "labeled", &gh.Label{Name: name})
	})
}

// Unlabel takes a label off.
func (p *Pull) Unlabel(user, name string) {
	p.act("pull_request", "unlabeled", func() map[string]any { return p.unlabel(user, name) })
}

func (p *Pull) unlabel(user, name string) map[string]any {
	p.state.Labels = slices.DeleteFunc(p.state.Labels, func(label string) bool { return label == name })
	return p.addEvent(user, "unlabeled", &gh.Label{Name: name})
}

func (p *Pull) addEvent(user, event string, label *gh.Label) map[string]any {
	p.updated = now()
	p.repo.events = append(p.repo.events, &gh.IssueEvent{
		ID: new(p.repo.server.nextID()), Event: &event, Actor: &gh.User{Login: &user}, Label: label, CreatedAt: &gh.Timestamp{Time: p.updated},
		Issue: &gh.Issue{Number: &p.Number, PullRequestLinks: &gh.PullRequestLinks{}},
	})
	return map[string]any{"label": label}
}

// Comment adds a comment.
func (p *Pull) Comment(user, body string) {
	p.act("issue_comment", "created", func() map[string]any { return map[string]any{"comment": p.addComment(user, body)} })
}

func (p *Pull) addComment(user, body string) *gh.IssueComment {
	s, id := p.repo.server, p.repo.server.nextID()
	p.updated = now()
	comment := &gh.IssueComment{
		ID: &id, NodeID: new(fmt.Sprint("IC_", id)), Body: &body, User: &gh.User{Login: &user}, CreatedAt: &gh.Timestamp{Time: p.updated}, UpdatedAt: &gh.Timestamp{Time: p.updated},
		IssueURL: new(fmt.Sprintf("%s%s/repos/%s/issues/%d", s.URL, apiPrefix, p.repo.FullName(), p.Number)),
		HTMLURL:  new(fmt.Sprintf("%s/%s/pull/%d#issuecomment-%d", s.URL, p.repo.FullName(), p.Number, id)),
	}
	if len(p.repo.comments)%2 == 0 {
		// Users have reported that a comment which nobody edited can be stamped so.
		comment.UpdatedAt = &gh.Timestamp{Time: p.updated.Add(time.Second)}
	}
	p.repo.comments = append(p.repo.comments, comment)
	return comment
}

func (p *Pull) has(c *gh.IssueComment) bool {
	return path.Base(c.GetIssueURL()) == fmt.Sprint(p.Number)
}

func isPerson(login string) bool {
	return slices.Contains([]string{Writer, Reviewer, Outsider, CodeOwner, Robot}, login)
}

func (r *Repo) editComment(c *gh.IssueComment, body string) {
	if r.editedAt == nil {
		r.editedAt = map[int64]*gh.Timestamp{}
	}
	c.Body, c.UpdatedAt = &body, &gh.Timestamp{Time: now()}
	r.editedAt[c.GetID()] = c.UpdatedAt
}

// Replies returns the comments of anyone but the model's own users, such as [Writer].
func (p *Pull) Replies() (bodies []string) {
	p.repo.server.mu.Lock()
	defer p.repo.server.mu.Unlock()
	for _, c := range p.repo.comments {
		if p.has(c) && !isPerson(c.User.GetLogin()) {
			bodies = append(bodies, c.GetBody())
		}
	}
	return bodies
}

// EditComments adds a line to every comment on the pull request.
func (p *Pull) EditComments(line string) {
	p.act("issue_comment", "edited", func() map[string]any {
		for _, c := range p.repo.comments {
			if p.has(c) {
				p.repo.editComment(c, c.GetBody()+"\n"+line)
			}
		}
		return nil
	})
}

// DeleteComments deletes every comment on the pull request.
func (p *Pull) DeleteComments() {
	p.act("issue_comment", "deleted", func() map[string]any {
		p.repo.comments = slices.DeleteFunc(p.repo.comments, p.has)
		return nil
	})
}

// Statuses returns the state of each context on a commit.
func (r *Repo) Statuses(commit entity.SHA) map[string]string {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	states := map[string]string{}
	for _, status := range r.CI.statuses[commit] {
		states[status.GetContext()] = status.GetState()
	}
	return states
}

func newestFirst[T any](items []T) []T {
	items = slices.Clone(items)
	slices.Reverse(items)
	return items
}

func (s *Server) routeIssues() {
	s.handle("GET /repos/{owner}/{repo}/issues/events", func(r *request) reply { return ok(page(r, newestFirst(r.repo.events))) })
	s.handle("GET /repos/{owner}/{repo}/issues/comments", func(r *request) reply {
		// Without a sort, the direction is ignored.
		if query := r.URL.Query(); query.Get("sort") == "created" && query.Get("direction") == "desc" {
			return ok(page(r, newestFirst(r.repo.comments)))
		}
		return ok(page(r, r.repo.comments))
	})
	s.handlePull("GET", "/issues/{number}/comments", func(r *request, p *Pull) reply {
		return ok(page(r, slices.DeleteFunc(slices.Clone(r.repo.comments), func(c *gh.IssueComment) bool { return !p.has(c) })))
	})
	s.handlePull("POST", "/issues/{number}/comments", func(r *request, p *Pull) reply {
		var comment gh.IssueCommentRequest
		if !r.decode(&comment) || len(comment.Body) > 1<<16 {
			return invalid()
		}
		return reply{http.StatusCreated, p.addComment(r.login, comment.Body)}
	})
	s.handle("PATCH /repos/{owner}/{repo}/issues/comments/{id}", editComment)
	s.handlePull("DELETE", "/issues/{number}/labels/{name}", func(r *request, p *Pull) reply {
		if !slices.Contains(p.state.Labels, r.PathValue("name")) {
			return refuse(http.StatusNotFound, "Label does not exist")
		}
		p.unlabel(r.login, r.PathValue("name"))
		return ok([]gh.Label{})
	})
	s.handle("POST /repos/{owner}/{repo}/statuses/{sha}", createStatus)
}

func editComment(r *request) reply {
	i := slices.IndexFunc(r.repo.comments, func(c *gh.IssueComment) bool { return c.GetID() == r.number("id") })
	var edit gh.IssueCommentRequest
	if i < 0 {
		return notFound()
	} else if !r.decode(&edit) {
		return invalid()
	}
	comment := r.repo.comments[i]
	r.repo.editComment(comment, edit.Body)
	number, _ := strconv.Atoi(path.Base(comment.GetIssueURL()))
	r.repo.pulls[number-1].updated = now()
	return ok(comment)
}

func createStatus(r *request) reply {
	status := &gh.RepoStatus{}
	if !r.decode(status) || len(status.GetDescription()) > 140 || !slices.Contains([]string{"error", "failure", "pending", "success"}, status.GetState()) {
		return invalid()
	}
	r.repo.CI.putStatus(entity.SHA(r.PathValue("sha")), status)
	return reply{http.StatusCreated, status}
}
