package git

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/internal/tickets"
)

// Observe implements [merger.Lander].
func (m *Merger) Observe(ctx context.Context) (merger.Remote, error) {
	trunk, refs, err := m.repo.Trunk(ctx, m.ticketRef)
	return merger.Remote{Trunk: trunk, Ticket: refs[m.ticketRef]}, err
}

// Contains implements [merger.Lander].
func (m *Merger) Contains(ctx context.Context, tip, commit entity.SHA) (bool, error) {
	return m.repo.Contains(ctx, tip, commit)
}

// Land implements [merger.Lander].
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

// Fence implements [merger.Lander].
func (m *Merger) Fence(ctx context.Context) error {
	ticket, err := m.ticketOnTrunk(ctx)
	if err != nil {
		return err
	}
	return forced(m.repo.Force(ctx, gitrepo.Update{Ref: m.ticketRef, To: ticket}))
}

// ticketOnTrunk returns a new ticket for a push that does not move trunk.
func (m *Merger) ticketOnTrunk(ctx context.Context) (entity.SHA, error) {
	trunk, _, err := m.repo.Trunk(ctx)
	if err == nil {
		err = m.repo.Fetch(ctx, trunk)
	}
	if err != nil {
		return "", err
	}
	return m.newTicket(ctx, trunk)
}

// newTicket returns a value that the ticket has never had. It is a tag of one of trunk's
// commits, so that it brings the remote no commit to which a rule could object.
// It repeats the commit's message, for a hook that reads whatever a ref points at.
func (m *Merger) newTicket(ctx context.Context, id entity.SHA) (entity.SHA, error) {
	commit, err := m.repo.Read(ctx, id)
	if err != nil {
		return "", err
	}
	return tickets.Issue(ctx, func(ending string) (entity.SHA, error) {
		return m.repo.Tag(id, "ticket", strings.TrimSpace(strings.ReplaceAll(commit.Message, "\x00", ""))+ending)
	})
}

// ReadTicket implements [merger.TicketReader].
func (m *Merger) ReadTicket(ctx context.Context, id entity.SHA) (merger.Ticket, error) {
	if message, isTag, err := m.repo.ReadTag(ctx, id); err != nil || isTag {
		return merger.Ticket{Highest: tickets.Highest(message)}, err
	}
	commit, err := m.repo.Read(ctx, id)
	return merger.Ticket{Date: time.Unix(commit.Date, 0)}, err
}
