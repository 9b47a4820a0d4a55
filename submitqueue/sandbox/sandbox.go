// Package sandbox describes how local builds and analyzers, which run submitted code,
// are kept away from the server. docs/builds.md lists what they may and may not do.
package sandbox

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/internal/confine"
)

// A Policy adjusts the sandbox. The zero value is the default, in which a command writes only
// to its checkout, its TMPDIR and its queue's HOME. It reads those, the system's files and the
// toolchains on its PATH, and it cannot connect to a port that this process listens on.
type Policy struct {
	// Off runs commands with all the rights of this process.
	Off bool
	// Read and Write are further files and directories. Write includes reading, and
	// connecting to a socket.
	Read, Write []string
	// Hide names the host's own files, such as its config and its database. They stay unreadable
	// when they lie in a readable directory such as /etc or /opt. The host's working directory
	// and home are always hidden in that way.
	Hide []string
	// HideMore, if set, is called before each command. It returns further files to hide.
	HideMore func() []string
	// Ports, if set, is called before each command. It returns further ports of this
	// machine that the command cannot connect to.
	Ports func(context.Context) ([]uint16, error)
	// OnDenial, if set, is told after each command of everything that it was denied.
	// Finding all of that out slows the command down.
	OnDenial func(description string)
	// SkipCheck makes Check succeed, for a process that shares the config and runs no commands.
	SkipCheck bool
}

// Check returns why commands cannot run under the policy on this machine.
func (p Policy) Check() error {
	if p.Off || p.SkipCheck {
		return nil
	}
	if err := Available(); err != nil {
		return fmt.Errorf("submitted code cannot be confined here: %w; give the build an image, or set sandbox: off to run it with all of the server's rights", err)
	}
	return p.checkPaths()
}

// CheckForContainer is Check for commands that run in containers. A container is given the
// whole of a directory, so not even Read may contain what is to be hidden.
func (p Policy) CheckForContainer() error {
	if p.SkipCheck {
		return nil
	}
	for _, dir := range confine.RealPaths(p.Read...) {
		for _, own := range confine.RealPaths(p.Hide...) {
			if own != dir && confine.Contains(dir, own) {
				return fmt.Errorf("sandbox.read has %s, which would let a container read the server's own %s; name a narrower directory", dir, own)
			}
		}
	}
	return p.checkPaths()
}

func (p Policy) checkPaths() error {
	for _, path := range slices.Concat(p.Read, p.Write) {
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("the sandbox names a path that cannot be found; create it or remove it from the list: %w", err)
		}
	}
	for _, dir := range confine.RealPaths(p.Write...) {
		for _, own := range confine.RealPaths(p.Hide...) {
			if own != dir && confine.Contains(dir, own) {
				return fmt.Errorf("sandbox.write has %s, which would let builds change the server's own %s; name a narrower directory", dir, own)
			}
		}
	}
	return nil
}

// Available returns what this machine lacks for a sandbox, or nil.
func Available() error { return confine.Check() }

// A Limit is a way in which the sandbox falls short on one machine.
type Limit struct{ Problem, Remedy string }

// Limits returns how the sandbox falls short on this machine, if it is [Available].
func Limits() (limits []Limit) {
	for _, limit := range confine.Limits() {
		limits = append(limits, Limit(limit))
	}
	return limits
}
