package promises

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// A move is one change of trunk's value.
type move struct {
	from, to entity.SHA
	// pushed tells the queue's moves from the driver's.
	pushed bool
}

type commit struct {
	id, tree entity.SHA
	parents  []entity.SHA
	// author includes the date.
	author, message string
	effect          effect
}

func (c *commit) subject() string {
	subject, _, _ := strings.Cut(c.message, "\n")
	return subject
}

// history is what git has to say.
type history struct {
	moves []move
	// tips has each value that trunk has had, by [Moment].
	tips    []entity.SHA
	commits map[entity.SHA]*commit
	// trunk holds the commits that trunk has now.
	trunk map[entity.SHA]bool
	// byLine lists the commits on trunk, merges aside, by each line of their messages.
	byLine map[string][]*commit
}

// carriers returns the commits on trunk that are a submitted one, a copy of it, or a
// squash with it.
func (h *history) carriers(submitted entity.SHA) []*commit {
	return h.byLine[h.commits[submitted].subject()]
}

// reach adds tip and its ancestors to seen, and returns those that were not in it.
func (h *history) reach(tip entity.SHA, seen map[entity.SHA]bool) []*commit {
	var found []*commit
	for next := []entity.SHA{tip}; len(next) > 0; next = next[1:] {
		if c := h.commits[next[0]]; c != nil && !seen[c.id] {
			seen[c.id] = true
			found, next = append(found, c), append(next, c.parents...)
		}
	}
	return found
}

// descends reports whether ancestor is tip or comes before it.
func (h *history) descends(tip, ancestor entity.SHA) bool {
	// The walk stops at ancestor, so it is short unless the answer is no.
	between := h.reach(tip, map[entity.SHA]bool{ancestor: true})
	return tip == ancestor || slices.ContainsFunc(between, func(c *commit) bool { return slices.Contains(c.parents, ancestor) })
}

func (w *Witness) reflog() string {
	return filepath.Join(w.config.Remote, "logs", "refs", "heads", w.config.Trunk)
}

// A Moment is a point in trunk's history: how often it has moved since the watch began.
type Moment int

// Now returns the present moment.
func (w *Witness) Now() (Moment, error) {
	text, err := os.ReadFile(w.reflog())
	return Moment(bytes.Count(text, []byte("\n"))), err
}

func (w *Witness) readMoves() ([]move, error) {
	text, err := os.ReadFile(w.reflog())
	if err != nil {
		return nil, err
	}
	var moves []move
	for line := range strings.Lines(string(text)) {
		m := move{pushed: strings.HasSuffix(line, "\tpush\n")}
		if _, err := fmt.Sscan(line, &m.from, &m.to); err != nil {
			return nil, fmt.Errorf("the reflog's line %q: %w", line, err)
		}
		moves = append(moves, m)
	}
	return moves, nil
}

func (w *Witness) readHistory(ctx context.Context, submissions map[string]Submission) (*history, error) {
	moves, err := w.readMoves()
	if err != nil {
		return nil, err
	}
	head, err := w.head(ctx)
	if err != nil {
		return nil, err
	}
	tips := []entity.SHA{w.start}
	for _, m := range moves {
		tips = append(tips, m.to)
	}
	if last := tips[len(tips)-1]; last != head {
		return nil, fmt.Errorf("trunk is at %s, but its reflog ends at %s", head.Short(), last.Short())
	}
	wanted := slices.Clone(tips)
	for _, s := range submissions {
		wanted = slices.Concat(wanted, s.Commits, s.Rivals, s.Reverts)
	}
	var input strings.Builder
	for _, tip := range wanted {
		// A deleted trunk has an id of zeros.
		if strings.Trim(string(tip), "0") != "" {
			fmt.Fprintln(&input, tip)
		}
	}
	args := []string{"log", "--stdin", "--date=raw", "--format=%x00%H %T %P%n%an <%ae> %ad%n%B%x00"}
	if len(submissions) > 0 {
		args = append(args, "--patch", "--unified=0", "--no-renames", "--diff-merges=first-parent")
	}
	out, err := w.git(ctx, input.String(), args...)
	if err != nil {
		return nil, err
	}

	h := &history{moves: moves, tips: tips, commits: map[entity.SHA]*commit{}, trunk: map[entity.SHA]bool{}, byLine: map[string][]*commit{}}
	for record := range slices.Chunk(strings.Split(out, "\x00")[1:], 2) {
		c := parseCommit(record[0], record[1])
		h.commits[c.id] = c
	}
	for _, c := range h.reach(head, h.trunk) {
		if len(c.parents) < 2 {
			for line := range strings.SplitSeq(c.message, "\n") {
				h.byLine[line] = append(h.byLine[line], c)
			}
		}
	}
	return h, nil
}

func parseCommit(header, patch string) *commit {
	lines := strings.SplitN(header, "\n", 3)
	var ids []entity.SHA
	for id := range strings.FieldsSeq(lines[0]) {
		ids = append(ids, entity.SHA(id))
	}
	c := &commit{id: ids[0], tree: ids[1], parents: ids[2:], author: lines[1], message: strings.TrimSpace(lines[2]), effect: effect{}}
	file, inHunk := "", false
	for line := range strings.Lines(patch) {
		switch {
		case strings.HasPrefix(line, "diff --git "):
			file, inHunk = line, false
		case strings.HasPrefix(line, "@@"):
			inHunk = true
		case inHunk && line[0] == '+':
			c.effect.add(fileLine{file, line[1:]}, 1)
		case inHunk && line[0] == '-':
			c.effect.add(fileLine{file, line[1:]}, -1)
		}
	}
	return c
}

func (w *Witness) head(ctx context.Context) (entity.SHA, error) {
	out, err := w.git(ctx, "", "rev-parse", "--verify", "refs/heads/"+w.config.Trunk)
	return entity.SHA(strings.TrimSpace(out)), err
}

func (w *Witness) git(ctx context.Context, stdin string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = w.config.Remote, gittest.Env(), strings.NewReader(stdin), &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, &stderr)
	}
	return string(out), nil
}
