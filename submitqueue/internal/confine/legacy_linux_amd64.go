package confine

import "golang.org/x/sys/unix"

// These are the older system calls that x86-64 has, and newer architectures lack.
var (
	legacyMetadataCalls = map[uint32]func(arguments) metadataChange{
		unix.SYS_CHMOD: func(a arguments) metadataChange { return metadataChange{unix.AT_FDCWD, a[0], 0, chmod(a[1])} },
		unix.SYS_CHOWN: func(a arguments) metadataChange { return metadataChange{unix.AT_FDCWD, a[0], 0, chown(a[1], a[2])} },
		unix.SYS_LCHOWN: func(a arguments) metadataChange {
			return metadataChange{unix.AT_FDCWD, a[0], unix.AT_SYMLINK_NOFOLLOW, chown(a[1], a[2])}
		},
	}
	legacyTracedCalls = map[uint32]func(arguments) opening{
		unix.SYS_OPEN:  func(a arguments) opening { return opening{unix.AT_FDCWD, a[0], a[1]} },
		unix.SYS_MKDIR: func(a arguments) opening { return opening{unix.AT_FDCWD, a[0], mkdirFlags} },
	}
	// openFlagsArgument says which argument of each call has its flags.
	openFlagsArgument = map[uint32]uint32{unix.SYS_OPEN: 1, unix.SYS_OPENAT: 2}
	// nameCalls are the calls that the C library's link and unlink make.
	nameCalls = map[uint32]func(arguments) nameChange{
		unix.SYS_LINK:   func(a arguments) nameChange { return nameChange{a[0], a[1]} },
		unix.SYS_UNLINK: func(a arguments) nameChange { return nameChange{a[0], 0} },
	}
	// C libraries call utimensat in place of these.
	obsoleteCalls = []uint32{unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT}
)
