package container

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

//go:embed supervisor.sh
var supervisor string

// These are the lines that the supervisor writes to standard error.
const (
	saysStarted     = "sq: started\n"
	saysOutOfMemory = "sq: out of memory\n"
	saysEnded       = "sq: ended\n"
)

// maxProcesses stops a build that forks without end. Threads count too.
const maxProcesses = 8192

// A Command is a line for the image's sh -c.
type Command struct {
	// Name is the container's. If another container has that name, Run removes it and fails.
	Name string
	// Image must be on the engine's machine.
	Image     string
	Line, Dir string
	// Env is added to the image's variables.
	Env []string
	// Programs, if set, is a directory that is added to the end of the PATH.
	Programs string
	// Read and Write are the paths of this machine that the container sees, under the same names.
	Read, Write []string
	// Memory is in bytes.
	Memory int64
	CPUs   float64
	// Output takes standard output and error.
	Output io.Writer
}

// An Exit is how a command ended.
type Exit struct {
	// State has the exit code of the command.
	State *os.ProcessState
	// OutOfMemory is set if the kernel killed some process for the container's use of memory.
	OutOfMemory bool
	// Lost is set if the container or the engine was stopped from outside. State then says nothing.
	Lost bool
}

// Run runs c until it exits or ctx ends, and then removes its container. If this process is
// killed, the container ends and is removed too.
func (e *Engine) Run(ctx context.Context, c Command) (Exit, error) {
	remover, err := e.startRemover(ctx, c.Name)
	if err != nil {
		return Exit{}, fmt.Errorf("start the container's watchdog: %w", err)
	}
	defer remover.remove()

	var said firstBytes
	cmd := e.command(ctx, e.path, e.runArguments(c)...)
	cmd.Stdout, cmd.Stderr = ignoreErrors{c.Output}, &said
	input, err := cmd.StdinPipe()
	if err != nil {
		return Exit{}, err
	}
	// The engine's program is left to end by itself. If it were killed while it made the
	// container, that could appear after its removal.
	cmd.WaitDelay, cmd.Cancel = answerWithin, func() error {
		input.Close()
		remover.remove()
		return nil
	}
	if err := cmd.Start(); err != nil {
		return Exit{}, fault("check its installation", "%s cannot be run: %v", e.Name(), err)
	}
	_, _ = io.WriteString(input, c.exports()) // if the container does not read it, what the engine said tells why
	_ = cmd.Wait()

	warnings, report, started := strings.Cut(string(said), saysStarted)
	switch {
	case ctx.Err() != nil && started:
		return Exit{}, context.Cause(ctx)
	case ctx.Err() != nil:
		return Exit{}, fault("check that it is not overloaded", "%s had not started the container when the build was ended", e.Name())
	case !started:
		return Exit{}, fault("the image needs /bin/sh, and the engine must see the server's files under the same paths",
			"%s cannot start the container: %s", e.Name(), cmp.Or(lastWords(warnings), cmd.ProcessState.String()))
	}
	exit := Exit{State: cmd.ProcessState, OutOfMemory: strings.Contains(report, saysOutOfMemory)}
	if exit.Lost = !strings.Contains(report, saysEnded) || !exit.State.Exited(); !exit.Lost {
		remover.dismiss()
	}
	_, _ = io.WriteString(c.Output, warnings+strings.NewReplacer(saysOutOfMemory, "", saysEnded, "").Replace(report))
	return exit, nil
}

func (e *Engine) runArguments(c Command) []string {
	// The container's files must belong to the server's user. Under a rootless engine, that user is the container's root.
	user := fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())
	if e.rootless {
		user = "0:0"
	}
	args := []string{
		"run", "--rm", "--interactive", "--name=" + c.Name, "--pull=never", "--log-driver=none", "--no-healthcheck",
		"--user=" + user, "--userns=host", "--cap-drop=ALL", "--security-opt=no-new-privileges",
		"--security-opt=label=disable", // or SELinux would hide the checkout
		"--workdir=" + c.Dir, "--entrypoint=/bin/sh",
	}
	if e.EnforcesLimits {
		memory := strconv.FormatInt(c.Memory, 10)
		args = append(args, "--memory="+memory, "--memory-swap="+memory, fmt.Sprintf("--cpus=%.2f", c.CPUs), fmt.Sprint("--pids-limit=", maxProcesses))
	}
	// With a network of its own, the container does not have the server's loopback.
	if e.podman {
		args = append(args, "--network=private", "--http-proxy=false")
	} else {
		args = append(args, "--network=bridge")
	}
	// An engine refuses to mount one path twice.
	for _, path := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Read, c.Write)))) {
		if slices.Contains(c.Write, path) {
			args = append(args, mount(path))
		} else {
			args = append(args, mount(path)+",readonly")
		}
	}
	return append(args, "--", c.Image, "-c", supervisor, "sh", c.Line)
}

// mount returns a flag whose value is a line of CSV.
func mount(path string) string {
	return fmt.Sprintf(`--mount=type=bind,"source=%s","target=%[1]s"`, strings.ReplaceAll(path, `"`, `""`))
}

var (
	shellName  = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	shellQuote = strings.NewReplacer(`'`, `'\''`, "\n", `'"$sq_newline"'`)
)

// exports returns the supervisor's line of input. It leaves out what a shell cannot name.
func (c Command) exports() string {
	var line strings.Builder
	for _, variable := range c.Env {
		if name, value, _ := strings.Cut(variable, "="); shellName.MatchString(name) {
			fmt.Fprintf(&line, "export %s='%s'; ", name, shellQuote.Replace(value))
		}
	}
	if c.Programs != "" {
		fmt.Fprintf(&line, `export PATH="$PATH":'%s'; `, shellQuote.Replace(c.Programs))
	}
	return line.String() + "\n"
}

// firstBytes keeps the start of what is written to it.
type firstBytes []byte

func (b *firstBytes) Write(p []byte) (int, error) {
	const most = 64 << 10
	*b = append(*b, p[:min(len(p), most-len(*b))]...)
	return len(p), nil
}

// ignoreErrors keeps a log that fails from breaking the command.
type ignoreErrors struct{ io.Writer }

func (w ignoreErrors) Write(p []byte) (int, error) {
	_, _ = w.Writer.Write(p)
	return len(p), nil
}
