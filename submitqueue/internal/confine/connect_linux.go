package confine

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// An address starts with its family. maxAddressBytes is the size of struct sockaddr_storage.
	familyBytes     = 2
	maxAddressBytes = 128
)

// canBorrowSockets reports whether this process may copy another's descriptors.
var canBorrowSockets = sync.OnceValue(func() bool {
	_, err := unix.PidfdGetfd(-1, 0, 0)
	return err == unix.EBADF
})

// connect connects the caller's socket, unless the address is the server's or one of the host's sockets.
func (s *Sandbox) connect(c *call) error {
	family, address, err := c.readAddress()
	if err != nil {
		return err
	}
	switch rest := address[familyBytes:]; {
	case family == unix.AF_UNSPEC: // this disconnects
	case family == unix.AF_INET, family == unix.AF_INET6:
		if to := internetAddress(family, rest); s.isServer(to) {
			s.record("connect to", to.String(), "the queue's own port, which no setting allows")
			return unix.EACCES
		}
	case family == unix.AF_UNIX && len(rest) > 0 && rest[0] == 0:
		if name := string(bytes.ReplaceAll(rest, []byte{0}, []byte("@"))); !s.ownsAbstractSocket(name) {
			return unix.ECONNREFUSED
		}
	case family == unix.AF_UNIX && len(rest) > 0:
		path, _, _ := bytes.Cut(rest, []byte{0})
		socket, err := c.find(unix.AT_FDCWD, string(path), true)
		if err != nil {
			return err
		}
		defer socket.close()
		if !s.view.canWrite(socket.path) {
			s.record("connect to", socket.path, needsWrite)
			return unix.EACCES
		}
		address = append(address[:familyBytes], socket.handle()...)
	case len(bytes.Trim(rest, "\x00")) > 0: // of the netlink addresses, only the kernel's is allowed
		return unix.EACCES
	}
	switch {
	case s.borrowsSockets:
		return c.connectTo(address)
	case family == unix.AF_UNIX:
		return c.replacePlaceholder(func(socket int) error { return callWithAddress(unix.SYS_CONNECT, socket, address) })
	}
	return errProceed
}

// readAddress returns the whole address that a call of connect or bind names, and its family.
func (c *call) readAddress() (family uint16, address []byte, _ error) {
	size := uint32(c.args[2])
	if size < familyBytes || size > maxAddressBytes {
		return 0, nil, unix.EINVAL
	}
	address = make([]byte, size)
	err := c.read(c.args[1], address)
	return binary.NativeEndian.Uint16(address), address, err
}

// connectTo connects a copy of the caller's descriptor, and so the caller's socket.
func (c *call) connectTo(address []byte) error {
	thread, err := unix.PidfdOpen(int(c.tid), unix.PIDFD_THREAD)
	if err != nil {
		return err
	}
	defer unix.Close(thread)
	if err := c.checkWaiting(); err != nil {
		return err
	}
	socket, err := unix.PidfdGetfd(thread, int(int32(c.args[0])), 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	return callWithAddress(unix.SYS_CONNECT, socket, address)
}

func callWithAddress(number uintptr, socket int, address []byte) error {
	for {
		switch _, _, errno := unix.Syscall(number, uintptr(socket), uintptr(unsafe.Pointer(&address[0])), uintptr(len(address))); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}

// internetAddress reads what follows the family in a sockaddr_in or a sockaddr_in6. It returns
// the zero value for one that is too short, which the kernel refuses.
func internetAddress(family uint16, raw []byte) netip.AddrPort {
	start, end := 2, 6
	if family == unix.AF_INET6 {
		start, end = 6, 22
	}
	if len(raw) < end {
		return netip.AddrPort{}
	}
	ip, _ := netip.AddrFromSlice(raw[start:end])
	return netip.AddrPortFrom(ip.Unmap(), binary.BigEndian.Uint16(raw))
}

func (s *Sandbox) isServer(to netip.AddrPort) bool {
	return isLocal(to.Addr()) && (slices.Contains(s.rules.Ports, to.Port()) || listensOn(to.Port()))
}

// isLocal reports whether ip is, or may be, an address of this machine.
func isLocal(ip netip.Addr) bool {
	if ip.IsLoopback() || ip.IsUnspecified() {
		return true
	}
	addresses, err := net.InterfaceAddrs()
	return err != nil || slices.ContainsFunc(addresses, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.Equal(ip.AsSlice())
	})
}

// listensOn reports whether this process listens, or may listen, on a TCP port.
func listensOn(port uint16) bool {
	addresses, err := ownListeners()
	return err != nil || slices.ContainsFunc(addresses, func(address netip.AddrPort) bool { return address.Port() == port })
}

// ownListeners returns the TCP addresses that this process listens on. Asking the kernel
// covers every host of the library, whatever it serves and whenever it starts to.
func ownListeners() (addresses []netip.AddrPort, _ error) {
	descriptors, err := os.ReadDir("/proc/self/fd")
	for _, entry := range descriptors {
		fd, _ := strconv.Atoi(entry.Name())
		if listening, _ := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_ACCEPTCONN); listening != 1 {
			continue
		}
		switch address, _ := unix.Getsockname(fd); address := address.(type) {
		case *unix.SockaddrInet4:
			addresses = append(addresses, netip.AddrPortFrom(netip.AddrFrom4(address.Addr), uint16(address.Port)))
		case *unix.SockaddrInet6:
			addresses = append(addresses, netip.AddrPortFrom(netip.AddrFrom16(address.Addr), uint16(address.Port)))
		}
	}
	return addresses, err
}

// ownsAbstractSocket reports whether the sockets with that name all belong to processes in the
// sandbox. Landlock would see to that, but it does not restrict the supervisor's own calls.
func (s *Sandbox) ownsAbstractSocket(name string) bool {
	table, _ := os.ReadFile("/proc/net/unix")
	own := map[string]bool{}
	for pid := range s.mark.processes() {
		dir := fmt.Sprintf("/proc/%d/fd/", pid)
		descriptors, _ := os.ReadDir(dir)
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(dir + descriptor.Name())
			own[target] = true
		}
	}
	// A row ends with the socket's inode and its name. A connection that has yet to be accepted has inode 0.
	rows := strings.Split(string(table), " "+name+"\n")
	rows = rows[:len(rows)-1]
	for _, row := range rows {
		if inode := row[strings.LastIndexByte(row, ' ')+1:]; inode != "0" && !own["socket:["+inode+"]"] {
			s.record("connect to", name, "an abstract socket of the host, which no setting allows")
			return false
		}
	}
	return len(rows) > 0
}
