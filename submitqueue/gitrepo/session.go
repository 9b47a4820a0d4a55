package gitrepo

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// sessionIdle is how long a session's git waits for another question.
const sessionIdle = 3 * time.Second

// A session is a git command that answers question after question on its standard
// input, and so is started once for many questions.
type session struct {
	args []string
	// turn is held by whoever is asking, and guards the rest.
	turn chan struct{}
	git  *sessionGit
}

// A sessionGit is the running process of a session.
type sessionGit struct {
	cmd    *exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
	// stderr is a file with no name, so that no goroutine waits on it between questions.
	stderr *os.File
	idle   *time.Timer
	// memo is the one that was current when the process started. If that is replaced, the
	// process must be too, or it could go on reading a deleted cache.
	memo *memo
}

func newSession(args ...string) *session { return &session{args: args, turn: make(chan struct{}, 1)} }

// ask sends a question, and has read take all of the answer. An error of read means
// that the answer was cut short.
func (r *Repo) ask(ctx context.Context, m *memo, s *session, question string, read func(*bufio.Reader) error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if s.git != nil && s.git.memo != m {
		s.end()
	}
	if s.git == nil {
		if err := r.begin(s, m, r.inCache(r.localEnv)); err != nil {
			return fmt.Errorf("git %s: %w", s.args[0], err)
		}
	}
	git := s.git
	git.idle.Reset(sessionIdle)
	stop := context.AfterFunc(ctx, git.kill)
	// Git stops reading while its output is full. If the write fails, so does read.
	go func() { _, _ = io.WriteString(git.stdin, question) }()
	err := read(git.stdout)
	if stop() && err == nil {
		return nil
	}
	stderr := s.end()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	r.discardIfBroken(stderr)
	err = &failure{verb: s.args[0], status: git.cmd.ProcessState.ExitCode(), message: cmp.Or(oneLine(stderr), err.Error())}
	r.suspectDamage(ctx, err)
	return err
}

func (r *Repo) begin(s *session, m *memo, env []string) (err error) {
	git := &sessionGit{cmd: exec.Command(r.git, s.args...), memo: m}
	if git.stderr, err = os.CreateTemp(r.dir, "tmp_stderr_"); err != nil {
		return err
	}
	_ = os.Remove(git.stderr.Name()) // or else the next Open does
	defer func() {
		if err != nil {
			git.stderr.Close()
		}
	}()
	git.cmd.Dir, git.cmd.Env, git.cmd.Stderr = r.dir, env, git.stderr
	git.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if git.stdin, err = git.cmd.StdinPipe(); err != nil {
		return err
	}
	stdout, err := git.cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := git.cmd.Start(); err != nil {
		return err
	}
	git.stdout, git.idle = bufio.NewReaderSize(stdout, 64<<10), time.AfterFunc(sessionIdle, s.close)
	s.git = git
	return nil
}

// kill is safe at any moment, since these commands only read.
func (g *sessionGit) kill() { _ = syscall.Kill(-g.cmd.Process.Pid, syscall.SIGKILL) }

// end returns what git wrote to standard error.
func (s *session) end() string {
	git := s.git
	s.git = nil
	git.idle.Stop()
	git.kill()
	_ = git.cmd.Wait() // it was just killed
	defer git.stderr.Close()
	var stderr tailBuffer
	_, _ = io.Copy(&stderr, io.NewSectionReader(git.stderr, 0, math.MaxInt64))
	return stderr.text.String()
}

// close ends the process, if there is one. The next question starts another.
func (s *session) close() {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	if s.git != nil {
		s.end()
	}
}
