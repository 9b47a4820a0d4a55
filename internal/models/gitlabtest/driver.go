package gitlabtest

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	gitlabforge "github.com/submitqueue/submitqueue/submitqueue/extension/forge/gitlab"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

var (
	// Site is the model for the tests that run on every forge. It is on a paid tier.
	Site = newSite("gitlab", true, forgetest.Approvals, forgetest.CodeOwners, forgetest.DismissStale, forgetest.Signatures)
	// FreeSite is on the free tier, where approvals cannot be required.
	FreeSite = newSite("gitlab-free", false)
)

func newSite(name string, paid bool, more ...forgetest.Feature) forgetest.Site {
	start := func(t testing.TB) *Server {
		s := New(t)
		s.settings.Paid = paid
		return s
	}
	return forgetest.Site{
		Name:      name,
		Supports:  append(more, forgetest.Threads, forgetest.Checks, forgetest.LinearHistory, forgetest.ChangeRequests),
		OnlyCheck: "pipeline",
		MergeBy:   mergeBy,
		Serve:     func(t testing.TB) forgetest.Repo { return &Driver{Server: start(t).Listen(), served: true} },
		InMemory:  func(t testing.TB) forgetest.Repo { return &Driver{Server: start(t)} },
	}
}

func mergeBy(repo forgetest.Repo, strategy entity.Strategy) {
	if strategy != entity.Merge {
		repo.(*Driver).Configure(func(c *Settings) { c.MergeMethod, c.AutomaticRebase = "ff", true })
	}
}

// A Driver is a server's project as a [forgetest.Repo].
type Driver struct {
	*Server
	served bool
	// jobNames are those that each merge request's pipeline has from its start.
	jobNames []string
}

var logins = map[forgetest.Person]string{
	forgetest.Author: Author, forgetest.Reviewer: Reviewer, forgetest.Owner: Lead, forgetest.Outsider: Outsider, forgetest.Robot: Robot,
}

// act makes a user's change, and has it take effect at once.
func (s *Server) act(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settle()
	change()
	s.settle()
}

// Forge implements [forgetest.Repo].
func (d *Driver) Forge() forge.Forge {
	return gitlabforge.New(gitlabforge.Config{Client: d.Client(), Label: forgetest.Label, WebhookSecret: forgetest.WebhookSecret})
}

// Remote implements [forgetest.Repo].
func (d *Driver) Remote() gitrepo.Config {
	remote := gitlabforge.New(gitlabforge.Config{Client: d.Client()}).Remote()
	if !d.served {
		remote.URL, remote.Token = d.Dir, nil
	}
	return remote
}

// Config implements [forgetest.Repo].
func (d *Driver) Config(entries ...string) string {
	own := fmt.Sprintf("url: %q, token: %s, webhook_secret: %s", d.URL, Token, forgetest.WebhookSecret)
	return fmt.Sprintf("repo: %q, gitlab: {%s}", d.Page()+".git", strings.Join(append([]string{own}, entries...), ", "))
}

// Webhook implements [forgetest.Repo].
func (d *Driver) Webhook(gateway string) {
	if gateway != "" {
		gateway += "/webhooks/gitlab"
	}
	d.act(func() { d.hookURL = gateway })
}

// User implements [forgetest.Repo].
func (*Driver) User(p forgetest.Person) string { return "gitlab:" + logins[p] }

// Git implements [forgetest.Repo].
func (d *Driver) Git() *gittest.Remote { return d.Server.Remote }

// Push implements [forgetest.Repo].
func (d *Driver) Push(branch string, c gittest.Commit) entity.SHA {
	from := d.QuickHead(branch)
	head := d.Commit(branch, c).Head
	d.act(func() { d.enqueuePush(Author, branch, from, head) })
	return head
}

// Open implements [forgetest.Repo].
func (d *Driver) Open(p forgetest.Proposal) forgetest.Pull {
	m := &MergeRequest{author: Author, title: cmp.Or(p.Title, p.Branch), description: p.Body, source: p.Branch, target: cmp.Or(p.Base, gittest.Trunk), fork: p.Fork}
	if p.Fork {
		m.author = Outsider
	}
	if p.Files == nil {
		p.Files = gittest.Files{p.Branch: p.Branch + "\n"}
	}
	if p.Head == "" {
		p.Head = m.commit(d.Server, gittest.Commit{Base: m.target, Files: p.Files, Message: "Change " + p.Branch})
	} else if !p.Fork {
		d.WriteRef(gitrepo.Heads+p.Branch, p.Head)
	}
	m.server = d.Server
	m.act("open", func(object) {
		m.removeSource = d.settings.RemoveSourceBranch
		d.open(m, p.Head)
	})
	return m
}

// Find implements [forgetest.Repo].
func (d *Driver) Find(number int64) (m forgetest.Pull) {
	d.act(func() { m = d.requests[number-1] })
	return m
}

// DeleteMergedBranches implements [forgetest.Repo].
func (d *Driver) DeleteMergedBranches() {
	d.Configure(func(c *Settings) { c.RemoveSourceBranch = true })
}

// Protect implements [forgetest.Repo]. GitLab cannot require a check by its name, so the checks
// are the jobs of a pipeline that must succeed.
func (d *Driver) Protect(p forgetest.Protection) {
	d.Configure(func(c *Settings) {
		d.jobNames = slices.DeleteFunc(slices.Clone(p.Checks), func(name string) bool { return name == forge.StatusName })
		c.Protections = []Protection{{Name: gittest.Trunk, Push: Maintainer, Merge: Developer, CodeOwners: p.CodeOwners}}
		c.ApprovalRules = []ApprovalRule{{Branch: gittest.Trunk, Required: p.Approvals}}
		c.ResetApprovals, c.RejectUnsigned = p.DismissStale, p.Signatures
		c.PipelineMustSucceed, c.ThreadsMustBeResolved = len(d.jobNames) > 0, p.Threads
		if p.LinearHistory {
			c.MergeMethod, c.AutomaticRebase = "ff", true
		}
	})
}

var jobStatuses = map[forge.CheckState]string{forge.Pending: "running", forge.Passed: "success", forge.Failed: "failed"}

// SetCheck implements [forgetest.Repo]. A job that is not required is allowed to fail.
func (d *Driver) SetCheck(commit entity.SHA, name string, state forge.CheckState) {
	d.act(func() {
		p := d.newest(func(p *Pipeline) bool { return p.Commit == commit && p.Source == "merge_request_event" })
		if p == nil {
			p = d.addPipeline(Pipeline{Source: "merge_request_event", Ref: "refs/merge-requests/1/head", User: Author, Commit: commit})
			for _, name := range d.jobNames {
				p.setJob(Job{Name: name, Status: "pending"})
			}
		}
		p.setJob(Job{Name: name, Status: jobStatuses[state], AllowFailure: len(d.jobNames) > 0 && !slices.Contains(d.jobNames, name)})
	})
}

// Check implements [forgetest.Repo].
func (d *Driver) Check(commit entity.SHA, name string) (state forge.CheckState, found bool) {
	for _, p := range d.Pipelines() {
		if i := slices.IndexFunc(p.Jobs, func(j Job) bool { return j.Name == name }); i >= 0 && p.Commit == commit {
			state, found = map[string]forge.CheckState{"success": forge.Passed, "failed": forge.Failed, "canceled": forge.Failed}[p.Jobs[i].Status], true
		}
	}
	return state, found
}

// Revoke implements [forgetest.Repo].
func (d *Driver) Revoke(p forgetest.Person) {
	d.Configure(func(c *Settings) { c.Members[logins[p]] = Reporter })
}

var topics = map[forgetest.Topic]*regexp.Regexp{
	forgetest.ReadRules:     regexp.MustCompile(`^GET \S*/(approval_rules|push_rule) `),
	forgetest.ReadStandings: regexp.MustCompile(`^POST \S*/graphql .*mergeabilityChecks`),
	forgetest.Poll:          regexp.MustCompile(`^GET \S*/events `),
	forgetest.ReadPull:      regexp.MustCompile(`^GET \S*/merge_requests/\d+ `),
	forgetest.AddComment:    regexp.MustCompile(`^POST \S*/notes `),
	forgetest.EditComment:   regexp.MustCompile(`^PUT \S*/notes/\d+ `),
	forgetest.SetStatus:     regexp.MustCompile(`^POST \S*/statuses/`),
	forgetest.RemoveLabel:   regexp.MustCompile(`^PUT \S*/merge_requests/\d+ .*remove_labels`),
	forgetest.Merge:         regexp.MustCompile(`^PUT \S*/merge `),
}

func topicOf(req *http.Request, body []byte) forgetest.Topic {
	if strings.Contains(req.URL.Path, ".git/") {
		return forgetest.Git
	}
	for topic, pattern := range topics {
		if pattern.MatchString(req.Method + " " + req.URL.Path + " " + string(body)) {
			return topic
		}
	}
	return ""
}
