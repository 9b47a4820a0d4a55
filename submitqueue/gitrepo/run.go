package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/submitqueue/submitqueue/platform/disk"
	"github.com/submitqueue/submitqueue/platform/errs"
)

type command struct {
	dir   string
	env   []string
	args  []string
	stdin string
	// objects, if set, is where git puts new objects, while it still reads the cache's.
	objects string
	// token is in env, and is kept out of errors.
	token string
	// stderr is optional.
	stderr *tailBuffer
}

// A failure is a git command that exited with an error status.
type failure struct {
	verb   string
	status int
	// message is its standard error on one line, without progress reports or secrets.
	message string
}

func (f *failure) Error() string {
	return fmt.Sprintf("git %s: %s", f.verb, truncate(cmp.Or(f.message, fmt.Sprint("exit status ", f.status))))
}

// statusFatal is how git exits when it gives up.
const statusFatal = 128

// isFalse reports whether err is status 1, by which a query answers in the negative.
func isFalse(err error) bool {
	f, ok := errors.AsType[*failure](err)
	return ok && f.status == 1 && !errors.Is(err, disk.ErrFull)
}

// Git runs a command in the cache, cut off from the user's configuration and the
// network, and returns its output. Ids among args must have passed [Repo.Fetch].
func (r *Repo) Git(ctx context.Context, stdin string, args ...string) (string, error) {
	return r.runInCache(ctx, command{dir: r.dir, env: r.inCache(r.localEnv), args: args, stdin: stdin})
}

// runInCache fails if git could not read an object, even if git went on and gave an answer.
func (r *Repo) runInCache(ctx context.Context, c command) (string, error) {
	c.stderr = &tailBuffer{}
	out, err := r.run(ctx, c)
	if stderr := c.stderr.text.String(); (err == nil || isFalse(err)) && unread.MatchString(stderr) {
		out, err = "", &failure{verb: c.args[0], status: statusFatal, message: oneLine(stderr)}
	}
	if err != nil && !isFalse(err) {
		r.suspectDamage(ctx, err)
	}
	return out, err
}

// network runs a command that talks to the remote. It times out only when it
// prints nothing for a while, since a first fetch may take an hour.
func (r *Repo) network(ctx context.Context, c command) (out string, err error) {
	if _, err := r.cache(); err != nil {
		return "", err
	}
	err = r.withLogin(ctx, func(l login) (err error) {
		c.dir, c.env, c.token = r.dir, r.loginEnv(l), l.token
		out, err = r.runOnRemote(ctx, c)
		return err
	})
	return out, err
}

// withIdleTimeout returns a context that ends once progress has not been called for a time.
func withIdleTimeout(ctx context.Context, patience time.Duration) (_ context.Context, progress, stop func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	silence := time.AfterFunc(patience, func() { cancel(fmt.Errorf("no answer for %s", patience)) })
	return ctx, func() { silence.Reset(patience) }, func() {
		silence.Stop()
		cancel(nil)
	}
}

func (r *Repo) runOnRemote(ctx context.Context, c command) (string, error) {
	patience := r.patience
	if c.args[0] == "push" {
		patience *= 5 // a hook may run for long, and print nothing meanwhile
	}
	remoteCtx, progress, stop := withIdleTimeout(ctx, patience)
	defer stop()
	c.stderr = &tailBuffer{progress: progress}
	out, err := r.run(remoteCtx, c)
	if err != nil {
		if missingObject.MatchString(c.stderr.text.String()) {
			r.suspectDamage(ctx, err)
		}
		return r.address.redact(out, c.token), r.outage(err)
	}
	// Git only warns of this, and leaves a history with a hole in it.
	if strings.Contains(c.stderr.text.String(), "shallow roots are not allowed") {
		return "", errs.Permanent(fmt.Errorf("%s is a shallow clone; point the queue at a repository with its whole history", r.address.url))
	}
	return out, nil
}

// inCache sets GIT_DIR. Otherwise git would use a repository in a parent directory
// if the cache had been deleted.
func (r *Repo) inCache(env []string) []string { return append(slices.Clip(env), "GIT_DIR="+r.dir) }

func (r *Repo) outage(err error) error {
	if errors.Is(err, disk.ErrFull) {
		return err
	}
	return errs.Outage(fmt.Errorf("the remote %s is unavailable: %w", r.address.url, err))
}

func (r *Repo) run(ctx context.Context, c command) (string, error) {
	cmd := exec.CommandContext(ctx, r.git, c.args...)
	cmd.Dir, cmd.Env = c.dir, c.env
	if c.objects != "" {
		// The quotes keep a colon in the path from separating two paths.
		cached := `"` + configEscapes.Replace(filepath.Join(r.dir, "objects")) + `"`
		cmd.Env = append(slices.Clip(c.env), "GIT_OBJECT_DIRECTORY="+c.objects, "GIT_ALTERNATE_OBJECT_DIRECTORIES="+cached)
	}
	if c.stdin != "" {
		cmd.Stdin = strings.NewReader(c.stdin)
	}
	stderr := cmp.Or(c.stderr, &tailBuffer{})
	cmd.Stderr = stderr
	// A session of its own leaves ssh no terminal to prompt on, and makes git and
	// its helpers one group to end. SIGTERM comes first because the group may hold
	// a local remote's git, which must get to remove its locks.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	// An ssh that stays on to share its connection keeps standard error open.
	cmd.WaitDelay = time.Second
	// Reading to the end here keeps WaitDelay from ever cutting the output short.
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return "", err
	}
	var out []byte
	if err = cmd.Start(); err == nil {
		stop := context.AfterFunc(ctx, func() { stdout.Close() })
		defer stop()
		out, err = io.ReadAll(stdout)
		if waitErr := cmd.Wait(); !errors.Is(waitErr, exec.ErrWaitDelay) {
			err = cmp.Or(waitErr, err)
		}
		if err != nil && ctx.Err() != nil {
			_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		}
	}
	switch exit, exited := errors.AsType[*exec.ExitError](err); {
	case err == nil:
		return string(out), nil
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case exited:
		r.discardIfBroken(stderr.text.String())
		f := &failure{verb: c.args[0], status: exit.ExitCode(), message: oneLine(r.address.redact(stderr.text.String(), c.token))}
		if isFalse(f) && f.message == "" {
			return string(out), f
		}
		return string(out), disk.Blame(c.dir, f)
	default:
		return "", fmt.Errorf("git %s: %w", c.args[0], err)
	}
}

// A tailBuffer keeps the end of what is written to it.
type tailBuffer struct {
	text bytes.Buffer
	// progress, if set, is called at each write.
	progress func()
}

func (t *tailBuffer) Write(p []byte) (int, error) {
	if t.progress != nil {
		t.progress()
	}
	t.text.Next(max(0, t.text.Len()-64<<10))
	return t.text.Write(p)
}

var (
	noise  = regexp.MustCompile(`^(hint: |failed to push some refs|Please make sure you have|and the repository exists|Total \d|Delta compression|[A-Z][a-z ]+: +\d+(%|$|, done))`)
	labels = regexp.MustCompile(`^((remote|fatal|error):\s*)+|\x1b\[[\d;]*[a-zA-Z]`)
)

func oneLine(stderr string) string {
	var lines []string
	for _, line := range strings.FieldsFunc(stderr, func(c rune) bool { return c == '\n' || c == '\r' }) {
		line = strings.Join(strings.Fields(labels.ReplaceAllString(line, "")), " ")
		if line != "" && !noise.MatchString(line) && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "; ")
}

// truncate makes text fit to store and show as a reason.
func truncate(text string) string {
	const limit = 1000
	if len(text) > limit {
		text = text[:limit/2] + " ... " + text[len(text)-limit/2:]
	}
	return strings.ToValidUTF8(text, "?")
}
