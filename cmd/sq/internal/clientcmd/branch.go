package clientcmd

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

const branchPrefix = "refs/heads/"

// reviewName matches a name that a queue may take for a pull request or a revision.
var reviewName = regexp.MustCompile(`^[#D]?\d+$`)

// localHeads returns the commit of each name that is a branch of the clone at hand.
// Outside a clone there are none.
func localHeads(ctx context.Context, names []string) map[string]string {
	listing, _ := git(ctx, "for-each-ref", "--format=%(objectname) %(refname)", branchPrefix)
	heads := map[string]string{}
	for line := range strings.Lines(listing) {
		head, ref, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		for _, name := range []string{ref, strings.TrimPrefix(ref, branchPrefix)} {
			if slices.Contains(names, name) {
				heads[name] = head
			}
		}
	}
	return heads
}

// currentBranch returns the remote's name for the branch that is checked out, and
// the commit that the user has there.
func currentBranch(ctx context.Context) (name, head string, _ error) {
	ref, err := git(ctx, "symbolic-ref", "--quiet", "HEAD")
	if failure, ok := errors.AsType[*exec.ExitError](err); ok && failure.ExitCode() == 1 {
		return "", "", errors.New("HEAD is detached; check out a branch, or name one: sq land BRANCH")
	} else if err != nil {
		return "", "", errors.New("no change was named, and git finds no repository here; try: sq land BRANCH")
	}
	name = strings.TrimPrefix(ref, branchPrefix)
	facts, err := git(ctx, "for-each-ref", "--format=%(objectname)%00%(upstream:remotename)%00%(upstream)%00%(upstream:remoteref)", ref)
	fields := strings.Split(facts, "\x00")
	if err != nil || len(fields) != 4 {
		return "", "", fmt.Errorf("branch %q has no commits yet", name)
	}
	head, remote, upstream, upstreamName := fields[0], fields[1], fields[2], strings.TrimPrefix(fields[3], branchPrefix)
	if remote == "" || remote == "." {
		remote, upstream = "origin", ""
	}
	if upstream != "" && resolve(ctx, upstream) == head {
		return unambiguous(upstreamName), head, nil
	}

	// A branch that was started from origin/main has that for its upstream, even
	// once it has been pushed under its own name.
	namesake := "refs/remotes/" + remote + "/" + name
	switch pushed := resolve(ctx, namesake); {
	case pushed == head, pushed == "" && upstream == "":
		// The server compares the commit with what the remote has now.
		return unambiguous(name), head, nil
	case pushed != "":
		upstream = namesake
	}
	cure := "push it first"
	if _, err := git(ctx, "merge-base", "--is-ancestor", head, upstream); err == nil {
		cure = "it is behind, so pull first"
	}
	return "", "", fmt.Errorf("branch %q differs from %s; %s", name, strings.TrimPrefix(upstream, "refs/remotes/"), cure)
}

// unambiguous spells out a branch's name if it could be taken for a pull request's number.
func unambiguous(branch string) string {
	if reviewName.MatchString(branch) {
		return branchPrefix + branch
	}
	return branch
}

// resolve returns the commit of ref, or "" if there is no such ref.
func resolve(ctx context.Context, ref string) string {
	commit, _ := git(ctx, "rev-parse", "--verify", "--quiet", ref)
	return commit
}

func git(ctx context.Context, args ...string) (string, error) {
	out, err := exec.CommandContext(ctx, "git", args...).Output()
	return strings.TrimSuffix(string(out), "\n"), err
}
