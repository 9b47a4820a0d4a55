package services

import (
	"context"
	"errors"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/backup"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/submitqueue/restore"
)

// Progress is told how far one step of a backup, a restore or a move has come. It is called often.
type Progress = backup.Progress

// Backup writes all of cfg's state to a file, and counts its rows. Servers may be running.
func Backup(ctx context.Context, cfg *config.Config, path string, progress Progress) (rows int64, _ error) {
	var held host.Resources
	rows, err := backup.Write(ctx, cfg, &held, path, progress)
	return rows, redact(cfg, errors.Join(host.EndIfRefused(err), held.Release()))
}

// Restore fills cfg's databases, which must be empty, from a backup, and settles them against git.
func Restore(ctx context.Context, cfg *config.Config, path string, progress Progress) ([]restore.Report, error) {
	var held host.Resources
	reports, err := backup.Restore(ctx, cfg, &held, path, progress)
	return reports, redact(cfg, errors.Join(host.EndIfRefused(err), held.Release()))
}

// RestoreFromGit settles cfg's databases against git as they are. No server may be running.
func RestoreFromGit(ctx context.Context, cfg *config.Config, progress Progress) ([]restore.Report, error) {
	var held host.Resources
	reports, err := backup.FromGit(ctx, cfg, &held, progress)
	return reports, redact(cfg, errors.Join(host.EndIfRefused(err), held.Release()))
}

// Move copies all of cfg's state to an empty database, where the pending work can go on. The
// messages go to queueDatabase, unless that is empty. No server may be running.
func Move(ctx context.Context, cfg *config.Config, database, queueDatabase string, progress Progress) error {
	target, err := cfg.WithDatabases(database, queueDatabase)
	if err != nil {
		return err
	}
	var held host.Resources
	err = backup.Move(ctx, cfg, target, &held, progress)
	return redact(cfg, errors.Join(host.EndIfRefused(err), held.Release()))
}
