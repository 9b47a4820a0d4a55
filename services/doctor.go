package services

import (
	"context"
	"io"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/doctor"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
)

// Examine checks that a config will work, as sq doctor does, and reports each finding as
// it is made. An error means that the checks could not be finished. If buildLog is not nil,
// each local command is run on trunk, and its output goes there.
func Examine(ctx context.Context, load func() (*config.Config, error), buildLog io.Writer, report func(probe.Finding)) error {
	return doctor.Examine(ctx, load, buildLog, report)
}

// HowToAuthenticate says how to give the server the credentials for a remote.
func HowToAuthenticate(repo string) string { return doctor.HowToAuthenticate(repo) }
