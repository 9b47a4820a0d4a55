package container

import (
	"context"
	"io"
	"os/exec"
	"sync"
	"time"
)

// removerScript runs its arguments if its input ends without a line.
const removerScript = `trap '' HUP INT TERM; read _ || exec "$@"`

// A remover is a process that removes a container when it is told to, or when this process dies.
// The supervisor ends the container in those cases too, but a build can kill the part of it that
// does so. The remover is out of a build's reach.
type remover struct {
	process *exec.Cmd
	input   io.WriteCloser
	ended   sync.Once
}

func (e *Engine) startRemover(ctx context.Context, name string) (*remover, error) {
	args := []string{"-c", removerScript, "sh", e.path, "rm", "--force", "--volumes"}
	if e.podman {
		args = append(args, "--time=0")
	}
	process := e.command(context.WithoutCancel(ctx), "/bin/sh", append(args, name)...)
	input, err := process.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &remover{process: process, input: input}, process.Start()
}

// remove removes the container, unless the remover has ended already.
func (r *remover) remove() { r.end("") }

// dismiss ends the remover of a container that the engine has removed by itself.
func (r *remover) dismiss() { r.end("\n") }

func (r *remover) end(line string) {
	r.ended.Do(func() {
		_, _ = io.WriteString(r.input, line)
		r.input.Close()
		defer time.AfterFunc(answerWithin, func() { _ = r.process.Process.Kill() }).Stop()
		_ = r.process.Wait() // it fails if the container is gone already
	})
}
