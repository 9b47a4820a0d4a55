//go:build linux && !amd64

package confine

import "golang.org/x/sys/unix"

var (
	legacyMetadataCalls map[uint32]func(arguments) metadataChange
	legacyTracedCalls   map[uint32]func(arguments) opening
	obsoleteCalls       []uint32

	openFlagsArgument = map[uint32]uint32{unix.SYS_OPENAT: 2}
	nameCalls         = map[uint32]func(arguments) nameChange{
		unix.SYS_LINKAT:   func(a arguments) nameChange { return nameChange{a[1], a[3]} },
		unix.SYS_UNLINKAT: func(a arguments) nameChange { return nameChange{a[1], 0} },
	}
)
