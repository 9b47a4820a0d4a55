// Package forgetest is how a test acts on a forge without knowing which one it is.
//
// A [Repo] does what people do on a site, and reads what they can see there. Each forge's
// model implements it, and so can a driver of a real server that has an admin's token.
// Package sites lists them all.
//
// A method that acts returns once the site's API shows the effect. The queue acts in its own
// time, so a test waits for what it expects of the queue. Any failure fails the test.
package forgetest

import (
	"cmp"
	"slices"
	"testing"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// Every repository's queue has this label and this secret for its webhook.
const (
	Label         = "land"
	WebhookSecret = "a-secret-that-signs-deliveries"
)

// A Site is a forge that the suites run on.
type Site struct {
	Name string
	// Supports has the features that its repositories can be given.
	Supports []Feature
	// Serve returns a new repository that is reached over the network. Its trunk is
	// [gittest.Trunk], which has one commit and no protection.
	Serve func(testing.TB) Repo
	// InMemory is like Serve, but opens no socket and never sleeps, so that it suits a test
	// in virtual time. The repository has no Config or Webhook. It is nil for a real server.
	InMemory func(testing.TB) Repo
	// OnlyCheck, if set, is the one name under which the site reports all of a commit's checks.
	OnlyCheck string
	// MergeBy sets a repository to merge by a strategy. It is nil if the merge call itself can choose.
	MergeBy func(Repo, entity.Strategy)
}

// Has reports whether the site supports a feature.
func (s Site) Has(f Feature) bool { return slices.Contains(s.Supports, f) }

// CheckName returns the name under which the site reports a check.
func (s Site) CheckName(name string) string { return cmp.Or(s.OnlyCheck, name) }

// New returns a new repository, in memory if the site allows that.
func (s Site) New(t testing.TB) Repo {
	if s.InMemory != nil {
		return s.InMemory(t)
	}
	return s.Serve(t)
}

// Supported returns p without the rules that the site lacks.
func (s Site) Supported(p Protection) Protection {
	for feature, rule := range map[Feature]*bool{
		CodeOwners: &p.CodeOwners, DismissStale: &p.DismissStale, LastPush: &p.LastPush, Threads: &p.Threads,
		Signatures: &p.Signatures, LinearHistory: &p.LinearHistory, Locked: &p.Locked,
	} {
		*rule = *rule && s.Has(feature)
	}
	if !s.Has(Approvals) {
		p.Approvals = 0
	}
	if !s.Has(Checks) {
		p.Checks = nil
	}
	return p
}

// A Feature is something that only some sites have. All have approvals, drafts and forks.
type Feature string

// The features. The first are the fields of [Protection] with the same names.
const (
	Approvals     Feature = "approvals"
	CodeOwners    Feature = "code owners"
	DismissStale  Feature = "dismissing stale approvals"
	LastPush      Feature = "approval of the last push"
	Threads       Feature = "resolved threads"
	Checks        Feature = "required checks"
	Signatures    Feature = "signatures"
	LinearHistory Feature = "linear history"
	Locked        Feature = "a lock"
	// ChangeRequests means that a review can ask for changes.
	ChangeRequests Feature = "requests for changes"
)

// A Protection is the rules of trunk. With any, even the zero value, changes must come by
// pull request. The queue's account may still push to trunk, so it has to enforce them itself.
type Protection struct {
	Approvals int
	// CodeOwners makes [Owner] the owner of every file. It binds pull requests that are opened afterwards.
	CodeOwners bool
	// DismissStale has a push dismiss approvals. LastPush needs one from someone who did not push last.
	DismissStale, LastPush bool
	Threads                bool
	// Checks must pass. A site that cannot name them requires that all checks pass.
	Checks                    []string
	Signatures, LinearHistory bool
	// Locked lets nothing land.
	Locked bool
}

// A Person is one of the accounts that every site has, apart from the queue's own.
type Person string

// The people. Author opens the pull requests of branches, and Outsider those of forks.
const (
	// Author, Reviewer and Owner may write.
	Author   Person = "author"
	Reviewer Person = "reviewer"
	Owner    Person = "owner"
	// Outsider may only read.
	Outsider Person = "outsider"
	// Robot can comment, and the site does not say that it may write.
	Robot Person = "robot"
)

// A Repo is one repository on a site.
type Repo interface {
	Merging

	// Forge returns a new adapter, with the queue's credential, [Label] and [WebhookSecret].
	Forge() forge.Forge
	// Remote says how the queue's git reaches the repository.
	Remote() gitrepo.Config
	// Config returns the same settings as entries of a queue's YAML map in flow style, such as
	// `repo: "…", github: {token: …}`. It adds the given entries to the forge's block.
	Config(entries ...string) string
	// Webhook has events delivered from now on to the gateway at an address such as
	// "http://127.0.0.1:7600". With "" they are lost.
	Webhook(gateway string)
	// Tap is where the queue's calls pass, and no others.
	Tap() *Tap
	// User returns a person's name as the adapter writes it, such as "github:wendy".
	User(Person) string

	// Git returns a bare repository that has the site's branches as they are now. It is for reading.
	Git() *gittest.Remote
	// Push has Author push a new commit to a branch that has no pull request, and returns it.
	Push(branch string, c gittest.Commit) entity.SHA
	// Open opens a pull request of a new branch.
	Open(Proposal) Pull
	// Protect replaces the rules of trunk. The site must support those that are set.
	Protect(Protection)
	// SetCheck reports a check on the head of a pull request, as a CI does. It takes no Skipped.
	SetCheck(commit entity.SHA, name string, state forge.CheckState)
	// Check returns the state of a check or of the queue's status, if the commit has it.
	Check(commit entity.SHA, name string) (_ forge.CheckState, found bool)
	// Revoke takes away a person's right to write.
	Revoke(Person)
}

// A Proposal describes a pull request to open. Only Branch is required.
type Proposal struct {
	Branch string
	// Base is an existing branch. The default is trunk.
	Base        string
	Title, Body string
	// Files are what its one commit, on top of Base, writes. The default is a file named as Branch is.
	Files gittest.Files
	// Head is a commit that [Repo.Push] made, to use in place of a new one. That is cheaper.
	Head entity.SHA
	// Fork puts the branch in Outsider's fork.
	Fork bool
}

// A Pull is a pull request.
type Pull interface {
	Number() int64
	// URL is its page.
	URL() string
	State() PullState

	// Push has its author add a commit, and ForcePush has them move it to one that has been pushed before.
	Push(gittest.Files)
	ForcePush(entity.SHA)
	Close()
	SetDraft(bool)
	// Retarget changes its base to an existing branch.
	Retarget(base string)

	// Label and Unlabel add and remove [Label]. The person may write.
	Label(by Person)
	Unlabel(by Person)
	Comment(by Person, body string)
	// EditComment has Owner replace the text of the last comment that [Pull.Comment] made.
	EditComment(body string)

	Approve(by Person)
	RequestChanges(by Person)
	// Dismiss takes back every review.
	Dismiss()
	// OpenThread has Reviewer start a thread that can be resolved, and ResolveThreads resolves them all.
	OpenThread()
	ResolveThreads()
}

// PullState is a pull request at one moment.
type PullState struct {
	Head entity.SHA
	// Branch is in the fork, if there is one.
	Branch, Base string
	// Closed is also set if it is Merged.
	Closed, Merged bool
	// Labelled is set while it has [Label].
	Labelled bool
	// Replies are the comments that the queue's account wrote.
	Replies []string
}
