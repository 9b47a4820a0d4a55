package entity

import "strings"

// A SHA is the full id of a git object.
type SHA string

// Short returns as much of the id as people read.
func (s SHA) Short() string { return string(s[:min(len(s), 10)]) }

// A Change is a branch, pull request or revision, pinned to one commit.
type Change struct {
	// URI identifies the change and its head for good.
	URI string `json:"uri"`
	// Name is what people call it, such as the branch's name.
	Name string `json:"name"`
	// Ref is the full name of the ref that held Head on the queue's remote. A
	// change that has no such ref has its Name here.
	Ref  string `json:"ref"`
	Head SHA    `json:"head"`
	// Recipe is set if the queue made Head itself, as it does of a patch. It is the
	// text of that commit, from which any process can make it again.
	Recipe string `json:"recipe,omitempty"`
	// Message is what a squash of a pull request says, unless the request has a message: its
	// title, number and description as they were when it was submitted.
	Message string `json:"message,omitempty"`
	// Title and URL are those of a pull request, and Branch is its branch unless that is in a fork.
	Title  string `json:"title,omitempty"`
	URL    string `json:"url,omitempty"`
	Branch string `json:"branch,omitempty"`
	// Reverts is set on a pull request that the queue opened for a revert. Only the gateway knows it.
	Reverts bool `json:"reverts,omitempty"`
}

// RevertScheme starts the URI of a revert that the queue made.
const RevertScheme = "revert:"

// IsRevert reports whether the change is such a revert.
func (c Change) IsRevert() bool { return strings.HasPrefix(c.URI, RevertScheme) }

// A Strategy is how a request's commits are put on trunk.
type Strategy string

// The strategies.
const (
	// Rebase copies each commit.
	Rebase Strategy = "rebase"
	// Squash makes one commit of each change.
	Squash Strategy = "squash"
	// Merge keeps the commits and joins each change with a merge commit.
	Merge Strategy = "merge"
)

// ParseStrategy reads a strategy's name in any letter case.
func ParseStrategy(name string) (Strategy, error) {
	switch s := Strategy(strings.ToLower(name)); s {
	case Rebase, Squash, Merge:
		return s, nil
	default:
		return "", Errorf(ErrInvalid, "unknown strategy %q; use rebase, squash or merge", name)
	}
}
