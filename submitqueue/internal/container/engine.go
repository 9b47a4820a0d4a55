// Package container runs a command in a container, through the command line of Docker or Podman.
//
// A fault of the engine or the image is an outage, since no change can cause one. Its error says
// what to do.
package container

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/submitqueue/submitqueue/platform/errs"
)

// answerWithin is how long the engine has for a call that does no real work.
const answerWithin = 30 * time.Second

// A Fault is something wrong with the engine or the image.
type Fault struct{ Problem, Advice string }

func (f *Fault) Error() string { return f.Problem + "; " + f.Advice }

func fault(advice, problem string, args ...any) error {
	return errs.Outage(&Fault{fmt.Sprintf(problem, args...), advice})
}

// An Engine is a Docker or a Podman that has answered.
type Engine struct {
	// Memory, in bytes, and CPUs are those of the machine that the containers run on.
	Memory int64
	CPUs   int
	// EnforcesLimits is false if the kernel does not let the engine limit memory and CPU.
	EnforcesLimits bool
	// ForwardsLoopback is set if the engine runs in a virtual machine, which lets containers
	// connect to this machine's loopback addresses.
	ForwardsLoopback bool

	path             string
	env              []string
	podman, rootless bool
}

// Connect finds the engine's program, and asks it about its machine. The program is a name or
// a path. If it is empty, the first of docker and podman that is installed is used. The program
// runs with env, which no container sees.
func Connect(ctx context.Context, program string, env []string) (*Engine, error) {
	path, err := exec.LookPath(cmp.Or(program, "docker"))
	if err != nil && program == "" {
		path, err = exec.LookPath("podman")
	}
	if err != nil {
		return nil, fault("install it, or take the image out of the queue's settings", "the build needs %s, which is not on the server's PATH", cmp.Or(program, "docker or podman"))
	}
	e := &Engine{path: path, env: append([]string{}, env...)}
	info, err := e.ask(ctx, "info", "--format", "{{json .}}")
	if err == nil {
		err = e.readInfo(info)
	}
	if err != nil {
		return nil, fault("start it, and let the server's user run `"+e.Name()+" info`", "%s does not answer: %v", e.Name(), err)
	}
	return e, nil
}

// Name returns the name of the engine's program.
func (e *Engine) Name() string { return filepath.Base(e.path) }

// readInfo goes by the form of the answer, since a program named docker may be Podman.
func (e *Engine) readInfo(text string) error {
	var info struct {
		// These are Docker's.
		MemTotal                      int64
		NCPU                          int
		MemoryLimit, CPUCfsQuota      bool
		OperatingSystem               string
		SecurityOptions, ServerErrors []string
		// Host is Podman's.
		Host *struct {
			MemTotal          int64
			CPUs              int
			CgroupControllers []string
			Security          struct{ Rootless bool }
		}
	}
	if err := json.Unmarshal([]byte(text), &info); err != nil {
		return err
	}
	if h := info.Host; h != nil {
		e.podman, e.rootless, e.Memory, e.CPUs = true, h.Security.Rootless, h.MemTotal, h.CPUs
		e.EnforcesLimits = slices.Contains(h.CgroupControllers, "memory") && slices.Contains(h.CgroupControllers, "cpu")
	} else {
		e.rootless, e.Memory, e.CPUs = slices.Contains(info.SecurityOptions, "name=rootless"), info.MemTotal, info.NCPU
		e.EnforcesLimits = info.MemoryLimit && info.CPUCfsQuota
	}
	e.ForwardsLoopback = runtime.GOOS != "linux" || strings.Contains(info.OperatingSystem, "Desktop")
	if e.Memory == 0 || e.CPUs == 0 {
		return errors.New(cmp.Or(strings.Join(info.ServerErrors, "; "), "it reports no machine"))
	}
	return nil
}

// ImageID returns the id of an image that the engine has.
func (e *Engine) ImageID(ctx context.Context, image string) (string, error) {
	id, err := e.ask(ctx, "image", "inspect", "--format", "{{.Id}}", "--", image)
	if err != nil {
		return "", e.imageFault(image, "%s does not have the image %s: %v", err)
	}
	return id, nil
}

// InRegistry reports whether the image's registry offers it. It downloads no layer.
func (e *Engine) InRegistry(ctx context.Context, image string) bool {
	_, err := e.ask(ctx, "manifest", "inspect", "--", image)
	return err == nil
}

// Pull fetches an image from its registry, and writes its progress to log.
func (e *Engine) Pull(ctx context.Context, image string, log io.Writer) error {
	if err := e.call(ctx, log, "pull", "--", image); err != nil {
		return e.imageFault(image, "%s cannot pull the image %s: %v", err)
	}
	return nil
}

func (e *Engine) imageFault(image, format string, cause error) error {
	return fault(fmt.Sprintf("check the name, and run `%s pull %s` as the server's user, or build the image there", e.Name(), image), format, e.Name(), image, cause)
}

// ask makes a short call, and returns what the engine printed.
func (e *Engine) ask(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	var out strings.Builder
	err := e.call(ctx, &out, args...)
	return strings.TrimSpace(out.String()), err
}

// call returns an error in the engine's own words, if it has any.
func (e *Engine) call(ctx context.Context, out io.Writer, args ...string) error {
	var complaint bytes.Buffer
	cmd := e.command(ctx, e.path, args...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = out, &complaint, time.Second
	err := cmd.Run()
	if words := lastWords(complaint.String()); err != nil && words != "" {
		return errors.New(words)
	}
	return err
}

// command gives the program a process group of its own, so that a signal to the server's group
// does not stop it between making a container and starting it.
func (e *Engine) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.SysProcAttr = e.env, &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// lastWords returns the end of a program's complaint, on one line.
func lastWords(text string) string {
	const most = 600
	text = strings.Join(strings.Fields(text), " ")
	return strings.ToValidUTF8(text[max(0, len(text)-most):], "")
}
