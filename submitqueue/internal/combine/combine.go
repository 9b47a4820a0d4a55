// Package combine applies requests to a commit of trunk, without a work tree. It makes the
// commits that are built and then landed, and pushes nothing. docs/git.md describes the
// results.
//
// For each change it works out which commits trunk already has (apply.go, equivalent.go),
// writes the others by the request's strategy (strategy.go, message.go), and checks that
// nothing which was reverted comes back unnoticed (landed.go, reverted.go).
package combine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// A Combiner makes commits in one repository's cache. It is safe for concurrent use.
type Combiner struct {
	repo  *gitrepo.Repo
	trunk atomic.Pointer[trunkIndex]
}

var _ merger.LocalCombiner = (*Combiner)(nil)

// New returns a combiner for repo.
func New(repo *gitrepo.Repo) *Combiner {
	cr := &Combiner{repo: repo}
	cr.trunk.Store(newTrunkIndex(repo))
	return cr
}

// Has implements [merger.LocalCombiner].
func (cr *Combiner) Has(commit entity.SHA) bool { return cr.repo.Has(commit) }

// Combine implements [merger.Combiner].
//
// It works through the whole recipe and asks the ledger every time. The repo
// remembers each merge, so a prefix that was combined before starts no process.
func (cr *Combiner) Combine(ctx context.Context, recipe merger.Recipe) (applied []merger.Applied, _ error) {
	err := cr.combine(ctx, recipe, func(c *combination) (err error) {
		applied, err = c.applyAll(ctx)
		return err
	})
	return applied, err
}

// combine calls work with a combination that has loaded the recipe.
func (cr *Combiner) combine(ctx context.Context, recipe merger.Recipe, work func(*combination) error) error {
	c := &combination{
		repo:     cr.repo,
		recipe:   recipe,
		ranges:   map[entity.SHA][]gitrepo.Commit{},
		ledger:   map[entity.SHA][]entity.Copy{},
		landedAs: map[entity.SHA]entity.Copy{},
		copied:   map[entity.SHA]bool{},
		addedBy:  map[entity.SHA]int64{},
	}
	if err := c.load(ctx); err != nil {
		return err
	}
	trunk := cr.trunk.Load()
	keep, err := trunk.cover(ctx, recipe.Base, c.forks())
	if err == nil {
		c.history = &history{repo: cr.repo, base: recipe.Base, trunk: trunk.index, recent: newIndex(cr.repo)}
		err = work(c)
	}
	// The cause of a failure may be a commit in the index that the cache has lost.
	if _, obstacle := errors.AsType[*merger.Obstacle](err); ctx.Err() == nil && (!keep || err != nil && !obstacle) {
		cr.trunk.CompareAndSwap(trunk, newTrunkIndex(cr.repo))
	}
	return err
}

func (c *combination) applyAll(ctx context.Context) ([]merger.Applied, error) {
	applied := make([]merger.Applied, len(c.recipe.Requests))
	for i, request := range c.recipe.Requests {
		var err error
		applied[i], err = c.apply(ctx, request)
		if obstacle, ok := errors.AsType[*merger.Obstacle](err); ok {
			obstacle.Commits = c.commitsOf(request)
			obstacle.Described = c.describe(ctx, request)
		} else if err == nil {
			applied[i].Described = c.describe(ctx, request)
		}
		if err != nil {
			return nil, err
		}
	}
	return applied, nil
}

// commitsOf returns the request's commits that are not ancestors of the base.
func (c *combination) commitsOf(request entity.Submission) []entity.SHA {
	var ids []entity.SHA
	for _, head := range request.Heads() {
		for _, commit := range c.ranges[head] {
			ids = append(ids, commit.ID)
		}
	}
	return ids
}

// A combination is the state of one call of [Combiner.Combine].
type combination struct {
	repo   *gitrepo.Repo
	recipe merger.Recipe
	// ranges maps each head to its commits that the base lacks, parents first.
	ranges map[entity.SHA][]gitrepo.Commit
	// ledger has the ledger's entries for each submitted commit, whether or not they landed.
	ledger  map[entity.SHA][]entity.Copy
	history *history

	tip gitrepo.Commit
	// landedAs has each submitted commit that tip is known to have, with the record of how
	// it got there. The record may be that of a child, which never lands without it.
	landedAs map[entity.SHA]entity.Copy
	// copied marks those of them that tip has only as copies.
	copied map[entity.SHA]bool
	// addedBy maps the first-parent commits since the base to their requests.
	addedBy map[entity.SHA]int64
}

// load gathers what the recipe needs, with one fetch and one query of the ledger.
func (c *combination) load(ctx context.Context) error {
	wanted, refs := []entity.SHA{c.recipe.Base}, map[entity.SHA]string{}
	var changes []entity.Change
	for _, request := range c.recipe.Requests {
		changes = append(changes, request.Changes...)
		for _, change := range request.Changes {
			wanted, refs[change.Head] = append(wanted, change.Head), change.Ref
		}
	}
	err := c.repo.Remake(ctx, changes)
	if err == nil {
		err = c.repo.FetchFrom(ctx, wanted, refs)
		remade := func(change entity.Change) bool { return change.Recipe != "" && isMissing(err, change.Head) }
		if slices.ContainsFunc(changes, remade) {
			return errors.New("the git cache lost a commit that had just been made in it")
		}
	}
	if err != nil {
		if missing, ok := errors.AsType[*gitrepo.MissingError](err); ok {
			return c.blame(missing.Commit, err)
		}
		if tooLarge, ok := errors.AsType[*gitrepo.TooLargeError](err); ok {
			return c.blame(tooLarge.Commit, err)
		}
		return err
	}
	var sources []entity.SHA
	for _, head := range wanted[1:] {
		commits, err := c.repo.Range(ctx, c.recipe.Base, head)
		if err != nil {
			return c.blame(head, err)
		}
		c.ranges[head] = commits
		for _, commit := range commits {
			sources = append(sources, commit.ID, authorKey(commit))
		}
	}
	if err := c.checkReverts(); err != nil {
		return err
	}
	if c.tip, err = c.repo.Read(ctx, c.recipe.Base); err != nil {
		return err
	}
	err = c.loadFromLedger(ctx, append(sources, c.forks()...))
	for _, head := range wanted[1:] {
		if err == nil {
			err = c.recoverCopies(ctx, c.ranges[head])
		}
	}
	return err
}

// loadFromLedger reads the ledger's entries for those commits that have not been looked up yet.
func (c *combination) loadFromLedger(ctx context.Context, commits []entity.SHA) error {
	var sources []entity.SHA
	for _, id := range commits {
		if _, asked := c.ledger[id]; !asked {
			sources, c.ledger[id] = append(sources, id), nil
		}
	}
	if c.recipe.Ledger == nil || len(sources) == 0 {
		return nil
	}
	copies, err := c.recipe.Ledger.CopiesOf(ctx, sources)
	slices.SortFunc(copies, func(a, b entity.Copy) int { return cmp.Compare(a.Landed, b.Landed) })
	for _, cp := range copies {
		c.ledger[cp.Source] = append(c.ledger[cp.Source], cp)
	}
	return err
}

// forksOf returns the newest commits of a head that the base has too.
func (c *combination) forksOf(head entity.SHA) []entity.SHA {
	if len(c.ranges[head]) == 0 {
		return []entity.SHA{head}
	}
	return forkPoints(c.ranges[head])
}

// forks returns the forks of all of the recipe's heads.
func (c *combination) forks() (forks []entity.SHA) {
	for head := range c.ranges {
		forks = append(forks, c.forksOf(head)...)
	}
	return forks
}

// checkReverts cancels a revert of commits that a force push has since removed from trunk.
// The revert descends from those commits, so landing it would bring them all back.
func (c *combination) checkReverts() error {
	for _, request := range c.recipe.Requests {
		for _, change := range request.Changes {
			if change.IsRevert() && len(c.ranges[change.Head]) > 1 {
				return obstacle(request, entity.Cancelled, "what it reverts is no longer on trunk")
			}
		}
	}
	return nil
}

// blame turns err into an obstacle for the first request that has head, if head is missing,
// unrelated to trunk or too large. It returns any other error as it is.
func (c *combination) blame(head entity.SHA, err error) error {
	status := entity.Rejected
	if isMissing(err, head) {
		status = entity.Cancelled
	} else if !errors.Is(err, gitrepo.ErrUnrelated) && !errors.Is(err, entity.ErrLimit) {
		return err
	}
	for _, request := range c.recipe.Requests {
		if i := slices.Index(request.Heads(), head); i >= 0 {
			return obstacle(request, status, fmt.Sprintf("%q cannot be landed: %v", request.Changes[i].Name, err))
		}
	}
	return err
}

func isMissing(err error, commit entity.SHA) bool {
	missing, ok := errors.AsType[*gitrepo.MissingError](err)
	return ok && missing.Commit == commit
}

func obstacle(request entity.Submission, status entity.Status, reason string) error {
	return &merger.Obstacle{Fault: entity.Fault{Request: request.ID.Number, Status: status, Reason: reason}}
}
