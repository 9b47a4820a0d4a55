package clientcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
	"github.com/submitqueue/submitqueue/platform/safetext"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/testreport"
)

const (
	// bySignal is what a shell adds to the number of the signal that ended a command.
	bySignal = 128
	// quarantineTimeout bounds the call for the list, so that a server which hangs does not hang a build.
	quarantineTimeout = 30 * time.Second
)

// TestCommand returns sq test, which is run inside a build.
func TestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test --reports GLOB -- COMMAND...",
		Short: "Run a build's tests, and excuse the failures of quarantined ones",
		Long: `Runs the command, and exits 0 if it passed, or if the JUnit reports that it wrote
show only failures of tests in quarantine. Otherwise it exits as the command did.
A report that is missing, cut short or older than the command excuses nothing,
and each pattern must match a report.

Wrap only the step that runs the tests, and have it run all of them.

A build on the queue's own machine is given the list of quarantined tests. Elsewhere
sq test asks the server, so set SQ_SERVER and SQ_TOKEN.`,
		Example:               "  sq test --reports junit.xml -- pytest --junitxml=junit.xml",
		Args:                  takes(1, math.MaxInt),
		DisableFlagsInUseLine: true,
	}
	cmd.Flags().SetInterspersed(false)
	reports := cmd.Flags().StringArray("reports", nil, "a `pattern` for the JUnit files that the command writes; it may be given again")
	cmd.Flags().String("server", "", "host:port or http(s) URL of the server (default $SQ_SERVER)")
	cmd.Flags().StringP("queue", "q", "", "the queue, if the server has several (default $SQ_QUEUE)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		patterns := testreport.Patterns(*reports)
		if len(patterns) == 0 {
			return errors.New("say which reports the command writes, as in: sq test --reports '**/junit.xml' -- make test")
		}
		if err := patterns.Check(); err != nil {
			return err
		}
		dir, err := testreport.OpenDir(cmd.Context(), ".", patterns)
		if err != nil {
			return err
		}
		defer dir.Close()
		code, err := runTests(cmd, args)
		if err != nil || code == 0 {
			return err
		}
		excused, err := excuse(cmd, dir, code)
		if err != nil {
			return exit.Errorf(code, "the failure is not excused: %w", err)
		}
		for _, test := range excused {
			fmt.Fprintf(cmd.ErrOrStderr(), "sq: %s failed, and is excused because it is in quarantine\n", safetext.Line(string(test)))
		}
		return nil
	}
	return cmd
}

// runTests runs a command, and returns its exit code as a shell would.
func runTests(cmd *cobra.Command, args []string) (int, error) {
	tests := exec.CommandContext(cmd.Context(), args[0], args[1:]...)
	tests.Stdin, tests.Stdout, tests.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	tests.Cancel = func() error { return tests.Process.Signal(syscall.SIGTERM) }
	err := tests.Run()
	switch {
	case tests.ProcessState == nil:
		return 0, fmt.Errorf("cannot run the command: %w", err)
	case !tests.ProcessState.Exited():
		return bySignal + int(tests.ProcessState.Sys().(syscall.WaitStatus).Signal()), nil
	case cmd.Context().Err() != nil:
		return bySignal + int(syscall.SIGTERM), nil //nolint:nilerr // the exit code tells of the interruption
	}
	return tests.ProcessState.ExitCode(), nil
}

// excuse returns the quarantined tests that account for a command's exit code, or why there are none.
func excuse(cmd *cobra.Command, dir *testreport.Dir, code int) ([]entity.TestName, error) {
	if code > bySignal {
		return nil, errors.New("the command was ended by a signal")
	}
	quarantined, err := quarantinedTests(cmd)
	if err != nil {
		return nil, fmt.Errorf("cannot get the list of quarantined tests: %w", err)
	}
	reports := testreport.NewCollector(quarantined)
	reports.ReadDir(cmd.Context(), dir)
	return reports.Excuse()
}

// quarantinedTests reads the list that a local build is given, or else asks the server.
func quarantinedTests(cmd *cobra.Command) (names []entity.TestName, _ error) {
	if file := os.Getenv("SQ_QUARANTINE_FILE"); file != "" {
		text, err := os.ReadFile(file)
		for line := range strings.Lines(string(text)) {
			names = append(names, entity.NewTestName(line))
		}
		return names, err
	}
	err := run(func(ctx context.Context, c *call) error {
		ctx, cancel := context.WithTimeout(ctx, quarantineTimeout)
		defer cancel()
		answer, err := c.gateway.ListQuarantine(ctx, &pb.ListQuarantineRequest{Queue: cmp.Or(c.queue, os.Getenv("SQ_QUEUE"))})
		for _, q := range answer.GetTests() {
			names = append(names, entity.TestName(q.GetTest()))
		}
		return err
	})(cmd, nil)
	return names, err
}
