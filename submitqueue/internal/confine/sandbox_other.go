//go:build !linux

package confine

import (
	"fmt"
	"os/exec"
	"runtime"
)

// Check returns why this machine cannot confine a command.
func Check() error { return fmt.Errorf("the sandbox needs Linux, and this is %s", runtime.GOOS) }

// Limits describes how the sandbox falls short on a machine that has one.
func Limits() []Limit { return nil }

// A Sandbox cannot start a command on this system.
type Sandbox struct{ denials }

// New returns a sandbox.
func New(r Rules) *Sandbox { return &Sandbox{denials{view: newView(r)}} }

// Start fails.
func (*Sandbox) Start(*exec.Cmd) error { return Check() }

// Kill has nothing to kill.
func (*Sandbox) Kill() error { return nil }

// KillScript is empty.
func (*Sandbox) KillScript() string { return "" }
