// Package validator is the seam that says whether a change is still wanted. It
// is asked on entry, while the change waits, and again just before it lands.
package validator

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
)

// A Validator checks changes against their source. It passes over those of a kind
// that it does not know.
type Validator interface {
	// Validate returns the reasons to withdraw requests. An error means that it
	// could not tell.
	Validate(ctx context.Context, check Check) ([]Objection, error)
}

// A Check asks whether requests are still wanted.
type Check struct {
	Requests []entity.Submission
	// Glance is set for the frequent checks of pending requests. A validator may
	// then skip whatever costs a call for each change, since a full check precedes landing.
	Glance bool
	// Waiting has those of Requests that are outside the plan because of an objection that Waits.
	// A glance that no longer finds the objection is followed by a full check.
	Waiting []entity.RequestID
	// Landing is set for the last check before a push.
	Landing bool
	// OrdersReadTo is the time before which the gateway has carried out all of a forge's orders.
	OrdersReadTo time.Time
	// Vouch, if it is set, may be told of a request whose own checks make its first build needless.
	Vouch func(entity.RequestID, entity.Tested)

	// covered has the URIs that were given to [Check.Covers].
	covered *sync.Map
}

// Thorough reports whether a validator should look for what a request has to wait for.
func (c Check) Thorough(r entity.Submission) bool {
	return !c.Glance || slices.Contains(c.Waiting, r.ID)
}

// Objections calls object with each change of each request, and collects the reasons that
// are not empty.
func (c Check) Objections(object func(entity.Change) (reason string, _ error)) (objections []Objection, _ error) {
	for _, r := range c.Requests {
		for _, change := range r.Changes {
			if reason, err := object(change); err != nil {
				return nil, err
			} else if reason != "" {
				objections = append(objections, Objection{Request: r.ID, Change: change, Reason: reason})
			}
		}
	}
	return objections, nil
}

// Changes returns the changes of all the requests.
func (c Check) Changes() (changes []entity.Change) {
	for _, r := range c.Requests {
		changes = append(changes, r.Changes...)
	}
	return changes
}

// An Objection is a reason to withdraw a request because of one of its changes.
type Objection struct {
	Request entity.RequestID
	Change  entity.Change
	Reason  string
	// Waits is set if the request only lacks something that may still come, such as an approval.
	// It then waits outside the plan, with this reason, until the objection is no longer raised.
	Waits bool
}

// All is a [Validator] that raises the objections of each of its members.
type All []Validator

// Validate implements [Validator].
func (all All) Validate(ctx context.Context, check Check) ([]Objection, error) {
	var objections []Objection
	for _, v := range all {
		more, err := v.Validate(ctx, check)
		if err != nil {
			return nil, err
		}
		objections = append(objections, more...)
	}
	return objections, nil
}

// Config says which queue an implementation is wanted for.
type Config = extension.Config

// A Factory picks a queue's [Validator].
type Factory = extension.Factory[Validator]
