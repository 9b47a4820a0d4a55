package sweep

import (
	"fmt"
	"io"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// A gitServer serves the remote over git's own protocol on loopback, but only while it is
// open. It stands in for "git daemon", which would start two more processes for each call.
type gitServer struct {
	url, dir string
	isOpen   atomic.Bool
	// calls has a reader for each call that is being served.
	calls sync.RWMutex
}

func newGitServer(t *testing.T, dir string) *gitServer {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, listener.Close()) })
	s := &gitServer{url: fmt.Sprintf("git://%s/remote.git", listener.Addr()), dir: dir}
	go func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			go func() {
				s.calls.RLock()
				defer s.calls.RUnlock()
				defer conn.Close()
				if s.isOpen.Load() {
					_ = s.serve(conn) // The client reports a call that fails.
				}
			}()
		}
	}()
	return s
}

// serve reads the first packet, such as "git-upload-pack /remote.git\0host=h\0\0version=2\0",
// and leaves the rest of the connection to the program that it names.
func (s *gitServer) serve(conn *net.TCPConn) error {
	var header [4]byte
	if _, err := io.ReadFull(conn, header[:]); err != nil {
		return err
	}
	length, err := strconv.ParseUint(string(header[:]), 16, 16)
	if err != nil {
		return err
	}
	packet, err := io.ReadAll(io.LimitReader(conn, int64(length)-int64(len(header))))
	if err != nil {
		return err
	}
	service := "upload-pack"
	if strings.HasPrefix(string(packet), "git-receive-pack ") {
		service = "receive-pack"
	}
	_, protocol, _ := strings.Cut(strings.TrimSuffix(string(packet), "\x00"), "\x00\x00")
	socket, err := conn.File()
	if err != nil {
		return err
	}
	defer socket.Close()
	cmd := exec.Command("git", service, s.dir)
	cmd.Env, cmd.Stdin, cmd.Stdout = append(gittest.Env(), "GIT_PROTOCOL="+protocol), socket, socket
	return cmd.Run()
}

// whileOpen lets use reach the remote, and returns once the remote has finished with its calls.
func (s *gitServer) whileOpen(use func() error) error {
	s.isOpen.Store(true)
	defer func() {
		s.calls.Lock()
		defer s.calls.Unlock()
		s.isOpen.Store(false)
	}()
	return use()
}
