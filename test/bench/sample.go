package main

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/test/internal/rig"
)

// A sample is a remote, with branches that wait to land.
type sample struct {
	rig.Repo
	host     *rig.GitHost
	branches []string
}

// newSample serves a remote with the history, the site's other branches, and n changes
// that each add a file. Trunk has moved since they forked, so that none is a fast-forward.
func (s *site) newSample(ctx context.Context, name string, n int, history ...rig.Commit) (sample, error) {
	remote, err := rig.NewRemote(ctx, filepath.Join(s.dir, name+".git"))
	if err == nil && len(history) > 0 {
		err = remote.Import(ctx, history...)
	}
	if err != nil {
		return sample{}, err
	}
	fork, err := remote.Git(ctx, "rev-parse", rig.Trunk)
	if err != nil {
		return sample{}, err
	}
	m := sample{Repo: remote}
	commits := []rig.Commit{{Branch: rig.Trunk, Base: fork, Message: "Move on", Files: map[string]string{"NEWS": "None.\n"}}}
	for i := range n {
		branch := fmt.Sprint("change-", i)
		m.branches = append(m.branches, branch)
		commits = append(commits, rig.Commit{
			Branch: branch, Base: fork, Message: branch, Files: map[string]string{fmt.Sprintf("changes/%d/%s", i/100, branch): branch},
		})
	}
	for i := range s.otherBranches {
		branch := fmt.Sprint("other-", i)
		commits = append(commits, rig.Commit{Branch: branch, Base: fork, Message: branch})
	}
	if err := remote.Import(ctx, commits...); err != nil {
		return m, err
	}
	if m.host, err = remote.Serve(s.bench.delay); err != nil {
		return m, err
	}
	s.closers = append(s.closers, m.host.Close)
	_, err = remote.Git(ctx, "pack-refs", "--all") // as any git host does
	return m, err
}

// check fails unless trunk has one commit of each branch, and its file.
func (m sample) check(ctx context.Context, branches []string) error {
	for what, args := range map[string][]string{
		"commits": {"log", "--no-merges", "--format=%s", "--grep=^change-", rig.Trunk, "--"},
		"files":   {"grep", "-h", "^", rig.Trunk, "--", "changes"},
	} {
		out, err := m.Git(ctx, args...)
		if err != nil {
			return fmt.Errorf("find the changes on trunk: %w", err)
		}
		if found := strings.Fields(out); !slices.Equal(slices.Sorted(slices.Values(found)), slices.Sorted(slices.Values(branches))) {
			return fmt.Errorf("%d changes were said to have landed, but trunk's %d %s are not theirs", len(branches), len(found), what)
		}
	}
	return nil
}

// script is the least that lands the branch $1 safely. It keeps its work tree from
// one change to the next.
const script = `
git fetch --quiet origin main "$1:refs/remotes/origin/$1"
git checkout --quiet --detach origin/main
git cherry-pick "origin/$1"
sh -c true
git push --quiet origin HEAD:main
`

// runScript lands the first n changes of m, and returns how long each took.
func (s *site) runScript(ctx context.Context, m sample, n int) ([]time.Duration, error) {
	clone := filepath.Join(s.dir, "clone")
	_, err := m.Git(ctx, "clone", "--quiet", "--single-branch", "--template=",
		"-c", "user.name=Script", "-c", "user.email=script@example.com", "-c", "maintenance.auto=false", m.host.URL, clone)
	if err != nil {
		return nil, err
	}
	m.host.TakeTraffic() // the clone is not charged to the changes
	times, err := timeEach(ctx, m.branches[:n], 0, func(branch string) error {
		cmd := exec.CommandContext(ctx, "sh", "-ec", script, "script", branch)
		cmd.Dir, cmd.Env = clone, slices.Concat(rig.Env(), s.env)
		if out, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("the script: %w: %s", err, out)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return times, m.check(ctx, m.branches[:n])
}
