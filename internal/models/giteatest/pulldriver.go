package giteatest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// A PullDriver is a pull request of a [Driver]. It implements [forgetest.Pull].
type PullDriver struct {
	d      *Driver
	number int64
	// push is how its author pushes to it.
	push update
}

func pushOf(branch string, fork bool) update {
	if fork {
		return update{by: forgetest.Outsider, branch: branch, fork: true}
	}
	return update{by: forgetest.Author, branch: branch}
}

// Open implements [forgetest.Repo].
func (d *Driver) Open(p forgetest.Proposal) forgetest.Pull {
	push, base, head := pushOf(p.Branch, p.Fork), cmp.Or(p.Base, gittest.Trunk), p.Branch
	if p.Files == nil {
		p.Files = gittest.Files{p.Branch: p.Branch + "\n"}
	}
	if push.commit = p.Head; p.Head == "" {
		d.commit(push, gittest.Commit{Base: base, Files: p.Files})
	} else {
		d.forcePush(push)
	}
	if p.Fork {
		head = d.Login(push.by) + ":" + p.Branch
	}
	opened, _, err := d.As(push.by).CreatePullRequest(d.Owner, d.Name, sdk.CreatePullRequestOption{Head: head, Base: base, Title: cmp.Or(p.Title, p.Branch), Body: p.Body})
	require.NoError(d.t, err)
	return PullDriver{d, opened.Index, push}
}

// Find implements [forgetest.Repo].
func (d *Driver) Find(number int64) forgetest.Pull {
	found := PullDriver{d: d, number: number}.read()
	return PullDriver{d, number, pushOf(found.Head.Name, found.Head.RepoID != found.Base.RepoID)}
}

// Number implements [forgetest.Pull].
func (p PullDriver) Number() int64 { return p.number }

// URL implements [forgetest.Pull].
func (p PullDriver) URL() string {
	return fmt.Sprintf("%s/%s/%s/pulls/%d", p.d.queueURL, p.d.Owner, p.d.Name, p.number)
}

func (p PullDriver) read() *sdk.PullRequest {
	pull, _, err := p.d.As(forgetest.Owner).GetPullRequest(p.d.Owner, p.d.Name, p.number)
	require.NoError(p.d.t, err)
	return pull
}

func (p PullDriver) comments() []*sdk.Comment {
	comments, _, err := p.d.As(forgetest.Owner).ListIssueComments(p.d.Owner, p.d.Name, p.number, sdk.ListIssueCommentOptions{})
	require.NoError(p.d.t, err)
	return comments
}

func (p PullDriver) reviews() []*sdk.PullReview {
	reviews, _, err := p.d.As(forgetest.Owner).ListPullReviews(p.d.Owner, p.d.Name, p.number, sdk.ListPullReviewsOptions{})
	require.NoError(p.d.t, err)
	return reviews
}

// State implements [forgetest.Pull].
func (p PullDriver) State() forgetest.PullState {
	// The queue comments before it merges or unlabels, so the comments are read last.
	pull := p.read()
	state := forgetest.PullState{
		Head: entity.SHA(pull.Head.Sha), Branch: pull.Head.Name, Base: pull.Base.Ref, Closed: pull.State == sdk.StateClosed, Merged: pull.HasMerged,
		Labelled: slices.ContainsFunc(pull.Labels, func(l *sdk.Label) bool { return l.Name == forgetest.Label }),
	}
	for _, comment := range p.comments() {
		if comment.Poster.UserName == p.d.Login(queue) {
			state.Replies = append(state.Replies, comment.Body)
		}
	}
	return state
}

// Push implements [forgetest.Pull].
func (p PullDriver) Push(files gittest.Files) { p.awaitTakenIn(p.commit(p.push, files)) }

// PushLate is like Push, but returns before the server has taken the push in, if it can.
func (p PullDriver) PushLate(files gittest.Files) entity.SHA {
	p.push.late = true
	return p.commit(p.push, files)
}

func (p PullDriver) commit(u update, files gittest.Files) entity.SHA {
	return p.d.commit(u, gittest.Commit{Base: p.read().Head.Sha, Files: files})
}

// ForcePush implements [forgetest.Pull].
func (p PullDriver) ForcePush(head entity.SHA) {
	p.push.commit = head
	p.d.forcePush(p.push)
	p.awaitTakenIn(head)
}

// awaitTakenIn waits for all that the server does after a push to an open pull request. It
// moves the ref, adds an event, and lastly deals with the reviews.
func (p PullDriver) awaitTakenIn(head entity.SHA) {
	d := p.d
	d.mu.Lock()
	dismisses := d.protection != nil && d.protection.DismissStale
	d.mu.Unlock()
	d.await("the server has taken in the push", func() bool {
		pull := p.read()
		if pull.State == sdk.StateClosed {
			return true
		}
		isBehind := func(r *sdk.PullReview) bool {
			return r.State == sdk.ReviewStateApproved && !r.Dismissed && r.CommitID != string(head) && (!r.Stale || dismisses && pull.Base.Ref == gittest.Trunk)
		}
		return p.lastPushed() == head && !slices.ContainsFunc(p.reviews(), isBehind)
	})
}

// lastPushed returns the head that the timeline's last push brought.
func (p PullDriver) lastPushed() (head entity.SHA) {
	for page := 1; ; page++ {
		var events []event
		if p.d.call("GET", fmt.Sprintf("issues/%d/timeline?page=%d", p.number, page), nil, &events); len(events) == 0 {
			return head
		}
		for _, e := range events {
			var push struct {
				Commits []entity.SHA `json:"commit_ids"`
			}
			if e.Type == "pull_push" && json.Unmarshal([]byte(e.Body), &push) == nil && len(push.Commits) > 0 {
				head = push.Commits[len(push.Commits)-1]
			}
		}
	}
}

func (p PullDriver) edit(options sdk.EditPullRequestOption) {
	p.d.must(p.d.As(p.push.by).EditPullRequest(p.d.Owner, p.d.Name, p.number, options))
}

// Close implements [forgetest.Pull].
func (p PullDriver) Close() { p.edit(sdk.EditPullRequestOption{State: new(sdk.StateClosed)}) }

// SetDraft implements [forgetest.Pull].
func (p PullDriver) SetDraft(draft bool) {
	title := strings.TrimPrefix(p.read().Title, draftPrefix)
	if draft {
		title = draftPrefix + title
	}
	p.edit(sdk.EditPullRequestOption{Title: title})
}

// Retarget implements [forgetest.Pull].
func (p PullDriver) Retarget(base string) { p.edit(sdk.EditPullRequestOption{Base: base}) }

// DependOn makes the pull request depend on another.
func (p PullDriver) DependOn(other forgetest.Pull) {
	issue := map[string]any{"owner": p.d.Owner, "repo": p.d.Name, "index": other.Number()}
	p.d.call("POST", fmt.Sprintf("issues/%d/dependencies", p.number), issue, &struct{}{})
}

// Label implements [forgetest.Pull].
func (p PullDriver) Label(by forgetest.Person) {
	p.d.must(p.d.As(by).AddIssueLabels(p.d.Owner, p.d.Name, p.number, sdk.IssueLabelsOption{Labels: []int64{p.d.label}}))
}

// Unlabel implements [forgetest.Pull].
func (p PullDriver) Unlabel(by forgetest.Person) {
	p.d.must(p.d.As(by).DeleteIssueLabel(p.d.Owner, p.d.Name, p.number, p.d.label))
}

// Comment implements [forgetest.Pull].
func (p PullDriver) Comment(by forgetest.Person, body string) {
	p.d.must(p.d.As(by).CreateIssueComment(p.d.Owner, p.d.Name, p.number, sdk.CreateIssueCommentOption{Body: body}))
}

// EditComment implements [forgetest.Pull].
func (p PullDriver) EditComment(body string) {
	for _, comment := range slices.Backward(p.comments()) {
		if comment.Poster.UserName == p.d.Login(queue) {
			continue
		}
		p.d.server.beforeEdit()
		p.d.must(p.d.As(forgetest.Owner).EditIssueComment(p.d.Owner, p.d.Name, comment.ID, sdk.EditIssueCommentOption{Body: body}))
		return
	}
	require.Fail(p.d.t, "there is no comment to edit")
}

func (p PullDriver) review(by forgetest.Person, options sdk.CreatePullReviewOptions) {
	p.d.must(p.d.As(by).CreatePullReview(p.d.Owner, p.d.Name, p.number, options))
}

// Approve implements [forgetest.Pull].
func (p PullDriver) Approve(by forgetest.Person) {
	p.review(by, sdk.CreatePullReviewOptions{State: sdk.ReviewStateApproved})
}

// RequestChanges implements [forgetest.Pull].
func (p PullDriver) RequestChanges(by forgetest.Person) {
	p.review(by, sdk.CreatePullReviewOptions{State: sdk.ReviewStateRequestChanges, Body: "Please change this."})
}

// Dismiss implements [forgetest.Pull].
func (p PullDriver) Dismiss() {
	for _, review := range p.reviews() {
		if review.State == sdk.ReviewStateApproved || review.State == sdk.ReviewStateRequestChanges {
			p.d.must(p.d.As(forgetest.Owner).DismissPullReview(p.d.Owner, p.d.Name, p.number, review.ID, sdk.DismissPullReviewOptions{Message: "Dismissed."}))
		}
	}
}

// CommentOnCode has Reviewer write a review with that many comments on the pull request's default file.
func (p PullDriver) CommentOnCode(comments int) {
	comment := sdk.CreatePullReviewComment{Path: p.push.branch, Body: "Why?", NewLineNum: 1}
	p.review(forgetest.Reviewer, sdk.CreatePullReviewOptions{State: sdk.ReviewStateComment, Comments: slices.Repeat([]sdk.CreatePullReviewComment{comment}, comments)})
}

// OpenThread implements [forgetest.Pull].
func (p PullDriver) OpenThread() { p.CommentOnCode(1) }

// ResolveThreads implements [forgetest.Pull].
func (p PullDriver) ResolveThreads() {
	require.Fail(p.d.t, "the API cannot resolve a thread, and no rule asks for that")
}
