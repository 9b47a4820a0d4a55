package confine

import (
	"encoding/binary"
	"maps"
	"strings"

	"golang.org/x/sys/unix"
)

// A metadataChange is what a call of chmod, chown or utimensat asks for.
type metadataChange struct {
	// dir is a descriptor, and path is the address of a path from there, or 0 for dir itself.
	dir   int32
	path  uint64
	flags uint64
	apply func(*call, file) error
}

type arguments = [6]uint64

// metadataCalls has the meaning of each call's arguments.
var metadataCalls = withLegacy(legacyMetadataCalls, map[uint32]func(arguments) metadataChange{
	unix.SYS_FCHMOD:    func(a arguments) metadataChange { return metadataChange{int32(a[0]), 0, 0, chmod(a[1])} },
	unix.SYS_FCHMODAT:  func(a arguments) metadataChange { return metadataChange{int32(a[0]), a[1], 0, chmod(a[2])} },
	unix.SYS_FCHMODAT2: func(a arguments) metadataChange { return metadataChange{int32(a[0]), a[1], a[3], chmod(a[2])} },
	unix.SYS_FCHOWN:    func(a arguments) metadataChange { return metadataChange{int32(a[0]), 0, 0, chown(a[1], a[2])} },
	unix.SYS_FCHOWNAT:  func(a arguments) metadataChange { return metadataChange{int32(a[0]), a[1], a[4], chown(a[2], a[3])} },
	unix.SYS_UTIMENSAT: func(a arguments) metadataChange { return metadataChange{int32(a[0]), a[1], a[3], setTimes(a[2])} },
})

func withLegacy[T any](legacy, calls map[uint32]T) map[uint32]T {
	maps.Copy(calls, legacy)
	return calls
}

func chmod(mode uint64) func(*call, file) error {
	return func(_ *call, f file) error { return unix.Chmod(f.handle(), uint32(mode)) }
}

func chown(user, group uint64) func(*call, file) error {
	return func(_ *call, f file) error {
		return unix.Fchownat(f.fd, "", int(int32(user)), int(int32(group)), unix.AT_EMPTY_PATH)
	}
}

func setTimes(address uint64) func(*call, file) error {
	return func(c *call, f file) error {
		var times []unix.Timespec // none stands for now
		if address != 0 {
			times = make([]unix.Timespec, 2)
			raw := make([]byte, binary.Size(times))
			if err := c.read(address, raw); err != nil {
				return err
			}
			if _, err := binary.Decode(raw, binary.NativeEndian, times); err != nil {
				return err
			}
		}
		return unix.UtimesNanoAt(unix.AT_FDCWD, f.handle(), times, 0)
	}
}

// changeMetadata changes the mode, owner or times of a file, if the command may write to it.
func (s *Sandbox) changeMetadata(c *call) (err error) {
	change, path := metadataCalls[c.number](c.args), ""
	if change.path != 0 {
		if path, err = c.readPath(change.path); err != nil {
			return err
		}
		if path == "" && change.flags&unix.AT_EMPTY_PATH == 0 {
			return unix.ENOENT
		}
	}
	f, err := c.find(change.dir, path, change.flags&unix.AT_SYMLINK_NOFOLLOW == 0)
	if err != nil {
		return err
	}
	defer f.close()
	// Pipes, sockets and files in memory are in no directory.
	if onDisk := strings.HasPrefix(f.path, "/") && !strings.HasPrefix(f.path, "/memfd:"); onDisk && !s.view.canWrite(f.path) {
		s.record("write", f.path, needsWrite)
		return unix.EACCES
	}
	return change.apply(c, f)
}
