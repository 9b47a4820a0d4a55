// Package confine runs a command in a sandbox, with no privileges and no namespaces.
//
// Four features of Linux do the work:
//
//   - Landlock limits the files that the command can open, and keeps it from signalling
//     or inspecting processes outside the sandbox.
//   - A seccomp filter refuses the few system calls that would get around Landlock.
//   - The filter hands connect, chmod, chown and utimensat, which Landlock does not
//     check, to a supervisor in this process. The supervisor makes the call itself, so
//     the command cannot change the arguments once they have been checked. In the same
//     way it gives the command a private stand-in for /dev/shm.
//   - A resource limit that the kernel no longer uses marks each process in the sandbox,
//     so that all of them can be found and killed.
//
// The first two apply to a thread and to all that it starts. So one thread restricts
// itself, starts the command and exits, and the rest of the process stays unrestricted.
// The go-landlock module cannot do that, because it restricts every thread.
package confine

// Rules say what a command may use, besides the system's files and the network.
type Rules struct {
	// Read and Write are files and directories. Write includes reading, and connecting
	// to a socket. A path that does not exist is ignored.
	Read, Write []string
	// SharedMemory, if set, is an empty directory that stands in for /dev/shm. It is ignored
	// if Write covers either of them.
	SharedMemory string
	// Hide is left out of each readable directory that contains it.
	Hide []string
	// Env is the command's environment. The toolchains that it names are readable.
	Env []string
	// Home is the home directory of the server's user.
	Home string
	// Ports are TCP ports of this machine that the command cannot connect to. The same
	// goes for every port that this process listens on.
	Ports []uint16
	// Trace records the files that Landlock denies, which slows the command down.
	Trace bool
}

// A Limit is a way in which the sandbox falls short on one machine.
type Limit struct{ Problem, Remedy string }
