package confine

import (
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// markResource is a limit that Linux has ignored since 2.4.25.
	markResource = unix.RLIMIT_LOCKS
	// killTimeout is how long killed processes may take to exit.
	killTimeout = time.Minute
)

// A mark is a value of markResource that only the processes of one sandbox have. Children
// inherit it, and the filter keeps them from changing it. A process group would not do,
// because a daemon leaves its group.
type mark uint64

func newMark() mark { return mark(1<<61 + rand.Uint64N(1<<61)) }

func (m mark) put(pid int) error {
	if err := unix.Prlimit(pid, markResource, &unix.Rlimit{Cur: uint64(m), Max: uint64(m)}, nil); err != nil {
		return fmt.Errorf("the server's hard limit on file locks must be unlimited: %w", err)
	}
	return nil
}

func (m mark) isOn(pid int) bool {
	var limit unix.Rlimit
	return unix.Prlimit(pid, markResource, nil, &limit) == nil && limit.Max == uint64(m)
}

func (m mark) processes() iter.Seq[int] {
	return func(yield func(int) bool) {
		entries, _ := os.ReadDir("/proc")
		for _, entry := range entries {
			if pid, err := strconv.Atoi(entry.Name()); err == nil && m.isOn(pid) && !yield(pid) {
				return
			}
		}
	}
}

// Kill kills every process in the sandbox, and returns once none is left.
func (s *Sandbox) Kill() error {
	for pause, deadline := time.Millisecond, time.Now().Add(killTimeout); time.Now().Before(deadline); pause = min(2*pause, 20*time.Millisecond) {
		select {
		case <-s.empty:
			return nil
		case <-time.After(pause):
		}
		for pid := range s.mark.processes() {
			// The second look is made while holding the process, in case its id has been reused.
			if process, err := os.FindProcess(pid); err == nil {
				if s.mark.isOn(pid) {
					_ = process.Kill()
				}
				_ = process.Release()
			}
		}
	}
	return errors.New("a process of the command was killed, and has not exited")
}

// KillScript returns shell commands that kill the processes in the sandbox, for a watchdog
// to run when this process has died.
func (s *Sandbox) KillScript() string {
	return fmt.Sprintf(`for _ in 1 2 3; do for file in $(grep -ls '^Max file locks  *%d ' /proc/[0-9]*/limits); do
		file=${file%%/limits}; kill -s KILL "${file#/proc/}"; done; done;`, s.mark)
}
