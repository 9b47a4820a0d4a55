package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/dustin/go-humanize"

	"github.com/submitqueue/submitqueue/platform/disk"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/internal/container"
	"github.com/submitqueue/submitqueue/submitqueue/internal/shell"
)

// A Container says what builds run in. Only Image is required.
type Container struct {
	// Image is pulled if the engine does not have it. It needs /bin/sh.
	Image string
	// Engine is the name or path of docker or podman. The default is the first that is
	// installed. It runs with all of the environment given to [Inherit].
	Engine string
	// Memory is each build's limit, in bytes. By default the builds that may run at once
	// share three quarters of the machine's memory.
	Memory int64
	// CPUs is each build's limit. The default is all of the machine's but one.
	CPUs float64
}

// InContainer runs each build in a container, which takes the place of the sandbox. The
// container sees the paths that the [Sandbox] policy names.
func InContainer(c Container) Option {
	return func(r *Runner) { r.container = &containerRunner{Container: c, runner: r} }
}

// A containerRunner runs the command of a [Runner] that has a [Container].
type containerRunner struct {
	Container
	runner *Runner
	// engine is nil until it has answered once.
	engine atomic.Pointer[container.Engine]
}

func (c *containerRunner) check() error {
	if strings.TrimSpace(c.Image) == "" || c.Memory < 0 || c.CPUs < 0 {
		return errors.New("a Container needs an Image, and its Memory and CPUs cannot be negative")
	}
	return c.runner.settings.Sandbox.CheckForContainer()
}

func (c *containerRunner) fingerprint() []string {
	return []string{"image", c.Image, fmt.Sprint(c.Memory, c.CPUs)}
}

// connect returns the engine, if it can keep a build away from the server.
func (c *containerRunner) connect(ctx context.Context) (engine *container.Engine, err error) {
	settings := c.runner.settings
	if engine = c.engine.Load(); engine == nil {
		if engine, err = container.Connect(ctx, c.Engine, settings.Inherit); err != nil {
			return nil, err
		}
		c.engine.Store(engine)
	}
	if !engine.ForwardsLoopback || settings.Sandbox.Ports == nil || settings.Sandbox.Off {
		return engine, nil
	}
	ports, err := settings.Sandbox.Ports(ctx)
	if err == nil && len(ports) > 0 {
		err = errs.Outage(&container.Fault{
			Problem: fmt.Sprintf("%s runs in a virtual machine that lets a build call this machine's port %d, which trusts every local caller", engine.Name(), ports[0]),
			Advice:  "give the server tokens, and a local database a password",
		})
	}
	return engine, err
}

// limits returns the memory and the CPUs that each build may use.
func (c *containerRunner) limits(engine *container.Engine) (memory int64, cpus float64) {
	atOnce := queueconfig.Default("").Parallel
	if slots := cmp.Or(c.runner.sharedSlots, c.runner.ownSlots); slots != nil {
		atOnce = slots.size
	}
	// Few builds can work in less than a gibibyte, however many there are.
	share := max(engine.Memory*3/4/int64(atOnce), min(humanize.GiByte, engine.Memory/2))
	return cmp.Or(c.Memory, share), min(cmp.Or(c.CPUs, float64(max(1, engine.CPUs-1))), float64(engine.CPUs))
}

// prepare returns the engine, and the id of the image. It pulls the image if need be.
func (c *containerRunner) prepare(ctx context.Context, spec buildrunner.Spec, log io.Writer) (_ *container.Engine, image string, _ error) {
	engine, err := c.connect(ctx)
	if err != nil {
		return nil, "", err
	}
	if image, err = engine.ImageID(ctx, c.Image); err == nil {
		return engine, image, nil
	}
	// The engine may have gone away since it last answered, and then the advice is another.
	c.engine.Store(nil)
	if engine, err = c.connect(ctx); err != nil {
		return nil, "", err
	}
	spec.ReportWait("the image " + c.Image + " to be pulled")
	defer spec.ReportWait("")
	if err := engine.Pull(ctx, c.Image, log); err != nil {
		return nil, "", err
	}
	image, err = engine.ImageID(ctx, c.Image)
	return engine, image, err
}

// run runs the command in the workspace's checkout, with further variables. sqDir is the
// directory that has sq, or "".
func (c *containerRunner) run(ctx context.Context, spec buildrunner.Spec, space shell.Workspace, variables []string, sqDir string, log io.Writer) (*os.ProcessState, error) {
	engine, image, err := c.prepare(ctx, spec, log)
	if err != nil {
		return nil, err
	}
	home, temp, err := space.MakeHomeAndTemp(spec.ID.Queue)
	if err != nil {
		return nil, err
	}
	settings, watch := c.runner.settings, disk.NewWatch(space.Checkout(), home)
	machine, _ := os.Hostname() // servers on several machines may share an engine
	command := container.Command{
		// This build holds the workspace, so any other container of that name was left by a killed server.
		Name:  fmt.Sprintf("sq-build-%.16s", entity.DigestOf(machine, space.Name())),
		Image: image, Line: c.runner.command, Dir: space.Checkout(), Output: io.MultiWriter(watch, log),
		Env:   slices.Concat([]string{"HOME=" + home, "TMPDIR=" + temp}, settings.PortableEnv(), variables),
		Read:  append([]string{targetsFile(space), quarantineFile(space)}, settings.Sandbox.Read...),
		Write: append([]string{space.Checkout(), home, temp}, settings.Sandbox.Write...),
	}
	if sqDir != "" {
		command.Programs, command.Read = sqDir, append(command.Read, sqDir)
	}
	command.Memory, command.CPUs = c.limits(engine)
	fmt.Fprintf(log, "sq: running in %s (%.12s)\n", c.Image, strings.TrimPrefix(image, "sha256:"))

	exit, err := engine.Run(ctx, command)
	switch fullDisk := watch.Stop(); {
	case err == nil && !exit.Lost && exit.State.Success():
		return exit.State, nil
	case fullDisk != "":
		return nil, disk.Full(fullDisk, cmp.Or(err, fmt.Errorf("the command ended with %s", exit.State)))
	case exit.OutOfMemory:
		return nil, fmt.Errorf("%w (out of memory: its container may use %s, and the setting memory changes that)", buildrunner.ErrKilled, humanize.IBytes(uint64(command.Memory)))
	case exit.Lost:
		return nil, fmt.Errorf("%w (its container was stopped)", buildrunner.ErrKilled)
	}
	return exit.State, err
}

// Probe returns sq doctor's check of the engine and the image. It is zero without a [Container].
func (r *Runner) Probe() probe.Probe {
	if r.container == nil {
		return probe.Probe{}
	}
	return probe.Probe{Name: "image", Run: r.container.probe}
}

// probe starts the image once. It pulls nothing.
func (c *containerRunner) probe(ctx context.Context, _ probe.Trunk) probe.Finding {
	if err := c.check(); err != nil {
		return probe.Fail(err.Error(), "sq serve refuses to start until that is done")
	}
	engine, err := c.connect(ctx)
	if err != nil {
		return failure(err)
	}
	image, err := engine.ImageID(ctx, c.Image)
	if err != nil && engine.InRegistry(ctx, c.Image) {
		return probe.Warn(c.Image+" is in its registry, and the first build will pull it", fmt.Sprintf("to check that it starts, run `%s pull %s` first", engine.Name(), c.Image))
	} else if err != nil {
		return failure(err)
	}
	policy := c.runner.settings.Sandbox
	command := container.Command{Name: fmt.Sprint("sq-doctor-", os.Getpid()), Image: image, Line: ":", Dir: "/", Read: policy.Read, Write: policy.Write, Output: io.Discard}
	command.Memory, command.CPUs = c.limits(engine)
	switch exit, err := engine.Run(ctx, command); {
	case err != nil:
		return failure(err)
	case !exit.State.Success():
		return probe.Fail(fmt.Sprintf("a command that does nothing ends with %s in %s", exit.State, c.Image), "check the image's /bin/sh, and the setting memory")
	case !engine.EnforcesLimits:
		return probe.Warn(engine.Name()+" cannot limit memory and CPU here, so one build can exhaust the machine", "use cgroups v2, and delegate the memory and cpu controllers to the server's user")
	}
	return probe.OK("%s runs %s, and limits each build to %s of memory and %g of %d CPUs", engine.Name(), c.Image, humanize.IBytes(uint64(command.Memory)), command.CPUs, engine.CPUs)
}

func failure(err error) probe.Finding {
	if fault, ok := errors.AsType[*container.Fault](err); ok {
		return probe.Fail(fault.Problem, fault.Advice)
	}
	return probe.Fail(err.Error(), "try again")
}
