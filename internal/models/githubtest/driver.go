package githubtest

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	githubforge "github.com/submitqueue/submitqueue/submitqueue/extension/forge/github"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

var (
	// Site is the model for the tests that run on every forge. It protects trunk with rulesets.
	Site = newSite("github", rulesetsFor)
	// ClassicSite differs from Site only in that it uses classic branch protection.
	ClassicSite = newSite("github-classic", protectionFor, forgetest.Locked)
)

func newSite(name string, protect func(*Settings, forgetest.Protection), more ...forgetest.Feature) forgetest.Site {
	return forgetest.Site{
		Name: name,
		Supports: append(more,
			forgetest.Approvals, forgetest.CodeOwners, forgetest.DismissStale, forgetest.LastPush, forgetest.Threads,
			forgetest.Checks, forgetest.Signatures, forgetest.LinearHistory, forgetest.ChangeRequests,
		),
		Serve: func(t testing.TB) forgetest.Repo {
			return Driver{New(t).Listen().NewRepo("acme", "app"), protect, true}
		},
		InMemory: func(t testing.TB) forgetest.Repo { return Driver{New(t).NewRepo("acme", "app"), protect, false} },
	}
}

// A Driver is a [Repo] as a [forgetest.Repo].
type Driver struct {
	Repo    *Repo
	protect func(*Settings, forgetest.Protection)
	served  bool
}

// Server returns the GitHub that the repository is on.
func (r *Repo) Server() *Server { return r.server }

var logins = map[forgetest.Person]string{
	forgetest.Author: Writer, forgetest.Reviewer: Reviewer, forgetest.Owner: CodeOwner, forgetest.Outsider: Outsider, forgetest.Robot: Robot,
}

// Forge implements [forgetest.Repo].
func (d Driver) Forge() forge.Forge {
	return githubforge.New(githubforge.Config{Client: d.Repo.Client(), Label: forgetest.Label, WebhookSecret: forgetest.WebhookSecret})
}

// Remote implements [forgetest.Repo].
func (d Driver) Remote() gitrepo.Config {
	if !d.served {
		return gitrepo.Config{URL: d.Repo.Dir}
	}
	return gitrepo.Config{URL: d.Repo.CloneURL(), Token: d.Repo.Client().Account.Token}
}

// Config implements [forgetest.Repo].
func (d Driver) Config(entries ...string) string {
	s := d.Repo.server
	own := fmt.Sprintf("url: %q, repository: %s, token: %s, webhook_secret: %s", s.URL, d.Repo.FullName(), s.Token(Bot), forgetest.WebhookSecret)
	return fmt.Sprintf("repo: %q, github: {%s}", d.Repo.CloneURL(), strings.Join(append([]string{own}, entries...), ", "))
}

// Webhook implements [forgetest.Repo].
func (d Driver) Webhook(gateway string) {
	if gateway != "" {
		gateway += "/webhooks/github"
	}
	d.Repo.Webhook(gateway, forgetest.WebhookSecret)
}

// Tap implements [forgetest.Repo].
func (d Driver) Tap() *forgetest.Tap { return d.Repo.server.tap }

// User implements [forgetest.Repo].
func (Driver) User(p forgetest.Person) string { return "github:" + logins[p] }

// Git implements [forgetest.Repo].
func (d Driver) Git() *gittest.Remote { return d.Repo.Remote }

// Push implements [forgetest.Repo].
func (d Driver) Push(branch string, c gittest.Commit) entity.SHA {
	return d.Repo.Commit(branch, c).Head
}

// Open implements [forgetest.Repo].
func (d Driver) Open(p forgetest.Proposal) forgetest.Pull {
	state := PullState{Title: cmp.Or(p.Title, p.Branch), Body: p.Body, Branch: p.Branch, Base: cmp.Or(p.Base, gittest.Trunk), Head: p.Head, Fork: p.Fork}
	if p.Files == nil {
		p.Files = gittest.Files{p.Branch: p.Branch + "\n"}
	}
	if p.Head == "" {
		state.Head = d.Push(p.Branch, gittest.Commit{Base: state.Base, Files: p.Files})
		if p.Fork {
			d.Repo.Delete(p.Branch)
		}
	} else if !p.Fork {
		d.Repo.ForcePush(p.Branch, string(p.Head))
	}
	return PullDriver{d.Repo.OpenPull(state)}
}

// Protect implements [forgetest.Repo].
func (d Driver) Protect(p forgetest.Protection) {
	d.Repo.server.mu.Lock()
	defer d.Repo.server.mu.Unlock()
	d.protect(&d.Repo.settings, p)
}

// SetCheck implements [forgetest.Repo].
func (d Driver) SetCheck(commit entity.SHA, name string, state forge.CheckState) {
	d.Repo.CI.AddCheck(commit, 1, name, map[forge.CheckState]string{forge.Pending: "in_progress", forge.Passed: "success", forge.Failed: "failure"}[state])
}

// Check implements [forgetest.Repo].
func (d Driver) Check(commit entity.SHA, name string) (forge.CheckState, bool) {
	d.Repo.server.mu.Lock()
	defer d.Repo.server.mu.Unlock()
	results := d.Repo.CI.resultsOf(commit, name, 0)
	if len(results) == 0 {
		return forge.Pending, false
	}
	return map[string]forge.CheckState{"success": forge.Passed, "failure": forge.Failed, "error": forge.Failed}[results[0]], true
}

// Revoke implements [forgetest.Repo].
func (d Driver) Revoke(p forgetest.Person) { d.Repo.Revoke(logins[p]) }

// A PullDriver is a [Pull] as a [forgetest.Pull].
type PullDriver struct{ Pull *Pull }

// Number implements [forgetest.Pull].
func (d PullDriver) Number() int64 { return int64(d.Pull.Number) }

// URL implements [forgetest.Pull].
func (d PullDriver) URL() string {
	return fmt.Sprintf("%s/%s/pull/%d", d.Pull.repo.server.URL, d.Pull.repo.FullName(), d.Pull.Number)
}

// State implements [forgetest.Pull].
func (d PullDriver) State() forgetest.PullState {
	s := d.Pull.State()
	return forgetest.PullState{
		Head: s.Head, Branch: s.Branch, Base: s.Base, Closed: s.Closed, Merged: s.Merged,
		Labelled: slices.Contains(s.Labels, forgetest.Label), Replies: d.Pull.Replies(),
	}
}

// Push implements [forgetest.Pull].
func (d PullDriver) Push(files gittest.Files) { d.Pull.Push(files) }

// ForcePush implements [forgetest.Pull].
func (d PullDriver) ForcePush(head entity.SHA) {
	if s := d.Pull.State(); !s.Fork {
		d.Pull.repo.ForcePush(s.Branch, string(head))
	}
	d.Pull.ForcePush(head)
}

// Close implements [forgetest.Pull].
func (d PullDriver) Close() { d.Pull.Edit(func(s *PullState) { s.Closed = true }) }

// SetDraft implements [forgetest.Pull].
func (d PullDriver) SetDraft(draft bool) { d.Pull.Edit(func(s *PullState) { s.Draft = draft }) }

// Retarget implements [forgetest.Pull].
func (d PullDriver) Retarget(base string) { d.Pull.Edit(func(s *PullState) { s.Base = base }) }

// Label implements [forgetest.Pull].
func (d PullDriver) Label(by forgetest.Person) { d.Pull.Label(logins[by], forgetest.Label) }

// Unlabel implements [forgetest.Pull].
func (d PullDriver) Unlabel(by forgetest.Person) { d.Pull.Unlabel(logins[by], forgetest.Label) }

// Comment implements [forgetest.Pull].
func (d PullDriver) Comment(by forgetest.Person, body string) { d.Pull.Comment(logins[by], body) }

// EditComment implements [forgetest.Pull].
func (d PullDriver) EditComment(body string) {
	p := d.Pull
	p.act("issue_comment", "edited", func() map[string]any {
		for _, c := range slices.Backward(p.repo.comments) {
			if p.has(c) && isPerson(c.GetUser().GetLogin()) {
				p.repo.editComment(c, body)
				return nil
			}
		}
		require.Fail(p.repo.server.t, "there is no comment to edit")
		return nil
	})
}

// Approve implements [forgetest.Pull].
func (d PullDriver) Approve(by forgetest.Person) { d.Pull.Review(logins[by], "APPROVED") }

// RequestChanges implements [forgetest.Pull].
func (d PullDriver) RequestChanges(by forgetest.Person) {
	d.Pull.Review(logins[by], "CHANGES_REQUESTED")
}

// Dismiss implements [forgetest.Pull].
func (d PullDriver) Dismiss() { d.Pull.Dismiss() }

// OpenThread implements [forgetest.Pull].
func (d PullDriver) OpenThread() { d.Pull.OpenThread() }

// ResolveThreads implements [forgetest.Pull].
func (d PullDriver) ResolveThreads() { d.Pull.ResolveThreads() }

var topics = map[forgetest.Topic]*regexp.Regexp{
	forgetest.Git:         regexp.MustCompile(`\.git/`),
	forgetest.ReadRules:   regexp.MustCompile(`^GET .*/branches/`),
	forgetest.Merge:       regexp.MustCompile(`^PUT .*/merge$`),
	forgetest.Poll:        regexp.MustCompile(`^GET .*/issues/events$`),
	forgetest.ReadPull:    regexp.MustCompile(`^GET .*/pulls/\d+$`),
	forgetest.AddComment:  regexp.MustCompile(`^POST .*/comments$`),
	forgetest.EditComment: regexp.MustCompile(`^PATCH .*/comments/\d+$`),
	forgetest.SetStatus:   regexp.MustCompile(`^POST .*/statuses/`),
	forgetest.RemoveLabel: regexp.MustCompile(`^DELETE .*/labels/`),
}

func topicOf(req *http.Request, body []byte) forgetest.Topic {
	for topic, pattern := range topics {
		if pattern.MatchString(req.Method + " " + req.URL.Path) {
			return topic
		}
	}
	switch {
	case bytes.Contains(body, []byte("refUpdateRule")):
		return forgetest.ReadRules
	case bytes.Contains(body, []byte("reviewDecision")):
		return forgetest.ReadStandings
	}
	return ""
}
