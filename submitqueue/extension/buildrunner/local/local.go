// Package local runs builds as shell commands on this machine.
package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/submitqueue/submitqueue/platform/disk"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/internal/shell"
	"github.com/submitqueue/submitqueue/submitqueue/sandbox"
)

// A Runner runs each build in a clean checkout and a sandbox or a container of its own.
// Any number of queues may share one.
type Runner struct {
	command  string
	settings shell.Settings
	branch   bool
	sq       string
	spaces   *shell.Workspaces // nil for a temporary directory each time

	ownSlots, sharedSlots *Slots           // nil for no limit
	container             *containerRunner // nil for a sandbox
}

var _ buildrunner.BuildRunner = (*Runner)(nil)

// An Option adjusts [New].
type Option func(*Runner)

// Command sets the line that is given to sh -c. Exit 0 passes. The default is
// "make test".
func Command(line string) Option { return func(r *Runner) { r.command = line } }

// Dir sets where checkouts go, and the HOME that a queue's builds share. Runners and
// processes may share one. Paths recur there, which keeps compilers' caches warm. By
// default each build gets a temporary directory, and an empty HOME.
func Dir(path string) Option {
	return func(r *Runner) { r.spaces = &shell.Workspaces{Root: path, Prefix: workspacePrefix} }
}

// Env sets the command's variables. Besides those it has the SQ_ variables, and the system's
// usual PATH if none is given. In a sandbox, HOME and TMPDIR are replaced unless the policy lets
// the command write to them. A change of any value voids the results of earlier builds.
func Env(env []string) Option { return func(r *Runner) { r.settings.Env = slices.Clone(env) } }

// Inherit takes the host's environment, as from os.Environ. The command gets only PATH and the
// few other variables that docs/builds.md lists. A change of these voids nothing. Env overrides them.
func Inherit(env []string) Option { return func(r *Runner) { r.settings.Inherit = slices.Clone(env) } }

// Secrets names values to mask in logs. Passwords in URLs are masked anyway, and so are
// the values of variables with names such as NPM_TOKEN.
func Secrets(values ...string) Option {
	return func(r *Runner) { r.settings.Secrets = slices.Clone(values) }
}

// Sandbox widens the sandbox that builds run in, or turns it off.
func Sandbox(policy sandbox.Policy) Option { return func(r *Runner) { r.settings.Sandbox = policy } }

// CandidateBranch has each build's commit pushed to a branch of the remote, for a command
// that hands it to another system. By default the commit may exist only on this machine.
func CandidateBranch(push bool) Option { return func(r *Runner) { r.branch = push } }

const workspacePrefix = "build-"

// New returns a runner. It touches nothing until the first build.
func New(opts ...Option) *Runner {
	r := &Runner{command: "make test"}
	for _, opt := range opts {
		opt(r)
	}
	return r
}

// Check implements extension.Checker.
func (r *Runner) Check() error {
	if strings.TrimSpace(r.command) == "" {
		return errors.New("the command is empty, so every build would pass")
	}
	if r.container != nil {
		return r.container.check()
	}
	return r.settings.Sandbox.Check()
}

// Run implements [buildrunner.BuildRunner]. If ctx ends first, the error is its cause.
func (r *Runner) Run(ctx context.Context, spec buildrunner.Spec, log io.Writer) (buildrunner.Result, error) {
	ctx, release, err := r.takeSlots(ctx, spec)
	if err != nil {
		return buildrunner.Result{}, err
	}
	defer release()
	end, err := r.build(ctx, spec, log)
	switch {
	case errors.Is(err, disk.ErrFull): // which may be why it ran out of time
		return buildrunner.Result{}, err
	case errs.IsOutage(err) && errors.Is(ctx.Err(), context.DeadlineExceeded): // it waited for a remote, or for the container engine
		return buildrunner.Result{}, err
	case err != nil && ctx.Err() != nil:
		return buildrunner.Result{}, context.Cause(ctx)
	case err != nil:
		return buildrunner.Result{}, err
	case end.state.Success():
		return buildrunner.Result{Passed: true, Tests: end.tests}, nil
	case shell.Interrupted(end.state):
		return buildrunner.Result{}, fmt.Errorf("%w (%s)", buildrunner.ErrKilled, end.state)
	default:
		return buildrunner.Result{Summary: end.state.String(), Tests: end.tests}, nil
	}
}

func (r *Runner) build(ctx context.Context, spec buildrunner.Spec, log io.Writer) (ending, error) {
	spaces := r.spaces
	if spaces == nil {
		root, err := os.MkdirTemp("", "sq-")
		if err != nil {
			return ending{}, fmt.Errorf("make a directory for the build: %w", err)
		}
		defer disk.RemoveAll(root)
		spaces = &shell.Workspaces{Root: root, Prefix: workspacePrefix}
	}
	space, err := spaces.Claim()
	if err != nil {
		return ending{}, fmt.Errorf("make a directory for the build: %w", err)
	}
	defer space.Release()

	tree := space.Checkout()
	if err := errors.Join(writeLines(targetsFile(space), spec.Targets), writeLines(quarantineFile(space), spec.Quarantined), os.Mkdir(tree, 0o755)); err != nil {
		return ending{}, err
	}
	recycle, err := checkOut(ctx, spec, tree)
	if err != nil {
		return ending{}, fmt.Errorf("check out %s: %w", spec.Commit.Short(), err)
	}
	defer recycle()
	return r.withReports(ctx, spec, tree, func() (*os.ProcessState, error) { return r.runCommand(ctx, spec, space, log) })
}

// runCommand runs the command in the workspace's checkout.
func (r *Runner) runCommand(ctx context.Context, spec buildrunner.Spec, space shell.Workspace, log io.Writer) (*os.ProcessState, error) {
	sqDir, err := r.provideSQ(space)
	if err != nil {
		return nil, fmt.Errorf("put sq on the build's PATH: %w", err)
	}
	variables := []string{
		"SQ_QUEUE=" + spec.ID.Queue,
		"SQ_BUILD_ID=" + strconv.FormatInt(spec.ID.Number, 10),
		"SQ_COMMIT=" + string(spec.Commit),
		"SQ_BASE=" + string(spec.Base),
		"SQ_TARGETS_FILE=" + targetsFile(space),
		"SQ_QUARANTINE_FILE=" + quarantineFile(space),
	}
	masked := r.settings.Mask(log)
	defer masked.Flush()
	if r.container != nil {
		return r.container.run(ctx, spec, space, variables, sqDir, masked)
	}
	command, err := r.settings.Command(ctx, r.command, space, spec.ID.Queue, variables...)
	if err != nil {
		return nil, err
	}
	if command.Output = masked; sqDir != "" {
		command.Offer(sqDir, r.sq)
	}
	return command.Run(ctx)
}

func targetsFile(space shell.Workspace) string { return filepath.Join(space.Name(), "targets") }

func checkOut(ctx context.Context, spec buildrunner.Spec, dir string) (recycle func(), err error) {
	if recycler, ok := spec.Source.(sourcecontrol.Recycler); ok {
		return recycler.CheckoutToRecycle(ctx, spec.Commit, dir)
	}
	return func() {}, spec.Source.Checkout(ctx, spec.Commit, dir)
}

// Capabilities returns the runner's [buildrunner.Capabilities].
func (r *Runner) Capabilities() buildrunner.Capabilities {
	settings := append([]string{"local", r.command}, r.settings.Fingerprint()...)
	if r.container != nil {
		settings = append(settings, r.container.fingerprint()...)
	}
	if r.branch {
		settings = append(settings, "candidate branch")
	}
	return buildrunner.Capabilities{Fingerprint: entity.DigestOf(settings...), NeedsNoBranch: !r.branch, Local: true}
}
