// Package democmd is sq demo: the real server, real git and real builds, on a
// sample project that it makes for the purpose.
package democmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/submitqueue/submitqueue/cmd/sq/client"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/view"
	"github.com/submitqueue/submitqueue/platform/safetext"
	"github.com/submitqueue/submitqueue/services"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/sandbox"
)

const configTemplate = `listen: %[1]q
gates: db
queues:
  - name: main
    repo: repo.git
    build:
      command: sq test --reports junit.xml -- sh test.sh
      reports: [junit.xml]
      env: {PRINTER: %[2]q}
      parallel: 4
      sandbox: %[3]s
    stovepipe:
      command: sh slow.sh
      promote: verified/main
      auto_revert: true
      sandbox: %[3]s
`

// printerDir is where the sample's printer keeps its state from one build to the next.
const printerDir = "printer"

// configText turns the sandbox off on a machine that has none. The sample's code is our own.
func configText(dir, listen string) []byte {
	confinement := "{write: [" + printerDir + "]}"
	if sandbox.Available() != nil {
		confinement = "off  # this machine has none, and the sample is harmless"
	}
	printer := strings.ReplaceAll(filepath.Join(dir, printerDir), "${", "$${")
	return fmt.Appendf(nil, configTemplate, listen, printer, confinement)
}

// The server would wait out an outage for ever, so the demo sets limits of its own.
const (
	playTimeout = 3 * time.Minute
	stopTimeout = 25 * time.Second
)

type options struct {
	dir, listen string
	exit        bool
}

// Command returns sq demo.
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch the queue land a mix of changes on a sample project",
		Long: `Makes a small project, starts the server on it, and submits good changes, a
stack, a broken change, a text conflict, and two changes that pass alone and
fail together. Stovepipe then catches a change that slips through, and has it
reverted. Last, the queue finds a flaky test. The demo keeps serving, for you to open
the console and try the other commands.`,
		Args: cobra.NoArgs,
	}
	var opts options
	cmd.Flags().StringVar(&opts.dir, "dir", "", "a new or empty `directory` to keep it all in (default: a temporary one)")
	cmd.Flags().StringVar(&opts.listen, "listen", client.DefaultServer, "the `address` to listen on, if it is free")
	cmd.Flags().BoolVar(&opts.exit, "exit", false, "stop once every request has ended")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// Closing the terminal should leave no temporary directory behind either.
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
		defer stop()
		err := run(ctx, view.View{Screen: screen.New(cmd.OutOrStdout())}, opts)
		if err != nil && ctx.Err() != nil {
			return exit.Error{Code: exit.Interrupted}
		}
		return err
	}
	return cmd
}

func run(ctx context.Context, v view.View, opts options) (err error) {
	if _, err := exec.LookPath("git"); err != nil {
		return errors.New("the demo needs git, and there is none on PATH")
	}
	if err := config.CheckListen(opts.listen); err != nil {
		return err
	}
	dir, err := emptyDirectory(opts.dir)
	if err != nil {
		return err
	}
	if opts.dir == "" {
		defer os.RemoveAll(dir)
	}
	sample := repo(filepath.Join(dir, "repo.git"))
	if err := errors.Join(sample.create(ctx), os.Mkdir(filepath.Join(dir, printerDir), 0o755)); err != nil {
		return err
	}
	server, err := serve(ctx, dir, opts.listen)
	if errors.Is(err, syscall.EADDRINUSE) {
		v.Printf("The address %s is taken, so the demo listens on a free port.", safetext.Line(opts.listen))
		server, err = serve(ctx, dir, "127.0.0.1:0")
	}
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
		defer cancel()
		err = errors.Join(err, server.Stop(ctx))
	}()
	configFile := filepath.Join(dir, "sq.yaml")
	if err := os.WriteFile(configFile, configText(dir, server.Addr()), 0o644); err != nil {
		return err
	}
	gateway, err := client.New(client.Config{Server: server.Addr()})
	if err != nil {
		return err
	}
	defer gateway.Close()

	d := demo{view: v, gateway: gateway, repo: sample, server: server.Addr()}
	d.introduce()
	playing, cancel := context.WithTimeout(ctx, playTimeout)
	defer cancel()
	requests, err := d.play(playing)
	if err == nil {
		err = d.conclude(ctx, requests)
	}
	if err == nil {
		err = d.showStovepipe(playing)
	}
	if err == nil {
		err = d.showFlake(playing)
	}
	switch {
	case err != nil && playing.Err() != nil:
		return exit.Errorf(exit.Failed, "some of the demo's requests had not ended after %s", playTimeout)
	case err != nil:
		return gateway.Translate(err)
	case !opts.exit:
		d.suggestNow(requests)
		return gateway.Translate(d.keepServing(ctx))
	case opts.dir != "":
		d.suggestLater(tip{"sq serve --config " + view.ShellWord(configFile), "serve this project again"})
	default:
		d.suggestLater(tip{"sq demo", "run it again, and keep the server up to try things"})
	}
	return nil
}

// emptyDirectory returns the absolute path of an empty directory: the one
// named, or a temporary one.
func emptyDirectory(dir string) (_ string, err error) {
	if dir == "" {
		dir, err = os.MkdirTemp("", "sq-demo-")
	} else {
		err = os.MkdirAll(dir, 0o755)
	}
	if err != nil {
		return "", err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return "", err
	}
	if len(entries) > 0 {
		return "", fmt.Errorf("%s is not empty, and the demo overwrites nothing; name a new or empty directory", dir)
	}
	return filepath.Abs(dir)
}

func serve(ctx context.Context, dir, listen string) (*services.Server, error) {
	cfg, err := config.Parse(configText(dir, listen), dir)
	if err != nil {
		return nil, err
	}
	// Gates that the environment names are some other server's.
	cfg.GateDir = ""
	if cfg.SQ, err = os.Executable(); err != nil {
		return nil, err
	}
	return services.Start(ctx, services.Options{Config: cfg})
}
