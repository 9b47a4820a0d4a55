package phabricator

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// A Provider resolves D123, the URL of a revision and phab:// URIs.
type Provider struct {
	site   *Site
	repo   *gitrepo.Repo
	others changeprovider.Provider
}

var _ changeprovider.Provider = (*Provider)(nil)

// Provider returns a provider that leaves every other name to others.
func (s *Site) Provider(repo *gitrepo.Repo, others changeprovider.Provider) *Provider {
	return &Provider{site: s, repo: repo, others: others}
}

// Capabilities returns those of the other provider, with the [Validator] of revisions added.
func (p *Provider) Capabilities() changeprovider.Capabilities {
	c := changeprovider.CapabilitiesOf(p.others)
	c.Validators = append(validator.All{p.site.Validator(p.repo)}, c.Validators...)
	return c
}

// Resolve implements [changeprovider.Provider].
func (p *Provider) Resolve(ctx context.Context, names []string) ([]entity.Change, error) {
	pins := make([]pin, len(names))
	var otherNames []string
	for i, name := range names {
		var err error
		if pins[i], err = p.site.parse(name); err != nil {
			return nil, err
		}
		if pins[i] == (pin{}) {
			otherNames = append(otherNames, name)
		}
	}
	others, err := p.others.Resolve(ctx, otherNames)
	if err != nil || len(otherNames) == len(names) {
		return others, err
	}
	trunk, err := p.fetchTrunk(ctx)
	if err != nil {
		return nil, err
	}
	changes, below := make([]entity.Change, len(names)), trunk
	for i, pinned := range pins {
		if pinned == (pin{}) {
			changes[i], others = others[0], others[1:]
		} else if changes[i], err = p.resolve(ctx, pinned, trunk, below); err != nil {
			return nil, fmt.Errorf("%s: %w", pinned.name(), err)
		}
		below = changes[i].Head
	}
	return changes, nil
}

// fetchTrunk lets its fetch outlive ctx. The first may take longer than any
// caller waits, and would then never be finished.
func (p *Provider) fetchTrunk(ctx context.Context) (entity.SHA, error) {
	trunk, _, err := p.repo.Trunk(ctx)
	if err != nil {
		return "", err
	}
	fetched := make(chan error, 1)
	go func() { fetched <- p.repo.Fetch(context.WithoutCancel(ctx), trunk) }()
	select {
	case err := <-fetched:
		return trunk, err
	case <-ctx.Done():
		return "", errs.Outage(context.Cause(ctx))
	}
}

// resolve makes a commit from a diff.
func (p *Provider) resolve(ctx context.Context, pinned pin, trunk, below entity.SHA) (entity.Change, error) {
	revision, diff, err := p.site.find(ctx, pinned)
	if err != nil {
		return entity.Change{}, err
	}
	pinned.diff = diff.ID
	parent, err := p.parent(ctx, entity.SHA(diff.Fields.ref("base").Identifier), trunk, below)
	if err != nil {
		return entity.Change{}, err
	}
	tree, err := p.site.tree(ctx, p.repo, diff.ID, parent)
	if err != nil {
		return entity.Change{}, err
	}
	author, err := p.site.author(ctx, revision, diff)
	if err != nil {
		return entity.Change{}, err
	}
	message, err := p.site.message(ctx, revision.ID)
	if err != nil {
		return entity.Change{}, err
	}
	at := time.Unix(diff.Fields.DateCreated, 0)
	commit, err := p.repo.Write(gitrepo.Commit{Tree: tree, Parents: []entity.SHA{parent}, Author: gitrepo.Stamp(author, at), Message: message}, at)
	if err != nil {
		return entity.Change{}, err
	}
	recipe, err := p.repo.Git(ctx, "", "cat-file", "commit", string(commit.ID))
	return entity.Change{URI: p.site.uri(pinned), Name: pinned.name(), Ref: pinned.name(), Head: commit.ID, Recipe: recipe}, err
}

// parent returns the diff's own base only if that is on trunk. Any other would
// bring along commits that are no part of the diff.
func (p *Provider) parent(ctx context.Context, base, trunk, below entity.SHA) (entity.SHA, error) {
	if gitrepo.CheckSHA(base) == nil {
		if landed, err := p.repo.Contains(ctx, trunk, base); err != nil || landed {
			return base, err
		}
	}
	return below, p.repo.Fetch(ctx, below)
}

// find returns a revision of the queue's repository, and the diff that is meant.
func (s *Site) find(ctx context.Context, p pin) (revision object[revisionFields], diff object[diffFields], err error) {
	repository, err := s.repository(ctx)
	if err != nil {
		return revision, diff, err
	}
	found, err := search[revisionFields](ctx, s, revisions, "ids", []int64{p.revision})
	if err != nil || len(found) == 0 {
		return revision, diff, cmp.Or(err, entity.Errorf(entity.ErrNotFound, "there is no such revision, or the queue's token may not see it"))
	}
	if revision = found[0]; revision.Fields.RepositoryPHID != repository.PHID {
		return revision, diff, entity.Errorf(entity.ErrInvalid, "it does not belong to the repository %s; set that on the revision if it should", s.config.Repository)
	}
	constraint, key := "phids", revision.Fields.DiffPHID
	if p.diff != 0 {
		constraint, key = "ids", fmt.Sprint(p.diff)
	}
	versions, err := search[diffFields](ctx, s, diffs, constraint, []string{key}, "commits")
	if err != nil || len(versions) == 0 || versions[0].Fields.RevisionPHID != revision.PHID {
		return revision, diff, cmp.Or(err, entity.Errorf(entity.ErrNotFound, "it has no diff %s", key))
	}
	return revision, versions[0], nil
}

// author returns the author of the commits that arc made the diff from, or else
// that of the revision, whose address Conduit does not tell.
func (s *Site) author(ctx context.Context, revision object[revisionFields], diff object[diffFields]) (string, error) {
	var attached struct {
		Commits struct {
			Commits []struct {
				Author struct{ Name, Email string }
			}
		}
	}
	if err := json.Unmarshal(diff.Attachments, &attached); err != nil {
		return "", fmt.Errorf("read the commits of diff %d: %w", diff.ID, err)
	}
	for _, c := range attached.Commits.Commits {
		if c.Author.Email != "" {
			return identity(c.Author.Name, c.Author.Email), nil
		}
	}
	users, err := search[struct{ Username, RealName string }](ctx, s, "user", "phids", []string{revision.Fields.AuthorPHID})
	if err != nil || len(users) == 0 {
		return "", cmp.Or(err, entity.Errorf(entity.ErrNotFound, "its diff names no author, and the queue's token may not see the revision's"))
	}
	user := users[0].Fields
	return identity(user.RealName, user.Username+"@"+s.url.Hostname()), nil
}

// identity drops what would let a user's text out of its place in a commit.
func identity(name, email string) string {
	plain := func(text string) string {
		return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r <= ' ' || r == '<' || r == '>' }), " ")
	}
	return fmt.Sprintf("%s <%s>", cmp.Or(plain(name), plain(email), "Unknown"), plain(email))
}

// message returns what arc land would write. Its "Differential Revision" line has
// Phabricator close the revision once the commit is on trunk.
func (s *Site) message(ctx context.Context, revision int64) (message string, err error) {
	if err := s.call(ctx, "differential.getcommitmessage", url.Values{"revision_id": {fmt.Sprint(revision)}}, &message); err != nil {
		return "", err
	}
	if len(message) > entity.MaxMessageBytes {
		return "", entity.Errorf(entity.ErrLimit, "its commit message is past the limit of %d KiB; shorten its summary", entity.MaxMessageBytes>>10)
	}
	return strings.TrimSpace(strings.ReplaceAll(message, "\x00", "")) + "\n", nil
}
