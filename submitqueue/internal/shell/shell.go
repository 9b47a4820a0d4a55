// Package shell runs the commands that a queue is configured with, each in a
// sandbox, a process group and a directory that do not outlive it.
package shell

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/submitqueue/submitqueue/platform/disk"
	"github.com/submitqueue/submitqueue/submitqueue/internal/confine"
	"github.com/submitqueue/submitqueue/submitqueue/internal/environ"
)

const (
	shell = "/bin/sh"
	// grace is how long processes have between SIGTERM and SIGKILL.
	grace = time.Second
	// The watchdog reads a pipe that only this process can write to, and so learns
	// of its death, however sudden. It says when it is safe from SIGTERM.
	watchdogScript = `trap '' HUP INT TERM; echo; read _; %s kill -s KILL 0`
)

// A group is a process group led by a watchdog. Its id cannot be reused until the
// watchdog is waited for, so a signal never strays.
type group struct {
	watchdog *exec.Cmd
}

// newGroup starts a watchdog, which runs the commands in cleanUp if this process dies.
func newGroup(cleanUp string) (group, error) {
	watchdog := exec.Command(shell, "-c", fmt.Sprintf(watchdogScript, cleanUp))
	watchdog.Env = []string{}
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// The command holds the other end of this pipe until Wait.
	if _, err := watchdog.StdinPipe(); err != nil {
		return group{}, err
	}
	ready, err := watchdog.StdoutPipe()
	if err != nil {
		return group{}, err
	}
	if err := watchdog.Start(); err != nil {
		return group{}, err
	}
	g := group{watchdog}
	if _, err := ready.Read(make([]byte, 1)); err != nil {
		g.close()
		return group{}, err
	}
	return g, nil
}

func (g group) signal(s syscall.Signal) { _ = syscall.Kill(-g.watchdog.Process.Pid, s) }

func (g group) close() {
	g.signal(syscall.SIGKILL)
	_ = g.watchdog.Wait()
}

// A Command is a line for sh -c. One that runs submitted code comes from [Settings.Command].
type Command struct {
	Line, Dir string
	// Env is the whole environment.
	Env []string
	// Output takes standard output, and standard error too unless Errors does.
	Output, Errors io.Writer

	// rules is nil for no sandbox.
	rules    *confine.Rules
	onDenial func(string)
}

// Offer puts a directory at the start of the command's PATH, and lets it run the program that
// a link in there leads to. Unlike the rest of the PATH, it opens nothing around the program.
func (c *Command) Offer(dir, program string) {
	c.Env = append(slices.Clip(c.Env), "PATH="+dir+string(os.PathListSeparator)+environ.Lookup(c.Env, "PATH"))
	if c.rules != nil {
		c.rules.Read = append(c.rules.Read, program)
	}
}

// Run runs c until it exits or ctx ends, and then ends all that it started. If a full
// disk may be why it did not succeed, the error is [disk.ErrFull].
func (c Command) Run(ctx context.Context) (*os.ProcessState, error) {
	watch := disk.NewWatch(c.Dir, cmp.Or(environ.Lookup(c.Env, "TMPDIR"), "/tmp"), environ.Lookup(c.Env, "HOME"))
	run := c.runUnconfined
	if c.rules != nil {
		run = c.runConfined
	}
	state, err := run(ctx, watch)
	if dir := watch.Stop(); dir != "" && (err != nil || !state.Success()) {
		return state, disk.Full(dir, cmp.Or(err, fmt.Errorf("the command ended with %s", state)))
	}
	return state, err
}

// A launcher starts a command, and kills those of its processes that have left its group.
type launcher interface {
	Start(*exec.Cmd) error
	Kill() error
	// KillScript is Kill for the watchdog.
	KillScript() string
}

// unconfined cannot find a process that has left the group.
type unconfined struct{}

func (unconfined) Start(cmd *exec.Cmd) error { return cmd.Start() }
func (unconfined) Kill() error               { return nil }
func (unconfined) KillScript() string        { return "" }

func (c Command) runUnconfined(ctx context.Context, watch io.Writer) (*os.ProcessState, error) {
	return c.run(ctx, unconfined{}, watch)
}

// runConfined ends the output of a command that fails with what the sandbox denied it.
func (c Command) runConfined(ctx context.Context, watch io.Writer) (*os.ProcessState, error) {
	box := confine.New(*c.rules)
	state, err := c.run(ctx, box, io.MultiWriter(watch, box))
	if c.onDenial != nil {
		for _, denial := range box.Denials() {
			c.onDenial(denial)
		}
	} else if state != nil && !state.Success() {
		log := c.Errors
		if log == nil {
			log = c.Output
		}
		if denials := box.Denials(); len(denials) > 0 {
			fmt.Fprintf(log, "\nsq: The command may have failed because the sandbox did not let it:\nsq:   %s\n", strings.Join(denials, "\nsq:   "))
		} else if box.Complained() {
			fmt.Fprint(log, "\nsq: The sandbox may have denied the command something. sq doctor --build lists all that it denies on trunk.\n")
		}
	}
	return state, err
}

func (c Command) run(ctx context.Context, launcher launcher, watch io.Writer) (*os.ProcessState, error) {
	g, err := newGroup(launcher.KillScript())
	if err != nil {
		return nil, fmt.Errorf("start the command's watchdog: %w", err)
	}
	defer g.close()

	logs := []io.Writer{c.Output}
	if c.Errors != nil {
		logs = append(logs, c.Errors)
	}
	outputs, inputs := make([]*os.File, len(logs)), make([]*os.File, len(logs))
	for i := range logs {
		if outputs[i], inputs[i], err = os.Pipe(); err != nil {
			return nil, err
		}
		defer outputs[i].Close()
		defer inputs[i].Close()
	}
	cmd := exec.Command(shell, "-c", "--", c.Line)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = c.Dir, c.Env, inputs[0], inputs[len(logs)-1]
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.watchdog.Process.Pid}
	if err := launcher.Start(cmd); err != nil {
		return nil, fmt.Errorf("start the command: %w", err)
	}
	var relays sync.WaitGroup
	for i, log := range logs {
		inputs[i].Close()
		relays.Go(func() { relay(io.MultiWriter(watch, log), outputs[i]) })
	}
	exited, silent := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(exited)
		_ = cmd.Wait()
	}()
	go func() {
		defer close(silent)
		relays.Wait()
	}()

	select {
	case <-exited:
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	g.signal(syscall.SIGTERM)
	select {
	case <-silent:
	case <-time.After(grace):
	}
	// This comes first, because the watchdog dies with the group.
	err = cmp.Or(err, launcher.Kill())
	g.signal(syscall.SIGKILL)
	_ = cmd.Process.Kill() // It may have left the group.
	<-exited
	// Without a sandbox, a daemon that left the group may hold the pipe for ever.
	for _, output := range outputs {
		_ = output.SetReadDeadline(time.Now())
	}
	<-silent
	return cmd.ProcessState, err
}

// Interrupted reports whether a command was ended from outside, as by a machine
// that is shutting down, so that its end is no verdict.
func Interrupted(state *os.ProcessState) bool {
	signal := state.Sys().(syscall.WaitStatus).Signal()
	if state.Exited() {
		signal = syscall.Signal(state.ExitCode() - 128) // how a shell reports the death of its child
	}
	return signal == syscall.SIGKILL || signal == syscall.SIGTERM || signal == syscall.SIGHUP
}

// relay copies output to log until its end or its deadline. A log that fails is
// no reason to block or break the command.
func relay(log io.Writer, output *os.File) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := output.Read(buffer)
		if os.IsTimeout(err) {
			// What a slow log left in the pipe fits in one more read.
			_ = output.SetReadDeadline(time.Now().Add(grace / 10))
			n, _ = output.Read(buffer)
		}
		if n > 0 {
			_, _ = log.Write(buffer[:n])
		}
		if err != nil {
			return
		}
	}
}
