package disk

import (
	"io/fs"
	"os"
	"path/filepath"
)

// RemoveAll removes what it can of a directory that other programs have written to.
func RemoveAll(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	// Some tools, Go among them, leave directories read-only.
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	_ = os.RemoveAll(dir)
}
