package servercmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap/zapcore"

	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/services"
	"github.com/submitqueue/submitqueue/services/config"
)

// stopTimeout is within the 30 s that orchestration systems tend to allow.
const stopTimeout = 25 * time.Second

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve [SERVICE...]",
		Short: "Run the queue's services",
		Long: `Runs gateway, orchestrator, runway and stovepipe, or those named, until SIGINT or
SIGTERM. Services in separate processes need a MySQL or MariaDB database.`,
		ValidArgs: services.Names(),
	}
	var opts services.Options
	load := configLoader(cmd)
	listen := cmd.Flags().String("listen", "", "the `address` to listen on, instead of the config's")
	advertise := cmd.Flags().String("advertise", "", "the `address` at which a gateway can reach this process, instead of the config's")
	level := cmd.Flags().String("log-level", "info", "debug, info, warn or error")
	cmd.Flags().BoolVar(&opts.Log.JSON, "log-json", false, "log one JSON object a line")
	cmd.Flags().BoolVar(&opts.NoMigrate, "no-migrate", false, "refuse to start, and change nothing, if the schema is behind")

	cmd.RunE = func(cmd *cobra.Command, names []string) (err error) {
		opts.Services, opts.Log.Output = names, cmd.ErrOrStderr()
		if opts.Log.Level, err = zapcore.ParseLevel(*level); err != nil {
			return fmt.Errorf("--log-level must be debug, info, warn or error, not %q", *level)
		}
		if opts.Config, err = load(); err != nil {
			return err
		}
		if *listen != "" {
			if err := config.CheckListen(*listen); err != nil {
				return err
			}
			opts.Config.Listen = *listen
		}
		if err := config.CheckAdvertise(*advertise); err != nil {
			return err
		}
		opts.Config.Advertise = cmp.Or(*advertise, opts.Config.Advertise)
		return serve(cmd.Context(), opts)
	}
	return cmd
}

func serve(ctx context.Context, opts services.Options) error {
	server, err := services.Start(ctx, opts)
	if errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	<-ctx.Done()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	if err := server.Stop(ctx); err != nil {
		return exit.Errorf(exit.Failed, "did not stop cleanly: %w", err)
	}
	return nil
}

func migrateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "migrate",
		Short: "Bring the database's schema up to date",
		Long:  "Brings the schema up to date, as sq serve does unless it is given --no-migrate.",
		Args:  cobra.NoArgs,
	}
	load := configLoader(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := load()
		if err != nil {
			return err
		}
		if err := services.Migrate(cmd.Context(), cfg); errs.IsOutage(err) {
			return exit.Error{Code: exit.Unreachable, Err: err}
		} else if err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "The schema is up to date.")
		return nil
	}
	return cmd
}

// configLoader adds the flags that say where a server's config and data are.
func configLoader(cmd *cobra.Command) func() (*config.Config, error) {
	path := configFlag(cmd)
	dataDir := cmd.Flags().String("data-dir", "", "the data `directory`, instead of the config's")
	return func() (*config.Config, error) {
		cfg, err := config.Load(*path)
		if err != nil {
			return nil, err
		}
		cfg.SQ, _ = os.Executable() // without it, builds only lack sq test
		if *dataDir != "" {
			cfg.DataDir, err = filepath.Abs(*dataDir)
		}
		return cfg, err
	}
}
