package confine

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// run returns what a script printed in a sandbox that can write to the script's directory.
func run(t *testing.T, r Rules, script string) (output string, denials []string) {
	t.Helper()
	var printed strings.Builder
	cmd := exec.Command("/bin/sh", "-c", script)
	cmd.Dir, cmd.Env = t.TempDir(), append([]string{"PATH=/usr/bin:/bin"}, r.Env...)
	r.Write, r.Env = append(r.Write, cmd.Dir), cmd.Env
	box := New(r)
	cmd.Stdout = io.MultiWriter(&printed, box)
	cmd.Stderr = cmd.Stdout
	require.NoError(t, box.Start(cmd))
	_ = cmd.Wait() // the output tells
	require.NoError(t, box.Kill())
	return printed.String(), box.Denials()
}

// lay writes executable files under a new directory. Each is a script that prints its own name.
func lay(t *testing.T, names ...string) string {
	dir := RealPaths(t.TempDir())[0]
	for _, name := range names {
		require.NoError(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755))
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\necho "+name+"\n"), 0o755))
	}
	return dir
}

// readable returns those of the files in dir that a sandbox can read.
func readable(t *testing.T, r Rules, dir string, names []string) []string {
	output, _ := run(t, r, fmt.Sprintf(`cd %s; for f in %s; do cat $f >/dev/null 2>&1 && echo $f; done`, dir, strings.Join(names, " ")))
	return strings.Fields(output)
}

func TestWhatIsHiddenStaysHiddenInAReadableDirectory(t *testing.T) {
	names := []string{"sdk/tool", "queue/other", "queue/data/named", "queue/sq.yaml", "queue/data/sq.db", "link"}
	dir := lay(t, names[:5]...)
	require.NoError(t, os.Symlink("queue/sq.yaml", dir+"/link"))
	r := Rules{Read: []string{dir, dir + "/queue/data/named"}, Hide: []string{dir + "/queue/sq.yaml", dir + "/queue/data"}}
	assert.Equal(t, names[:3], readable(t, r, dir, names))
	assert.Equal(t, []string{"passwd"}, readable(t, Rules{}, "/etc", []string{"passwd", "shadow"}))
}

func TestToolchainsInTheServersHomeAreReadableAndCredentialsAreNot(t *testing.T) {
	tools := []string{
		".pyenv/shims/python", ".pyenv/libexec/pyenv", ".pyenv/versions/3/python", ".cargo/bin/cargo", ".rustup/toolchains/rustc",
		"bin/mine", ".local/lib/python3/site.py", ".local/share/pipx/tox/bin/tox", ".local/share/pipx/tox/lib/tox.py", ".docker/bin/docker",
	}
	all := slices.Concat(tools, []string{".pyenv/.netrc", ".cargo/credentials.toml", ".local/share/keyrings/login", ".docker/config.json", ".ssh/id", "notes"})
	home := lay(t, append(all, "lib/x", ".local/bin/pip")...)
	require.NoError(t, os.Symlink(home+"/.local/share/pipx/tox/bin/tox", home+"/.local/bin/tox"))
	env := []string{strings.ReplaceAll("PATH=~/.pyenv/shims:~/.cargo/bin:~/bin:~/.local/bin:~/.docker/bin:~:.:/usr/bin:/bin", "~", home)}
	assert.Equal(t, tools, readable(t, Rules{Home: home, Env: append(env, ToolchainVariables(env, home)...)}, home, all))
}

func TestALinkThatABuildPlantsGivesTheNextOneNothing(t *testing.T) {
	dir := lay(t, "cache/bin/tool", "private/key")
	require.NoError(t, os.Symlink(dir+"/private/key", dir+"/cache/bin/planted"))
	require.NoError(t, os.Symlink(dir+"/private", dir+"/cache/sub"))
	r := Rules{
		Write: []string{dir + "/cache", dir + "/cache/sub"}, Read: []string{dir + "/cache/sub"},
		Env: []string{"PATH=" + dir + "/cache/bin:" + dir + "/cache/sub:/usr/bin:/bin"},
	}
	assert.Equal(t, []string{"cache/bin/tool"}, readable(t, r, dir, []string{"cache/bin/tool", "private/key"}))
}

func TestModesAndTimesChangeOnlyWhereWritingIsAllowed(t *testing.T) {
	outside := lay(t, "file") + "/file"
	before, err := os.Stat(outside)
	require.NoError(t, err)
	output, denials := run(t, Rules{Read: []string{outside}, Env: []string{"OUT=" + outside}}, `
		mkdir d; echo >d/f; chmod 640 d/f; touch -d @1000 d/f; ln -s f d/l; touch -h -d @2000 d/l; chown "$(id -u)" d/f
		tar cf t d && rm -r d && tar xpf t && cp -a d e; stat -c '%a %Y' e/f e/l
		ln -s "$OUT" link
		for try in 'chmod 777' 'touch -c' "chown $(id -u)"; do $try link 2>/dev/null && echo "$try worked"; done`)
	assert.Equal(t, "640 1000\n777 2000\n", output)
	assert.Equal(t, []string{fmt.Sprintf("write %q (needs sandbox.write)", outside)}, denials)
	after, err := os.Stat(outside)
	require.NoError(t, err)
	assert.Equal(t, []any{before.Mode(), before.ModTime()}, []any{after.Mode(), after.ModTime()})
}

func TestDenialsAreFoundFromComplaintsOrByTracing(t *testing.T) {
	dir := lay(t, "loud", "quiet")
	script := fmt.Sprintf(`cat %[1]s/loud; cat %[1]s/quiet %[1]s/absent 2>/dev/null; mkdir %[1]s/new; echo >mine; cat mine`, dir)
	_, denials := run(t, Rules{}, script)
	assert.Equal(t, []string{
		`open "` + dir + `/loud" (needs sandbox.read, or sandbox.write to change it)`, `write "` + dir + `" (needs sandbox.write)`,
	}, denials)
	_, denials = run(t, Rules{Trace: true}, script)
	assert.Equal(t, []string{
		`read "` + dir + `/loud" (needs sandbox.read)`, `read "` + dir + `/quiet" (needs sandbox.read)`, `write "` + dir + `" (needs sandbox.write)`,
	}, denials)
}

func TestADenialNamesSomethingThatTheConfigTakes(t *testing.T) {
	dir := lay(t, "my sdk/tool", "lib/module.py")
	_, denials := run(t, Rules{}, `cat "`+dir+`/my sdk/tool"; echo "Permission denied: '`+dir+`/lib/new/deep'"; mktemp -p /tmp`)
	assert.Equal(t, []string{
		`open "` + dir + `/my sdk/tool" (needs sandbox.read, or sandbox.write to change it)`,
		`write "` + dir + `/lib" (needs sandbox.write)`, `write "/tmp" (have it use $TMPDIR, or give the build an image)`,
	}, denials)

	// Attempts that do not matter, or that repeat, must not crowd out the rest.
	self, err := os.Executable()
	require.NoError(t, err)
	_, denials = run(t, Rules{Trace: true, Read: []string{self}}, fmt.Sprintf(`exec 2>/dev/null; mkdir %[1]s/lib/__pycache__
		for n in $(seq %[2]d); do true >%[1]s/$n; done; true <>/dev/ptmx; %[3]s try unixgram=log`, dir, maxDenials, self))
	assert.Equal(t, []string{
		`write "` + dir + `" (needs sandbox.write)`,
		`open a pseudo-terminal with "` + RealPaths("/dev/ptmx")[0] + `" (needs /dev/ptmx and /dev/pts in sandbox.write)`,
		`make a socket of type "UNIX datagram" (needs an image, or sandbox: off)`,
	}, denials)
}

func TestACommandHasSharedMemoryOfItsOwn(t *testing.T) {
	hosts, err := os.CreateTemp("/dev/shm", "sq-test-")
	require.NoError(t, err)
	defer os.Remove(hosts.Name())
	require.NoError(t, hosts.Close())
	self, err := os.Executable()
	require.NoError(t, err)
	dir, name := lay(t, "shm/.keep", "beside"), hosts.Name()
	script := fmt.Sprintf("%s try open=%[2]s unlink=%[2]s create=%[2]s open=%[2]s unlink=%[2]s open=/dev/shm/../beside unlink=%[3]s/beside create=%[3]s/shm/direct tmpfile=/tmp", self, name, dir)
	for _, trace := range []bool{false, true} {
		output, _ := run(t, Rules{Read: []string{self}, SharedMemory: dir + "/shm", Trace: trace}, script)
		assert.Equal(t, strings.Fields("ENOENT ENOENT ok ok ok ENOENT EACCES EACCES ok"), strings.Fields(output))
		assert.FileExists(t, name)
	}
	output, _ := run(t, Rules{Read: []string{self}, Write: []string{"/dev/shm"}, SharedMemory: dir + "/shm"}, self+" try open="+name)
	assert.Equal(t, "ok\n", output, "sandbox.write gives it the host's")
	output, _ = run(t, Rules{Read: []string{self}, Write: []string{dir}, SharedMemory: dir + "/shm"}, self+" try open=/dev/shm/.keep")
	assert.Equal(t, "ENOENT\n", output, "a directory that the command can change does not stand in")
}

// TestMain lets the test binary stand in for a build's program. It then makes the system
// calls that its arguments name, and prints how each one went.
func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != "try" {
		m.Run()
		return
	}
	for _, argument := range os.Args[2:] {
		errno, failed := errors.AsType[unix.Errno](try(argument))
		fmt.Println(map[bool]string{true: unix.ErrnoName(errno), false: "ok"}[failed])
	}
}

func try(argument string) error {
	verb, address, _ := strings.Cut(argument, "=")
	verb, own := strings.CutPrefix(verb, "own-")
	if own {
		listener, err := net.Listen(verb, address)
		if err != nil {
			return err
		}
		defer listener.Close()
		if verb == "tcp" {
			address = listener.Addr().String()
		}
	}
	verb, swapped := strings.CutPrefix(verb, "swap-")
	if swapped {
		return connectWhileSwapping(verb, address)
	}
	switch verb {
	case "open", "create", "tmpfile": // with the C library's flags
		flags := map[string]int{"open": unix.O_NOFOLLOW, "create": unix.O_CREAT | unix.O_EXCL, "tmpfile": unix.O_TMPFILE | unix.O_EXCL}[verb]
		_, err := unix.Open(address, unix.O_RDWR|flags, 0o600)
		return err
	case "unlink":
		if output, err := exec.Command("unlink", address).CombinedOutput(); strings.Contains(string(output), "No such file") {
			return unix.ENOENT
		} else if err != nil {
			return unix.EACCES
		}
		return nil
	case "unmark":
		return unix.Setrlimit(markResource, &unix.Rlimit{})
	case "limit-parent":
		var limit unix.Rlimit
		return errors.Join(unix.Prlimit(os.Getppid(), unix.RLIMIT_CORE, nil, &limit), unix.Prlimit(os.Getppid(), unix.RLIMIT_CORE, &limit, nil))
	case "fastopen":
		fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		to := netip.MustParseAddrPort(address)
		return unix.Sendto(fd, []byte("x"), unix.MSG_FASTOPEN, &unix.SockaddrInet4{Addr: to.Addr().As4(), Port: int(to.Port())})
	}
	_, err := net.Dial(verb, address)
	return err
}

// connectWhileSwapping calls connect again and again, while another thread switches the
// address between a forbidden one and one that the supervisor lets through.
func connectWhileSwapping(network, forbidden string) error {
	family := unix.AF_UNIX
	var address [maxAddressBytes / 4]uint32 // the first word has the family and the port, or the start of the path
	raw := (*[maxAddressBytes]byte)(unsafe.Pointer(&address))[:unix.SizeofSockaddrUnix]
	if to, _ := netip.ParseAddrPort(forbidden); network == "tcp" {
		family = unix.AF_INET
		binary.BigEndian.PutUint16(raw[2:], to.Port())
		copy(raw[4:], to.Addr().AsSlice())
	} else {
		copy(raw[2:], forbidden)
	}
	binary.NativeEndian.PutUint16(raw, uint16(family))
	var done atomic.Bool
	defer done.Store(true)
	go func(aimed uint32) {
		for !done.Load() {
			atomic.StoreUint32(&address[0], unix.AF_UNSPEC)
			atomic.StoreUint32(&address[0], aimed)
		}
	}(address[0])
	for range 300 {
		socket, err := unix.Socket(family, unix.SOCK_STREAM, 0)
		if err != nil {
			return err
		}
		connected := callWithAddress(unix.SYS_CONNECT, socket, raw) == nil
		_, err = unix.Getpeername(socket)
		unix.Close(socket)
		if connected && err == nil {
			return nil
		}
	}
	return unix.EACCES
}

func TestSocketsAndOtherWaysOut(t *testing.T) {
	dir := lay(t)
	listen := func(network, address string) string {
		listener, err := net.Listen(network, address)
		require.NoError(t, err)
		t.Cleanup(func() { listener.Close() })
		return listener.Addr().String()
	}
	datagrams, err := net.ListenPacket("unixgram", dir+"/log")
	require.NoError(t, err)
	defer datagrams.Close()
	api, named := listen("tcp", "127.0.0.1:0"), listen("unix", dir+"/named")
	_, port, _ := net.SplitHostPort(api)
	// A port that is bound but not listening stands for another node's.
	peer, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	defer unix.Close(peer)
	require.NoError(t, unix.Bind(peer, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := unix.Getsockname(peer)
	require.NoError(t, err)
	peerPort := bound.(*unix.SockaddrInet4).Port
	self, err := os.Executable()
	require.NoError(t, err)

	script, want := "ln -s "+listen("unix", dir+"/host")+" link; exec "+self+" try", ""
	for _, c := range [][2]string{
		{"own-tcp=127.0.0.1:0", "ok"}, {"own-unix=mine", "ok"}, {"own-unix=@" + rand.Text(), "ok"}, {"unix=" + named, "ok"}, {"unix=absent", "ENOENT"},
		{"tcp=" + api, "EACCES"}, {"tcp=0.0.0.0:" + port, "EACCES"}, {fmt.Sprint("tcp=127.0.0.1:", peerPort), "EACCES"}, {"fastopen=" + api, "ENOTSUP"},
		{"unix=" + dir + "/host", "EACCES"}, {"unix=link", "EACCES"}, {"unix=" + listen("unix", "@"+rand.Text()), "ECONNREFUSED"},
		{"unixgram=" + dir + "/log", "EACCES"}, {"unmark", "EPERM"}, {"limit-parent", "EPERM"},
		{"own-unix=$PWD/absolute", "ok"}, {"own-unixpacket=packets", "ok"}, {"own-unix=" + dir + "/outside", "EACCES"},
		{"swap-tcp=" + api, "EACCES"}, {"swap-unix=" + dir + "/host", "EACCES"},
	} {
		script, want = script+" "+c[0], want+c[1]+"\n"
	}
	// Docker's default profile takes away the borrowing of sockets.
	usual := canBorrowSockets
	defer func() { canBorrowSockets = usual }()
	for _, borrows := range []bool{usual(), false} {
		canBorrowSockets = func() bool { return borrows }
		output, _ := run(t, Rules{Read: []string{self}, Write: []string{named}, Ports: []uint16{uint16(peerPort)}}, script)
		assert.Equal(t, want, output, script)
	}
}

func TestAKernelIsToldWhatItLacks(t *testing.T) {
	assert.ErrorContains(t, checkLandlock(0, unix.ENOSYS), "has no Landlock")
	assert.ErrorContains(t, checkLandlock(0, unix.EOPNOTSUPP), "lsm=")
	assert.ErrorContains(t, checkLandlock(4, 0), "version 4 of Landlock, which cannot keep a build from signalling")
	assert.NoError(t, Check())
}
