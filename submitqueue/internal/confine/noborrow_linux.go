package confine

// This file is for machines where the supervisor may not borrow a command's socket, as under
// Docker's default profile. The command must then make its own call of connect, and another of
// its threads can change the address after the check. Two things make that harmless:
//
//   - Landlock refuses the TCP ports that trust their callers.
//   - The command never has a UNIX socket that can still connect. It gets a placeholder that is
//     connected to nothing, which the supervisor replaces on a call of connect or bind.

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// trustingPorts returns the ports that take a caller on this machine for a friend.
func (s *Sandbox) trustingPorts() []uint16 {
	ports := slices.Clone(s.rules.Ports)
	addresses, _ := ownListeners() // without /proc, no sandbox starts
	for _, address := range addresses {
		if address.Addr().IsLoopback() {
			ports = append(ports, address.Port())
		}
	}
	return ports
}

// makePlaceholder answers a call of socket for the UNIX family.
func makePlaceholder(c *call) error {
	kind := int(int32(c.args[1]))
	pair, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, int(int32(c.args[2])))
	if err != nil {
		return err
	}
	unix.Close(pair[1])
	defer unix.Close(pair[0])
	return c.answerWith(pair[0], kind&unix.SOCK_CLOEXEC)
}

// bind replaces a placeholder with a socket that listens on the address. It listens at once,
// because a socket that is only bound could still connect.
func (s *Sandbox) bind(c *call) error {
	family, address, err := c.readAddress()
	if err != nil {
		return err
	}
	if family != unix.AF_UNIX {
		return errProceed
	}
	if path := address[familyBytes:]; len(path) > 0 && path[0] != 0 && path[0] != '/' {
		dir, err := c.find(unix.AT_FDCWD, "", true)
		if err != nil {
			return err
		}
		defer dir.close()
		path, _, _ = bytes.Cut(path, []byte{0})
		address = slices.Concat(address[:familyBytes], []byte(dir.handle()+"/"), path)
	}
	ruleset, err := newRuleset(&view{write: s.view.write}, nil)
	if err != nil {
		return err
	}
	defer unix.Close(ruleset)
	return c.replacePlaceholder(func(socket int) (err error) {
		// Landlock judges where the socket's file may be made.
		onThrowawayThread(func() {
			if err = enterLandlock(ruleset); err == nil {
				err = callWithAddress(unix.SYS_BIND, socket, address)
			}
		})
		if err != nil {
			return err
		}
		return unix.Listen(socket, unix.SOMAXCONN)
	})
}

// replacePlaceholder makes a socket like the one in the call's first argument, and
// puts it in that one's place if prepare succeeds.
func (c *call) replacePlaceholder(prepare func(socket int) error) error {
	fd := uint32(c.args[0])
	kind, flags, err := c.describeSocket(fd)
	if err != nil {
		return err
	}
	socket, err := unix.Socket(unix.AF_UNIX, kind|flags&unix.O_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	if err := prepare(socket); err != nil {
		return err
	}
	return ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &handover{
		id: c.id, flags: unix.SECCOMP_ADDFD_FLAG_SETFD, from: uint32(socket), to: fd, toFlags: uint32(flags & unix.O_CLOEXEC),
	})
}

// describeSocket returns the type of one of the caller's UNIX sockets, and its descriptor's flags.
func (c *call) describeSocket(fd uint32) (kind, flags int, _ error) {
	protocol := make([]byte, 32)
	n, err := unix.Getxattr(fmt.Sprintf("/proc/%d/fd/%d", c.tid, fd), "system.sockprotoname", protocol)
	if err != nil {
		return 0, 0, unix.ENOTSOCK
	}
	kind, known := map[string]int{"UNIX-STREAM\x00": unix.SOCK_STREAM, "UNIX\x00": unix.SOCK_SEQPACKET}[string(protocol[:n])]
	if !known {
		return 0, 0, unix.EAFNOSUPPORT
	}
	info, err := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%d", c.tid, fd))
	if err != nil {
		return 0, 0, err
	}
	_, octal, _ := strings.Cut(string(info), "flags:\t")
	octal, _, _ = strings.Cut(octal, "\n")
	parsed, err := strconv.ParseInt(octal, 8, 32)
	return kind, int(parsed), err
}
