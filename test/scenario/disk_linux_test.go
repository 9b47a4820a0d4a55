package scenario

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

const (
	// mayMount is set in a test process that has a mount namespace to itself.
	mayMount = "SCENARIO_MAY_MOUNT"
	diskFull = "the disk is full"
)

func TestAFullDisk(t *testing.T) {
	t.Parallel()
	if os.Getenv(mayMount) == "" {
		runWithPrivateMounts(t)
		return
	}
	for name, story := range map[string]func(*testing.T){
		"is not left by a change": largerThanTheDisk,
		"under the database":      fullUnderTheDatabase,
		"under git":               fullUnderGit,
		"under every build":       fullUnderEveryBuild,
		"under one change":        fullUnderOneChange,
		"is not a build's alibi":  fullOnlyInWords,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			story(t)
		})
	}
}

func fullUnderTheDatabase(t *testing.T) {
	d := newDisk(t, "32m")
	w := newWorld(t, setup{manual: true, build: []string{"retries: 0"}})
	w.moveData(d.dir)
	w.add("a")
	w.addBroken("broken")
	ids := w.landEach("a", "broken")
	running := w.nextBuild()
	d.fill()

	t.Log("The database may have some room left in its own files.")
	files := []string{"a"}
	var refusal error
	for refusal == nil {
		branch := fmt.Sprint("b", len(files))
		w.add(branch)
		call := &pb.LandRequest{Changes: []string{branch}, Strategy: "squash", Message: strings.Repeat("ballast ", 4000)}
		if _, refusal = w.gateway.Land(w.ctx, call); refusal == nil {
			files = append(files, branch)
		}
	}
	assert.Equal(t, codes.Unavailable, status.Code(refusal))
	assert.ErrorContains(t, refusal, diskFull)
	running.order("echo result >output || exit 1")
	w.finishBuilds()
	w.eventually("sq status names the cause", func() bool {
		out, _ := w.sq("status", ids[0])
		return strings.Contains(strings.Join(strings.Fields(out), " "), diskFull)
	})
	w.eventually("sq health does too", func() bool {
		out, code := w.sq("health")
		return code == 1 && strings.Contains(strings.Join(strings.Fields(out), " "), diskFull)
	})
	w.eventually("the log names the cause", func() bool { return strings.Contains(w.processes[0].output(), diskFull) })

	d.free()
	w.ends(ids[0], entity.Landed)
	w.ends(ids[1], entity.Rejected)
	w.trunkHas(files...)

	t.Log("Nor is anything lost if the server dies while the disk is full.")
	w.pause()
	w.add("last")
	last := w.land("last")
	d.fill()
	_, _ = w.gateway.Pause(w.ctx, &pb.PauseRequest{Reason: "a write that may be torn"})
	w.crash()
	d.free()
	w.restart()
	w.resume()
	w.ends(last, entity.Landed)
	w.trunkHas(append(files, "last")...)
}

// The database has room here, so each stage in turn runs into the full disk.
func fullUnderGit(t *testing.T) {
	d := newDisk(t, "8m")
	w := newWorld(t, setup{fileGates: true, build: []string{"retries: 0"}})
	data := t.TempDir()
	for _, name := range []string{"git", "builds"} {
		require.NoError(t, os.Mkdir(filepath.Join(d.dir, name), 0o700))
		require.NoError(t, os.Symlink(filepath.Join(d.dir, name), filepath.Join(data, name)))
	}
	w.moveData(data)

	files := []string{"outside"}
	for i, group := range []string{"runway-mergeconflictcheck", "runway-prepare", "orchestrator-build", "runway-merge"} {
		t.Log(group)
		w.closeGate(group)
		w.add(group)
		files = append(files, group)
		w.Write(gittest.Trunk, gittest.Files{"outside": rand.Text()}) // so that there is a commit to write
		id := w.land(group)
		w.untilParked(group)
		if i < 2 {
			// Making the cache anew then fails half way.
			caches, _ := filepath.Glob(filepath.Join(d.dir, "git", "*.git"))
			require.Len(t, caches, 1)
			w.removeCache(caches[0])
		}
		d.fill()
		w.openGate(group)
		w.eventually(id+" is said to wait for space", func() bool { return strings.Contains(w.get(id).Reason, diskFull) })
		d.free()
		w.ends(id, entity.Landed)
	}
	assert.NotContains(t, w.processes[0].output(), `"outage": false`, "no attempt is used")
	w.trunkHas(files...)
}

// writesTwelveMB is a build command that needs that much room if the commit has the file.
// It gives the space back before it ends, as most builds do.
func writesTwelveMB(file string) string {
	return "test ! -e " + file + " || head -c 12000000 /dev/zero >output; passed=$?; rm -f output; exit $passed"
}

// withEightMBForBuilds returns a world whose checkouts are on a disk that is nearly full.
func withEightMBForBuilds(t *testing.T, command string) (*world, disk) {
	d := newDisk(t, "32m")
	w := newWorld(t, setup{command: command, build: []string{"retries: 0"}})
	data := t.TempDir()
	require.NoError(t, os.Symlink(d.dir, filepath.Join(data, "builds")))
	w.moveData(data)
	require.NoError(t, os.WriteFile(d.ballast(), make([]byte, 24<<20), 0o600))
	return w, d
}

func fullUnderEveryBuild(t *testing.T) {
	w, d := withEightMBForBuilds(t, writesTwelveMB("README.md"))
	w.add("a")
	id := w.land("a")
	w.eventually("a build has failed more often than any other error may", func() bool {
		require.False(t, entity.Status(w.get(id).Status).Terminal(), w.get(id).Reason)
		return strings.Count(w.processes[0].output(), diskFull) > 6
	})
	assert.Contains(t, w.get(id).Reason, diskFull)
	d.free()
	w.ends(id, entity.Landed)
	w.trunkHas("a")
}

func fullUnderOneChange(t *testing.T) {
	w, _ := withEightMBForBuilds(t, writesTwelveMB("big"))
	w.add("big")
	w.add("good")
	ids := w.landEach("big", "good")
	w.ends(ids[0], entity.Rejected, diskFull, "passed without it in between")
	w.ends(ids[1], entity.Landed)
	w.trunkHas("good")
}

func fullOnlyInWords(t *testing.T) {
	d := newDisk(t, "1g")
	w := newWorld(t, setup{command: "test ! -e a || { echo No space left on device; exit 1; }"})
	w.env = append(w.env, "TMPDIR="+d.dir)
	w.moveData(d.dir)
	w.add("a")
	w.ends(w.land("a"), entity.Rejected)
}

func largerThanTheDisk(t *testing.T) {
	d := newDisk(t, "24m")
	w := newWorld(t, setup{})
	w.moveData(d.dir)
	dump := make([]byte, 28<<20)
	_, _ = rand.Read(dump)
	w.Git("config", "core.compression", "0")
	w.Write("big", gittest.Files{"dump": string(dump)})
	w.add("good")
	w.ends(w.land("big"), entity.Rejected, "too large to fetch", "6 MiB")
	w.ends(w.land("good"), entity.Landed)
	require.NoError(t, os.WriteFile(d.ballast(), dump[:16<<20], 0o600), "the space is free again")
}

// moveData has the world's one process start afresh in dir.
func (w *world) moveData(dir string) {
	w.crash()
	w.processes[0].dataDir = dir
	w.restart()
}

// A disk is a small file system in memory.
type disk struct {
	t   *testing.T
	dir string
}

func newDisk(t *testing.T, size string) disk {
	d := disk{t, t.TempDir()}
	require.NoError(t, syscall.Mount("none", d.dir, "tmpfs", 0, "size="+size))
	t.Cleanup(func() { assert.NoError(t, syscall.Unmount(d.dir, syscall.MNT_DETACH)) })
	return d
}

func (d disk) ballast() string { return filepath.Join(d.dir, "ballast") }

func (d disk) fill() {
	require.ErrorIs(d.t, os.WriteFile(d.ballast(), make([]byte, 33<<20), 0o600), syscall.ENOSPC)
}

func (d disk) free() { require.NoError(d.t, os.Remove(d.ballast())) }

// runWithPrivateMounts runs the test again, in a process whose mounts nobody else
// sees, and which vanish with it.
func runWithPrivateMounts(t *testing.T) {
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
	cmd.Env = append(os.Environ(), mayMount+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWUSER, Unshareflags: syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	err := cmd.Start()
	if err != nil && os.Getenv("CI") == "" {
		t.Skipf("this user may not make a mount namespace: %v", err)
	}
	require.NoError(t, err, "make a mount namespace")
	require.NoError(t, cmd.Wait(), "%s", &output)
	assert.Contains(t, output.String(), "--- PASS: "+t.Name()+"/")
}
