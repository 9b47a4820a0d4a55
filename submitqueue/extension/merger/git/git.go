// Package git is the merger for a git remote. It lands by a fenced push.
// docs/git.md describes the strategies and the ticket.
package git

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/internal/combine"
)

// A Merger writes to one git repository.
type Merger struct {
	// StandIns has each build test a commit of its own; see [Merger.Candidate].
	StandIns bool

	repo      *gitrepo.Repo
	ticketRef string
	combiner  *combine.Combiner
}

var _ merger.Merger = (*Merger)(nil)

// New returns a merger for repo.
func New(repo *gitrepo.Repo) *Merger {
	// The name must have no slash, or the tickets of queues "a" and "a/b" could not both exist.
	name := strings.ReplaceAll(repo.Queue(), "/", "%2F")
	if len(name+".lock") > entity.MaxNameBytes {
		name = fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	}
	return &Merger{repo: repo, ticketRef: "refs/sq/ticket/" + name, combiner: combine.New(repo)}
}

// Combine implements [merger.Combiner].
func (m *Merger) Combine(ctx context.Context, recipe merger.Recipe) ([]merger.Applied, error) {
	return m.combiner.Combine(ctx, recipe)
}

// Prefetch implements [extension.Prefetcher].
func (m *Merger) Prefetch(ctx context.Context, heads []entity.SHA) error {
	return m.repo.Fetch(ctx, heads...)
}

// forced says what the error of a forced push means to runway.
func forced(err error) error {
	switch rejection, ok := errors.AsType[*gitrepo.Rejection](err); {
	case !ok:
		return err
	case rejection.Stale:
		// Even a forced push loses to one that overtakes it; the next will not.
		return errs.Outage(err)
	default:
		return &merger.Refusal{Words: rejection.Words, Doubtful: rejection.Doubtful}
	}
}
