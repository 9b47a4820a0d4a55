package confine

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// An opening is what a call of open or mkdir asks for.
type opening struct {
	dir         int32
	path, flags uint64
}

// mkdirFlags makes mkdir look like an open that creates a file.
const mkdirFlags = unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL

var tracedCalls = withLegacy(legacyTracedCalls, map[uint32]func(arguments) opening{
	unix.SYS_OPENAT:  func(a arguments) opening { return opening{int32(a[0]), a[1], a[2]} },
	unix.SYS_MKDIRAT: func(a arguments) opening { return opening{int32(a[0]), a[1], mkdirFlags} },
})

// trace records a file that Landlock is about to deny.
func (s *Sandbox) trace(c *call) error {
	o := tracedCalls[c.number](c.args)
	path, err := c.readPath(o.path)
	if err != nil || o.flags&unix.O_PATH != 0 {
		return err
	}
	f, err := c.find(o.dir, path, true)
	creates := errors.Is(err, unix.ENOENT) && o.flags&unix.O_CREAT != 0
	if creates {
		f, err = c.find(o.dir, filepath.Dir(path), true)
	}
	if err != nil {
		return err
	}
	defer f.close()
	switch writes := o.flags&unix.O_ACCMODE != unix.O_RDONLY; {
	case s.view.canWrite(f.path), slices.Contains(devices, f.path), !strings.HasPrefix(f.path, "/"):
	case creates:
		s.recordCreation(filepath.Join(f.path, filepath.Base(path)))
	case o.flags&unix.O_EXCL != 0, f.path == "/dev/tty": // these fail without a sandbox too
	case writes:
		s.recordWrite(f.path)
	case !s.view.canRead(f.path):
		s.record("read", f.path, needsRead)
	}
	return nil
}
