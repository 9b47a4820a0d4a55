package gittest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// This file has what the model of a forge does with git.

// QuickHead is [Remote.Head], but it seldom starts a process.
func (r *Remote) QuickHead(branch string) entity.SHA {
	if text, err := os.ReadFile(filepath.Join(r.Dir, gitrepo.Heads, branch)); err == nil {
		return entity.SHA(strings.TrimSpace(string(text)))
	}
	packed, err := os.ReadFile(filepath.Join(r.Dir, "packed-refs"))
	if errors.Is(err, fs.ErrNotExist) || !strings.Contains(string(packed), gitrepo.Heads+branch+"\n") {
		return ""
	}
	return r.Head(branch)
}

// WriteRef sets a ref that nothing else writes, and starts no process.
func (r *Remote) WriteRef(ref string, commit entity.SHA) {
	path := filepath.Join(r.Dir, ref)
	require.NoError(r.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(r.t, os.WriteFile(path+".lock", []byte(commit+"\n"), 0o644))
	require.NoError(r.t, os.Rename(path+".lock", path))
}

// Swap moves a branch if it is still at from, and reports whether it was.
func (r *Remote) Swap(branch string, from, to entity.SHA) bool {
	_, err := r.try("", "update-ref", gitrepo.Heads+branch, string(to), string(from))
	return err == nil
}

// Contains reports whether a revision has a commit in its history. It has no unknown one.
func (r *Remote) Contains(revision string, commit entity.SHA) bool {
	_, err := r.try("", "merge-base", "--is-ancestor", string(commit), revision)
	return err == nil
}

// A Merger makes commits as a forge does when it merges. It moves no branch. Each method
// returns the last commit that it made, or "" for a conflict.
type Merger struct {
	*Remote
	// Committer looks like "Name <address>".
	Committer string
}

// Merge makes a merge commit.
func (m Merger) Merge(base, head entity.SHA, message string) entity.SHA {
	return m.combine(base, head, message, base, head)
}

// Squash makes one commit on base, with the content of a merge.
func (m Merger) Squash(base, head entity.SHA, message string) entity.SHA {
	return m.combine(base, head, message, base)
}

func (m Merger) combine(base, head entity.SHA, message string, parents ...entity.SHA) entity.SHA {
	tree := m.mergeTree(base, head)
	if tree == "" {
		return ""
	}
	return m.writeCommit(tree, stamp(Author), message, parents...)
}

// Rebase copies head's commits onto base. It leaves out merge commits, empty ones, and those
// whose patch base has already.
func (m Merger) Rebase(base, head entity.SHA) entity.SHA {
	tip, tree := base, m.Git("rev-parse", string(base)+"^{tree}")
	picks := m.Git("log", "--reverse", "--no-merges", "--cherry-pick", "--right-only", "--date=raw", "--format=%H%n%P%n%an <%ae> %ad%n%B%x00", string(base+"..."+head))
	for pick := range strings.SplitSeq(picks, "\x00") {
		fields := strings.SplitN(strings.TrimSpace(pick), "\n", 4)
		if len(fields) < 4 {
			continue
		}
		commit, parent, author, message := entity.SHA(fields[0]), entity.SHA(fields[1]), fields[2], fields[3]
		// With the same parent as the commit, a merge brings in only that commit's patch.
		switch picked := m.mergeTree(m.writeCommit(tree, author, "scratch", parent), commit); picked {
		case "":
			return ""
		case tree:
		default:
			tip, tree = m.writeCommit(picked, author, message, tip), picked
		}
	}
	return tip
}

func (m Merger) mergeTree(a, b entity.SHA) string {
	tree, err := m.try("", "merge-tree", "--write-tree", string(a), string(b))
	if err != nil {
		return ""
	}
	return strings.TrimSpace(tree)
}

func (m Merger) writeCommit(tree, author, message string, parents ...entity.SHA) entity.SHA {
	text := "tree " + tree + "\n"
	for _, parent := range parents {
		text += "parent " + string(parent) + "\n"
	}
	text += fmt.Sprintf("author %s\ncommitter %s\n\n%s\n", author, stamp(m.Committer), strings.TrimSpace(message))
	return entity.SHA(strings.TrimSpace(m.Pipe(text, "hash-object", "-t", "commit", "-w", "--stdin")))
}

func stamp(person string) string { return fmt.Sprintf("%s %d +0000", person, time.Now().Unix()) }
