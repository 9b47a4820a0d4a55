package pullrequest

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
)

// This file applies the repository's own rules. What is still to come, such as an approval or
// a check, is waited for. A verdict against the submitted head, such as a request for changes
// or a failed check, ends the request.

// lacks collects what a pull request waits for.
type lacks struct {
	// approvals is the most that any rule misses, and ofHead is set if that rule counts only
	// approvals of the head.
	approvals int
	ofHead    bool
	others    []string
}

func (l *lacks) String() string {
	all := l.others
	if l.approvals > 0 {
		approvals := english.Plural(l.approvals, "more approval", "")
		if l.ofHead {
			approvals += " of its head commit"
		}
		all = append([]string{approvals}, all...)
	}
	return english.OxfordWordSeries(all, "and")
}

func isFork(pull forge.Pull) bool { return pull.Branch == "" }

// needApprovals waits until enough of the reviews that count are approvals. It objects if
// one of them asks for changes.
func (s Subject) needApprovals(needed int, ofHead bool, counts func(forge.Review) bool) string {
	for _, review := range s.Standing.Reviews {
		switch {
		case !counts(review):
		case !review.Approves:
			return "is not approved: " + review.By + " has asked for changes"
		case !ofHead || review.Head == s.Change.Head:
			needed--
		}
	}
	if needed > s.lacks.approvals {
		s.lacks.approvals, s.lacks.ofHead = needed, ofHead
	}
	return ""
}

// isTrusted reports whether a review is by one who may write, or by one of the queue's bots.
func (s Subject) isTrusted(r forge.Review) bool { return r.Writer || s.Target.IsBot(r.By) }

// rulesFor returns the rules as they bind a request with that strategy. A merge keeps the
// author's commits, and only the forge can tell whether their signatures are good.
func rulesFor(rules forge.Rules, strategy entity.Strategy) forge.Rules {
	if rules.Signatures && strategy == entity.Merge {
		rules.Others = append(slices.Clip(rules.Others), "the signatures of its commits")
	}
	return rules
}

// A repository is the rules of a queue's trunk.
type repository struct {
	forge.Rules
	trunk string
}

// judge is a [Rule] for a subject that has its standing.
func (r repository) judge(ctx context.Context, s Subject) (string, error) {
	// The forge holds a stacked pull request to the rules of its own base, and not to trunk's.
	stacked := s.Pull.Base != r.trunk
	if judged := slices.Concat(r.ReviewRules, r.Others); stacked && len(judged) > 0 {
		return fmt.Sprintf("needs %s, which the forge judges only for a pull request into %q; land the one below it first",
			english.OxfordWordSeries(judged, "and"), r.trunk), nil
	}
	if r.Protected || r.Approvals > 0 {
		counts := func(review forge.Review) bool {
			return review.Writer || s.isTrusted(review) && !stacked && s.Standing.Reviewed == forge.Met
		}
		if reason := s.needApprovals(r.Approvals, r.FreshApprovals || r.DismissesStale && stacked, counts); reason != "" {
			return reason, nil
		}
	}
	if isFork(s.Pull) {
		if reason, err := judgeFork(ctx, s); reason != "" || err != nil {
			return reason, err
		}
	}
	if s.Standing.Reviewed == forge.Unmet && len(r.ReviewRules) > 0 {
		s.WaitFor(strings.Join(r.ReviewRules, " or "))
	} else if s.Standing.Reviewed == forge.Unmet && s.lacks.approvals == 0 {
		s.WaitFor("the reviews that the forge still asks for")
	}
	for _, awaited := range s.Standing.Awaits {
		s.WaitFor(awaited)
	}
	if open := s.Standing.OpenThreads; r.ResolvedThreads && open > 0 {
		s.WaitFor(english.Plural(open, "review thread", "") + " to be resolved")
	}
	if reason := r.judgeChecks(s); reason != "" {
		return reason, nil
	}
	return r.deferToForge(s), nil
}

// judgeFork keeps a fork's code out of the queue's builds, which may have the repository's
// secrets, until someone who may write has approved that very commit.
func judgeFork(ctx context.Context, s Subject) (string, error) {
	if reason := s.needApprovals(1, true, s.isTrusted); reason != "" {
		return reason, nil
	}
	// The queue sets its status after it has written its comment.
	if slices.ContainsFunc(s.Standing.Checks, func(c forge.Check) bool { return c.Name == forge.StatusName }) {
		return "", nil
	}
	edits, err := s.Target.CIEdits(ctx, s.Change.Head)
	if edits != "" {
		s.WaitFor("the queue's comment to say that it edits CI definitions")
	}
	return "", err
}

func (r repository) judgeChecks(s Subject) string {
	var awaited []string
	for _, required := range r.OtherChecks() {
		checks := required.Among(s.Standing.Checks)
		if i := slices.IndexFunc(checks, func(c forge.Check) bool { return c.State == forge.Failed }); i >= 0 {
			return fmt.Sprintf("has failed the required check %q", checks[i].Name)
		}
		if len(checks) == 0 {
			checks = []forge.Check{{Name: required.Name}}
		}
		for _, c := range checks {
			if c.State != forge.Passed && c.State != forge.Skipped {
				awaited = append(awaited, fmt.Sprintf("%q", c.Name))
			}
		}
	}
	const most = 5
	if awaited = slices.Compact(slices.Sorted(slices.Values(awaited))); len(awaited) > most {
		s.WaitFor(fmt.Sprintf("%d required checks", len(awaited)))
	} else if len(awaited) > 0 {
		s.WaitFor("the " + english.PluralWord(len(awaited), "check", "") + " " + strings.Join(awaited, ", "))
	}
	return ""
}

// deferToForge handles the rules that the forge answers for only by calling the pull request
// mergeable. It never does that while it requires the queue's own status, which is pending.
func (r repository) deferToForge(s Subject) string {
	judged := r.Others
	if s.Standing.Reviewed == forge.NoVerdict {
		judged = slices.Concat(r.ReviewRules, r.Others)
	}
	switch names := english.OxfordWordSeries(judged, "and"); {
	case len(judged) == 0 || s.Standing.Mergeable:
	case len(r.OtherChecks()) < len(r.Checks):
		return fmt.Sprintf("needs %s, and the forge does not say whether it has that while the status %q is required; "+
			"take that status off the required checks", names, forge.StatusName)
	case s.lacks.String() == "":
		s.WaitFor("the forge to call it mergeable, which takes " + names)
	}
	return ""
}

// judgeOther objects to a change that is no pull request, if the rules call for one. The queue's
// own revert is exempt, and so is a change that is reviewed on another site.
func (seen *reading) judgeOther(c entity.Change) string {
	if c.IsRevert() || validator.NeedsReview(c) || !seen.rules.NeedPull() {
		return ""
	}
	return forge.NoPull(c, seen.trunk).Error()
}

// judgeRequest applies the rules on how a request's commits reach trunk.
func (seen *reading) judgeRequest(t *forge.Target, r entity.Submission) (reason string, waits bool) {
	switch {
	case slices.Contains(seen.rules.Forbidden, r.Strategy) && !r.Changes[0].IsRevert():
		return fmt.Sprintf("the rules of %q do not allow the strategy %s; land it with another", seen.trunk, r.Strategy), false
	case seen.rules.Signatures && t.PushesUnsigned:
		return fmt.Sprintf("the rules of %q require signed commits, and the queue does not sign; give it a committer.signing_key", seen.trunk), false
	case seen.rules.Locked:
		return fmt.Sprintf("it waits for %q to be unlocked", seen.trunk), true
	}
	return "", false
}
