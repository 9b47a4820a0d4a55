package servercmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/zap/zapcore"

	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
	"github.com/submitqueue/submitqueue/services"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/access"
)

// stopTimeout is within the 30 s that orchestration systems tend to allow.
const stopTimeout = 25 * time.Second

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve [SERVICE...]",
		Short: "Run the queue's services",
		Long: `Runs gateway, orchestrator, runway and stovepipe, or those named, until SIGINT or
SIGTERM. SIGHUP reloads the config. Services in separate processes need a MySQL or
MariaDB database.`,
		ValidArgs: services.Names(),
	}
	var opts services.Options
	load := loaderWith(cmd, func(path string) (*config.Config, error) { return config.LoadFor(path, opts.Services) })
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
		if *listen != "" {
			if err := config.CheckListen(*listen); err != nil {
				return err
			}
		}
		if err := config.CheckAdvertise(*advertise); err != nil {
			return err
		}
		opts.Load = func() (*config.Config, error) {
			cfg, err := load()
			if err == nil {
				cfg.Listen, cfg.Advertise = cmp.Or(*listen, cfg.Listen), cmp.Or(*advertise, cfg.Advertise)
			}
			return cfg, err
		}
		return serve(cmd.Context(), opts)
	}
	return cmd
}

func serve(ctx context.Context, opts services.Options) (err error) {
	// A SIGHUP that comes during the start waits for it, and does not end the process.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)
	if opts.Config, err = opts.Load(); err != nil {
		return err
	}
	server, err := services.Start(ctx, opts)
	if errors.Is(err, context.Canceled) {
		return nil
	} else if err != nil {
		return err
	}
	for ctx.Err() == nil {
		select {
		case <-hangups:
			_ = server.Reload(access.WithCaller(ctx, access.Trusted("", access.Signal), access.Admin)) // it logs a refusal
		case <-ctx.Done():
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	if err := server.Stop(ctx); err != nil {
		return exit.Errorf(exit.Failed, "did not stop cleanly: %w", err)
	}
	return nil
}

// loaderWith adds the flags that say where a server's config and data are. load reads the
// part of the config that the command needs.
func loaderWith(cmd *cobra.Command, load func(path string) (*config.Config, error)) func() (*config.Config, error) {
	path := configFlag(cmd)
	dataDir := cmd.Flags().String("data-dir", "", "the data `directory`, instead of the config's")
	return func() (*config.Config, error) {
		cfg, err := load(*path)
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
