// Package pullrequest withdraws a pull request that breaks any of a list of rules.
package pullrequest

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
)

// A Rule returns why a pull request may not land, or "".
type Rule func(context.Context, Subject) (string, error)

// A Subject is one pull request of a request.
type Subject struct {
	Target *forge.Target
	// Change is what was submitted, and Pull is what the forge has now.
	Change entity.Change
	Pull   forge.Pull
	// Below has the pull requests that come before it in the request.
	Below []forge.Pull
	// Request is the one that holds Change.
	Request entity.Submission
	// Orders returns the repository's orders, from a little before Request was accepted
	// at the latest. The subjects of one check share one reading.
	Orders func() ([]forge.Order, error)
	// Glance asks the rule to make no call.
	Glance bool
}

// A Validator holds a queue's pull requests to its rules.
type Validator struct {
	target *forge.Target
	rules  []Rule
}

var _ validator.Validator = (*Validator)(nil)

// New returns a validator that gives the first of the rules' objections.
func New(target *forge.Target, rules ...Rule) *Validator {
	return &Validator{target: target, rules: rules}
}

// Validate implements [validator.Validator]. A glance reads the forge's list of pull
// requests, which may be out of date. So an objection that it finds is confirmed by a full check.
func (v *Validator) Validate(ctx context.Context, check validator.Check) ([]validator.Objection, error) {
	var (
		listed map[int64]forge.Pull
		all    []validator.Objection
		err    error
	)
	if check.Glance {
		if listed, err = v.list(ctx, check.Changes()); err != nil {
			return nil, err
		}
	}
	orders := sync.OnceValues(func() ([]forge.Order, error) {
		oldest := slices.MinFunc(check.Requests, func(a, b entity.Submission) int { return a.AcceptedAt.Compare(b.AcceptedAt) })
		return v.target.Orders(ctx, oldest.AcceptedAt.Add(-orderLead))
	})
	for _, r := range check.Requests {
		s := Subject{Target: v.target, Request: r, Orders: orders}
		objections, err := v.judge(ctx, check, s, listed)
		if len(objections) > 0 && check.Glance {
			objections, err = v.judge(ctx, check, s, nil)
		}
		if err != nil {
			return nil, err
		}
		all = append(all, objections...)
	}
	return all, nil
}

// orderLead is how long before a request its order is looked for. It covers the
// wait for a poll, and the difference between the forge's clock and the queue's.
const orderLead = 5 * time.Minute

// listedForEach is how many pull requests one call lists. Reading more than that for each
// one that is wanted would cost more than asking for it directly.
const listedForEach = 100

// list reads open pull requests until it has those of the changes, or until it would
// be cheaper to ask for the rest one by one.
func (v *Validator) list(ctx context.Context, changes []entity.Change) (map[int64]forge.Pull, error) {
	listed, wanted := map[int64]forge.Pull{}, map[int64]bool{}
	for _, c := range changes {
		wanted[v.target.NumberOf(c)] = true
	}
	if delete(wanted, 0); len(wanted) == 0 {
		return listed, nil
	}
	for pull, err := range v.target.Pulls(ctx, forge.Filter{OpenOnly: true}) {
		if err != nil {
			return nil, err
		}
		listed[pull.Number] = pull
		if delete(wanted, pull.Number); len(listed) >= len(wanted)*listedForEach {
			break
		}
	}
	return listed, nil
}

// judge applies the rules to each pull request of s.Request. Given a list, it takes the
// pull requests from there, and asks the rules to make no call.
func (v *Validator) judge(ctx context.Context, check validator.Check, s Subject, listed map[int64]forge.Pull) (objections []validator.Objection, _ error) {
	s.Glance = listed != nil
	for _, s.Change = range s.Request.Changes {
		number := v.target.NumberOf(s.Change)
		if number == 0 {
			continue
		}
		check.Covers(s.Change)
		var (
			reason string
			err    error
		)
		if s.Pull = listed[number]; s.Pull.Number == 0 {
			s.Pull, err = v.target.Pull(ctx, number)
		}
		if errors.Is(err, entity.ErrNotFound) {
			reason, err = "no longer exists", nil
		}
		for i := 0; i < len(v.rules) && reason == "" && err == nil; i++ {
			reason, err = v.rules[i](ctx, s)
		}
		if err != nil {
			return nil, err
		}
		if reason != "" {
			objections = append(objections, validator.Objection{Request: s.Request.ID, Change: s.Change, Reason: "pull request " + s.Change.Name + " " + reason})
		}
		s.Below = append(s.Below, s.Pull)
	}
	return objections, nil
}
