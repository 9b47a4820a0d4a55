package forgetest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// This file has what every forge's model does with git. It uses none of the queue's own code,
// since the models are there to check that.

// BranchHead is [gittest.Remote.Head], but it seldom starts a process.
func BranchHead(git *gittest.Remote, branch string) entity.SHA {
	if text, err := os.ReadFile(filepath.Join(git.Dir, "refs/heads", branch)); err == nil {
		return entity.SHA(strings.TrimSpace(string(text)))
	}
	if packed, err := os.ReadFile(filepath.Join(git.Dir, "packed-refs")); errors.Is(err, fs.ErrNotExist) || !strings.Contains(string(packed), "refs/heads/"+branch+"\n") {
		return ""
	}
	return git.Head(branch)
}

// Contains reports whether a revision reaches a commit.
func Contains(git *gittest.Remote, revision string, commit entity.SHA) bool {
	_, contains := try(git, "merge-base", "--is-ancestor", string(commit), revision)
	return contains
}

// MoveBranch moves a branch, and reports false if it is no longer at from.
func MoveBranch(git *gittest.Remote, branch string, from, to entity.SHA) bool {
	_, moved := try(git, "update-ref", "refs/heads/"+branch, string(to), string(from))
	return moved
}

// A GitMerge is what a forge's merge button does.
type GitMerge struct {
	Strategy   entity.Strategy
	Base, Head entity.SHA
	// Message is that of a squashed or merge commit.
	Message string
	// Committer is written as "Name <address>". It is also the author of such a commit.
	Committer string
}

// In makes the merge's commits, which are always new ones, and returns the last. It moves no branch.
func (m GitMerge) In(git *gittest.Remote) (tip entity.SHA, clean bool) {
	if m.Strategy == entity.Rebase {
		return m.rebase(git)
	}
	tree, clean := try(git, "merge-tree", "--write-tree", string(m.Base), string(m.Head))
	if !clean {
		return "", false
	}
	parents := []entity.SHA{m.Base}
	if m.Strategy != entity.Squash {
		parents = append(parents, m.Head)
	}
	return m.writeCommit(git, tree, stamp(m.Committer), m.Message, parents...), true
}

// rebase leaves out merge commits, empty ones, and those whose patch the base has already.
func (m GitMerge) rebase(git *gittest.Remote) (tip entity.SHA, clean bool) {
	tip, tree := m.Base, git.Git("rev-parse", string(m.Base)+"^{tree}")
	picks := git.Git("log", "--reverse", "--no-merges", "--cherry-pick", "--right-only", "--date=raw", "--format=%H%n%P%n%an <%ae> %ad%n%B%x00", string(m.Base+"..."+m.Head))
	for pick := range strings.SplitSeq(picks, "\x00") {
		fields := strings.SplitN(strings.TrimSpace(pick), "\n", 4)
		if len(fields) < 4 {
			continue
		}
		commit, parent, author, message := fields[0], entity.SHA(fields[1]), fields[2], fields[3]
		picked, clean := try(git, "merge-tree", "--write-tree", string(m.writeCommit(git, tree, author, "scratch", parent)), commit)
		if !clean {
			return "", false
		}
		if picked != tree {
			tip, tree = m.writeCommit(git, picked, author, message, tip), picked
		}
	}
	return tip, true
}

func (m GitMerge) writeCommit(git *gittest.Remote, tree, author, message string, parents ...entity.SHA) entity.SHA {
	text := "tree " + tree + "\n"
	for _, parent := range parents {
		text += "parent " + string(parent) + "\n"
	}
	text += fmt.Sprintf("author %s\ncommitter %s\n\n%s\n", author, stamp(m.Committer), strings.TrimSpace(message))
	return entity.SHA(strings.TrimSpace(git.Pipe(text, "hash-object", "-t", "commit", "-w", "--stdin")))
}

func stamp(person string) string { return fmt.Sprintf("%s %d +0000", person, time.Now().Unix()) }

// try runs a git command that may fail.
func try(git *gittest.Remote, args ...string) (output string, succeeded bool) {
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = git.Dir, gittest.Env()
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err == nil
}
