package pullrequest

import (
	"context"
	"fmt"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
)

// Usual returns every rule, the cheap ones first.
func Usual(approvals int) []Rule {
	return []Rule{Open, SameHead, NotDraft, RightBase, AskerMayWrite, Approved(approvals), NotCancelled}
}

// unless returns the formatted objection, or "" if fine is true.
func unless(fine bool, format string, args ...any) string {
	if fine {
		return ""
	}
	return fmt.Sprintf(format, args...)
}

// Open objects to a pull request that was closed.
func Open(_ context.Context, s Subject) (string, error) {
	return unless(s.Pull.Open, "is closed"), nil
}

// SameHead objects to a pull request that was pushed to.
func SameHead(_ context.Context, s Subject) (string, error) {
	return unless(s.Pull.Head == s.Change.Head, "has a new head: it holds %s in place of the submitted %s; land it again",
		s.Pull.Head.Short(), s.Change.Head.Short()), nil
}

// NotDraft objects to a draft.
func NotDraft(_ context.Context, s Subject) (string, error) {
	return unless(!s.Pull.Draft, "is a draft"), nil
}

// RightBase objects unless the base is trunk, or a pull request that lands first.
func RightBase(ctx context.Context, s Subject) (string, error) {
	trunk, err := s.Target.Branch(ctx)
	stacked := slices.ContainsFunc(s.Below, func(lower forge.Pull) bool { return lower.Branch == s.Pull.Base })
	return unless(stacked || s.Pull.Base == trunk, "targets %q, and this queue lands on %q", s.Pull.Base, trunk), err
}

// AskerMayWrite objects if the forge's user who asked may not write to the
// repository. One who asked with a token of the queue's was admitted by its role.
func AskerMayWrite(ctx context.Context, s Subject) (string, error) {
	if s.Glance {
		return "", nil
	}
	access, err := s.Target.Access(ctx, s.Request.Submitter)
	return unless(access != forge.ReadOnly, "was asked for by %s, who may not write to the repository's trunk", s.Request.Submitter), err
}

// Approved waits until that many reviewers approve, and objects if one asks for changes. Only
// those who may write count, and the queue's bots. A fork's owner need not be one of them, so
// there an approval counts only for its own commit. With 0, this rule looks at no review.
func Approved(needed int) Rule {
	return func(_ context.Context, s Subject) (string, error) {
		if s.Standing == nil || needed == 0 {
			return "", nil
		}
		return s.needApprovals(needed, isFork(s.Pull), s.isTrusted), nil
	}
}

// NotCancelled objects if one who may write has cancelled since the request was
// asked for. The gateway obeys the same order, but it may be down or held up.
func NotCancelled(ctx context.Context, s Subject) (string, error) {
	if s.Glance {
		return "", nil
	}
	orders, err := s.Orders()
	if err != nil {
		return "", err
	}
	for _, order := range sinceAsked(s, orders) {
		if !order.Cancel || order.Pull != s.Pull.Number {
			continue
		}
		if access, err := s.Target.Access(ctx, order.By); err != nil || access == forge.Write {
			return "was cancelled by " + order.By, err
		}
	}
	return "", nil
}

// sinceAsked returns the orders that follow the submitter's last order to land the request.
// A request from the command line has no such order. The forge's times are then compared
// with the time when the queue accepted it, although those are two clocks.
func sinceAsked(s Subject, orders []forge.Order) []forge.Order {
	top := s.Target.NumberOf(s.Request.Changes[len(s.Request.Changes)-1])
	for i, order := range slices.Backward(orders) {
		if !order.Cancel && !order.Try && !order.Edited && order.Pull == top && order.By == s.Request.Submitter {
			return orders[i+1:]
		}
	}
	return slices.DeleteFunc(slices.Clone(orders), func(order forge.Order) bool { return !order.At.After(s.Request.AcceptedAt) })
}
