// Package pullrequest decides, for every forge, whether a pull request may land: now, later
// or never. It applies the queue's own list of rules, and then the repository's.
package pullrequest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/upstream"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
)

// A Rule returns why a pull request can never land as it is, or "". If the pull request only
// lacks something that may still come, the rule calls [Subject.WaitFor] and returns "".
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
	// Orders returns the repository's orders, from a little before Request was accepted or
	// from where the gateway has read to. The subjects of one check share one reading.
	Orders func() ([]forge.Order, error)
	// Glance asks the rule to make no call.
	Glance bool
	// Standing has the reviews and checks of the submitted head. It is nil if they are not
	// known, as in most glances. The pull request does not land on such a check.
	Standing *forge.Standing

	lacks *lacks
}

// WaitFor keeps the request waiting outside the plan for something, such as "a green preview".
func (s Subject) WaitFor(what string) { s.lacks.others = append(s.lacks.others, what) }

// A Validator holds a queue's changes to its rules and to the repository's.
type Validator struct {
	target *forge.Target
	rules  []Rule
}

var _ validator.Validator = (*Validator)(nil)

// New returns a validator that gives the first of the rules' objections. The repository's own
// rules always follow them.
func New(target *forge.Target, rules ...Rule) *Validator {
	return &Validator{target: target, rules: rules}
}

// Validate implements [validator.Validator]. A glance reads the forge's list of pull
// requests, which may be out of date. So it ends a request only if a full check agrees.
func (v *Validator) Validate(ctx context.Context, check validator.Check) ([]validator.Objection, error) {
	if len(check.Requests) == 0 {
		return nil, nil
	}
	for _, c := range check.Changes() {
		if v.target.NumberOf(c) != 0 {
			check.Covers(c)
		}
	}
	seen, err := v.read(ctx, check)
	if err != nil {
		return nil, err
	}
	var all []validator.Objection
	for _, r := range check.Requests {
		objections, err := v.judge(ctx, check, seen, r)
		if check.Glance && slices.ContainsFunc(objections, func(o validator.Objection) bool { return !o.Waits }) {
			full := check
			full.Requests, full.Glance = []entity.Submission{r}, false
			objections, err = v.Validate(ctx, full)
		}
		if mustStepAside(check, err) {
			objections, err = objectToAll(r, err.Error(), true), nil
		}
		if err != nil {
			return nil, err
		}
		all = append(all, objections...)
	}
	return all, nil
}

// mustStepAside reports whether a request whose check failed with err should wait outside the
// plan, since trying again would hold up the others for as long as the forge refuses. One that
// is only entering has no builds to lose, so it does that at the first refusal.
func mustStepAside(check validator.Check, err error) bool {
	return upstream.IsLasting(err) || upstream.IsForbidden(err) && !check.Glance && !check.Landing
}

// A reading is what one check has read from the forge for all of its requests.
type reading struct {
	// pulls lacks those that no longer exist, and those that the forge refuses to show.
	pulls   map[int64]forge.Pull
	refused map[int64]error
	orders  func() ([]forge.Order, error)

	trunk     string
	rules     forge.Rules
	standings map[int64]forge.Standing
	// unreadable says why there are no rules or no standings.
	unreadable error
}

func (seen *reading) hasRulesFor(check validator.Check, r entity.Submission) bool {
	return check.Thorough(r) && seen.unreadable == nil
}

// orderLead is how long before a request its order is looked for. It covers the
// wait for a poll, and the difference between the forge's clock and the queue's.
const orderLead = 5 * time.Minute

func (v *Validator) read(ctx context.Context, check validator.Check) (*reading, error) {
	seen := &reading{orders: sync.OnceValues(func() ([]forge.Order, error) {
		oldest := slices.MinFunc(check.Requests, func(a, b entity.Submission) int { return a.AcceptedAt.Compare(b.AcceptedAt) })
		return v.target.Orders(ctx, slices.MaxFunc([]time.Time{oldest.AcceptedAt.Add(-orderLead), check.OrdersReadTo}, time.Time.Compare))
	})}
	err := v.readPulls(ctx, seen, check)
	if err != nil {
		return nil, err
	}
	requests := slices.DeleteFunc(slices.Clone(check.Requests), func(r entity.Submission) bool { return !check.Thorough(r) })
	if len(requests) == 0 {
		return seen, nil
	}
	if seen.trunk, err = v.target.Branch(ctx); err != nil {
		return nil, err
	}
	if err := v.readRules(ctx, seen, requests); err != nil {
		seen.unreadable = fmt.Errorf("the repository's rules cannot be checked, and nothing lands until they can: %w", err)
	}
	// A request that has passed its build keeps its place while the forge is down.
	if seen.unreadable != nil && check.Landing && !upstream.IsLasting(seen.unreadable) {
		return nil, errs.Outage(seen.unreadable)
	}
	return seen, ctx.Err()
}

func (v *Validator) readRules(ctx context.Context, seen *reading, requests []entity.Submission) (err error) {
	if seen.rules, err = v.target.Rules(ctx, seen.trunk); err != nil {
		return err
	}
	var (
		pulls  []forge.Pull
		wanted = seen.rules
	)
	for _, r := range requests {
		if applied := rulesFor(seen.rules, r.Strategy); len(applied.Others) > len(wanted.Others) {
			wanted.Others = applied.Others
		}
		for _, c := range r.Changes {
			pull := seen.pulls[v.target.NumberOf(c)]
			if pull.Open && !slices.ContainsFunc(pulls, func(p forge.Pull) bool { return p.Number == pull.Number }) {
				pulls = append(pulls, pull)
			}
		}
	}
	if slices.ContainsFunc(pulls, isFork) {
		wanted.Checks = append(slices.Clip(wanted.Checks), forge.RequiredCheck{Name: forge.StatusName})
	}
	if len(pulls) > 0 {
		seen.standings, err = v.target.Standings(ctx, wanted, pulls)
	}
	return err
}

// listedForEach is how many pull requests one call lists. Reading more than that for each
// one that is wanted would cost more than asking for it directly.
const listedForEach = 100

// readPulls reads the pull requests of a check. A glance reads the list of open ones until it
// has them all, or until it would be cheaper to ask for the rest one by one.
func (v *Validator) readPulls(ctx context.Context, seen *reading, check validator.Check) error {
	seen.pulls, seen.refused = map[int64]forge.Pull{}, map[int64]error{}
	wanted := map[int64]bool{}
	for _, c := range check.Changes() {
		wanted[v.target.NumberOf(c)] = true
	}
	if delete(wanted, 0); len(wanted) > 0 && check.Glance {
		for pull, err := range v.target.Pulls(ctx, forge.Filter{OpenOnly: true}) {
			if err != nil {
				return err
			}
			seen.pulls[pull.Number] = pull
			if delete(wanted, pull.Number); len(seen.pulls) >= len(wanted)*listedForEach {
				break
			}
		}
	}
	for number := range wanted {
		switch pull, err := v.target.Pull(ctx, number); {
		case err == nil:
			seen.pulls[number] = pull
		case upstream.IsForbidden(err):
			// The other calls are still made. If they go through, the refusal shows itself to be lasting.
			seen.refused[number] = err
		case !errors.Is(err, entity.ErrNotFound):
			return err
		}
	}
	return nil
}

// objectToAll objects to each change of a request. An objection to just one would be
// overruled if that one were already on trunk.
func objectToAll(r entity.Submission, reason string, waits bool) (objections []validator.Objection) {
	for _, c := range r.Changes {
		objections = append(objections, validator.Objection{Request: r.ID, Change: c, Reason: reason, Waits: waits})
	}
	return objections
}

// judge returns the objections to each change of a request.
func (v *Validator) judge(ctx context.Context, check validator.Check, seen *reading, r entity.Submission) (objections []validator.Objection, _ error) {
	s := Subject{Target: v.target, Request: r, Orders: seen.orders, Glance: check.Glance}
	if r.Try {
		return v.judgeTry(ctx, seen, s)
	}
	for _, s.Change = range r.Changes {
		o, number := validator.Objection{Request: r.ID, Change: s.Change}, v.target.NumberOf(s.Change)
		if number != 0 {
			s.Pull = seen.pulls[number]
			var err error
			if o.Reason, o.Waits, err = v.judgePull(ctx, check, seen, s); err != nil {
				return nil, err
			}
			s.Below = append(s.Below, s.Pull)
		} else if seen.hasRulesFor(check, r) {
			o.Reason = seen.judgeOther(s.Change)
		}
		if o.Reason != "" {
			objections = append(objections, o)
		}
	}
	switch reason, waits := seen.judgeRequest(v.target, r); {
	case !check.Thorough(r):
		return objections, nil
	case seen.unreadable != nil:
		return append(objections, objectToAll(r, seen.unreadable.Error(), true)...), nil //nolint:nilerr // the request waits, with the error as its reason
	case reason != "":
		return append(objections, objectToAll(r, reason, waits)...), nil
	case len(objections) > 0:
		return objections, nil
	}
	return nil, v.vouch(ctx, check, seen, r)
}

// judgePull returns why a pull request may not land, and whether that may change.
func (v *Validator) judgePull(ctx context.Context, check validator.Check, seen *reading, s Subject) (reason string, waits bool, err error) {
	name := "pull request " + s.Change.Name + " "
	if s.Pull.Number == 0 {
		return name + "no longer exists", false, seen.refused[v.target.NumberOf(s.Change)]
	}
	rules, wantsStanding := v.rules, seen.hasRulesFor(check, s.Request)
	if standing := seen.standings[s.Pull.Number]; wantsStanding && standing.Head == s.Change.Head {
		s.Standing, rules = &standing, append(slices.Clip(rules), repository{rulesFor(seen.rules, s.Request.Strategy), seen.trunk}.judge)
	} else if wantsStanding {
		// A pull request that was closed or pushed to will never have one, whatever the queue's rules are.
		rules = append(slices.Clip(rules), Open, SameHead)
	}
	s.lacks = new(lacks)
	for _, rule := range rules {
		if reason, err := rule(ctx, s); reason != "" || err != nil {
			return name + reason, false, err
		}
	}
	if wantsStanding && s.Standing == nil {
		if check.Landing {
			return "", false, errs.Outage(fmt.Errorf("the forge does not yet show the reviews and checks of %s at %s", s.Change.Name, s.Change.Head.Short()))
		}
		s.WaitFor("the forge to show the reviews and checks of " + s.Change.Head.Short())
	}
	if awaited := s.lacks.String(); awaited != "" {
		return name + "waits for " + awaited, true, nil
	}
	return "", false, nil
}
