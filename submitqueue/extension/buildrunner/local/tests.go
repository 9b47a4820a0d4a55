package local

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/internal/shell"
	"github.com/submitqueue/submitqueue/submitqueue/testreport"
)

// SQ names the sq program. Each build then finds it on its PATH, and can run sq test.
func SQ(path string) Option { return func(r *Runner) { r.sq = path } }

// withReports calls run, and then reads the reports that it wrote in the checkout.
func (r *Runner) withReports(ctx context.Context, spec buildrunner.Spec, checkout string, run func() (*os.ProcessState, error)) (ending, error) {
	if len(spec.Reports) == 0 {
		state, err := run()
		return ending{state: state}, err
	}
	dir, err := testreport.OpenDir(ctx, checkout, spec.Reports)
	if err != nil {
		return ending{}, err
	}
	defer dir.Close()
	state, err := run()
	if err != nil {
		return ending{}, err
	}
	reports := testreport.NewCollector(spec.Quarantined)
	reports.Mask = r.settings.MaskText
	reports.ReadDir(ctx, dir)
	return ending{state, reports.Results()}, nil
}

// An ending is how a build's command ended, and what its reports say.
type ending struct {
	state *os.ProcessState
	tests *entity.TestResults
}

// quarantineFile lists the quarantined tests. A build cannot call the server to ask for them.
func quarantineFile(space shell.Workspace) string { return filepath.Join(space.Name(), "quarantine") }

// writeLines writes a file that has one item a line.
func writeLines[S ~string](path string, items []S) error {
	var text strings.Builder
	for _, item := range items {
		text.WriteString(string(item) + "\n")
	}
	return os.WriteFile(path, []byte(text.String()), 0o644)
}

// provideSQ makes a directory in the workspace that holds only sq, and returns it. It returns
// "" if the build cannot have sq.
func (r *Runner) provideSQ(space shell.Workspace) (string, error) {
	// A container runs only programs for Linux. The program may also have been removed since the server started.
	program, err := filepath.EvalSymlinks(r.sq)
	if r.sq == "" || err != nil || r.container != nil && runtime.GOOS != "linux" {
		return "", nil //nolint:nilerr // most builds do not need it
	}
	dir := filepath.Join(space.Name(), "bin")
	if err := os.Mkdir(dir, 0o755); err != nil {
		return "", err
	}
	// The container engine sees the workspace, but may not see the server's other files.
	place := os.Symlink
	if r.container != nil {
		place = linkOrCopy
	}
	return dir, place(program, filepath.Join(dir, "sq"))
}

func linkOrCopy(program, to string) error {
	if os.Link(program, to) == nil {
		return nil
	}
	source, err := os.Open(program)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}
