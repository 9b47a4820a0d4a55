package confine

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// landlockVersion is the first that has scopes, in Linux 6.12.
	landlockVersion = 6

	allRights   = unix.LANDLOCK_ACCESS_FS_IOCTL_DEV<<1 - 1
	readRights  = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_READ_DIR
	writeRights = allRights &^ (unix.LANDLOCK_ACCESS_FS_MAKE_CHAR | unix.LANDLOCK_ACCESS_FS_MAKE_BLOCK)
	// fileRights are the only ones that a rule for a single file may have.
	fileRights = unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_READ_FILE | unix.LANDLOCK_ACCESS_FS_WRITE_FILE |
		unix.LANDLOCK_ACCESS_FS_TRUNCATE | unix.LANDLOCK_ACCESS_FS_IOCTL_DEV
)

// checkLandlock says what is lacking, given the kernel's answer when it is asked for its version of Landlock.
func checkLandlock(version uintptr, errno unix.Errno) error {
	switch {
	case errno == unix.EOPNOTSUPP:
		return errors.New("this kernel has Landlock turned off; add landlock to its lsm= boot parameter")
	case errno != 0:
		return fmt.Errorf("this kernel has no Landlock, or a container's seccomp profile forbids it (%w)", errno)
	case version < landlockVersion:
		return fmt.Errorf("this kernel has version %d of Landlock, which cannot keep a build from signalling the server; that takes version %d, in Linux 6.12",
			version, landlockVersion)
	}
	return nil
}

// newRuleset returns the descriptor of a ruleset that allows what v has, and every TCP port but the closed ones.
func newRuleset(v *view, closedPorts []uint16) (int, error) {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if err := checkLandlock(version, errno); err != nil {
		return -1, err
	}
	attr := unix.LandlockRulesetAttr{
		Handled_access_fs: allRights,
		Scoped:            unix.LANDLOCK_SCOPE_SIGNAL | unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET,
	}
	if len(closedPorts) > 0 {
		attr.Handled_access_net = unix.LANDLOCK_ACCESS_NET_CONNECT_TCP
	}
	fd, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return -1, fmt.Errorf("make a Landlock ruleset: %w", errno)
	}
	// /etc always has hidden files, and can be listed all the same.
	rights := map[string]uint64{"/etc": unix.LANDLOCK_ACCESS_FS_READ_DIR}
	for _, root := range v.read {
		for _, path := range v.withoutHidden(root) {
			rights[path] = readRights
		}
	}
	for _, path := range append(RealPaths(devices...), v.write...) {
		rights[path] = writeRights
	}
	for path, rights := range rights {
		if err := allow(fd, path, rights); err != nil {
			unix.Close(int(fd))
			return -1, fmt.Errorf("allow %s in the sandbox: %w", path, err)
		}
	}
	if err := allowOtherPorts(fd, closedPorts); err != nil {
		unix.Close(int(fd))
		return -1, fmt.Errorf("allow TCP in the sandbox: %w", err)
	}
	return int(fd), nil
}

// allowOtherPorts adds a rule for each port that is not closed, since Landlock knows no ranges.
func allowOtherPorts(ruleset uintptr, closed []uint16) error {
	const portRule = 2 // LANDLOCK_RULE_NET_PORT
	rule := struct{ rights, port uint64 }{rights: unix.LANDLOCK_ACCESS_NET_CONNECT_TCP}
	for ; len(closed) > 0 && rule.port <= math.MaxUint16; rule.port++ {
		if slices.Contains(closed, uint16(rule.port)) {
			continue
		}
		if _, _, errno := unix.RawSyscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, portRule, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
			return errno
		}
	}
	return nil
}

// enterLandlock holds the calling thread to a ruleset for good, and takes away its privileges.
func enterLandlock(ruleset int) error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("set no_new_privs: %w", err)
	}
	if err := dropCapabilities(); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, uintptr(ruleset), 0, 0); errno != 0 {
		return fmt.Errorf("apply the Landlock rules: %w", errno)
	}
	return nil
}

func allow(ruleset uintptr, path string, rights uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES) {
		return nil // the command could not open it either
	} else if err != nil {
		return err
	}
	defer unix.Close(fd)
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		rights &= fileRights
	}
	rule := unix.LandlockPathBeneathAttr{Allowed_access: rights, Parent_fd: int32(fd)}
	if _, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
