// Package gitea is the forge of a repository on Gitea or Forgejo, which share one API.
// docs/gitea.md describes the set-up.
package gitea

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

const userPrefix = "gitea:"

// Config names a repository, and says how its users reach the queue.
type Config struct {
	Account     *Account
	Owner, Name string
	// Label asks for a pull request to land. The default is "land".
	Label string
	// WebhookSecret signs deliveries. Without one, all are refused.
	WebhookSecret string
}

// A Forge is a repository on Gitea or Forgejo, and the provider of its pull requests. The
// queues of one repository may share it.
type Forge struct {
	account       *Account
	owner, name   string
	label, secret string
	// timelines has the orders of the pull requests that were read last, by number.
	timelines *lru.Cache[int64, timeline]
}

var _ forge.Forge = (*Forge)(nil)

// New returns the forge of c's repository.
func New(c Config) *Forge {
	timelines, _ := lru.New[int64, timeline](cachedTimelines) // Only a size below one is an error.
	return &Forge{account: c.Account, owner: c.Owner, name: c.Name, label: cmp.Or(c.Label, "land"), secret: c.WebhookSecret, timelines: timelines}
}

// Check implements extension.Checker.
func (f *Forge) Check() error {
	if f.account == nil || f.owner == "" || f.name == "" {
		return errors.New("the Config of Gitea needs an Account, an Owner and a Name")
	}
	return nil
}

// Resolve implements changeprovider.Provider.
func (f *Forge) Resolve(ctx context.Context, names []string) ([]entity.Change, error) {
	return forge.Resolve(ctx, f, names)
}

// Remote returns the URL and the Token with which git reaches the repository.
func (f *Forge) Remote() gitrepo.Config {
	return gitrepo.Config{URL: f.names().Repository.String() + ".git", Token: f.account.Token}
}

// Parse implements [forge.Forge].
func (f *Forge) Parse(name string) (int64, entity.SHA, error) { return f.names().Parse(name) }

// Change implements [forge.Forge].
func (f *Forge) Change(number int64, head entity.SHA) entity.Change {
	return f.names().Change(number, head)
}

// CommitURL returns the address of a commit's page.
func (f *Forge) CommitURL(commit entity.SHA) string {
	return f.names().Repository.JoinPath("commit", string(commit)).String()
}

func (f *Forge) names() forge.Names {
	page := *f.account.site
	page.Path, page.RawPath = page.Path+"/"+f.fullName(), ""
	return forge.Names{Repository: &page, Pages: "pulls", Scheme: "gitea+review", Refs: "refs/pull"}
}

func (f *Forge) fullName() string { return f.owner + "/" + f.name }

// path returns a path of the repository's API, for [Account.get].
func (f *Forge) path(format string, args ...any) string {
	return fmt.Sprintf("repos/%s/%s/", url.PathEscape(f.owner), url.PathEscape(f.name)) + fmt.Sprintf(format, args...)
}
