package confine

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A Sandbox holds one command and all that it starts.
type Sandbox struct {
	denials
	rules Rules
	mark  mark
	// borrowsSockets is unset if the supervisor may not copy the command's descriptors. See noborrow_linux.go.
	borrowsSockets bool
	// sharedMemory is the directory that stands in for /dev/shm, or "". See shm_linux.go.
	sharedMemory string
	// empty is closed once no process is left in the sandbox.
	empty chan struct{}
}

// New returns a sandbox, for one call of Start.
func New(r Rules) *Sandbox {
	v := newView(r)
	return &Sandbox{
		denials: denials{view: v}, rules: r, mark: newMark(), empty: make(chan struct{}),
		borrowsSockets: canBorrowSockets(), sharedMemory: standInForShm(r.SharedMemory, v),
	}
}

// Check returns why this machine cannot confine a command.
func Check() error {
	if confined.Load() {
		return nil
	}
	cmd := exec.Command("/bin/sh", "-c", ":")
	cmd.Env, cmd.Dir = []string{}, "/"
	if err := New(Rules{}).Start(cmd); err != nil {
		return err
	}
	if err := cmd.Wait(); err != nil {
		return fmt.Errorf("/bin/sh does not run in the sandbox: %w", err)
	}
	confined.Store(true)
	return nil
}

// confined is set once Check has succeeded.
var confined atomic.Bool

// Limits describes how the sandbox falls short on a machine that has one.
func Limits() (limits []Limit) {
	if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); strings.TrimSpace(string(scope)) == "1" && os.Geteuid() != 0 {
		limits = append(limits, Limit{
			"kernel.yama.ptrace_scope is 1, so a build's process whose parent has exited can neither connect nor change a file's mode",
			"if a build starts daemons, keep them in the foreground with &, or give the server CAP_SYS_PTRACE",
		})
	}
	return limits
}

// Start starts cmd in the sandbox, with empty standard input. Call Kill if it succeeds.
func (s *Sandbox) Start(cmd *exec.Cmd) error {
	var closedPorts []uint16
	if !s.borrowsSockets {
		closedPorts = s.trustingPorts()
	}
	ruleset, err := newRuleset(s.view, closedPorts)
	if err != nil {
		return err
	}
	defer unix.Close(ruleset)
	filter, err := s.newFilter()
	if err != nil {
		return err
	}
	// The thread that starts the command is in the sandbox too, so the command could read this
	// process's memory through it. A shell therefore waits for a line until that thread is gone.
	wait, release, err := os.Pipe()
	if err != nil {
		return err
	}
	defer wait.Close()
	defer release.Close()
	cmd.Args = append([]string{"/bin/sh", "-c", `read _ && exec "$@" </dev/null`, "sh", cmd.Path}, cmd.Args[1:]...)
	cmd.Path, cmd.Stdin = "/bin/sh", wait

	listener := -1
	onThrowawayThread(func() {
		if listener, err = restrictThread(ruleset, filter); err == nil {
			err = cmd.Start()
		}
	})
	if listener >= 0 {
		go s.supervise(listener)
	}
	if err != nil {
		return err
	}
	if err = cmp.Or(s.mark.put(cmd.Process.Pid), checkMemoryAccess(cmd.Process.Pid)); err == nil {
		_, err = release.WriteString("\n")
	}
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	return err
}

func checkMemoryAccess(pid int) error {
	memory, err := os.Open("/proc/" + strconv.Itoa(pid) + "/mem")
	if err != nil {
		return fmt.Errorf("the server may not read its builds' memory, as when kernel.yama.ptrace_scope is above 1: %w", err)
	}
	return memory.Close()
}

// onThrowawayThread runs f on a thread that has exited by the time that this returns.
func onThrowawayThread(f func()) {
	pid, used := os.Getpid(), make(chan int)
	go func() {
		runtime.LockOSThread() // the runtime ends a thread whose goroutine exits while it is locked
		tid := unix.Gettid()
		if tid == pid {
			// The main thread cannot be ended. Holding it sends the next goroutine to another.
			onThrowawayThread(f)
			runtime.UnlockOSThread()
		} else {
			f()
		}
		used <- tid
	}()
	for tid := <-used; tid != pid && unix.Tgkill(pid, tid, 0) == nil; {
		time.Sleep(100 * time.Microsecond)
	}
}

// restrictThread confines the calling thread for good. It returns the filter's listener, or -1.
func restrictThread(ruleset int, filter filter) (listener int, err error) {
	if err := enterLandlock(ruleset); err != nil {
		return -1, err
	}
	listener, err = installFilter(filter)
	if errors.Is(err, unix.EBUSY) {
		return -1, errors.New("the server itself runs under a seccomp supervisor, such as another sandbox, and Linux allows only one")
	} else if err != nil {
		return -1, fmt.Errorf("install the seccomp filter: %w", err)
	}
	return listener, nil
}

// dropCapabilities leaves root only the right to ignore file modes, which Landlock does not depend
// on. Without it root could not clean up what tar unpacks under other owners.
func dropCapabilities() error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return err
	}
	kept := sets[0].Effective & (1 << unix.CAP_DAC_OVERRIDE)
	sets = [2]unix.CapUserData{{Effective: kept, Permitted: kept}}
	return unix.Capset(&header, &sets[0])
}
