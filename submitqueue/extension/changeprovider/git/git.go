// Package git provides the branches of a queue's remote as changes.
package git

import (
	"context"
	"regexp"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/samehead"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// A Provider resolves branch names and git:// URIs.
type Provider struct {
	repo *gitrepo.Repo
}

var _ changeprovider.Provider = (*Provider)(nil)

// New returns a provider of repo's branches.
func New(repo *gitrepo.Repo) *Provider { return &Provider{repo: repo} }

// Capabilities returns the provider's [changeprovider.Capabilities].
func (p *Provider) Capabilities() changeprovider.Capabilities {
	return changeprovider.Capabilities{Validators: validator.All{samehead.New(p.repo)}, ChecksHeads: true}
}

// These match the names that a forge or Phabricator would have taken, if the queue had one.
// A branch may have such a name too, so it is looked for first.
var (
	pullName     = regexp.MustCompile(`^#?[1-9]\d{0,8}$`)
	revisionName = regexp.MustCompile(`^D[1-9]\d{0,8}$`)
)

// Resolve implements [changeprovider.Provider]. It asks the remote once, or not
// at all if every name is pinned.
func (p *Provider) Resolve(ctx context.Context, names []string) ([]entity.Change, error) {
	changes := make([]entity.Change, len(names))
	var unpinned []string
	for i, name := range names {
		c, err := p.parse(name)
		if err != nil {
			return nil, err
		}
		if changes[i] = c; c.Head == "" {
			unpinned = append(unpinned, c.Ref)
		}
	}
	var heads map[string]entity.SHA
	if len(unpinned) > 0 {
		var err error
		if _, heads, err = p.repo.Trunk(ctx, unpinned...); err != nil {
			return nil, err
		}
	}
	for i := range changes {
		c := &changes[i]
		if c.Head == "" {
			c.Head = heads[c.Ref]
		}
		switch {
		case c.Ref == p.repo.KnownTrunkRef():
			return nil, entity.Errorf(entity.ErrInvalid, "%q is the branch that this queue lands on; push the change to a branch of its own", c.Name)
		case c.Head == "" && pullName.MatchString(names[i]):
			return nil, notABranch(names[i], "this queue takes no pull requests; name a branch, or give the queue a github, gitea or gitlab block")
		case c.Head == "" && revisionName.MatchString(names[i]):
			return nil, notABranch(names[i], "this queue takes no revisions; name a branch, or give the queue a phabricator block")
		case c.Head == "":
			return nil, entity.Errorf(entity.ErrNotFound, "branch %q is not on the remote; push it first", c.Name)
		}
		c.URI = p.formatURI(c.Ref, c.Head)
	}
	return changes, nil
}

// parse returns a change with no URI, and with a Head only if name is pinned.
func (p *Provider) parse(name string) (c entity.Change, err error) {
	branch := name
	if rest, ok := strings.CutPrefix(name, scheme); ok {
		if branch, c.Head, err = p.parseURI(rest); err != nil {
			return c, err
		}
	} else if strings.Contains(name, "://") {
		return c, notABranch(name, "this queue takes no change from that address; a pull request or a revision needs the block for its site in the queue's config")
	}
	if strings.HasPrefix(branch, "refs/") && !strings.HasPrefix(branch, gitrepo.Heads) {
		return c, entity.Errorf(entity.ErrInvalid, "%.300q is not a branch; push the change to one", branch)
	}
	if c.Ref, err = gitrepo.BranchRef(branch); err != nil {
		return c, err
	}
	c.Name = strings.TrimPrefix(c.Ref, gitrepo.Heads)
	if strings.HasPrefix(c.Ref, gitrepo.Candidates) {
		return c, entity.Errorf(entity.ErrInvalid, "branches under sq/ belong to the queue, so %q cannot be landed", c.Name)
	}
	return c, nil
}

func notABranch(name, why string) error {
	return entity.Errorf(entity.ErrInvalid, "%.300q is not a branch on the remote, and %s", name, why)
}
