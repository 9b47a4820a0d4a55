// Package github is the forge of a repository on GitHub.
package github

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"net/http"
	"net/url"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/github"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

const (
	userPrefix = "github:"
	fullPage   = 100
)

// Config says how a repository's users reach the queue.
type Config struct {
	Client *github.Client
	// Label asks for a pull request to land. The default is "land".
	Label string
	// WebhookSecret signs deliveries. Without one, all are refused.
	WebhookSecret string
}

// A Forge is a repository on GitHub, and the provider of its pull requests. The
// queues of one repository may share it.
type Forge struct {
	api           *github.Client
	label, secret string
}

var _ forge.Forge = (*Forge)(nil)

// New returns the forge of c's repository.
func New(c Config) *Forge {
	return &Forge{api: c.Client, label: cmp.Or(c.Label, "land"), secret: c.WebhookSecret}
}

// Check implements extension.Checker.
func (f *Forge) Check() error {
	if f.api == nil {
		return errors.New("GitHub's Config needs a Client")
	}
	return nil
}

// Resolve implements changeprovider.Provider.
func (f *Forge) Resolve(ctx context.Context, names []string) ([]entity.Change, error) {
	return forge.Resolve(ctx, f, names)
}

// Remote returns the URL and the Token with which git reaches the repository.
func (f *Forge) Remote() gitrepo.Config {
	return gitrepo.Config{URL: f.api.WebURL() + ".git", Token: f.api.Account.Token}
}

func (f *Forge) fullName() string { return f.api.Owner + "/" + f.api.Repo }

// names leaves the server's port and path out of a pull request's URI. GitHub keeps the ref for forks too.
func (f *Forge) names() forge.Names {
	return forge.Names{Repository: &url.URL{Scheme: "https", Host: f.api.Host(), Path: "/" + f.fullName()}, Pages: "pull", Scheme: "github", Refs: "refs/pull"}
}

// Parse implements [forge.Forge].
func (f *Forge) Parse(name string) (int64, entity.SHA, error) { return f.names().Parse(name) }

// Change implements [forge.Forge].
func (f *Forge) Change(number int64, head entity.SHA) entity.Change {
	return f.names().Change(number, head)
}

// Pull implements [forge.Forge].
func (f *Forge) Pull(ctx context.Context, number int64) (forge.Pull, error) {
	pull, _, err := f.api.PullRequests.Get(ctx, f.api.Owner, f.api.Repo, int(number))
	if github.Status(err) == http.StatusNotFound {
		return forge.Pull{}, entity.Errorf(entity.ErrNotFound, "%s has no pull request #%d", f.fullName(), number)
	}
	return toPull(pull), errs.Outage(err)
}

// Pulls implements [forge.Forge].
func (f *Forge) Pulls(ctx context.Context, filter forge.Filter) iter.Seq2[forge.Pull, error] {
	options := &gh.PullRequestListOptions{State: "all", Sort: "updated", Direction: "desc", Base: filter.Base, ListOptions: gh.ListOptions{PerPage: fullPage}}
	if filter.OpenOnly {
		options.State = "open"
	}
	if filter.Branch != "" {
		options.Head = f.api.Owner + ":" + filter.Branch
	}
	return func(yield func(forge.Pull, error) bool) {
		for listed, err := range f.api.PullRequests.ListIter(ctx, f.api.Owner, f.api.Repo, options) {
			pull := toPull(listed)
			// The owner may have a fork too, which GitHub's filter lets through.
			if wanted := err != nil || filter.Branch == "" || pull.Branch == filter.Branch; wanted && !yield(pull, errs.Outage(err)) {
				return
			}
		}
	}
}

func toPull(p *gh.PullRequest) forge.Pull {
	pull := forge.Pull{
		Number: int64(p.GetNumber()), Head: entity.SHA(p.GetHead().GetSHA()), Base: p.GetBase().GetRef(),
		Open: p.GetState() == "open", Draft: p.GetDraft(), UpdatedAt: p.GetUpdatedAt().Time,
		Title: p.GetTitle(), Description: p.GetBody(),
	}
	// Until then, merge_commit_sha is a trial merge. Lists have merged_at, but not merged.
	if !p.GetMergedAt().IsZero() {
		pull.MergedAs = entity.SHA(p.GetMergeCommitSHA())
	}
	if p.GetHead().GetRepo().GetFullName() == p.GetBase().GetRepo().GetFullName() {
		pull.Branch = p.GetHead().GetRef()
	}
	return pull
}

// Access implements [forge.Forge].
func (f *Forge) Access(ctx context.Context, user string) (forge.Access, error) {
	login, ours := strings.CutPrefix(user, userPrefix)
	if !ours {
		return forge.Foreign, nil
	}
	level, _, err := f.api.Repositories.GetPermissionLevel(ctx, f.api.Owner, f.api.Repo, url.PathEscape(login))
	if err != nil && github.Status(err) != http.StatusNotFound {
		return forge.ReadOnly, errs.Outage(err)
	}
	if p := level.GetPermission(); p == "write" || p == "admin" {
		return forge.Write, nil
	}
	return forge.ReadOnly, nil
}
