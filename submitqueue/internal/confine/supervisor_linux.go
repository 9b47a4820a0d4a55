package confine

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// maxConnects bounds the threads that one sandbox can keep waiting in connect.
const maxConnects = 128

// notification and response are the kernel's struct seccomp_notif and struct seccomp_notif_resp.
type (
	notification struct {
		id     uint64
		tid    uint32
		_      uint32
		number uint32
		_      [3]uint32
		args   [6]uint64
	}
	response struct {
		id    uint64
		_     int64
		errno int32
		flags uint32
	}
)

var (
	// errProceed is the answer that has the kernel make the call itself.
	errProceed = errors.New("let the call proceed")
	// errAnswered says that a descriptor was handed over, which answers a call.
	errAnswered = errors.New("the call has been answered")
)

// supervise answers the calls that the filter hands over, until the sandbox is empty.
func (s *Sandbox) supervise(listener int) {
	var connects errgroup.Group
	connects.SetLimit(maxConnects)
	// This only makes the handover faster.
	_ = unix.IoctlSetInt(listener, unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); err == nil && ready[0].Revents&unix.POLLHUP != 0 {
			break
		}
		c := &call{listener: listener}
		// Receiving fails if the caller has been interrupted meanwhile.
		if ready[0].Revents&unix.POLLIN == 0 || ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &c.notification) != nil {
			continue
		}
		switch {
		case c.number == unix.SYS_CONNECT:
			if !connects.TryGo(func() error { c.answer(s.handle(c, s.connect)); return nil }) {
				c.answer(unix.EAGAIN)
			}
		case (c.number == unix.SYS_SOCKET || c.number == unix.SYS_SOCKETPAIR) && c.args[1]&unix.SOCK_DGRAM != 0:
			s.record("make a socket of type", "UNIX datagram", "needs an image, or sandbox: off")
			c.answer(unix.EACCES)
		case c.number == unix.SYS_SOCKET:
			c.answer(makePlaceholder(c))
		case c.number == unix.SYS_BIND:
			c.answer(s.handle(c, s.bind))
		case metadataCalls[c.number] != nil:
			c.answer(s.handle(c, s.changeMetadata))
		default:
			c.answer(s.handleFileCall(c))
		}
	}
	close(s.empty)
	_ = connects.Wait()
	unix.Close(listener)
}

// handleFileCall leaves a call to Landlock, unless it is about shared memory.
func (s *Sandbox) handleFileCall(c *call) error {
	answer := errProceed // also if the caller cannot be inspected
	_ = s.handle(c, func(c *call) error {
		if nameCalls[c.number] != nil {
			answer = s.changeSharedMemoryName(c)
			return nil
		}
		if _, opens := openFlagsArgument[c.number]; opens && s.sharedMemory != "" {
			answer = s.openSharedMemory(c)
		}
		if s.rules.Trace && errors.Is(answer, errProceed) {
			return s.trace(c)
		}
		return nil
	})
	return answer
}

func (s *Sandbox) handle(c *call, handler func(*call) error) (err error) {
	if c.proc, err = unix.Open("/proc/"+strconv.Itoa(int(c.tid)), unix.O_PATH|unix.O_CLOEXEC, 0); err != nil {
		return err
	}
	defer unix.Close(c.proc)
	if c.memory, err = unix.Openat(c.proc, "mem", unix.O_RDONLY|unix.O_CLOEXEC, 0); errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM) {
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", c.tid))
		s.record("make some calls from", strings.TrimSpace(string(name)), "the server may not inspect that process without CAP_SYS_PTRACE")
	}
	if err != nil {
		return err
	}
	defer unix.Close(c.memory)
	if err := c.checkWaiting(); err != nil {
		return err
	}
	return handler(c)
}

// A call is a system call that a thread in the sandbox is waiting in.
type call struct {
	notification
	listener int
	// proc is the thread's directory in /proc, and memory is the file mem in it.
	proc, memory int
}

func ioctl[T any](fd int, request uintptr, argument *T) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(argument))); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}

// checkWaiting shows that the thread is alive, so that what was opened by its id is not another's.
func (c *call) checkWaiting() error {
	return ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &c.id)
}

func (c *call) answer(result error) {
	if errors.Is(result, errAnswered) {
		return
	}
	r := response{id: c.id}
	if errno, ok := errors.AsType[unix.Errno](result); ok {
		r.errno = -int32(errno)
	} else if errors.Is(result, errProceed) {
		r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	} else if result != nil {
		r.errno = -int32(unix.EIO)
	}
	_ = ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &r) // the caller may have been killed
}

// handover is the kernel's struct seccomp_notif_addfd.
type handover struct {
	id                       uint64
	flags, from, to, toFlags uint32
}

// answerWith makes a copy of fd the result of the call. It returns errAnswered if that succeeds.
func (c *call) answerWith(fd, flags int) error {
	copied := handover{id: c.id, flags: unix.SECCOMP_ADDFD_FLAG_SEND, from: uint32(fd), toFlags: uint32(flags)}
	return cmp.Or(ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &copied), errAnswered)
}

// read fills a buffer from the caller's memory.
func (c *call) read(address uint64, into []byte) error {
	if n, _ := unix.Pread(c.memory, into, int64(address)); n != len(into) {
		return unix.EFAULT
	}
	return nil
}

func (c *call) readPath(address uint64) (string, error) {
	buffer := make([]byte, unix.PathMax)
	n, _ := unix.Pread(c.memory, buffer, int64(address)) // the read is short if the memory ends
	path, _, ended := bytes.Cut(buffer[:max(n, 0)], []byte{0})
	if !ended {
		return "", unix.EFAULT
	}
	return string(path), nil
}

// A file is held by an O_PATH descriptor, so it stays the same file whatever is renamed.
type file struct {
	fd int
	// path has no symbolic links.
	path string
}

// handle is a path that leads this process to exactly that file.
func (f file) handle() string { return "/proc/self/fd/" + strconv.Itoa(f.fd) }

func (f file) close() { unix.Close(f.fd) }

// find looks a path up as the caller would, from its descriptor dir. An empty path stands for dir itself.
func (c *call) find(dir int32, path string, follow bool) (f file, err error) {
	start, flags := "fd/"+strconv.Itoa(int(dir)), unix.O_PATH|unix.O_CLOEXEC
	if dir == unix.AT_FDCWD {
		start = "cwd"
	}
	if !follow && path != "" {
		flags |= unix.O_NOFOLLOW
	}
	switch {
	case path == "":
		path = start
	case strings.HasPrefix(path, "/proc/self/"), strings.HasPrefix(path, "/proc/thread-self/"):
		_, path, _ = strings.Cut(path, "self/")
	case strings.HasPrefix(path, "/dev/fd/"):
		path = strings.TrimPrefix(path, "/dev/")
	case path[0] == '/':
		path = "root" + path
	default:
		path = start + "/" + path
	}
	if f.fd, err = unix.Openat(c.proc, path, flags, 0); err != nil {
		return f, err
	}
	if f.path, err = os.Readlink(f.handle()); err != nil {
		f.close()
	}
	return f, err
}
