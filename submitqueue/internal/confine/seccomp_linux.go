package confine

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These are offsets in the kernel's struct seccomp_data, on a little-endian machine.
const (
	numberOffset = 0
	archOffset   = 4
	// x32Bit is set in the numbers of the 32-bit calls that x86-64 also has.
	x32Bit = 0x40000000
)

// A test compares 32 bits of a system call's data with a value.
type test struct {
	offset, value uint32
	operator      uint16
	negated       bool
}

func argumentIs(index, value uint32) test {
	return test{offset: 16 + 8*index, value: value, operator: unix.BPF_JEQ}
}

func argumentHas(index, bits uint32) test {
	return test{offset: 16 + 8*index, value: bits, operator: unix.BPF_JSET}
}

func not(t test) test {
	t.negated = true
	return t
}

func highHalf(t test) test {
	t.offset += 4
	return t
}

// A filter is a BPF program. The first of its rules that matches decides.
type filter []unix.SockFilter

// add appends a rule that takes an action if all the tests hold.
func (f *filter) add(action uint32, tests ...test) {
	for i, t := range tests {
		jump := unix.SockFilter{Code: unix.BPF_JMP | t.operator | unix.BPF_K, K: t.value}
		if toNextRule := uint8(2*(len(tests)-i) - 1); t.negated {
			jump.Jt = toNextRule
		} else {
			jump.Jf = toNextRule
		}
		*f = append(*f, unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: t.offset}, jump)
	}
	*f = append(*f, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action})
}

func isCall(number uint32) test {
	return test{offset: numberOffset, value: number, operator: unix.BPF_JEQ}
}

func (f *filter) refuse(errno unix.Errno, number uint32, tests ...test) {
	f.add(unix.SECCOMP_RET_ERRNO|uint32(errno), append([]test{isCall(number)}, tests...)...)
}

func (s *Sandbox) newFilter() (filter, error) {
	arch, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !known {
		return nil, fmt.Errorf("the sandbox needs amd64 or arm64, and this is %s", runtime.GOARCH)
	}
	var f filter
	// A 32-bit program numbers its calls differently, and would match none of the rules.
	f.add(unix.SECCOMP_RET_KILL_PROCESS, not(test{offset: archOffset, value: arch, operator: unix.BPF_JEQ}))
	f.add(unix.SECCOMP_RET_ERRNO|uint32(unix.ENOSYS), test{offset: numberOffset, value: x32Bit, operator: unix.BPF_JSET})

	supervised := slices.AppendSeq([]uint32{unix.SYS_CONNECT}, maps.Keys(metadataCalls))
	if s.rules.Trace {
		supervised = slices.AppendSeq(supervised, maps.Keys(tracedCalls))
	}
	for _, number := range supervised {
		f.add(unix.SECCOMP_RET_USER_NOTIF, isCall(number))
	}
	if s.sharedMemory != "" {
		f.addSharedMemory()
	}

	// io_uring makes calls that no filter sees, and the keyrings may hold the server's credentials.
	for _, number := range append([]uint32{unix.SYS_IO_URING_SETUP, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY}, obsoleteCalls...) {
		f.refuse(unix.ENOSYS, number)
	}
	// An extended attribute can change a file's mode. Programs expect file systems that have none.
	for _, number := range []uint32{
		unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR, unix.SYS_SETXATTRAT,
		unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR, unix.SYS_REMOVEXATTRAT,
	} {
		f.refuse(unix.EOPNOTSUPP, number)
	}

	// TCP Fast Open and UNIX datagrams reach an address without a call of connect. Of the
	// types of UNIX socket, only the two that send datagrams have the bit of SOCK_DGRAM.
	f.refuse(unix.EOPNOTSUPP, unix.SYS_SENDTO, argumentHas(3, unix.MSG_FASTOPEN))
	f.refuse(unix.EOPNOTSUPP, unix.SYS_SENDMSG, argumentHas(2, unix.MSG_FASTOPEN))
	f.refuse(unix.EOPNOTSUPP, unix.SYS_SENDMMSG, argumentHas(3, unix.MSG_FASTOPEN))
	for _, number := range []uint32{unix.SYS_SOCKET, unix.SYS_SOCKETPAIR} {
		if s.rules.Trace {
			f.add(unix.SECCOMP_RET_USER_NOTIF, isCall(number), argumentIs(0, unix.AF_UNIX), argumentHas(1, unix.SOCK_DGRAM))
		}
		f.refuse(unix.EACCES, number, argumentIs(0, unix.AF_UNIX), argumentHas(1, unix.SOCK_DGRAM))
		f.refuse(unix.EAFNOSUPPORT, number,
			not(argumentIs(0, unix.AF_UNIX)), not(argumentIs(0, unix.AF_INET)), not(argumentIs(0, unix.AF_INET6)), not(argumentIs(0, unix.AF_NETLINK)))
	}

	if !s.borrowsSockets {
		f.add(unix.SECCOMP_RET_USER_NOTIF, isCall(unix.SYS_SOCKET), argumentIs(0, unix.AF_UNIX))
		f.add(unix.SECCOMP_RET_USER_NOTIF, isCall(unix.SYS_BIND))
		// These protocols fall back to TCP, and Landlock does not check their ports.
		for _, protocol := range []uint32{unix.IPPROTO_MPTCP, unix.IPPROTO_SMC} {
			f.refuse(unix.EPROTONOSUPPORT, unix.SYS_SOCKET, argumentIs(2, protocol))
		}
	}

	// A process may set neither the limit that marks it, nor any limit of another process, such as the server.
	f.refuse(unix.EPERM, unix.SYS_SETRLIMIT, argumentIs(0, markResource))
	for _, setsLimit := range []test{not(argumentIs(2, 0)), not(highHalf(argumentIs(2, 0)))} {
		f.refuse(unix.EPERM, unix.SYS_PRLIMIT64, setsLimit, argumentIs(1, markResource))
		f.refuse(unix.EPERM, unix.SYS_PRLIMIT64, setsLimit, not(argumentIs(0, 0)))
	}
	// This would type into the terminal that the server was started from.
	f.refuse(unix.EPERM, unix.SYS_IOCTL, argumentIs(1, unix.TIOCSTI))

	f.add(unix.SECCOMP_RET_ALLOW)
	return f, nil
}

// installFilter filters the calling thread, and returns the descriptor that its supervisor listens on.
func installFilter(f filter) (listener int, err error) {
	// Without WAIT_KILLABLE_RECV, a signal would restart a call that the supervisor has already made.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV
	program := unix.SockFprog{Len: uint16(len(f)), Filter: &f[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}
