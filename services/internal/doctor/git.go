package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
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
	pusher probe.Pusher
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
	_, email, _ := strings.Cut(strings.TrimSuffix(r.repo.Committer(), ">"), "<")
	r.pusher = probe.Pusher{Email: email, Signs: r.repo.Signs(), IsForgeAccount: git.Token != nil}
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

// trunkRules is for a remote that has no API. Git sends no push that changes nothing, so a rule
// that binds trunk alone cannot be tried. Only a path shows whether it could have one.
func (r *remote) trunkRules(ctx context.Context) probe.Finding {
	hasHook := func(name string) bool {
		_, err := exec.LookPath(r.askPath(ctx, "rev-parse", "--path-format=absolute", "--git-path", "hooks/"+name))
		return err == nil
	}
	if r.askPath(ctx, "rev-parse", "--git-dir") != "" && !slices.ContainsFunc([]string{"pre-receive", "update", "reference-transaction"}, hasHook) {
		return probe.OK("the repository has no hook that could refuse a push to %s", r.branch)
	}
	return probe.Warn("whether "+r.branch+" takes the queue's pushes cannot be tried without moving it",
		"if it is protected, see that it admits the queue's account, and commits by "+r.repo.Committer()+"; if it wants signatures, set committer.signing_key")
}

// askPath runs git in a remote that is a path. It returns "" for any other, and if git fails.
func (r *remote) askPath(ctx context.Context, args ...string) string {
	dir := strings.TrimPrefix(r.queue.Repo, "file://")
	if !filepath.IsAbs(dir) {
		return ""
	}
	out, _ := exec.CommandContext(ctx, "git", append([]string{"-C", dir}, args...)...).Output()
	return strings.TrimSpace(string(out))
}

func (r *remote) trunkIsCheckedOut(ctx context.Context) bool {
	policy := strings.ToLower(r.askPath(ctx, "config", "--default=refuse", "receive.denyCurrentBranch"))
	return (policy == "refuse" || policy == "true") &&
		strings.Contains(r.askPath(ctx, "worktree", "list", "--porcelain")+"\n", "\nbranch "+gitrepo.Heads+r.branch+"\n")
}
