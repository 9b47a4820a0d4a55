package gitrepo

import (
	"context"
	"slices"
	"sync"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

const (
	// maxSteps is how many commits one question may walk before it is left to git.
	maxSteps = 1024
	// maxLineLength bounds a line's length, and with it the memory that it takes.
	maxLineLength = 1 << 15
)

// A line is a stretch of trunk that has no merge: each commit but the lowest has the
// one below as its only parent. Git finds where a change forked by walking all that
// has landed since, every time. A line is walked once.
type line struct {
	mu        sync.Mutex
	height    map[entity.SHA]int
	commit    map[int]entity.SHA
	low, high int
}

// A parentFunc returns a commit's parent, or "" unless it has exactly one.
type parentFunc func(entity.SHA) (entity.SHA, error)

// beyond returns the commits of head that base does not contain, parents first, if
// both come down to one commit without a merge. Any error leaves the question to git.
func (r *Repo) beyond(ctx context.Context, m *memo, base, head entity.SHA) ([]entity.SHA, error) {
	parent := func(id entity.SHA) (entity.SHA, error) {
		commits, err := r.readIn(ctx, m, id)
		if err != nil || len(commits[0].Parents) != 1 {
			return "", err
		}
		return commits[0].Parents[0], nil
	}
	m.line.mu.Lock()
	defer m.line.mu.Unlock()
	if err := m.line.include(base, parent); err != nil {
		return nil, err
	}
	ids, err := m.line.descend(head, m.line.height[base], parent)
	slices.Reverse(ids)
	return ids, err
}

// include puts a commit on the line, in place of whatever it does not descend from.
func (l *line) include(id entity.SHA, parent parentFunc) error {
	var path []entity.SHA
	height, joined := l.height[id]
	for !joined && id != "" && len(path) < maxSteps {
		if path = append(path, id); len(l.height) == 0 {
			break
		}
		var err error
		if id, err = parent(id); err != nil {
			return err
		}
		height, joined = l.height[id]
	}
	if len(path) == 0 {
		return nil
	}
	if !joined {
		l.height, l.commit, l.low, l.high = map[entity.SHA]int{}, map[int]entity.SHA{}, 1, 0
	}
	for ; l.high > height; l.high-- {
		l.drop(l.high)
	}
	for _, id := range slices.Backward(path) {
		l.high++
		l.put(l.high, id)
	}
	for ; len(l.height) > maxLineLength; l.low++ {
		l.drop(l.low)
	}
	return nil
}

// descend returns the commits from head down to where it meets the line at or below
// a height. They descend from that meeting point and are not on the line between, so
// the commit at that height contains none of them. The line grows downwards in step,
// in case head forked below it.
func (l *line) descend(head entity.SHA, height int, parent parentFunc) ([]entity.SHA, error) {
	var path []entity.SHA
	for range maxSteps {
		if at, ok := l.height[head]; ok && at <= height {
			return path, nil
		}
		if head != "" {
			path = append(path, head)
			var err error
			if head, err = parent(head); err != nil {
				return nil, err
			}
			if _, ok := l.height[head]; ok {
				continue
			}
		}
		lower, err := parent(l.commit[l.low])
		if err != nil {
			return nil, err
		}
		if lower != "" && len(l.height) < maxLineLength {
			l.low--
			l.put(l.low, lower)
			if i := slices.Index(path, lower); i >= 0 {
				return path[:i], nil
			}
		} else if head == "" {
			break
		}
	}
	return nil, errForGit
}

func (l *line) put(height int, id entity.SHA) { l.height[id], l.commit[height] = height, id }

func (l *line) drop(height int) {
	delete(l.height, l.commit[height])
	delete(l.commit, height)
}
