package shell

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/submitqueue/submitqueue/submitqueue/internal/confine"
	"github.com/submitqueue/submitqueue/submitqueue/internal/environ"
	"github.com/submitqueue/submitqueue/submitqueue/sandbox"
)

// Settings say how a queue's commands run submitted code.
type Settings struct {
	// Inherit is the server's environment, of which a command gets a short list. It gets all of Env.
	Inherit, Env []string
	// Secrets are values to mask, besides those that [Settings.Mask] recognizes.
	Secrets []string
	Sandbox sandbox.Policy
}

// Fingerprint lists the settings that can change a command's result.
func (s Settings) Fingerprint() []string {
	if s.Sandbox.Off {
		return append(Normalize(s.Env), "sandbox off")
	}
	return slices.Concat(Normalize(s.Env),
		[]string{"sandbox read"}, slices.Sorted(slices.Values(s.Sandbox.Read)),
		[]string{"sandbox write"}, slices.Sorted(slices.Values(s.Sandbox.Write)))
}

// Command returns a command that runs line in the workspace's checkout, with further variables.
// In a sandbox its HOME is the queue's, and its TMPDIR is in the workspace.
func (s Settings) Command(ctx context.Context, line string, space Workspace, queue string, variables ...string) (Command, error) {
	env := slices.Concat([]string{"PATH=/usr/local/bin:/usr/bin:/bin"}, inherited(s.Inherit), s.Env, variables)
	c := Command{Line: line, Dir: space.Checkout(), Env: env}
	if s.Sandbox.Off {
		c.Env = append(c.Env, "HOME="+cmp.Or(environ.Lookup(env, "HOME"), space.Name()))
		return c, nil
	}

	home, temp, err := space.MakeHomeAndTemp(queue)
	if err != nil {
		return c, err
	}
	sharedMemory := filepath.Join(space.Name(), "shm")
	if err := os.Mkdir(sharedMemory, 0o700); err != nil {
		return c, fmt.Errorf("make the command's shared memory: %w", err)
	}
	workingDir, _ := os.Getwd() // if it is gone, there is nothing to hide
	rules := confine.Rules{
		Read:  append([]string{space.Name()}, s.Sandbox.Read...),
		Write: append([]string{c.Dir, temp, home}, s.Sandbox.Write...),
		Hide:  append([]string{filepath.Dir(space.Name()), workingDir}, s.Sandbox.Hide...),
		Home:  s.serverHome(), Trace: s.Sandbox.OnDenial != nil, SharedMemory: sharedMemory,
	}
	if s.Sandbox.HideMore != nil {
		rules.Hide = append(rules.Hide, s.Sandbox.HideMore()...)
	}
	c.Env = append(c.Env, confine.ToolchainVariables(env, rules.Home)...)
	for name, dir := range map[string]string{"HOME": home, "TMPDIR": temp} {
		if !s.allowsWriting(environ.Lookup(s.Env, name)) {
			c.Env = append(c.Env, name+"="+dir)
		}
	}
	c.Env = append(c.Env, javaOptions(c.Env))
	rules.Env = c.Env
	if s.Sandbox.Ports != nil {
		rules.Ports, err = s.Sandbox.Ports(ctx)
	}
	c.rules, c.onDenial = &rules, s.Sandbox.OnDenial
	return c, err
}

func (s Settings) allowsWriting(path string) bool {
	resolved := confine.RealPaths(path)
	return len(resolved) > 0 && slices.ContainsFunc(confine.RealPaths(s.Sandbox.Write...), func(dir string) bool {
		return confine.Contains(dir, resolved[0])
	})
}

func (s Settings) serverHome() string {
	if home := cmp.Or(environ.Lookup(s.Inherit, "HOME"), environ.Lookup(s.Env, "HOME")); home != "" {
		return home
	}
	if account, err := user.LookupId(strconv.Itoa(os.Getuid())); err == nil {
		return account.HomeDir
	}
	return ""
}
