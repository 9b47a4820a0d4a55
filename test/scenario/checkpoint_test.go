package scenario

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A checkpoint is a place in a shell script, a build's or a hook's, where each
// visitor announces itself and waits for the test. It works through FIFOs, so
// neither side polls.
type checkpoint struct {
	w        *world
	dir      string
	visits   chan *visit
	arrivals *os.File
	receiver sync.WaitGroup

	mu  sync.Mutex
	all []*visit
	// standing, if set, is the order that visitors get unannounced.
	standing string
}

// A visit is a script that is waiting at a checkpoint.
type visit struct {
	w *world
	// words is what it said of itself, and pid is its shell's.
	words []string
	pid   int
	// orders takes one line for the script to run.
	orders *os.File
	// gone is closed once the script and all that it started have ended.
	gone chan struct{}
}

func (w *world) newCheckpoint(name string) *checkpoint {
	c := &checkpoint{w: w, dir: filepath.Join(w.open, name), visits: make(chan *visit, 1000)}
	require.NoError(w.t, os.Mkdir(c.dir, 0o755))
	require.NoError(w.t, syscall.Mkfifo(filepath.Join(c.dir, "arrivals"), 0o600))
	var err error
	c.arrivals, err = os.OpenFile(filepath.Join(c.dir, "arrivals"), os.O_RDWR, 0)
	require.NoError(w.t, err)

	c.receiver.Go(c.receive)
	w.checkpoints = append(w.checkpoints, c)
	// The push of a server that was killed may yet arrive, and has to be turned away.
	w.t.Cleanup(func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.standing = "exit 1"
		for _, v := range c.all {
			v.order(c.standing)
		}
	})
	return c
}

func (c *checkpoint) receive() {
	for lines := bufio.NewScanner(c.arrivals); lines.Scan(); {
		v := c.greet(strings.Fields(lines.Text()))
		c.mu.Lock()
		c.all = append(c.all, v)
		if c.standing != "" {
			v.order(c.standing)
		} else {
			c.visits <- v
		}
		c.mu.Unlock()
	}
}

// close is for when nothing can arrive any more.
func (c *checkpoint) close() {
	c.arrivals.Close()
	c.receiver.Wait()
	for _, v := range c.all {
		v.orders.Close()
	}
}

// script is the shell code of the checkpoint. The visitor's words are expanded by the shell.
func (c *checkpoint) script(words string) string {
	return fmt.Sprintf(`at='%s'; mkfifo "$at/orders.$$" "$at/alive.$$"; exec 8<>"$at/orders.$$" 9<>"$at/alive.$$"; `+
		`echo $$ %s >"$at/arrivals"; read -r order <&8; eval "$order"`, c.dir, words)
}

func (c *checkpoint) greet(fields []string) *visit {
	v := &visit{w: c.w, words: fields[1:], gone: make(chan struct{})}
	var pidErr, ordersErr error
	v.pid, pidErr = strconv.Atoi(fields[0])
	v.orders, ordersErr = os.OpenFile(filepath.Join(c.dir, "orders."+fields[0]), os.O_RDWR, 0)
	// The script's processes hold the only write ends, so this ends when they do.
	alive, aliveErr := os.OpenFile(filepath.Join(c.dir, "alive."+fields[0]), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	assert.NoError(c.w.t, errors.Join(pidErr, ordersErr, aliveErr))
	go func() {
		defer close(v.gone)
		defer alive.Close()
		_, _ = io.Copy(io.Discard, alive) // nothing is written to it
	}()
	return v
}

func (c *checkpoint) next() *visit {
	c.w.t.Helper()
	select {
	case v := <-c.visits:
		return v
	case <-c.w.ctx.Done():
		c.w.t.Fatalf("nothing came to %s", filepath.Base(c.dir))
		return nil
	}
}

// letAllThrough releases the visitors that the test has not taken, and all to come.
func (c *checkpoint) letAllThrough() { c.orderAll(":") }

// orderAll gives an order to the visitors that the test has not taken, and to all to come.
func (c *checkpoint) orderAll(line string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.standing = line
	for len(c.visits) > 0 {
		(<-c.visits).order(line)
	}
}

// awaitAllEnded waits for the processes of every visitor so far to end.
func (c *checkpoint) awaitAllEnded() {
	c.w.t.Helper()
	c.mu.Lock()
	all := slices.Clone(c.all)
	c.mu.Unlock()
	for _, v := range all {
		v.awaitEnd()
	}
}

// order has the script run a line of shell, and then go on.
func (v *visit) order(line string) {
	_, err := v.orders.WriteString(line + "\n")
	assert.NoError(v.w.t, err)
}

func (v *visit) proceed() { v.order(":") }

func (v *visit) awaitEnd() {
	v.w.t.Helper()
	select {
	case <-v.gone:
	case <-v.w.ctx.Done():
		v.w.t.Fatalf("the processes of %q are still running", v.words)
	}
}

// A build is a visit by a build, which has done nothing yet but check out.
type build struct {
	*visit
	branch string
	commit string
	// files is what its commit has beside the README.
	files []string
}

func (w *world) nextBuild() build {
	w.t.Helper()
	v := w.builds.next()
	files := slices.DeleteFunc(slices.Clone(v.words[2:]), func(path string) bool { return path == "README.md" })
	return build{visit: v, branch: entity.CandidatePrefix("main") + v.words[0], commit: v.words[1], files: files}
}

// buildsOf waits for a build with each of these files. It returns all that it met
// on the way, each still waiting.
func (w *world) buildsOf(files ...string) []build {
	w.t.Helper()
	var met []build
	for _, file := range files {
		for !slices.ContainsFunc(met, func(b build) bool { return b.has(file) }) {
			met = append(met, w.nextBuild())
		}
	}
	return met
}

func (b build) has(file string) bool { return slices.Contains(b.files, file) }

// finishBuilds lets these builds, and all others, run their course.
func (w *world) finishBuilds(builds ...build) {
	for _, b := range builds {
		b.proceed()
	}
	w.builds.letAllThrough()
}

// holdPushes makes each push to trunk wait in a hook of the remote: "pre-receive",
// before trunk moves, or "post-receive", after it has.
func (w *world) holdPushes(hook string) *checkpoint {
	c := w.newCheckpoint(hook)
	w.Hook(hook, "grep -q ' refs/heads/main$' || exit 0; "+c.script("push"))
	return c
}
