package servercmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/submitqueue/submitqueue/services"
	"github.com/submitqueue/submitqueue/services/config"
)

func migrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Bring the database's schema up to date, or move to another database",
		Long: `Brings the schema up to date, as sq serve does unless it is given --no-migrate.

With --to, it copies everything from the config's database to an empty one, where the
pending work goes on. Stop every server first, and change the config afterwards.`,
		Args: cobra.NoArgs,
	}
	// A migration cannot be undone, so it must not go ahead with a config that the server would refuse.
	load := loaderWith(cmd, config.LoadSettings)
	to := cmd.Flags().String("to", "", "the `URL` of an empty MySQL database to move to, or sqlite")
	queuesTo := cmd.Flags().String("queues-to", "", "with --to, the `URL` of a second one, to be the queue_database")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := load()
		out := cmd.OutOrStdout()
		switch {
		case err != nil:
			return err
		case cmd.Flags().Changed("to"):
			if err := services.Move(cmd.Context(), cfg, *to, *queuesTo, progressOn(cmd.ErrOrStderr())); err != nil {
				return withExitCode(err)
			}
			edit := "set database to the new one"
			if *queuesTo != "" {
				edit = "set database and queue_database to the new ones"
			} else if cfg.QueueDatabase != "" {
				edit += " and remove queue_database"
			}
			fmt.Fprintf(out, "Everything has been copied. In the config, %s. Then start the server.\n", edit)
			return nil
		case cmd.Flags().Changed("queues-to"):
			return errors.New("--queues-to needs --to")
		}
		if err := services.Migrate(cmd.Context(), cfg); err != nil {
			return withExitCode(err)
		}
		if cmd.Flags().Changed("data-dir") && cfg.Database != config.SQLite && cfg.QueueDatabase != config.SQLite {
			fmt.Fprintf(cmd.ErrOrStderr(), "The config names a MySQL database, so nothing in %s was migrated or copied. To move a database, use sq migrate --to.\n", cfg.DataDir)
		}
		fmt.Fprintln(out, "The schema is up to date.")
		return nil
	}
	return cmd
}
