package gitrepo

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

const (
	// Heads starts the full name of every branch.
	Heads = "refs/heads/"
	// Candidates starts the full name of every branch that a queue owns.
	Candidates = Heads + "sq/"
)

// The rules of git check-ref-format.
var badRef = regexp.MustCompile(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|/\.|\.lock(/|$)|[/.]$`)

func validRef(ref string) bool {
	return strings.HasPrefix(ref, "refs/") && utf8.ValidString(ref) && !badRef.MatchString(ref)
}

// BranchRef returns the full name of a branch, given either of its names.
func BranchRef(name string) (string, error) {
	branch := strings.TrimPrefix(name, Heads)
	if err := entity.CheckLength("the branch name", branch); err != nil {
		return "", err
	}
	if !validRef(Heads + branch) {
		return "", entity.Errorf(entity.ErrInvalid, "%q is not a valid branch name", name)
	}
	return Heads + branch, nil
}

// Refs asks the remote for the refs that match patterns, which are full names
// that may end in "*", or are "HEAD". The answer is keyed by full name, and may hold others too.
// It must not be changed.
func (r *Repo) Refs(ctx context.Context, patterns []string) (map[string]entity.SHA, error) {
	if len(patterns) == 0 {
		return map[string]entity.SHA{}, nil
	}
	refs, err := r.listings.Do(ctx, patterns)
	if err != nil && ctx.Err() != nil {
		return nil, r.outage(context.Cause(ctx))
	}
	return refs, err
}

// list asks the remote for refs, in the cheapest way that it supports.
func (r *Repo) list(ctx context.Context, patterns []string) (map[string]entity.SHA, error) {
	refs, err := r.lsRefs(ctx, patterns)
	if errors.Is(err, errNoLsRefs) {
		return r.lsRemote(ctx, patterns)
	}
	return refs, err
}

// lsRemote works with any remote, but downloads all of its branches, or all of its refs.
func (r *Repo) lsRemote(ctx context.Context, patterns []string) (map[string]entity.SHA, error) {
	refs := map[string]entity.SHA{}
	args, withTags := []string{"ls-remote", "--refs"}, slices.Contains(patterns, allTags)
	if withTags || slices.Contains(patterns, head) {
		args = []string{"ls-remote", "--symref"}
	}
	if !slices.ContainsFunc(patterns, func(p string) bool { return !strings.HasPrefix(p, Heads) && p != allTags }) {
		if args = append(args, "--heads"); withTags {
			args = append(args, "--tags")
		}
	}
	args = append(args, "--end-of-options", remoteName)
	// Git applies patterns only once it has the whole list, so leaving out more
	// than a command line can hold costs the remote nothing.
	if len(patterns) <= entity.MaxChanges {
		args = append(args, patterns...)
	}
	out, err := r.network(ctx, command{args: args})
	if err != nil {
		return nil, err
	}
	var headTarget string
	for line := range strings.Lines(out) {
		id, ref, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if target, symbolic := strings.CutPrefix(id, "ref: "); symbolic {
			if ref == head {
				headTarget = target
			}
			continue
		}
		if ref == head {
			ref = headKey + headTarget
		}
		if len(id) == 64 {
			return nil, errs.Permanent(errors.New("the remote is a SHA-256 repository; only SHA-1 repositories are supported"))
		}
		refs[ref] = entity.SHA(id)
	}
	return refs, nil
}
