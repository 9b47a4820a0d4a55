package phabricator

import (
	"regexp"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// onto returns the remote branch that the author's own branch tracked, directly or through
// other local branches. That is often the branch to land on, but after git push -u it is
// only a copy of the author's.
func (d diffFields) onto() string { return strings.TrimPrefix(d.ref("onto").Name, gitrepo.Heads) }

// isWorkBranch reports whether a remote branch is only somebody's work, which nothing lands on.
// If the repository names its permanent refs, that is every other branch. If it does not, only a
// copy of the local branch that one of the diffs was made on can be told, as "fix" and "ada/fix"
// are of "fix". In a stack, that may be a lower diff.
func (s snapshot) isWorkBranch(name string) bool {
	if permanent := s.repository.Fields.RefRules.Permanent; len(permanent) > 0 {
		return !slices.ContainsFunc(permanent, func(rule string) bool { return matchesRule(rule, name) })
	}
	for _, d := range s.diffs {
		if local := d.Fields.ref("branch").Name; local != "" && strings.HasSuffix("/"+name, "/"+local) {
			return true
		}
	}
	return false
}

// patternRule is PHP's form of a pattern: between two delimiters, and before any flags.
var patternRule = regexp.MustCompile(`^regexp\(\W(.*)\W([a-zA-Z]*)\)$`)

// matchesRule takes a pattern that it cannot read as matching, so that the revision does not land.
func matchesRule(rule, branch string) bool {
	parts := patternRule.FindStringSubmatch(rule)
	if parts == nil {
		return rule == branch
	}
	matches, err := regexp.MatchString("(?"+parts[2]+":"+parts[1]+")", branch)
	return matches || err != nil
}
