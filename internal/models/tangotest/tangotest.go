// Package tangotest is a model of Tango on loopback, which reads a real repository.
//
// Each directory at the top is the target //name, and a file DEPS in it lists the
// directories that it depends on. The model writes and reads the wire format by
// Tango's published field numbers, so that it checks the analyzer's own messages.
package tangotest

import (
	"crypto/rand"
	"fmt"
	"maps"
	"net"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// Remote is what the server calls its repository.
const Remote = "team/app"

// A Fault is a way to fail.
type Fault int32

// The faults. Those from Broken on strike after some of the stream is sent.
const (
	None Fault = iota
	Silent
	Broken
	NoNames
	HalfTheNames
)

// A Server answers GetChangedTargets.
type Server struct {
	Address string
	// Stop makes it refuse connections.
	Stop func()

	repo  *gittest.Remote
	fault atomic.Int32
	// indexes is a directory for the index files of git.
	indexes string
}

// New starts a server of repo.
func New(t testing.TB, repo *gittest.Remote) *Server {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer(grpc.WaitForHandlers(true))
	s := &Server{Address: listener.Addr().String(), Stop: server.Stop, repo: repo, indexes: t.TempDir()}
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: "uber.tango.Tango",
		Streams:     []grpc.StreamDesc{{StreamName: "GetChangedTargets", ServerStreams: true, Handler: s.changedTargets}},
	}, nil)
	go func() { _ = server.Serve(listener) }() // a failure shows as a refused connection
	t.Cleanup(server.Stop)
	return s
}

// Fail sets how later calls go.
func (s *Server) Fail(f Fault) { s.fault.Store(int32(f)) }

func (s *Server) changedTargets(_ any, stream grpc.ServerStream) error {
	headers, _ := metadata.FromIncomingContext(stream.Context())
	if len(headers["rpc-caller"]) == 0 || !slices.Equal(headers["rpc-service"], []string{"tango"}) {
		return status.Error(codes.InvalidArgument, "missing service name or caller name")
	}
	var request emptypb.Empty
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	fault := Fault(s.fault.Load())
	if fault == Silent {
		<-stream.Context().Done()
		return stream.Context().Err()
	}
	var graphs [2]graph
	for i := range graphs {
		var err error
		if graphs[i], err = s.graphOf(field(request.ProtoReflect().GetUnknown(), protowire.Number(i+1))); err != nil {
			return err
		}
	}
	pieces, names := compare(graphs[0], graphs[1])
	switch fault {
	case NoNames, Broken:
	case HalfTheNames:
		pieces = append(pieces, names[:len(names)/2]...)
	default:
		pieces = append(pieces, names...)
	}
	for _, piece := range pieces {
		var response emptypb.Empty
		response.ProtoReflect().SetUnknown(piece)
		if err := stream.SendMsg(&response); err != nil {
			return err
		}
	}
	if fault == Broken {
		return status.Error(codes.Internal, "the stream broke")
	}
	return nil
}

// A graph maps a directory to its tree and its dependencies.
type graph map[string]node

type node struct {
	tree string
	deps []string
}

// apply returns base's tree with pull requests applied. As in Tango, each is applied as one
// patch, of all that it has changed since its merge base with base.
func (s *Server) apply(base string, changes [][]byte) (tree string, _ error) {
	const script = `git read-tree "$1" && git diff --binary --merge-base "$2" "$3" | git apply --cached && git write-tree`
	tree = base
	for _, change := range changes {
		uri := string(field(change, 1))
		if !strings.HasPrefix(uri, "github://") {
			return "", status.Error(codes.InvalidArgument, "unsupported scheme")
		}
		cmd := exec.Command("sh", "-c", script, "sh", tree, base, path.Base(uri))
		cmd.Dir, cmd.Env = s.repo.Dir, append(gittest.Env(), "GIT_INDEX_FILE="+filepath.Join(s.indexes, rand.Text()))
		out, err := cmd.Output()
		if err != nil {
			return "", status.Error(codes.Internal, "the patch does not apply: "+uri)
		}
		tree = strings.TrimSpace(string(out))
	}
	return tree, nil
}

func (s *Server) graphOf(description []byte) (graph, error) {
	revision := string(field(description, 2))
	if string(field(description, 1)) != Remote || revision == "" || field(description, 4) == nil {
		return nil, status.Error(codes.InvalidArgument, "a revision needs a known remote, a base and a strategy")
	}
	revision, err := s.apply(revision, fields(description, 3))
	if err != nil {
		return nil, err
	}
	g := graph{}
	for line := range strings.Lines(s.repo.Git("ls-tree", "-r", "-t", "--format=%(objecttype) %(objectname) %(path)", revision)) {
		entry := strings.Fields(line)
		if dir, file, _ := strings.Cut(entry[2], "/"); entry[0] == "tree" && file == "" {
			g[dir] = node{tree: entry[1]}
		} else if file == "DEPS" {
			g[dir] = node{g[dir].tree, strings.Fields(s.repo.Git("cat-file", "blob", entry[1]))}
		}
	}
	return g, nil
}

func (g graph) hash(dir string) string {
	hash := g[dir].tree
	for _, dep := range g[dir].deps {
		hash += fmt.Sprintf("(%s)", g.hash(dep))
	}
	return hash
}

// compare returns a piece for each changed target, and one for each name that they use.
func compare(before, after graph) (changes, names [][]byte) {
	ids := map[string]uint64{}
	id := func(dir string) uint64 {
		if _, known := ids[dir]; !known {
			ids[dir] = uint64(len(ids))
			names = append(names, nest(2, nest(1, slices.Concat(number(1, ids[dir]), nest(2, []byte("//"+dir))))))
		}
		return ids[dir]
	}
	both := maps.Clone(before)
	maps.Copy(both, after)
	for _, dir := range slices.Sorted(maps.Keys(both)) {
		if before.hash(dir) == after.hash(dir) {
			continue
		}
		var change []byte
		for i, g := range []graph{before, after} {
			if n, exists := g[dir]; exists {
				target := number(1, id(dir))
				for _, dep := range n.deps {
					target = append(target, number(3, id(dep))...)
				}
				change = append(change, nest(protowire.Number(2+i), target)...)
			}
		}
		changes = append(changes, nest(1, nest(1, change)))
	}
	if names == nil {
		names = [][]byte{nest(2, nil)}
	}
	return changes, names
}

func nest(n protowire.Number, content []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, n, protowire.BytesType), content)
}

func number(n protowire.Number, value uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, n, protowire.VarintType), value)
}

// field returns the content of a message's first field n, or nil.
func field(message []byte, n protowire.Number) []byte {
	if all := fields(message, n); len(all) > 0 {
		return all[0]
	}
	return nil
}

// fields returns the content of each of a message's fields n.
func fields(message []byte, n protowire.Number) (all [][]byte) {
	for len(message) > 0 {
		found, kind, size := protowire.ConsumeField(message)
		if _, _, tag := protowire.ConsumeTag(message); found == n && kind == protowire.BytesType {
			content, _ := protowire.ConsumeBytes(message[tag:])
			all = append(all, content)
		} else if found == n {
			all = append(all, message[tag:size])
		}
		message = message[size:]
	}
	return all
}
