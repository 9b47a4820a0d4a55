package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// ErrUnrelated says that two commits have no ancestor in common.
var ErrUnrelated = errors.New("it shares no history with trunk")

// Contains reports whether commit is tip or an ancestor of it. Only tip is
// fetched: a commit that does not come with it is no ancestor.
func (r *Repo) Contains(ctx context.Context, tip, commit entity.SHA) (bool, error) {
	return WithEnoughHistory(ctx, r, func() (bool, bool, error) {
		found, err := r.reaches(ctx, tip, commit)
		return found, found, err
	})
}

func (r *Repo) reaches(ctx context.Context, tip, commit entity.SHA) (bool, error) {
	if err := CheckSHA(commit); err != nil {
		return false, err
	}
	if err := r.Fetch(ctx, tip); err != nil {
		return false, err
	}
	m, err := r.cache()
	if err != nil {
		return false, err
	}
	// Where history was cut, a commit names a parent that the cache lacks.
	if c, _ := m.commits.Peek(tip); commit == tip || r.depth == 0 && slices.Contains(c.Parents, commit) {
		return true, nil
	}
	return memoize(m.contains, pair{tip, commit}, func() (bool, error) {
		_, err := r.readIn(ctx, m, tip, commit)
		switch missing, ok := errors.AsType[*MissingError](err); {
		case ok && missing.Commit == commit:
			return false, nil
		case errors.Is(err, uncachedError(commit)):
			// Its absence proves nothing unless all of tip's history is here.
			history, err := r.Git(ctx, "", "rev-list", "--end-of-options", string(tip))
			return strings.Contains(history, string(commit)), err
		case err != nil:
			return false, err
		}
		if contained, known := m.forkIndex.contains(tip, commit, r.parentsIn(ctx, m)); known {
			return contained, nil
		}
		_, err = r.Git(ctx, "", "merge-base", "--is-ancestor", "--end-of-options", string(commit), string(tip))
		if isFalse(err) {
			return false, nil
		}
		return err == nil, err
	})
}

// Range returns the commits of head that base does not contain, parents first.
// Both must have been fetched. More than [entity.MaxCommits] are an
// [entity.ErrLimit].
func (r *Repo) Range(ctx context.Context, base, head entity.SHA) ([]Commit, error) {
	m, err := r.cache()
	if err != nil {
		return nil, err
	}
	if _, err := r.readIn(ctx, m, base, head); err != nil {
		return nil, err
	}
	list := func(from, tip entity.SHA) ([][]entity.SHA, error) { return r.Gained(ctx, from, tip) }
	if err := m.forkIndex.follow(base, list); err != nil {
		return nil, err
	}
	if ids, known := m.forkIndex.ownCommits(base, head, r.parentsIn(ctx, m)); known {
		return r.readIn(ctx, m, ids...)
	}
	// Asked for base..head, rev-list trusts commit dates and may list what base
	// contains. The queue's dates are those of submission, which are out of order.
	forks, err := memoize(m.forks, pair{base, head}, func() ([]entity.SHA, error) {
		out, err := r.Git(ctx, "", "merge-base", "--all", "--end-of-options", string(base), string(head))
		if isFalse(err) {
			return nil, ErrUnrelated
		}
		return IDs(out), err
	})
	if err == nil {
		err = m.forkIndex.addFork(base, forks[0], list)
	}
	if err != nil || forks[0] == head {
		return nil, err
	}
	revisions := string(head) + "\n^" + strings.Join(idStrings(forks), "\n^") + "\n"
	ids, err := memoize(m.ranges, revisions, func() ([]entity.SHA, error) {
		out, err := r.Git(ctx, revisions, "rev-list", "--topo-order", "--reverse", fmt.Sprint("--max-count=", entity.MaxCommits+1), "--stdin")
		return IDs(out), err
	})
	if err != nil {
		return nil, err
	}
	if len(ids) > entity.MaxCommits {
		return nil, entity.Errorf(entity.ErrLimit, "it has more than %d commits that are not on trunk", entity.MaxCommits)
	}
	// Whoever applies the commits will read the forks next.
	commits, err := r.readIn(ctx, m, slices.Concat(forks, ids)...)
	if err != nil {
		return nil, err
	}
	return commits[len(forks):], nil
}

// Gained returns a row for each commit that tip has and from lacks, parents first. A row is
// the commit and then its parents. If commit dates are out of order, it may also list some
// commits that from has. Both must have been fetched, and the rows must not be changed.
func (r *Repo) Gained(ctx context.Context, from, tip entity.SHA) ([][]entity.SHA, error) {
	m, err := r.cache()
	if err != nil || from == tip {
		return nil, err
	}
	return memoize(m.gains, pair{from, tip}, func() (rows [][]entity.SHA, _ error) {
		out, err := r.Git(ctx, "", "rev-list", "--parents", "--topo-order", "--reverse", "--end-of-options", string(tip), "^"+string(from))
		for line := range strings.Lines(out) {
			rows = append(rows, IDs(line))
		}
		return rows, err
	})
}

// parentsIn returns a function that gives a commit's parents, or none if it cannot be read.
func (r *Repo) parentsIn(ctx context.Context, m *memo) func(entity.SHA) []entity.SHA {
	return func(id entity.SHA) []entity.SHA {
		commits, err := r.readIn(ctx, m, id)
		if err != nil {
			return nil // git is asked next, and reports the error
		}
		return commits[0].Parents
	}
}

// Paths splits the output of a command that was given -z.
func Paths(out string) []string {
	return strings.FieldsFunc(out, func(c rune) bool { return c == 0 })
}
