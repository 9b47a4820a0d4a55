package confine

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

var (
	systemFiles = []string{
		"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/usr", "/etc", "/opt", "/proc", "/sys",
		"/nix/store", "/gnu/store", "/snap", "/var/cache/fontconfig",
		"/var/lib/ca-certificates", "/var/lib/dpkg", "/var/lib/rpm", "/var/lib/gems", "/var/lib/ghc", "/var/lib/texmf",
		"/etc/resolv.conf", "/run/systemd/resolve", // the first is often a link into /run
	}
	// programDirs cannot be hidden, even if one of them is the server's home or working directory.
	programDirs = []string{"/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/include", "/usr/share", "/usr/local"}
	devices     = []string{"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"}
)

// A view is the part of the file system that a command can use. Its paths have no symbolic links.
type view struct{ read, write, hidden []string }

func newView(r Rules) *view {
	v := &view{read: RealPaths(systemFiles...)}
	// A command could replace a path in a writable directory with a link to anywhere.
	// The directory already covers such a path, so it gets no rule of its own.
	plantable := func(path string) bool { return anyContains(r.Write, filepath.Dir(path)) }
	v.write = RealPaths(slices.DeleteFunc(slices.Clone(r.Write), plantable)...)
	v.read = append(v.read, RealPaths(slices.DeleteFunc(slices.Clone(r.Read), plantable)...)...)
	v.hidden = slices.DeleteFunc(append(RealPaths(r.Hide...), RealPaths(r.Home)...), func(path string) bool {
		return slices.Contains(programDirs, path)
	})
	v.hidden = append(v.hidden, privateFiles("/etc")...)
	v.addToolchains(r)
	return v
}

// privateFiles lists what an ordinary user cannot read in dir, such as /etc/shadow. A command
// that runs as root owns those files, so their modes do not stop it.
func privateFiles(dir string) (private []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return nil //nolint:nilerr // the command cannot read it either
		}
		if info, err := entry.Info(); err == nil && info.Mode()&0o004 == 0 {
			if private = append(private, path); entry.IsDir() {
				return fs.SkipDir
			}
		}
		return nil
	})
	return private
}

func (v *view) canWrite(path string) bool { return anyContains(v.write, path) }

func (v *view) canRead(path string) bool {
	return v.canWrite(path) || slices.ContainsFunc(v.read, func(root string) bool {
		return Contains(root, path) && !anyContains(v.hiddenIn(root), path)
	})
}

func (v *view) hiddenIn(dir string) []string {
	return slices.DeleteFunc(slices.Clone(v.hidden), func(path string) bool { return path == dir || !Contains(dir, path) })
}

// withoutHidden returns paths that cover all of path but what is hidden in it. Landlock
// can only allow, so a directory with something hidden is replaced by its other entries.
func (v *view) withoutHidden(path string) (paths []string) {
	if len(v.hiddenIn(path)) == 0 {
		return []string{path}
	}
	entries, _ := os.ReadDir(path) // what cannot be listed stays unreadable
	for _, entry := range entries {
		if child := filepath.Join(path, entry.Name()); entry.Type() != fs.ModeSymlink && !slices.Contains(v.hidden, child) {
			paths = append(paths, v.withoutHidden(child)...)
		}
	}
	return paths
}

// RealPaths makes paths absolute and resolves their links. It leaves out those that do not exist.
func RealPaths(paths ...string) (resolved []string) {
	for _, path := range paths {
		absolute, err := filepath.Abs(path)
		if err == nil {
			absolute, err = filepath.EvalSymlinks(absolute)
		}
		if err == nil && path != "" {
			resolved = append(resolved, absolute)
		}
	}
	return resolved
}

// Contains reports whether path is dir or lies beneath it. Both are clean and absolute.
func Contains(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/' || dir == "/")
}

func anyContains(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Contains(dir, path) })
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
