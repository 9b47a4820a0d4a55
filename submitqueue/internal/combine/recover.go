package combine

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// A restore loses the ledger's entries for what landed after the backup, and git does not say
// which commits those were made from. But a rebase or a squash keeps the author line, with its
// date. So the restore files each such commit of trunk in the ledger under its author line.
// When a commit with the same line is submitted, it is merged onto that commit's parent. If
// that gives the very same tree, the lost entry has been found again.

// authorKey returns what stands in the ledger for the unknown source of a commit.
func authorKey(commit gitrepo.Commit) entity.SHA {
	return entity.SHA(fmt.Sprintf("%.20x", sha256.Sum256([]byte(commit.Author))))
}

// Unrecorded returns the ledger's entries for commits of trunk whose sources are unknown.
func Unrecorded(commits []gitrepo.Commit) (entries []entity.Copy) {
	for _, commit := range commits {
		if len(commit.Parents) == 1 {
			entries = append(entries, entity.Copy{Source: authorKey(commit), Landed: commit.ID})
		}
	}
	return entries
}

// maxBlindTries is how many commits with one author line are tried in spite of their
// messages. A program may make hundreds in the same second.
const maxBlindTries = 8

// recoverCopies adds to c.ledger the lost entries of a head's commits, which come parents first.
func (c *combination) recoverCopies(ctx context.Context, commits []gitrepo.Commit) error {
	for len(commits) > 0 {
		run, landed, err := c.findLostCopy(ctx, commits)
		if err != nil {
			return err
		}
		for _, commit := range run {
			c.ledger[commit.ID] = append(c.ledger[commit.ID], entity.Copy{Source: commit.ID, Landed: landed, Added: true})
		}
		commits = commits[max(1, len(run)):]
	}
	return nil
}

// findLostCopy returns the commit of the base that was made from the first few of commits, if any.
func (c *combination) findLostCopy(ctx context.Context, commits []gitrepo.Commit) (run []gitrepo.Commit, landed entity.SHA, _ error) {
	entries := c.ledger[authorKey(commits[0])]
	for _, entry := range entries {
		if onTrunk, err := c.repo.Contains(ctx, c.recipe.Base, entry.Landed); err != nil {
			return nil, "", err
		} else if !onTrunk {
			continue
		}
		candidate, err := c.repo.Read(ctx, entry.Landed)
		if err != nil {
			return nil, "", err
		}
		if len(entries) > maxBlindTries && !strings.Contains(candidate.Message, subject(commits[0])) {
			continue
		}
		if run, err := c.runThatMade(ctx, candidate, commits); err != nil || run != nil {
			return run, candidate.ID, err
		}
	}
	return nil, "", nil
}

// runThatMade returns the first few of commits if they turn landed's parent into landed.
func (c *combination) runThatMade(ctx context.Context, landed gitrepo.Commit, commits []gitrepo.Commit) (longest []gitrepo.Commit, _ error) {
	parent, err := c.repo.Read(ctx, landed.Parents[0])
	if err != nil {
		return nil, err
	}
	tips := map[entity.SHA]bool{}
	for i, commit := range commits {
		for _, id := range commit.Parents {
			delete(tips, id)
		}
		// A run ends in a commit that has all the others. Past longestSquash, only the whole is tried.
		if tips[commit.ID] = true; len(tips) > 1 || len(commit.Parents) == 0 || i >= longestSquash && i < len(commits)-1 {
			continue
		}
		tree, err := writer{repo: c.repo}.mergeInto(ctx, parent.Tree, commits[:i+1]...)
		if err != nil && !isConflict(err) {
			return nil, err
		}
		if tree == landed.Tree {
			if longest = commits[:i+1]; i == 0 && landed.Message == commit.Message {
				break // it is a copy, and no squash
			}
		}
	}
	return longest, nil
}

// FindLanded reports whether trunk has all of a request. If so, it returns the commit of trunk
// for each of the request's commits that trunk has only as a copy. That a commit has been
// reverted since makes no difference.
func (cr *Combiner) FindLanded(ctx context.Context, trunk entity.SHA, request entity.Submission, ledger merger.Ledger) (copies map[entity.SHA]entity.SHA, landed bool, _ error) {
	copies = map[entity.SHA]entity.SHA{}
	err := cr.combine(ctx, merger.Recipe{Base: trunk, Requests: []entity.Submission{request}, Ledger: ledger}, func(c *combination) (err error) {
		for _, change := range request.Changes {
			if landed, err = c.findLanded(ctx, change.Head, copies); err != nil || !landed {
				break
			}
		}
		return err
	})
	return copies, landed, err
}

func (c *combination) findLanded(ctx context.Context, head entity.SHA, copies map[entity.SHA]entity.SHA) (bool, error) {
	commits := c.ranges[head]
	for _, commit := range commits {
		if err := c.findCopy(ctx, commit.ID, entity.Copy{}); err != nil {
			return false, err
		}
	}
	pending, err := c.pending(ctx, head)
	if err != nil {
		return false, err
	}
	equivalents, _, err := c.findEquivalents(ctx, pending)
	if err != nil {
		return false, err
	}
	var last entity.SHA
	for _, commit := range commits {
		copied := c.landedAs[commit.ID].Landed
		if i := slices.IndexFunc(equivalents, func(t equivalent) bool { return t.exact && hasCommit(t.of, commit.ID) }); i >= 0 {
			copied = equivalents[i].ID
		}
		if copied != "" {
			copies[commit.ID], last = copied, copied
		} else if len(commit.Parents) < 2 {
			return false, nil
		}
	}
	if len(commits) == 0 || copies[head] != "" {
		return true, nil
	} else if last == "" {
		return false, nil
	}
	// The head is a merge, of which a rebase makes no copy unless it adds something.
	after, err := c.repo.Read(ctx, last)
	if err != nil {
		return false, err
	}
	tree, err := writer{repo: c.repo}.mergeInto(ctx, after.Tree, commits...)
	if isConflict(err) {
		return false, nil
	}
	copies[head] = last
	return tree == after.Tree, err
}
