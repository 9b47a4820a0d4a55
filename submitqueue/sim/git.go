package sim

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// A History says how to turn a repository's history into a trace. Git knows when
// changes came and what they touched. It does not know how long they built or
// which were rejected, so those are drawn at random.
type History struct {
	Repo string
	// Commits is how many of the latest commits of the first-parent history to take.
	Commits int
	// Depth is how many directories of a file's path name its target. With 0, and
	// for a file at the top, the target is the whole repository.
	Depth int
	// BuildTime is the median duration, and Broken the share of broken changes.
	BuildTime time.Duration
	Broken    float64
}

// Trace reads the history. A seed always gives the same trace.
func (h History) Trace(ctx context.Context, seed uint64) (Trace, error) {
	switch {
	case h.Commits < 1 || h.Depth < 0:
		return nil, errors.New("commits must be at least 1, and depth at least 0")
	case h.BuildTime < time.Second || h.BuildTime > 24*time.Hour:
		return nil, fmt.Errorf("the build time must be from 1s to 24h, not %s", h.BuildTime)
	case !(h.Broken >= 0 && h.Broken <= 1):
		return nil, fmt.Errorf("broken must be a share from 0 to 1, not %v", h.Broken)
	}
	// No path starts with a slash, so that marks a commit.
	git := exec.CommandContext(ctx, "git", "-C", h.Repo, "log", "-z", "--first-parent", "--diff-merges=first-parent",
		"--root", "--name-only", "--no-renames", "--no-relative", "--no-show-signature", "--format=/%h %ct",
		"--max-count", strconv.Itoa(h.Commits), "HEAD", "--")
	var stderr bytes.Buffer
	git.Stderr = &stderr
	log, err := git.Output()
	if err != nil {
		why, _, _ := strings.Cut(stderr.String(), "\n")
		return nil, fmt.Errorf("cannot read the history of %s: %s", h.Repo, cmp.Or(why, err.Error()))
	}
	return h.parse(string(log), rand.New(rand.NewPCG(seed, 1)))
}

func (h History) parse(log string, rng *rand.Rand) (Trace, error) {
	const spread = 0.15
	var trace Trace
	for field := range strings.SplitSeq(log, "\x00") {
		if header, isCommit := strings.CutPrefix(field, "/"); isCommit {
			c := invent(rng, h.BuildTime.Seconds(), spread, h.Broken)
			if _, err := fmt.Sscan(header, &c.ID, &c.At); err != nil {
				return nil, fmt.Errorf("cannot read commit %q: %w", header, err)
			}
			trace = append(trace, c)
		} else if path := strings.TrimPrefix(field, "\n"); path != "" && len(trace) > 0 {
			c := &trace[len(trace)-1]
			c.Targets = append(c.Targets, h.target(path))
		}
	}
	slices.Reverse(trace)
	slices.SortStableFunc(trace, func(a, b Change) int { return cmp.Compare(a.At, b.At) })
	for i := range slices.Backward(trace) {
		c := &trace[i]
		c.At = min(c.At-trace[0].At, latest)
		if c.Targets = planner.NewTargets(c.Targets...); len(c.Targets) == 0 {
			c.Targets = planner.Targets{planner.Everything}
		}
	}
	return trace, nil
}

func (h History) target(path string) planner.Target {
	parts := strings.Split(path, "/")
	return cmp.Or(planner.Target(strings.Join(parts[:min(h.Depth, len(parts)-1)], "/")), planner.Everything)
}
