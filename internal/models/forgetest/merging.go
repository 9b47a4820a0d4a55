package forgetest

// Merge is the call that merges a pull request, or that marks it as merged.
const Merge Topic = "merge"

// Merging is the part of a [Repo] that the tests of landing need.
//
// Those tests also have [Repo.Push] push to a trunk that has no protection. A site must honour
// the queue's pushes to the branches of pull requests, and its deletions of them.
type Merging interface {
	// DeleteMergedBranches sets the repository to delete the branches of the pull requests that
	// are opened from now on, once they have merged.
	DeleteMergedBranches()
	// Find returns a pull request by its number, such as one that the queue has opened.
	Find(number int64) Pull
}
