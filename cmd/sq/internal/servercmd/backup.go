package servercmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/services"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/restore"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write all of the queue's state to a file",
		Long: `Writes the database, as it is at one moment, and the closed gates to a file that only
you can read. The server may be running. An earlier backup at FILE is replaced.`,
		Args: cobra.ExactArgs(1),
	}
	load := loaderWith(cmd, config.LoadStorage)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if args[0] == "-" || args[0] == "" {
			return errors.New("name a file to write; a backup cannot go to standard output")
		}
		cfg, err := load()
		if err != nil {
			return err
		}
		rows, err := services.Backup(cmd.Context(), cfg, args[0], progressOn(cmd.ErrOrStderr()))
		if err == nil {
			fmt.Fprintf(cmd.OutOrStdout(), "Backed up %s rows to %s.\n", humanize.Comma(rows), args[0])
		}
		return withExitCode(err)
	}
	return cmd
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill an empty database from a backup",
		Long: `Fills the config's database, which must be empty, from a file of sq backup. Each request
that was pending then ends: as landed if trunk has it now, and otherwise as cancelled.
It reads the remotes and does not write to them.

With --from-git and no file, it does the same to the database as it is. That is for one
that was restored by other means, and for an empty one with which to start afresh.`,
		Args: cobra.MaximumNArgs(1),
	}
	// It reads the remotes, as runway does.
	load := loaderWith(cmd, func(path string) (*config.Config, error) { return config.LoadFor(path, []string{"runway"}) })
	fromGit := cmd.Flags().Bool("from-git", false, "read no backup, and bring the database as it is in line with git")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *fromGit == (len(args) == 1) {
			return errors.New("give either a backup's file or --from-git")
		}
		cfg, err := load()
		if err != nil {
			return err
		}
		var reports []restore.Report
		if progress := progressOn(cmd.ErrOrStderr()); *fromGit {
			reports, err = services.RestoreFromGit(cmd.Context(), cfg, progress)
		} else {
			reports, err = services.Restore(cmd.Context(), cfg, args[0], progress)
		}
		if err != nil {
			return withExitCode(err)
		}
		for _, r := range reports {
			printReport(cmd.OutOrStdout(), r)
		}
		which := "The database"
		if cfg.Database == config.SQLite {
			which += " in " + cfg.DataDir // which shows a forgotten --data-dir
		}
		fmt.Fprintln(cmd.OutOrStdout(), which, "is ready for sq serve.")
		return nil
	}
	return cmd
}

func printReport(out io.Writer, r restore.Report) {
	fmt.Fprintf(out, "%s: trunk has %s since the last landing on record. The next request is %s.\n",
		r.Queue, english.Plural(r.Gap, "commit", ""), entity.RequestID{Queue: r.Queue, Number: r.Next})
	list := func(label string, numbers []int64) {
		const most = 20
		var names []string
		for _, number := range numbers[:min(len(numbers), most)] {
			names = append(names, entity.RequestID{Queue: r.Queue, Number: number}.String())
		}
		if len(numbers) > most {
			names = append(names, fmt.Sprintf("and %d more, which sq list --all shows", len(numbers)-most))
		}
		if len(names) > 0 {
			fmt.Fprintf(out, "  %s %s\n", label, strings.Join(names, ", "))
		}
	}
	list("landed since the backup:", r.Landed)
	list("cancelled, for sq retry:", r.Cancelled)
	list("cancelled, but may have landed; sq status says why git cannot tell:", r.Unknown)
}

// progressOn prints a line once a second, so a short job prints none.
func progressOn(out io.Writer) services.Progress {
	last := time.Now()
	return func(step string, done, total int64) {
		if time.Since(last) >= time.Second {
			last = time.Now()
			fmt.Fprintf(out, "%s: %s of %s\n", step, humanize.Comma(done), humanize.Comma(total))
		}
	}
}

func withExitCode(err error) error {
	if errors.Is(err, context.Canceled) {
		return errors.New("interrupted before it had finished; it is safe to run the command again")
	}
	if errs.IsOutage(err) {
		return exit.Error{Code: exit.Unreachable, Err: err}
	}
	return err
}
