package reload

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/health"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

const (
	// reloadTimeout bounds one node's reload, and callTimeout the call that asks for it.
	reloadTimeout   = 25 * time.Second
	callTimeout     = reloadTimeout + 5*time.Second
	databaseTimeout = 5 * time.Second
)

// Reload implements [pb.ConfigServer]. Every node checks its file before any takes it.
//
// The gateways then go first, one at a time. A queue that is being removed takes no more requests
// once they have all reloaded. If one has just taken a request, it refuses, and the services that
// would land that request keep the queue.
func (r *Reloader) Reload(ctx context.Context, call *pb.ReloadRequest) (*pb.ReloadResponse, error) {
	fleet, err := r.list(ctx)
	if err != nil {
		return nil, status.Errorf(codes.Unavailable, "cannot list the nodes (%s); send each a SIGHUP instead", r.parts.Source.Redact(err.Error()))
	}
	results := make([]*pb.NodeReload, len(fleet))
	anyRefused := func() bool {
		return slices.ContainsFunc(results, func(n *pb.NodeReload) bool { return n.Outcome == Refused })
	}
	var calls sync.WaitGroup
	for i, node := range fleet {
		calls.Go(func() { results[i] = r.ask(ctx, node, true) })
	}
	calls.Wait()
	if err := ctx.Err(); err != nil {
		return nil, status.FromContextError(err).Err()
	}
	if call.DryRun || anyRefused() {
		return &pb.ReloadResponse{Nodes: results}, nil
	}

	ctx = context.WithoutCancel(ctx) // a caller that leaves must not leave the fleet half reloaded
	for i, node := range fleet {
		if results[i].Outcome != Accepted {
			continue
		}
		if !isGateway(node) {
			calls.Go(func() { results[i] = r.ask(ctx, node, false) })
		} else if results[i] = r.ask(ctx, node, false); results[i].Outcome == Refused {
			break
		}
	}
	calls.Wait()
	r.record(ctx, "every node", results...)
	return &pb.ReloadResponse{Nodes: results}, nil
}

// list returns this node, and the others that are alive and not stopping. The gateways come first.
func (r *Reloader) list(ctx context.Context) ([]nodes.Entry, error) {
	self := nodes.Entry{Report: r.parts.Node.Report()}
	if r.parts.Live.Current().Database == config.SQLite {
		return []nodes.Entry{self}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, databaseTimeout)
	defer cancel()
	fleet, err := nodes.List(ctx, r.parts.Databases.Storage)
	fleet = append(slices.DeleteFunc(fleet, func(e nodes.Entry) bool { return e.ID == self.ID || !e.Live() || e.Phase == nodes.Draining }), self)
	rank := func(e nodes.Entry) int {
		if isGateway(e) {
			return 0
		}
		return 1
	}
	slices.SortFunc(fleet, func(a, b nodes.Entry) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a.ID, b.ID)) })
	return fleet, err
}

func isGateway(node nodes.Entry) bool {
	_, runs := node.Service(topickey.Gateway)
	return runs
}

// ask has one node reload.
func (r *Reloader) ask(ctx context.Context, node nodes.Entry, dryRun bool) *pb.NodeReload {
	if node.ID == r.parts.Node.Report().ID {
		return r.self(ctx, dryRun)
	}
	unreachable := func(reason string) *pb.NodeReload {
		result := resultOf(node.Report)
		result.Outcome, result.Reason = Unreachable, reason
		return result
	}
	switch {
	case node.Config == "":
		return unreachable("it is too old to reload, or it does not run from a config file; restart it")
	case !health.CanCall(node):
		return unreachable("it advertises no address that this node can call; send it a SIGHUP")
	}
	conn, err := health.Connect(node)
	if err != nil {
		return unreachable(err.Error())
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	result, err := pb.NewConfigClient(conn).ReloadNode(ctx, &pb.ReloadNodeRequest{DryRun: dryRun})
	if err != nil || result.Id != node.ID {
		return unreachable(health.DescribeFailure(node, err).Error())
	}
	return result
}
