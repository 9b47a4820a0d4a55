// Package gitlab is the forge of a project on GitLab, on any tier. GitLab calls a pull request a
// merge request, and a comment a note. docs/gitlab.md describes the set-up.
package gitlab

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"
	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/gitlab"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

const userPrefix = "gitlab:"

// Config says how a project's users reach the queue.
type Config struct {
	Client *gitlab.Client
	// Label asks for a merge request to land. The default is "land".
	Label string
	// WebhookSecret is the webhook's secret token. Without one, all deliveries are refused.
	WebhookSecret string
	// Branch is the queue's trunk, if that is not the project's default branch. Its protection
	// decides whether Developers may ask to land.
	Branch string
	// DevelopersMayLand lets them ask even if only Maintainers may merge into that branch.
	DevelopersMayLand bool
}

// A Forge is a project on GitLab, and the provider of its merge requests.
type Forge struct {
	forge.Names
	config Config
	api    *gitlab.Client
	// defaultBranch is the project's, as it was last read.
	defaultBranch atomic.Pointer[string]

	labelOrders *lru.Cache[int64, reading[[]forge.Order]]
	// histories are read for orders, and approvals for the standings of forks.
	histories, approvals *lru.Cache[int64, reading[history]]
}

var _ forge.Forge = (*Forge)(nil)

// New returns the forge of c's project.
func New(c Config) *Forge {
	c.Label = cmp.Or(c.Label, "land")
	f := &Forge{config: c, api: c.Client, labelOrders: newReadings[[]forge.Order](), histories: newReadings[history](), approvals: newReadings[history]()}
	if c.Client != nil {
		f.Names = forge.Names{Repository: c.Client.Page(), Pages: "-/merge_requests", Scheme: "gitlab+review", Refs: "refs/merge-requests", Sign: "!"}
	}
	return f
}

// Check implements extension.Checker.
func (f *Forge) Check() error {
	if f.api == nil {
		return errors.New("GitLab's Config needs a Client")
	}
	return nil
}

// Resolve implements changeprovider.Provider.
func (f *Forge) Resolve(ctx context.Context, names []string) ([]entity.Change, error) {
	return forge.Resolve(ctx, f, names)
}

// Remote returns the settings with which git reaches the project. The push of a candidate starts
// no pipeline, since a runner that wants one asks for it.
func (f *Forge) Remote() gitrepo.Config {
	return gitrepo.Config{URL: f.api.Page().String() + ".git", Token: f.api.Account.Token, CandidatePushOption: "ci.skip"}
}

func (f *Forge) project(ctx context.Context) (*gl.Project, error) {
	project, _, err := f.api.Projects.GetProject(f.api.Project, nil, gl.WithContext(ctx))
	if err == nil {
		f.defaultBranch.Store(&project.DefaultBranch)
	}
	return project, errs.Outage(err)
}
