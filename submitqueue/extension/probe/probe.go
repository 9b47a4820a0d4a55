// Package probe describes the checks that sq doctor runs. Each forge and each runner has its
// probes in its own package.
package probe

import (
	"context"
	"fmt"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A Probe checks one part of a queue's set-up against the real service. It changes nothing that lasts.
type Probe struct {
	Name string
	// Needs names earlier probes of the same queue. This one is skipped if any of them failed.
	Needs []string
	Run   func(context.Context, Trunk) Finding
}

// GitRead names the probe that finds the [Trunk]. A probe that uses it must need this one.
const GitRead = "git read"

// Trunk is the branch that the queue lands on, and its commit.
type Trunk struct {
	Branch string
	Head   entity.SHA
	Pusher Pusher
}

// A Pusher is who makes and pushes the queue's commits.
type Pusher struct {
	// Email is the committer's address.
	Email string
	Signs bool
	// IsForgeAccount is set if git uses the credential of the queue's forge, and not one of its own.
	IsForgeAccount bool
}

// A Status is how a check came out.
type Status string

// The statuses.
const (
	StatusOK Status = "ok"
	// StatusWarn is for what may be intended, or could not be checked.
	StatusWarn Status = "warn"
	StatusFail Status = "fail"
)

// A Finding is the result of one check. Its JSON is what sq doctor --json prints.
type Finding struct {
	// Queue and Check are filled in by the doctor. Queue is empty for a check of the whole server.
	Queue  string `json:"queue"`
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	// Mend says what to do, unless the status is ok.
	Mend string `json:"mend"`
}

// OK returns the finding that all is well.
func OK(format string, args ...any) Finding {
	return Finding{Status: StatusOK, Detail: fmt.Sprintf(format, args...)}
}

// Warn returns a warning.
func Warn(detail, mend string) Finding {
	return Finding{Status: StatusWarn, Detail: detail, Mend: mend}
}

// Fail returns a failure.
func Fail(detail, mend string) Finding {
	return Finding{Status: StatusFail, Detail: detail, Mend: mend}
}
