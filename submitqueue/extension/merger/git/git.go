// Package git combines requests without a work tree, and pushes the result.
// docs/git.md describes the strategies and the ticket.
package git

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// A Merger writes to one git repository.
type Merger struct {
	// StandIns has each build test a commit of its own; see [Merger.Candidate].
	StandIns bool

	repo      *gitrepo.Repo
	ticketRef string
	trunk     atomic.Pointer[trunkIndex]
}

var _ merger.Merger = (*Merger)(nil)

// New returns a merger for repo.
func New(repo *gitrepo.Repo) *Merger {
	// One component, or the tickets of queues "a" and "a/b" could not both exist.
	name := strings.ReplaceAll(repo.Queue(), "/", "%2F")
	if len(name+".lock") > entity.MaxNameBytes {
		name = fmt.Sprintf("%x", sha256.Sum256([]byte(name)))
	}
	m := &Merger{repo: repo, ticketRef: "refs/sq/ticket/" + name}
	m.trunk.Store(newTrunkIndex(repo))
	return m
}

// Observe implements [merger.Merger].
func (m *Merger) Observe(ctx context.Context) (merger.Remote, error) {
	trunk, refs, err := m.repo.Trunk(ctx, m.ticketRef)
	return merger.Remote{Trunk: trunk, Ticket: refs[m.ticketRef]}, err
}

// Prefetch implements [extension.Prefetcher].
func (m *Merger) Prefetch(ctx context.Context, heads []entity.SHA) error {
	return m.repo.Fetch(ctx, heads...)
}

// Contains implements [merger.Merger].
func (m *Merger) Contains(ctx context.Context, tip, commit entity.SHA) (bool, error) {
	return m.repo.Contains(ctx, tip, commit)
}

// Land implements [merger.Merger].
func (m *Merger) Land(ctx context.Context, observed merger.Remote, commit entity.SHA) error {
	// A lease lets a push rewrite history, so git will not check this.
	if descends, err := m.repo.Contains(ctx, commit, observed.Trunk); err != nil {
		return err
	} else if !descends {
		return errs.Permanent(fmt.Errorf("commit %s does not descend from trunk's %s, and trunk is never rewritten", commit.Short(), observed.Trunk.Short()))
	}
	trunkRef, err := m.repo.TrunkRef(ctx)
	if err != nil {
		return err
	}
	ticket, err := m.newTicket(ctx, commit)
	if err != nil {
		return err
	}
	err = m.repo.Swap(ctx,
		gitrepo.Update{Ref: trunkRef, From: observed.Trunk, To: commit},
		gitrepo.Update{Ref: m.ticketRef, From: observed.Ticket, To: ticket})
	rejection, ok := errors.AsType[*gitrepo.Rejection](err)
	if !ok {
		return err
	}
	if rejection.Sent {
		// The remote may have been answering a repeat of a push that it took.
		now, err := m.Observe(ctx)
		if err != nil || now.Ticket == ticket {
			return err
		}
		if now.Trunk != observed.Trunk {
			if landed, err := m.repo.Contains(ctx, now.Trunk, commit); err != nil || landed {
				return err
			}
		}
		rejection.Stale = rejection.Stale || now != observed
	}
	if rejection.Stale {
		return merger.ErrStale
	}
	return &merger.Refusal{Words: rejection.Words, Doubtful: rejection.Doubtful}
}

// Fence implements [merger.Merger].
func (m *Merger) Fence(ctx context.Context) error {
	trunk, _, err := m.repo.Trunk(ctx)
	if err == nil {
		err = m.repo.Fetch(ctx, trunk)
	}
	if err != nil {
		return err
	}
	ticket, err := m.newTicket(ctx, trunk)
	if err != nil {
		return err
	}
	return forced(m.repo.Force(ctx, gitrepo.Update{Ref: m.ticketRef, To: ticket}))
}

// newTicket returns a value that the ticket has never had. It is a tag of one of trunk's
// commits, so that it brings the remote no commit to which a rule could object.
// It repeats the commit's message, for a hook that reads whatever a ref points at.
func (m *Merger) newTicket(ctx context.Context, id entity.SHA) (entity.SHA, error) {
	commit, err := m.repo.Read(ctx, id)
	if err != nil {
		return "", err
	}
	return m.repo.Tag(id, "ticket", tidy(commit.Message)+"\n\nTicket: "+rand.Text()+"\n")
}

// Publish implements [merger.Merger].
func (m *Merger) Publish(ctx context.Context, branch string, commit entity.SHA) error {
	ref, err := m.candidateRef(branch)
	if err != nil {
		return err
	}
	if err := m.repo.Fetch(ctx, commit); err != nil {
		return err
	}
	return forced(m.repo.Offer(ctx, gitrepo.Update{Ref: ref, To: commit}))
}

// Branches implements [merger.Merger]. The names are sorted.
func (m *Merger) Branches(ctx context.Context, prefix string) ([]string, error) {
	refs, err := m.repo.Refs(ctx, []string{gitrepo.Heads + prefix + "*"})
	var branches []string
	for ref := range refs {
		if rest, ok := strings.CutPrefix(ref, gitrepo.Heads+prefix); ok {
			branches = append(branches, prefix+rest)
		}
	}
	slices.Sort(branches)
	return branches, err
}

// Remove implements [merger.Merger]. A branch that is gone already is no error.
func (m *Merger) Remove(ctx context.Context, branches []string) error {
	var updates []gitrepo.Update
	var failures []error
	for _, branch := range slices.Compact(slices.Sorted(slices.Values(branches))) {
		if ref, err := m.candidateRef(branch); err != nil {
			failures = append(failures, err)
		} else {
			updates = append(updates, gitrepo.Update{Ref: ref})
		}
	}
	for chunk := range slices.Chunk(updates, 200) {
		err := forced(m.repo.Force(ctx, chunk...))
		if errs.IsOutage(err) {
			return err
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (m *Merger) candidateRef(branch string) (string, error) {
	ref := gitrepo.Heads + branch
	if !strings.HasPrefix(ref, gitrepo.Candidates) || ref == m.repo.KnownTrunkRef() {
		return "", errs.Permanent(entity.Errorf(entity.ErrInvalid, "branch %q is not a candidate branch under sq/", branch))
	}
	return ref, nil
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
