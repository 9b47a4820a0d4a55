package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// A remote is a queue's repository. Checking it fetches nothing, unless the remote
// refuses a commit or git-lfs is missing.
type remote struct {
	queue config.Queue
	parts host.Parts

	// These are set by read.
	repo   *gitrepo.Repo
	branch string
	trunk  entity.SHA
}

func (r *remote) close() {
	if r.repo != nil {
		r.repo.Close()
	}
}

func (r *remote) read(ctx context.Context) probe.Finding {
	git := r.parts.Git
	committer, err := host.LoadCommitter(r.queue.Committer)
	if err != nil {
		return probe.Fail(err.Error(), "correct the queue's committer")
	}
	git.Committer, git.Depth = committer, 1
	r.repo, err = gitrepo.Open(git)
	if err != nil {
		return probe.Fail(err.Error(), "put git 2.39 or later on PATH, and check the queue's repo")
	}
	if r.trunk, _, err = r.repo.Trunk(ctx); err != nil {
		return probe.Fail(err.Error(), r.mendAccess(err, "check the queue's repo and branch, and that git ls-remote works on it for this user without a prompt"))
	}
	r.branch = strings.TrimPrefix(r.repo.KnownTrunkRef(), gitrepo.Heads)
	return probe.OK("%s is at %s", r.branch, r.trunk.Short())
}

// push does what the queue does, short of moving trunk: an atomic push of a branch
// under sq/ and a ref under refs/sq/. Its commit gives a CI nothing to build.
func (r *remote) push(ctx context.Context) probe.Finding {
	now, name := time.Now(), "doctor-"+strings.ToLower(rand.Text()[:8])
	commit, err := r.repo.Write(gitrepo.Commit{
		Tree: gitrepo.EmptyTree, Author: gitrepo.Stamp(r.repo.Committer(), now), Message: "Check push access [skip ci]\n",
	}, now)
	if err != nil {
		return probe.Fail(err.Error(), "make room in the temporary directory")
	}
	branch, ticket := gitrepo.Candidates+name, "refs/sq/"+name
	pushErr, removeErr := r.pushAndRemove(ctx, commit.ID, branch, ticket)
	// Trunk's own commit is not new to the remote, so no rule on commits applies to it.
	var ruleErr error
	if rejection, ok := errors.AsType[*gitrepo.Rejection](pushErr); ok && rejection.Sent && r.repo.Fetch(ctx, r.trunk) == nil {
		ruleErr = pushErr
		pushErr, removeErr = r.pushAndRemove(ctx, r.trunk, branch, ticket)
	}
	switch {
	case pushErr != nil:
		return probe.Fail(pushErr.Error(),
			r.mendAccess(pushErr, "give the queue's credential write access, with the right to create branches under sq/ and refs under refs/sq/"))
	case removeErr != nil:
		return probe.Fail(removeErr.Error(), fmt.Sprintf("let the queue delete branches under sq/, and delete %s and %s yourself", branch, ticket))
	case r.queue.Lands() && r.trunkIsCheckedOut(ctx):
		return probe.Fail(r.branch+" is checked out in the repository, so git refuses pushes to it",
			"point repo at a bare repository, or run git config receive.denyCurrentBranch updateInstead in this one")
	case ruleErr != nil:
		return probe.Warn(fmt.Sprintf("pushes work, but not that of a test commit by %s: %v", r.repo.Committer(), ruleErr),
			"if the remote wants a known committer or a signature, set the queue's committer; a rule on messages needs nothing")
	}
	return probe.OK("a branch under sq/ was pushed and deleted")
}

// checksOut reports whether the queue runs anything in a checkout on this machine.
func checksOut(q config.Queue) bool {
	return q.Build.Command != "" || q.Stovepipe != nil && q.Stovepipe.Command != "" || q.Analyzer.Command != nil
}

func (r *remote) lfs(ctx context.Context) probe.Finding {
	switch err := r.repo.CheckLFS(ctx, r.trunk); {
	case errors.Is(err, gitrepo.ErrNoLFS):
		return probe.Fail(r.branch+" uses Git LFS, and git-lfs is not on PATH", "install git-lfs")
	case err != nil:
		return probe.Warn("cannot tell whether "+r.branch+" uses Git LFS: "+err.Error(), "install git-lfs if it does")
	}
	return probe.OK("git-lfs is installed, or %s does not use it", r.branch)
}

// pushAndRemove points a branch at a commit and a ticket at a tag of it, and deletes both.
func (r *remote) pushAndRemove(ctx context.Context, commit entity.SHA, branch, ticket string) (pushErr, removeErr error) {
	tag, err := r.repo.Tag(commit, "ticket", "Check push access\n")
	if err != nil {
		return err, nil
	}
	pushErr = r.repo.Swap(ctx, gitrepo.Update{Ref: branch, To: commit}, gitrepo.Update{Ref: ticket, To: tag})
	if _, refused := errors.AsType[*gitrepo.Rejection](pushErr); refused {
		return pushErr, nil
	}
	// A push that was interrupted may have happened.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	return pushErr, r.repo.Force(ctx, gitrepo.Update{Ref: branch}, gitrepo.Update{Ref: ticket})
}

func (r *remote) trunkIsCheckedOut(ctx context.Context) bool {
	dir := strings.TrimPrefix(r.queue.Repo, "file://")
	if !filepath.IsAbs(dir) {
		return false
	}
	ask := func(args ...string) string {
		out, _ := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...).Output() // no answer is no objection
		return strings.TrimSpace(string(out))
	}
	policy := strings.ToLower(ask("config", "--default=refuse", "receive.denyCurrentBranch"))
	return (policy == "refuse" || policy == "true") &&
		strings.Contains(ask("worktree", "list", "--porcelain")+"\n", "\nbranch "+gitrepo.Heads+r.branch+"\n")
}
