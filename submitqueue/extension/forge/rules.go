package forge

import (
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// StatusName names the status that the queue sets on a pull request.
const StatusName = "submitqueue"

// Rules are what a repository demands of changes to one branch, whether or not the queue's
// own account may bypass them. The zero value demands nothing.
type Rules struct {
	// Protected is set if changes must come by pull request, or only some people may push.
	Protected bool
	// Locked is set if nothing may land for now.
	Locked bool

	Approvals int
	// FreshApprovals is set if an approval counts only for the commit that it was given to.
	// A forge that has dismissed stale approvals by the time it shows a new head need not set it.
	FreshApprovals bool
	// DismissesStale is set if the forge dismisses approvals when a pull request into this branch
	// is pushed to. A stacked pull request has another base, so its approvals must be fresh.
	DismissesStale bool
	// RequestedReviews is set if every review that has been asked for must be given. Those that are
	// missing are in [Standing.Awaits].
	RequestedReviews bool
	// ResolvedThreads is set if every review thread must be resolved.
	ResolvedThreads bool
	// Checks must pass on a pull request's head. They may include [StatusName].
	Checks []RequiredCheck

	// Signatures is set if every commit must be signed.
	Signatures bool
	// Forbidden has the strategies that are not allowed, such as merge under a linear history.
	Forbidden []entity.Strategy

	// ReviewRules are the rules on reviews that only the forge can judge, and Others are all
	// remaining rules of that kind. Each says what is needed, as in "a code owner's approval".
	// [Standing.Reviewed] answers for the first, and [Standing.Mergeable] for both.
	ReviewRules, Others []string
}

// OtherChecks returns the required checks without the queue's own status. To wait for that
// would be to wait for ever.
func (r Rules) OtherChecks() []RequiredCheck {
	return slices.DeleteFunc(slices.Clone(r.Checks), func(c RequiredCheck) bool {
		return strings.EqualFold(c.Name, StatusName) || c.Glob && strings.EqualFold(strings.Trim(c.Name, "*"), StatusName)
	})
}

// NeedPull reports whether only a pull request can meet the rules.
func (r Rules) NeedPull() bool {
	return r.Protected || r.Approvals > 0 || r.ResolvedThreads || len(r.OtherChecks())+len(r.ReviewRules)+len(r.Others) > 0
}

// NoPull returns the refusal of a change that has no pull request, where the rules need one.
func NoPull(c entity.Change, trunk string) error {
	return entity.Errorf(entity.ErrInvalid, "the rules of %q apply through a pull request, and %q has none into it; open one, and land that", trunk, c.Name)
}

// A RequiredCheck names checks of which there must be at least one, and which must all pass.
type RequiredCheck struct {
	// Name is compared in any letter case.
	Name string
	// Glob is set if Name is a pattern, in which "*" also matches a slash.
	Glob bool
	// App, if it is not 0, is the only [Check.App] that counts.
	App int64
}

// Among returns the checks that r names. The queue's own status is never one of them.
func (r RequiredCheck) Among(checks []Check) []Check {
	// A slash has no special meaning in the name of a check.
	plain := func(name string) string { return strings.ReplaceAll(strings.ToLower(name), "/", "\x00") }
	return slices.DeleteFunc(slices.Clone(checks), func(c Check) bool {
		named := plain(r.Name) == plain(c.Name) || r.Glob && doublestar.MatchUnvalidated(plain(r.Name), plain(c.Name))
		return !named || r.App != 0 && r.App != c.App || strings.EqualFold(c.Name, StatusName)
	})
}

// A Standing is how far a pull request has come towards meeting the rules.
type Standing struct {
	// Head is the commit that the rest is true of.
	Head entity.SHA
	// Reviews has each reviewer's latest approval or request for changes, unless it was
	// dismissed. It has none by the pull request's author.
	Reviews []Review
	// Reviewed is the forge's own verdict on all of its rules about reviews.
	Reviewed Verdict
	// Mergeable is set if the forge says that every rule is met.
	Mergeable bool
	// Awaits lists what else the forge wants of this pull request, by rules that [Rules] does not
	// show, such as "the merge requests that it depends on".
	Awaits []string
	// OpenThreads counts the review threads that are not resolved.
	OpenThreads int
	// Checks has the latest result of each check on Head. For a fork it has the queue's own status too.
	Checks []Check
}

// A Verdict is a forge's answer to whether some rules are met.
type Verdict int

// The verdicts.
const (
	NoVerdict Verdict = iota
	Met
	Unmet
)

// A Review approves a pull request, or else asks for changes.
type Review struct {
	// By is a user. Users are written with their forge, as in "github:octocat".
	By string
	// Writer is set if that user may write to the repository.
	Writer   bool
	Approves bool
	// Head is the commit that was reviewed. It is empty if the forge cannot tell. Unless the rules
	// ask for fresh approvals, only a fork's review needs it.
	Head entity.SHA
}

// A Check is what a CI has reported on a commit, under one name.
type Check struct {
	Name  string
	State CheckState
	// App is the integration that reported it, or 0 if that is not known.
	App int64
	// URL is its page, if it has one.
	URL string
}

// A CheckState says whether a check has ended, and how.
type CheckState int

// The states of a check.
const (
	// Pending also stands for any state that is not understood.
	Pending CheckState = iota
	Passed
	// Skipped means that the check did not run, and that the forge's rules accept that.
	Skipped
	Failed
)
