package storage

import (
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Config is the part of a queue's configuration that a service's stored state is
// true of. It is the config in force: a process with another one must first replace
// it, which voids what no longer holds.
type Config struct {
	// Settings is the digest of what a build does. Version 1 stored none.
	Settings entity.Digest `json:"settings,omitempty"`
	// Since is when the config came into force.
	Since time.Time `json:"since,omitzero"`
	// DisputedAt is when a process with another config began to wait for one that has
	// this one. It is cleared when such a process turns up.
	DisputedAt time.Time `json:"disputed_at,omitzero"`
}
