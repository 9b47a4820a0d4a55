package forge

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Merging says how a forge's pull requests come to show as merged. A forge declares it with
// the method
//
//	Merging() forge.Merging
//
// and a wrapper passes it on by returning [MergingOf] the forge that it wraps. On a forge that
// declares none, the queue closes each landed pull request, and cannot land [entity.ByForge].
type Merging struct {
	// Merger is nil if the forge declares nothing.
	Merger
	// MarkMerged records that an open pull request landed as commit, which is on its base.
	// The queue calls it after its own push, and only if the head is the one that landed. It
	// gives a [*Refusal] if the repository does not allow it. A push may still come just before
	// the call, so the queue reads the pull request again afterwards.
	//
	// It is nil for a forge that has no such call, and instead marks a pull request as merged
	// when a push brings its head to its base. There the queue moves the head before it pushes.
	MarkMerged func(ctx context.Context, number int64, commit entity.SHA) error
	// Lag is the longest that the forge may take to show a push or to finish a merge.
	Lag time.Duration
}

// MergingOf returns what a forge declares.
func MergingOf(f Forge) (m Merging) {
	if declares, ok := f.(interface{ Merging() Merging }); ok {
		m = declares.Merging()
	}
	return m
}

// A Merger makes the calls that landing needs. Each gives a [*Refusal] if the forge answered
// that it did nothing. After any other error the call may have taken effect, or may yet.
type Merger interface {
	// Merge merges a pull request into its base, if its head is still m.Head and the forge's
	// rules allow it. The merge may finish after the call has returned. The queue reads the pull
	// request after every call, so a Refusal need not say whether it is closed or has moved.
	Merge(ctx context.Context, m Merge) error
	// Retarget gives an open pull request another base.
	Retarget(ctx context.Context, number int64, base string) error
	// Propose opens a pull request of a branch of the repository itself.
	Propose(ctx context.Context, p Proposal) (Pull, error)
	// Protects reports whether a branch is the default one, or is protected against force pushes
	// or deletion, even if the queue may bypass that. The queue neither moves nor deletes it.
	Protects(ctx context.Context, branch string) (bool, error)
	// DeletesBranch reports whether the repository, or the pull request itself, is set to have
	// its branch deleted once it has merged. The queue then does that with git.
	DeletesBranch(ctx context.Context, number int64) (bool, error)
}

// A Merge asks a forge to merge one pull request. It must leave the branch, since the pull
// requests that are stacked on that have yet to be retargeted.
type Merge struct {
	Number   int64
	Head     entity.SHA
	Strategy entity.Strategy
	// Subject and Body are the message of the squashed or merge commit. A rebase has none.
	Subject, Body string
}

// A Proposal is a pull request to open.
type Proposal struct {
	Branch, Base       string
	Title, Description string
}

// A Refusal is a forge's answer that it did not do what it was asked to.
type Refusal struct {
	// Words is what the forge said.
	Words string
	// Temporary is set if the same call may succeed in a moment, as when the forge has yet to
	// work out whether the pull request can be merged.
	Temporary bool
}

func (r *Refusal) Error() string { return "the forge refused: " + r.Words }

// squashMessage returns a pull request's title, name and description as a commit's message.
func squashMessage(pull Pull, name string) string {
	title := strings.Join(strings.Fields(pull.Title), " ")
	if title == "" {
		return ""
	}
	message := fmt.Sprintf("%s (%s)\n\n%s", title, name, strings.TrimSpace(strings.ReplaceAll(pull.Description, "\r\n", "\n")))
	return strings.TrimSpace(strings.ToValidUTF8(message[:min(len(message), entity.MaxMessageBytes)], ""))
}
