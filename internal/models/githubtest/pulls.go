package githubtest

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v93/github"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// The users of every repository. Any other may only read.
const (
	Writer   = "wendy"
	Reviewer = "ravi"
	Outsider = "oscar"
	// CodeOwner may write, and owns every file.
	CodeOwner = "olga"
	// Robot is an App that is not the queue's.
	Robot = "renovate[bot]"
)

// A conversation is a repository's pull requests and all that is said on them.
type conversation struct {
	pulls    []*Pull
	comments []*gh.IssueComment
	// editedAt has the comments whose text has been changed.
	editedAt map[int64]*gh.Timestamp
	events   []*gh.IssueEvent
	revoked  []string
	deployed bool
	// trunk is where it was when merged pull requests were last looked for.
	trunk string

	hookURL, hookSecret string
	deliveries          []Delivery
}

// A Pull is a pull request.
type Pull struct {
	Number int

	repo    *Repo
	state   PullState
	reviews []*gh.PullRequestReview
	// threads says of each review thread whether it is resolved.
	threads []bool
	// mergeStateOf is the head whose merge state was last asked for.
	mergeStateOf entity.SHA
	merging
	updated time.Time
}

// PullState is a pull request at one moment.
type PullState struct {
	Title, Body, Branch, Base string
	Head                      entity.SHA
	// Fork means that Branch is in [Outsider]'s copy of the repository.
	Fork, Draft, Closed, Merged bool
	Labels                      []string
}

// now is as coarse as GitHub's times are.
func now() time.Time { return time.Now().Truncate(time.Second) }

// Propose opens a pull request of a new commit on branch, which goes on top of base.
func (r *Repo) Propose(branch, base string, files gittest.Files) *Pull {
	return r.OpenPull(PullState{Branch: branch, Base: base, Head: r.Commit(branch, gittest.Commit{Base: base, Files: files}).Head})
}

// ProposeFromFork opens a pull request whose commit no branch here holds.
func (r *Repo) ProposeFromFork(branch string, files gittest.Files) *Pull {
	head := r.Write(branch, files).Head
	r.Delete(branch)
	return r.OpenPull(PullState{Branch: branch, Head: head, Fork: true})
}

// OpenPull opens a pull request of a commit that exists. Its base defaults to trunk.
func (r *Repo) OpenPull(state PullState) *Pull {
	state.Base = cmp.Or(state.Base, gittest.Trunk)
	p := &Pull{repo: r, state: state}
	p.act("pull_request", "opened", func() map[string]any {
		r.pulls = append(r.pulls, p)
		p.Number = len(r.pulls)
		p.branchAt, p.baseAt = r.QuickHead(state.Branch), r.QuickHead(state.Base)
		p.writeRef()
		return nil
	})
	return p
}

func (p *Pull) writeRef() {
	t, dir := p.repo.server.t, filepath.Join(p.repo.Dir, "refs/pull", fmt.Sprint(p.Number))
	require.NoError(t, os.MkdirAll(dir, 0o755))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "head.lock"), []byte(p.state.Head+"\n"), 0o600))
	require.NoError(t, os.Rename(filepath.Join(dir, "head.lock"), filepath.Join(dir, "head")))
}

// State returns the pull request as it is now.
func (p *Pull) State() PullState {
	p.repo.server.mu.Lock()
	defer p.repo.server.mu.Unlock()
	p.repo.noticeMerges()
	p.noticeDeletions()
	state := p.state
	state.Labels = slices.Clone(state.Labels)
	return state
}

// Push adds a commit to the pull request.
func (p *Pull) Push(files gittest.Files) {
	head := p.repo.Write(p.State().Branch, files).Head
	p.act("pull_request", "synchronize", func() map[string]any {
		p.state.Head = head
		p.writeRef()
		p.dismissStale()
		return nil
	})
}

// ForcePush moves the pull request to a commit that exists.
func (p *Pull) ForcePush(head entity.SHA) {
	p.act("pull_request", "synchronize", func() map[string]any {
		p.state.Head = head
		p.writeRef()
		p.dismissStale()
		p.addEvent(Outsider, "head_ref_force_pushed", nil)
		return nil
	})
}

// Edit closes a pull request, retargets it, or makes it a draft.
func (p *Pull) Edit(change func(*PullState)) {
	p.act("pull_request", "edited", func() map[string]any {
		base := p.state.Base
		if change(&p.state); p.state.Base != base {
			p.baseAt = p.repo.QuickHead(p.state.Base)
			p.addEvent(Outsider, "base_ref_changed", nil)
		}
		return nil
	})
}

// Review adds a review, whose state is such as "APPROVED".
func (p *Pull) Review(user, state string) *Pull {
	p.act("pull_request_review", "submitted", func() map[string]any {
		p.reviews = append(p.reviews, &gh.PullRequestReview{User: &gh.User{Login: &user}, State: &state, CommitID: new(string(p.state.Head))})
		return nil
	})
	return p
}

// Approve has [Reviewer] approve.
func (p *Pull) Approve() *Pull { return p.Review(Reviewer, "APPROVED") }

// Dismiss dismisses every review.
func (p *Pull) Dismiss() {
	p.act("pull_request_review", "dismissed", func() map[string]any {
		for _, review := range p.reviews {
			review.State = new("DISMISSED")
		}
		return nil
	})
}

// Revoke takes away a user's right to write.
func (r *Repo) Revoke(user string) {
	r.server.mu.Lock()
	defer r.server.mu.Unlock()
	r.revoked = append(r.revoked, user)
}

func (r *Repo) mayWrite(user string) bool {
	return slices.Contains([]string{Writer, Reviewer, CodeOwner}, user) && !slices.Contains(r.revoked, user)
}

// noticeMerges marks the pull requests into trunk whose heads it has come to hold.
func (r *Repo) noticeMerges() {
	trunk, err := os.ReadFile(filepath.Join(r.Dir, "refs/heads", gittest.Trunk))
	if err == nil && string(trunk) == r.trunk {
		return
	}
	r.trunk = string(trunk)
	merged := strings.Fields(r.Git("for-each-ref", "--format=%(objectname)", "--merged="+gittest.Trunk, "refs/pull/"))
	for _, p := range r.pulls {
		if s := &p.state; !s.Closed && s.Base == gittest.Trunk && slices.Contains(merged, string(s.Head)) {
			p.markMerged(s.Head)
		}
	}
}

func (p *Pull) toAPI() *gh.PullRequest {
	s, base := p.state, &gh.Repository{FullName: new(p.repo.FullName())}
	head, owner, state := base, p.repo.Owner, "open"
	if s.Fork {
		head, owner = &gh.Repository{FullName: new(Outsider + "/" + p.repo.Name)}, Outsider
	}
	if s.Closed {
		state = "closed"
	}
	// An open pull request has a trial merge in place of a real one.
	mergeCommit := cmp.Or(p.mergedAs, entity.SHA(fmt.Sprintf("%040d", p.Number)))
	return &gh.PullRequest{
		MergedAt: p.mergedAt, MergeCommitSHA: new(string(mergeCommit)), Body: &s.Body,
		Number: &p.Number, Title: &s.Title, State: &state, Draft: &s.Draft, UpdatedAt: &gh.Timestamp{Time: p.updated},
		Head: &gh.PullRequestBranch{Label: new(owner + ":" + s.Branch), Ref: &s.Branch, SHA: new(string(s.Head)), Repo: head},
		Base: &gh.PullRequestBranch{Ref: &s.Base, Repo: base},
	}
}

// handlePull serves a path below a repository's that has a pull request's {number}.
func (s *Server) handlePull(method, path string, handler func(*request, *Pull) reply) {
	s.handle(method+" /repos/{owner}/{repo}"+path, func(r *request) reply {
		number := int(r.number("number"))
		if number < 1 || number > len(r.repo.pulls) {
			return notFound()
		}
		r.repo.noticeMerges()
		return handler(r, r.repo.pulls[number-1])
	})
}

func (s *Server) routePulls() {
	s.handle("GET /repos/{owner}/{repo}/pulls", listPulls)
	s.handlePull("GET", "/pulls/{number}", func(_ *request, p *Pull) reply {
		p.noticePush()
		return ok(p.toAPI())
	})
	s.handlePull("GET", "/pulls/{number}/reviews", func(r *request, p *Pull) reply { return ok(page(r, p.reviews)) })
	s.handlePull("PATCH", "/pulls/{number}", func(r *request, p *Pull) reply {
		var edit struct{ State, Base string }
		if !r.decode(&edit) || edit.State != "closed" && edit.Base == "" {
			return invalid()
		} else if edit.Base != "" {
			return p.retarget(r.login, edit.Base)
		}
		p.state.Closed, p.updated = true, now()
		return ok(p.toAPI())
	})
	s.handle("GET /repos/{owner}/{repo}/collaborators/{user}/permission", func(r *request) reply {
		permission, user := "read", r.PathValue("user")
		if r.repo.mayWrite(user) || user == r.login {
			permission = "write"
		} else if strings.HasSuffix(user, "[bot]") {
			permission = "none"
		}
		return ok(gh.RepositoryPermissionLevel{Permission: &permission})
	})
}

func listPulls(r *request) reply {
	r.repo.noticeMerges()
	query := r.URL.Query()
	state, head := cmp.Or(query.Get("state"), "open"), query.Get("head")
	var pulls []*gh.PullRequest
	for _, p := range slices.Backward(r.repo.pulls) {
		if base := query.Get("base"); base != "" && base != p.state.Base {
			continue
		}
		p.noticePush()
		if pull := p.toAPI(); (state == "all" || state == pull.GetState()) && (head == "" || head == pull.Head.GetLabel()) {
			pulls = append(pulls, pull)
		}
	}
	if query.Get("sort") == "updated" {
		slices.SortStableFunc(pulls, func(a, b *gh.PullRequest) int { return b.UpdatedAt.Compare(a.UpdatedAt.Time) })
		if query.Get("direction") != "desc" {
			slices.Reverse(pulls)
		}
	}
	return ok(page(r, pulls))
}
