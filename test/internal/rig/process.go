// Package rig sets up the real things that the benchmark and the chaos run drive:
// sq servers, a database server and a git remote. It needs no testing.T.
package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// Env returns an environment in which neither git nor sq has any configuration.
func Env() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "LC_ALL=C"}
}

// A process is a server that can be started again once it has ended. Its methods
// are for one goroutine at a time.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

// launch starts cmd with its output appended to the file log, and returns once
// ready says so. ready is given what this run has written.
func (p *process) launch(ctx context.Context, cmd *exec.Cmd, log string, ready func(output []byte) bool) error {
	file, err := os.OpenFile(log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	before, err := file.Stat()
	if err != nil {
		return err
	}
	cmd.Stdout, cmd.Stderr = file, file
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	p.cmd, p.exited = cmd, exited
	go func() {
		defer close(exited)
		_ = cmd.Wait() // Stop reads how it ended
	}()
	for {
		running := p.Running()
		output, err := os.ReadFile(log)
		if err != nil {
			p.Kill()
			return err
		}
		switch output = output[before.Size():]; {
		case !running:
			return fmt.Errorf("%s did not start:\n%s", cmd, output)
		case ready(output):
			return nil
		case ctx.Err() != nil:
			p.Kill()
			return fmt.Errorf("%s never became ready: %w\n%s", cmd, context.Cause(ctx), output)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// PID is that of the latest run.
func (p *process) PID() int { return p.cmd.Process.Pid }

// Running reports whether the process has started and not ended.
func (p *process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return p.cmd != nil
	}
}

// Signal sends sig, such as SIGSTOP or SIGCONT.
func (p *process) Signal(sig syscall.Signal) error { return p.cmd.Process.Signal(sig) }

// Kill is kill -9, and waits for the end. It is safe at any time.
func (p *process) Kill() {
	if p.Running() {
		_ = p.cmd.Process.Kill() // it may have ended just now
		<-p.exited
	}
}

// Stop sends SIGTERM, and fails unless a clean exit follows.
func (p *process) Stop() error {
	if err := p.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	<-p.exited
	if state := p.cmd.ProcessState; !state.Success() {
		return fmt.Errorf("%s ended with %s", p.cmd, state)
	}
	return nil
}
