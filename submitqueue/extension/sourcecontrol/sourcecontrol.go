// Package sourcecontrol is the seam through which services read a queue's
// repository.
package sourcecontrol

import (
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
)

// SourceControl reads one repository and its trunk. Its methods fetch what they
// lack, and report a remote that cannot be reached as an outage.
type SourceControl interface {
	// Trunk asks the remote where trunk is now.
	Trunk(ctx context.Context) (entity.SHA, error)
	// Contains reports whether commit is tip or an ancestor of it. A commit that
	// exists nowhere is not.
	Contains(ctx context.Context, tip, commit entity.SHA) (bool, error)
	// History returns the first-parent commits of tip that since does not
	// contain, newest first.
	History(ctx context.Context, tip, since entity.SHA) ([]Commit, error)
	// Remake makes the heads of those changes that have a recipe, since the other
	// methods could fetch them from nowhere.
	Remake(ctx context.Context, changes []entity.Change) error
	// Files returns every path that applying heads to base could touch, in any of
	// their commits. A rename counts as both of its paths.
	Files(ctx context.Context, base entity.SHA, heads []entity.SHA) ([]string, error)
	// Line returns tip's first-parent history, newest first, up to limit commits.
	Line(ctx context.Context, tip entity.SHA, limit int) ([]Commit, error)
	// Revert returns a change that undoes consecutive commits from Line. Its head is
	// pushed nowhere: it has a recipe.
	Revert(ctx context.Context, commits []Commit) (entity.Change, error)
	// Edits counts the lines that heads change in each file, relative to base. It is cheaper than Files, and may
	// leave out part of a long or tangled history.
	Edits(ctx context.Context, base entity.SHA, heads []entity.SHA) ([]Edit, error)
	// Preview returns a throwaway commit that merges heads into base.
	Preview(ctx context.Context, base entity.SHA, heads []entity.SHA) (entity.SHA, error)
	// Checkout makes the empty directory dir a clean git checkout of commit, with
	// its history, tags, submodules and large files. It needs nothing outside dir, and
	// nothing done in dir affects any other checkout. The error may be a [*ContentError].
	Checkout(ctx context.Context, commit entity.SHA, dir string) error
}

// A ContentError says that a commit cannot be checked out because of what it holds, such as
// a submodule whose commit was never pushed. A build whose runner returns one has failed.
type ContentError struct {
	// Reason says what is wrong, and what the author can do.
	Reason string
}

func (e *ContentError) Error() string { return e.Reason }

// A Recycler is a [SourceControl] that can make a checkout out of an earlier one.
type Recycler interface {
	// CheckoutToRecycle gives what Checkout does. Call recycle once nothing uses dir.
	// It takes what it can use, and leaves the rest to be removed.
	CheckoutToRecycle(ctx context.Context, commit entity.SHA, dir string) (recycle func(), err error)
}

// A Promoter keeps a branch at a commit of trunk that has been verified.
type Promoter interface {
	// Promote makes the branch, or moves it forward by compare-and-swap. It never
	// moves it any other way. It returns where the branch is, if it could tell.
	Promote(ctx context.Context, branch string, commit entity.SHA) (entity.SHA, error)
}

// A Commit is one commit of trunk.
type Commit struct {
	ID, Tree entity.SHA
	// Parent is the first, if it has any.
	Parent entity.SHA
	// Merged has its other parents, if it is a merge commit.
	Merged []entity.SHA
	// Author is a name and an address, as git prints them.
	Author  string
	Subject string
	// ByQueue is set if the queue is its committer.
	ByQueue bool
}

// An Edit is the work done on one file.
type Edit struct {
	Path string
	// Lines counts those added and those removed. A binary file has none.
	Lines int
}

// A Diff is a request seen against trunk. It costs nothing until it is read.
type Diff struct {
	Source SourceControl
	Base   entity.SHA
	Heads  []entity.SHA
	// Changes are those whose heads these are. A build's diff has none.
	Changes []entity.Change
}

// Files returns the paths that the request touches.
func (d Diff) Files(ctx context.Context) ([]string, error) {
	return d.Source.Files(ctx, d.Base, d.Heads)
}

// Config says which queue an implementation is wanted for.
type Config = extension.Config

// A Factory picks a queue's [SourceControl].
type Factory = extension.Factory[SourceControl]

// A PromoterFactory picks a queue's [Promoter].
type PromoterFactory = extension.Factory[Promoter]
