package confine

// This file gives a command shared memory of its own. The C library keeps semaphores and shared
// memory as files in /dev/shm, which also has those of the server's other programs, so Landlock
// cannot allow it. The supervisor makes the library's calls in a private directory instead.
//
// The command cannot write to that directory itself, so it holds only regular files. A call with
// any other path proceeds, and Landlock judges it.

import (
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A nameChange is what a call of link or unlink asks for. The paths are addresses, and link is 0 for an unlink.
type nameChange struct{ path, link uint64 }

// addSharedMemory hands over the calls that may be those of sem_open, shm_open, their unlinks,
// and tmpfile. A filter cannot read paths, so it goes by the flags that the C library uses.
func (f *filter) addSharedMemory() {
	for number, flags := range openFlagsArgument {
		f.add(unix.SECCOMP_RET_USER_NOTIF, isCall(number), argumentHas(flags, unix.O_RDWR), argumentHas(flags, unix.O_EXCL))
		f.add(unix.SECCOMP_RET_USER_NOTIF, isCall(number), argumentHas(flags, unix.O_NOFOLLOW), not(argumentHas(flags, unix.O_DIRECTORY|unix.O_PATH)))
	}
	for number := range nameCalls {
		f.add(unix.SECCOMP_RET_USER_NOTIF, isCall(number))
	}
}

// standInForShm returns the real path of dir. It returns "" if the command may use /dev/shm itself,
// or if it may write to dir, which it could then replace with a link to anywhere.
func standInForShm(dir string, v *view) string {
	resolved := RealPaths(dir)
	if len(resolved) == 0 || slices.ContainsFunc(RealPaths(dir, "/dev/shm"), v.canWrite) {
		return ""
	}
	return resolved[0]
}

// privatePath returns the path that stands in for a file in /dev/shm.
func (s *Sandbox) privatePath(path string) (_ string, ok bool) {
	name, ok := strings.CutPrefix(path, "/dev/shm/")
	return s.sharedMemory + "/" + name, ok && strings.Trim(name, ".") != "" && !strings.Contains(name, "/")
}

// openSharedMemory answers a call of open, or returns errProceed.
func (s *Sandbox) openSharedMemory(c *call) error {
	o := tracedCalls[c.number](c.args)
	path, _ := c.readPath(o.path) // the kernel refuses a bad address itself
	flags := int(o.flags) & (unix.O_ACCMODE | unix.O_CREAT | unix.O_EXCL | unix.O_TRUNC)
	private, ok := s.privatePath(path)
	// The C library's tmpfile ignores TMPDIR. Its file has no name, so it can be anywhere.
	if path == "/tmp" && o.flags&unix.O_TMPFILE == unix.O_TMPFILE {
		private, flags, ok = s.sharedMemory, flags|unix.O_TMPFILE, true
	}
	if !ok {
		return errProceed
	}
	fd, err := unix.Open(private, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return c.answerWith(fd, int(o.flags&unix.O_CLOEXEC))
}

// changeSharedMemoryName answers a call of link or unlink, or returns errProceed.
func (s *Sandbox) changeSharedMemoryName(c *call) error {
	change := nameCalls[c.number](c.args)
	path, _ := c.readPath(change.path) // the kernel refuses a bad address itself
	private, ok := s.privatePath(path)
	if !ok {
		return errProceed
	}
	if change.link == 0 {
		return unix.Unlink(private)
	}
	path, _ = c.readPath(change.link)
	link, ok := s.privatePath(path)
	if !ok {
		return errProceed
	}
	return unix.Link(private, link)
}
