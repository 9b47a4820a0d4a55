package services_test

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/database/dbtest"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// needsWholeServer has the RPCs that a role in only some queues does not reach.
var needsWholeServer = []string{"submitqueue.v1.Node.Status", "submitqueue.v1.Config.Reload", "submitqueue.v1.Config.ReloadNode"}

func holding(ctx context.Context, name string) context.Context {
	return metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer token-of-the-caller-"+name)
}

// Everything about the second queue has "hidden" in it, so one search of each answer finds any leak.
func TestRolesInOneQueueReachNoOther(t *testing.T) {
	t.Parallel()
	remote, other := gittest.NewRemote(t), gittest.NewRemote(t)
	remote.Write("held", gittest.Files{"hold": "1"})
	other.Write("hidden-branch", gittest.Files{"hold": "1"})
	cfg, err := config.Parse(fmt.Appendf(nil, `listen: 127.0.0.1:0
gates: db
tokens:
  - {name: root, role: admin, token: token-of-the-caller-root}
  - {name: local, role: admin, queues: [main], token: token-of-the-caller-local}
queues:
  - {name: hidden, repo: %q, build: {command: %[3]q}, stovepipe: {command: "true"}}
  - {name: main, repo: %[2]q, build: {command: %[3]q}, stovepipe: {command: "true"}}
`, other.Dir, remote.Dir, buildUnlessHeld), t.TempDir())
	require.NoError(t, err)
	n, root, local := start(t, cfg), holding(t.Context(), "root"), holding(t.Context(), "local")

	_, err = n.Land(root, &pb.LandRequest{Queue: "hidden", Changes: []string{"hidden-branch"}})
	require.NoError(t, err)
	landed, err := n.Land(local, &pb.LandRequest{Changes: []string{"held"}})
	require.NoError(t, err, "the one queue that a caller sees need not be named")
	require.Equal(t, "main/1", landed.Id)
	_, err = n.CloseGate(root, &pb.CloseGateRequest{Group: "orchestrator-pause", Partition: "hidden", Reason: "hidden reason"})
	require.NoError(t, err)
	db, err := database.OpenSQLite(filepath.Join(cfg.DataDir, "sq.db"))
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, sqlqueue.New(db).Append(t.Context(),
		messagequeue.Message{Topic: "pause", Partition: "hidden", Payload: []byte("{}")},
		messagequeue.Message{Topic: "validate", Partition: "hidden", Payload: []byte("hidden garbage")},
		messagequeue.Message{Topic: "validate", Partition: "main", Payload: []byte("garbage")}))
	var letters *pb.ListDeadLettersResponse
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		gates, _ := n.ListGates(root, &pb.ListGatesRequest{})
		letters, _ = n.ListDeadLetters(root, &pb.ListDeadLettersRequest{})
		assert.Len(t, gates.GetParked(), 1)
		assert.Len(t, letters.GetDeadLetters(), 2)
	}, patience, 50*time.Millisecond)

	for _, name := range []string{"ListQueues", "ListGates", "ListDeadLetters", "ListActions", "Health"} {
		answer, _ := callWith(root, t, n.conn, "submitqueue.v1.Gateway."+name, nil)
		require.Contains(t, answer, "hidden", "%s has something to leak", name)
	}
	for name, least := range leastCaller {
		if !strings.HasPrefix(name, "submitqueue.") || least == anyone {
			continue
		}
		for _, fields := range []map[string]string{nil, {"queue": "main", "id": "main/99"}, {"queue": "absent", "id": "absent/1"}} {
			answer, err := callWith(local, t, n.conn, name, fields)
			assert.NotContains(t, answer+fmt.Sprint(err), "hidden", "%s with %v", name, fields)
			if fields["queue"] == "main" && !strings.HasSuffix(name, "Gate") {
				assert.Equal(t, slices.Contains(needsWholeServer, name), status.Code(err) == codes.PermissionDenied, "%s: %v", name, err)
			}
		}
		for field, value := range map[string]string{"queue": "hidden", "partition": "hidden", "id": "hidden/1"} {
			if f := methodOf(t, name).Input().Fields().ByName(protoreflect.Name(field)); f != nil && f.Kind() == protoreflect.StringKind {
				_, err := callWith(local, t, n.conn, name, map[string]string{field: value})
				assert.Equal(t, codes.PermissionDenied, status.Code(err), "%s with the %s %s: %v", name, field, value, err)
			}
		}
	}

	_, err = n.CloseGate(local, &pb.CloseGateRequest{Group: "runway-merge"})
	assert.Equal(t, codes.PermissionDenied, status.Code(err), "a gate on every queue")
	_, err = n.CloseGate(local, &pb.CloseGateRequest{Group: "runway-merge", Partition: "main"})
	require.NoError(t, err)
	for _, letter := range letters.DeadLetters {
		_, err := n.ReplayDeadLetter(local, &pb.ReplayDeadLetterRequest{Id: letter.Id})
		assert.Equal(t, map[string]codes.Code{"hidden": codes.NotFound, "main": codes.OK}[letter.Partition], status.Code(err))
	}
	actions, err := n.ListActions(local, &pb.ListActionsRequest{})
	require.NoError(t, err)
	var kinds []string
	for _, a := range actions.Actions {
		kinds = append(kinds, a.Kind)
		assert.Equal(t, []string{"main", "local", "token:local", "api"}, []string{a.Queue, a.By, a.ById, a.Via})
	}
	assert.Subset(t, kinds, []string{"replay", "close-gate", "pause", "resume", "freeze", "unfreeze"})

	_, all := fetch(t, n.Addr(), "GET /metrics", "", "Authorization: Bearer token-of-the-caller-root")
	assert.Contains(t, all, `queue="hidden"`)
	asLocal := "Authorization: Bearer token-of-the-caller-local"
	_, some := fetch(t, n.Addr(), "GET /metrics", "", asLocal)
	for line := range strings.Lines(some) {
		assert.Regexp(t, `^#|queue="main"`, line)
	}
	assert.Contains(t, some, `queue="main"`)

	for _, path := range []string{"/mine?name=root", "/activity"} {
		_, page := fetch(t, n.Addr(), "GET "+path, "", "Authorization: Bearer token-of-the-caller-root")
		require.Regexp(t, `hidden-branch|hidden reason`, page, "%s has something to leak", path)
	}
	for _, path := range []string{
		"/", "/operations", "/health", "/requests/main/1", "/search/main", "/trunk/main", "/flakes/main", "/stats/main", "/mine?name=root", "/activity",
	} {
		code, page := fetch(t, n.Addr(), "GET "+path, "", asLocal)
		assert.Equal(t, http.StatusOK, code, path)
		assert.NotRegexp(t, `[/>"]hidden[/<-]|value="hidden"|hidden (reason|garbage)`, page, path)
	}
	for _, path := range []string{
		"/queues/hidden", "/search/hidden", "/trunk/hidden", "/flakes/hidden", "/stats/hidden", "/requests/hidden/1", "/builds/hidden/1", "/logs/hidden/1",
		"/trunk-builds/hidden/1", "/trunk-logs/hidden/1", "/nodes", "/stages",
	} {
		code, _ := fetch(t, n.Addr(), "GET "+path, "", asLocal)
		assert.Equal(t, http.StatusForbidden, code, path)
	}
}

func methodOf(t *testing.T, name string) protoreflect.MethodDescriptor {
	descriptor, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	require.NoError(t, err)
	return descriptor.(protoreflect.MethodDescriptor)
}

// callWith sends a message with those of the text fields that it has, and returns the bytes of the first answer.
func callWith(ctx context.Context, t *testing.T, conn *grpc.ClientConn, name string, fields map[string]string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	method := methodOf(t, name)
	request, answer := dynamicpb.NewMessage(method.Input()), dynamicpb.NewMessage(method.Output())
	for field, value := range fields {
		if f := method.Input().Fields().ByName(protoreflect.Name(field)); f != nil && f.Kind() == protoreflect.StringKind {
			request.Set(f, protoreflect.ValueOfString(value))
		}
	}
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name()))
	require.NoError(t, err)
	require.NoError(t, stream.SendMsg(request))
	if err := stream.RecvMsg(answer); err != nil {
		return "", err
	}
	data, err := proto.Marshal(answer)
	return string(data), err
}

func TestASubmitterControlsOnlyTheirOwnRequests(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	remote.Write("a", gittest.Files{"hold": "a"})
	remote.Write("b", gittest.Files{"hold": "b"})
	n := start(t, newConfig(t, remote, `tokens:
  - {name: first, role: submit, token: token-of-the-caller-first}
  - {name: second, role: submit, token: token-of-the-caller-second}
  - {name: lead, role: land, token: token-of-the-caller-lead}
`))
	first, second, lead := holding(t.Context(), "first"), holding(t.Context(), "second"), holding(t.Context(), "lead")
	denied := func(_ proto.Message, err error) {
		t.Helper()
		assert.Equal(t, codes.PermissionDenied, status.Code(err), "%v", err)
	}
	allowed := func(_ proto.Message, err error) {
		t.Helper()
		require.NoError(t, err)
	}
	a, b := []string{"a"}, []string{"b"}

	allowed(n.Land(first, &pb.LandRequest{Changes: a, Actor: "second"}))
	denied(n.Cancel(second, &pb.CancelRequest{Id: "1", Actor: "first"}))
	denied(n.Land(second, &pb.LandRequest{Changes: a, Priority: -1}))
	denied(n.Preview(second, &pb.LandRequest{Changes: a, Priority: -1}))
	denied(n.Land(first, &pb.LandRequest{Changes: a, Priority: 1}))
	denied(n.Land(first, &pb.LandRequest{Changes: a, Hotfix: new(true)}))
	denied(n.Land(second, &pb.LandRequest{Changes: b, Priority: 1}))
	denied(n.Land(second, &pb.LandRequest{Changes: b, Hotfix: new(true)}))
	denied(n.Preview(second, &pb.LandRequest{Changes: b, Hotfix: new(true)}))
	denied(n.Revert(second, &pb.RevertRequest{Commit: string(remote.Head(gittest.Trunk))}))
	same, err := n.Land(second, &pb.LandRequest{Changes: a})
	require.NoError(t, err)
	assert.Equal(t, "token:first", same.Owner, "to ask again for the same change does not take it over")

	allowed(n.Land(lead, &pb.LandRequest{Changes: a, Priority: 5, Hotfix: new(true)}))
	allowed(n.Cancel(first, &pb.CancelRequest{Id: "1", Reason: "not yet"}))
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		r, _ := n.Get(first, &pb.GetRequest{Id: "1"})
		assert.Equal(t, "cancelled", r.GetStatus())
	}, patience, 50*time.Millisecond)
	denied(n.Retry(first, &pb.RetryRequest{Id: "1"}))

	allowed(n.Land(second, &pb.LandRequest{Changes: b}))
	allowed(n.Cancel(lead, &pb.CancelRequest{Id: "2"}))
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		r, _ := n.Get(second, &pb.GetRequest{Id: "2"})
		assert.Equal(t, "cancelled", r.GetStatus())
	}, patience, 50*time.Millisecond)
	denied(n.Retry(first, &pb.RetryRequest{Id: "2", Actor: "second"}))
	allowed(n.Retry(second, &pb.RetryRequest{Id: "2"}))

	list, err := n.ListActions(second, &pb.ListActionsRequest{})
	require.NoError(t, err)
	var record []string
	for _, a := range slices.Backward(list.Actions) {
		record = append(record, strings.TrimSpace(strings.Join([]string{a.By, a.Kind, a.Subject, a.Detail}, " ")))
	}
	assert.Equal(t, []string{"lead priority main/1 from 0 to 5", "lead hotfix main/1", "first cancel main/1 not yet", "lead cancel main/2"}, record)
}

// With only a gateway, nothing ends the first request when its branch moves.
func TestASubmitterCannotReplaceAnothersRequest(t *testing.T) {
	t.Parallel()
	remote := gittest.NewRemote(t)
	remote.Write("a", gittest.Files{"a": "1"})
	cfg := newConfig(t, remote, `tokens:
  - {name: first, role: submit, token: token-of-the-caller-first}
  - {name: second, role: submit, token: token-of-the-caller-second}
`)
	cfg.Database = dbtest.MySQLURL(t)
	n, call := start(t, cfg, "gateway"), &pb.LandRequest{Changes: []string{"a"}}
	_, err := n.Land(holding(t.Context(), "first"), call)
	require.NoError(t, err)
	remote.Write("a", gittest.Files{"a": "2"})
	_, err = n.Land(holding(t.Context(), "second"), call)
	require.ErrorContains(t, err, "this would replace main/1")
	_, err = n.Land(holding(t.Context(), "first"), call)
	require.NoError(t, err)
}
