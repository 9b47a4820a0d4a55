package storage

import (
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Config records the configuration under which a service's state for a queue was made. It
// is called the config in force. A process with a different one must replace it before it
// works on the queue, which discards the results that no longer apply.
type Config struct {
	// Settings is the digest of what a build does. Version 1 stored none.
	Settings    entity.Digest      `json:"settings,omitempty"`
	Destination entity.Destination `json:"destination,omitzero"`
	// FollowsDefault is set if Destination's branch is only the remote's default.
	FollowsDefault bool `json:"follows_default,omitempty"`
	// Since is when the config came into force.
	Since time.Time `json:"since,omitzero"`
	// DisputedAt is when a process with a different config first left the queue's work to
	// the others. It is cleared when a process with this config handles the queue.
	DisputedAt time.Time `json:"disputed_at,omitzero"`
}

// A Period is a stretch of a queue's life in which it had one destination.
type Period struct {
	Destination entity.Destination `json:"destination"`
	// Origin and Trunk are the first and the last commit that the queue saw there.
	Origin entity.SHA `json:"origin,omitempty"`
	Trunk  entity.SHA `json:"trunk,omitempty"`
	// LastPush is the number of the last push before the period ended, at Until.
	LastPush int64     `json:"last_push,omitempty"`
	Until    time.Time `json:"until"`
}

// Period returns the queue's present period, as if it ended at that time.
func (q Queue) Period(until time.Time) Period {
	return Period{Destination: q.Config.Destination, Origin: q.Origin, Trunk: q.Trunk, LastPush: q.LastPush, Until: until}
}

// DestinationOf returns where a request is to land. If the request does not record that in
// full, the rest is the queue's destination at the time when it was accepted.
func (q Queue) DestinationOf(s entity.Submission) entity.Destination {
	for _, period := range q.Past {
		if s.AcceptedAt.Before(period.Until) {
			return s.Destination.Or(period.Destination)
		}
	}
	return s.Destination.Or(q.Config.Destination)
}
