package services

import (
	"context"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/doctor"
)

// A Finding is the outcome of one of [Examine]'s checks.
type Finding struct {
	// Queue is empty for a check of the server as a whole.
	Queue string `json:"queue"`
	Check string `json:"check"`
	// Status is "ok", "warn" or "fail".
	Status string `json:"status"`
	Detail string `json:"detail"`
	// Mend says what to do, unless the status is "ok".
	Mend string `json:"mend"`
}

// Examine checks that a config will work, as sq doctor does, and reports each finding as
// it is made. An error means that the checks could not be finished.
func Examine(ctx context.Context, load func() (*config.Config, error), report func(Finding)) error {
	return doctor.Examine(ctx, load, func(f doctor.Finding) {
		report(Finding{Queue: f.Queue, Check: f.Check, Status: string(f.Status), Detail: f.Detail, Mend: f.Mend})
	})
}

// HowToAuthenticate says how to give the server the credentials for a remote.
func HowToAuthenticate(repo string) string { return doctor.HowToAuthenticate(repo) }
