// Package command is the analyzer that asks a program, which is how build systems
// with a graph of their own plug in.
package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/internal/shell"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/sandbox"
)

const (
	defaultTimeout = 10 * time.Minute
	// maxOutput is small because a request's targets are part of the plan, which
	// every pass of the planner reads and writes.
	maxOutput = 1 << 20
	maxErrors = 2000
)

// Config says what to run, and where.
type Config struct {
	// Command is given to sh -c. It prints one target a line, and exits 0.
	Command string
	// Queue is the name of the queue whose requests it is shown.
	Queue string
	// Dir is where checkouts go. Analyzers, runners and processes may share one.
	Dir string
	// Inherit, Env, Secrets and Sandbox mean what the options of the local runner do.
	// A change of Env voids the results of earlier builds, and a change of Inherit does not.
	Inherit, Env, Secrets []string
	Sandbox               sandbox.Policy
	// Timeout is ten minutes unless it is set.
	Timeout time.Duration
}

// An Analyzer runs its command in a sandbox, in a fresh checkout of the request merged into trunk.
type Analyzer struct {
	config   Config
	settings shell.Settings
	spaces   shell.Workspaces
}

// New returns an analyzer. It touches nothing until the first request.
func New(c Config) *Analyzer {
	c.Timeout = cmp.Or(c.Timeout, defaultTimeout)
	return &Analyzer{
		config: c, spaces: shell.Workspaces{Root: c.Dir, Prefix: "analysis-"},
		settings: shell.Settings{Inherit: c.Inherit, Env: c.Env, Secrets: c.Secrets, Sandbox: c.Sandbox},
	}
}

// Check implements extension.Checker.
func (a *Analyzer) Check() error { return a.config.Sandbox.Check() }

// Analyze implements [conflict.Analyzer].
func (a *Analyzer) Analyze(ctx context.Context, diff sourcecontrol.Diff) (planner.Targets, error) {
	files, err := diff.Files(ctx)
	if err != nil {
		return nil, err
	}
	preview, err := diff.Source.Preview(ctx, diff.Base, diff.Heads)
	if err != nil {
		return nil, err
	}
	space, err := a.spaces.Claim()
	if err != nil {
		return nil, fmt.Errorf("make a directory for the analyzer: %w", err)
	}
	defer space.Release()

	tree, list := space.Checkout(), filepath.Join(space.Name(), "files")
	// Each path ends with a NUL, the one byte that it cannot hold.
	paths := strings.Join(append(files, ""), "\x00")
	if err := errors.Join(os.WriteFile(list, []byte(paths), 0o644), os.Mkdir(tree, 0o755)); err != nil {
		return nil, err
	}
	if err := diff.Source.Checkout(ctx, preview, tree); err != nil {
		return nil, fmt.Errorf("check out %s: %w", preview.Short(), err)
	}
	command, err := a.settings.Command(ctx, a.config.Command, space, a.config.Queue,
		"SQ_QUEUE="+a.config.Queue, "SQ_BASE="+string(diff.Base), "SQ_COMMIT="+string(preview), "SQ_CHANGED_FILES="+list)
	if err != nil {
		return nil, err
	}
	output, err := a.run(ctx, command)
	if err != nil {
		return nil, err
	}
	return parse(output)
}

// run returns all that the command printed, if it succeeded.
func (a *Analyzer) run(ctx context.Context, command shell.Command) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, a.config.Timeout, fmt.Errorf("the command timed out after %s", a.config.Timeout))
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var (
		output []byte
		stderr []byte
	)
	command.Output = sink(func(p []byte) {
		if len(output)+len(p) > maxOutput {
			stop(errors.New("the command printed more than 1 MiB"))
			return
		}
		output = append(output, p...)
	})
	masked := a.settings.Mask(sink(func(p []byte) {
		stderr = append(stderr, p...)
		stderr = stderr[max(0, len(stderr)-maxErrors):]
	}))
	command.Errors = masked
	state, err := command.Run(ctx)
	masked.Flush()
	// The command may have exited before its output was found to be too long.
	switch err := cmp.Or(context.Cause(ctx), err); {
	case err != nil:
		return "", err
	case shell.Interrupted(state):
		return "", fmt.Errorf("%w (%s)", conflict.ErrInterrupted, state)
	case !state.Success():
		return "", fmt.Errorf("the command failed (%s): %q", state, strings.TrimSpace(string(stderr)))
	}
	return string(output), nil
}

type sink func([]byte)

func (s sink) Write(p []byte) (int, error) {
	s(p)
	return len(p), nil
}

func parse(output string) (planner.Targets, error) {
	var targets []planner.Target
	for line := range strings.Lines(output) {
		switch name := strings.TrimSpace(line); {
		case !strings.HasSuffix(line, "\n"):
			return nil, fmt.Errorf("the command's output was cut short: no newline follows %.100q", line)
		case !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl):
			return nil, fmt.Errorf("the command printed %.100q, which cannot be the name of a target", name)
		case name != "":
			targets = append(targets, planner.Target(name))
		}
	}
	return planner.NewTargets(targets...), nil
}

// Fingerprint implements extension.Fingerprinter.
func (a *Analyzer) Fingerprint() entity.Digest {
	return entity.DigestOf(append([]string{"command", a.config.Command}, a.settings.Fingerprint()...)...)
}
