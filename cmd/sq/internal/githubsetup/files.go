package githubsetup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// writeSecret writes a file that only its owner can read, and that git add leaves out.
func writeSecret(ctx context.Context, path string, content []byte) error {
	if err := excludeFromGit(context.WithoutCancel(ctx), path); err != nil {
		return fmt.Errorf("cannot have git ignore %s: %w", path, err)
	}
	return replaceFile(path, content, 0o600)
}

// excludeFromGit names a file in its clone's own list of ignored files, which is not committed.
func excludeFromGit(ctx context.Context, path string) error {
	dir, name := filepath.Dir(path), filepath.Base(path)
	// The status is 0 for a file that is ignored already, and 128 outside a clone.
	ask := exec.CommandContext(ctx, "git", "-C", dir, "check-ignore", "--quiet", "--", name)
	if _ = ask.Run(); ask.ProcessState.ExitCode() != 1 {
		return nil
	}
	out, err := exec.CommandContext(ctx, "git", "-C", dir, "rev-parse", "--path-format=absolute", "--git-path", "info/exclude").Output()
	if err != nil {
		return err
	}
	list := strings.TrimSuffix(string(out), "\n")
	if err := os.MkdirAll(filepath.Dir(list), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(list, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(file, "\n%s\n", name)
	return errors.Join(err, file.Close())
}

// replaceFile leaves either the old content or the new, whenever it is interrupted.
func replaceFile(path string, content []byte, mode fs.FileMode) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+"-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(content)
	if err := errors.Join(err, file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
