// Package disk tells when a failure is down to a full disk, which is an outage and
// nobody's fault.
//
// Programs do not say so reliably: git may report only that it could not write a
// file, and a build may say anything at all. So the disk itself is asked.
package disk

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/submitqueue/submitqueue/platform/errs"
)

// ErrFull is in the chain of every error that this package puts down to a disk.
var ErrFull = errors.New("the disk is full")

const (
	// With less room than this, any failure is put down to the disk.
	fullBytes, fullFiles = 1 << 20, 16
	// With less than this, the disk is blamed if the program's output says that it is full.
	// The program may have filled it and cleaned up between two measurements.
	lowBytes, lowFiles = 256 << 20, 1 << 12

	lookEvery = 100 * time.Millisecond
)

var complaint = regexp.MustCompile(`(?i)no space left on device|disk quota exceeded|out of disk ?space|disk is full|ENOSPC`)

// Full returns the outage of the disk that holds place.
func Full(place string, cause error) error {
	return outage(" under "+place, cause)
}

func outage(where string, cause error) error {
	return errs.Outage(fmt.Errorf("%w%s, and the work goes on when space is freed: %w", ErrFull, where, cause))
}

// Classify is an [errs.Classifier] that marks ENOSPC and EDQUOT as outages.
func Classify(err error) error {
	if (errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)) && !errors.Is(err, ErrFull) {
		return outage("", err)
	}
	return err
}

// Blame returns err as the outage of a full disk, if the disk that holds dir may have
// caused it, and otherwise as it is.
func Blame(dir string, err error) error {
	if err != nil && !errors.Is(err, ErrFull) && levelOf(dir).explains(complaint.MatchString(err.Error())) {
		return Full(dir, err)
	}
	return Classify(err)
}

// Room is the space on the disk that holds a directory.
type Room struct {
	Dir   string `json:"dir"`
	Bytes Amount `json:"bytes"`
	Files Amount `json:"files"`
}

// An Amount is how much of something a disk has. Total is zero if the disk keeps no count of it.
type Amount struct {
	Free  int64 `json:"free"`
	Total int64 `json:"total"`
}

func (a Amount) below(least int64) bool { return a.Total > 0 && a.Free < least }

// Measure returns the room under dir. If dir cannot be read, both totals are zero.
func Measure(dir string) Room {
	var s syscall.Statfs_t
	if syscall.Statfs(dir, &s) != nil {
		return Room{Dir: dir}
	}
	// Some network file systems report more than an int64 holds.
	amount := func(free, total uint64, unit float64) Amount {
		return Amount{int64(min(float64(free)*unit, 1<<62)), int64(min(float64(total)*unit, 1<<62))}
	}
	return Room{dir, amount(s.Bavail, s.Blocks, float64(s.Bsize)), amount(s.Ffree, s.Files, 1)}
}

// A level is how short of room a disk is.
type level int

const (
	roomy level = iota
	low
	full
)

func (l level) explains(complained bool) bool { return l == full || l == low && complained }

func levelOf(dir string) level {
	switch room := Measure(dir); {
	case room.Bytes.below(fullBytes), room.Files.below(fullFiles):
		return full
	case room.Bytes.below(lowBytes), room.Files.below(lowFiles):
		return low
	}
	return roomy
}

// A Watch follows a program that runs for long, and may clean up before it ends. The
// program's output is to be written to it.
type Watch struct {
	dirs []string

	mu    sync.Mutex
	timer *time.Timer // nil once stopped
	worst []level
	// recent is the end of the output, so that words are found across two writes.
	recent     []byte
	complained bool
}

// NewWatch watches the disk of the program's directory, and those of other places
// where it may write. The others may be full for good, as a read-only one is, so they
// are blamed only if the program complains.
func NewWatch(dir string, others ...string) *Watch {
	w := &Watch{dirs: append([]string{dir}, others...), worst: make([]level, 1+len(others))}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.look()
	w.timer = time.AfterFunc(lookEvery, func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.timer != nil {
			w.look()
			w.timer.Reset(lookEvery)
		}
	})
	return w
}

func (w *Watch) look() {
	for i, dir := range w.dirs {
		w.worst[i] = max(w.worst[i], levelOf(dir))
	}
}

func (w *Watch) Write(output []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	// Searching is slow, and of no use while every disk has room.
	if !w.complained && slices.Max(w.worst) > roomy {
		w.recent = append(w.recent, output...)
		w.complained = complaint.Match(w.recent)
		w.recent = w.recent[max(0, len(w.recent)-32):]
	}
	return len(output), nil
}

// Stop ends the watch. It returns the directory whose disk would explain a failure of
// the program, or "" if none would.
func (w *Watch) Stop() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.timer != nil {
		w.timer.Stop()
		w.timer = nil
		w.look()
	}
	for i, dir := range w.dirs {
		if w.worst[i].explains(w.complained) && (i == 0 || w.complained) {
			return dir
		}
	}
	return ""
}
