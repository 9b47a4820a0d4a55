package tango

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/tango/internal/tangopb"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

const (
	method         = "/uber.tango.Tango/GetChangedTargets"
	connectTimeout = 5 * time.Second
	maxPieceBytes  = 64 << 20
	// maxTargets is small because a request's targets are part of the plan, which
	// every pass of the planner reads and writes.
	maxTargets = 20_000
	// After a call that got no answer, Tango is not called for backoffFactor times as long
	// as that call took. So waiting for a Tango that hangs takes at most a fifth of the time.
	backoffFactor = 4
)

// An answer collects the messages of one response stream.
type answer struct {
	differences []*tangopb.Difference
	// names has the label for each target id. It is nil until a message with labels arrives.
	names map[int32]string
}

// ask calls Tango, unless it has recently failed to answer.
func (a *Analyzer) ask(ctx context.Context, q *tangopb.Question) (answer, error) {
	start := time.Now()
	if until := a.backoffUntil.Load(); until != nil && start.Before(*until) {
		return answer{}, fmt.Errorf("it did not answer, and is left alone for another %s", until.Sub(start).Round(time.Second))
	}
	got, err := a.call(ctx, q)
	if code := status.Code(err); ctx.Err() == nil && (code == codes.Unavailable || code == codes.DeadlineExceeded) {
		a.backoffUntil.Store(new(time.Now().Add(backoffFactor * time.Since(start))))
	}
	return got, err
}

// call makes a connection of its own, which costs little beside a Bazel query.
func (a *Analyzer) call(ctx context.Context, q *tangopb.Question) (got answer, err error) {
	conn, err := grpc.NewClient("passthrough:///"+a.config.Address, grpc.WithTransportCredentials(a.security),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: connectTimeout}))
	if err != nil {
		return got, err
	}
	defer conn.Close()
	ctx, cancel := context.WithTimeout(ctx, a.config.Timeout)
	defer cancel()
	// Tango is served by YARPC, which refuses a call without these.
	ctx = metadata.AppendToOutgoingContext(ctx, "rpc-caller", "submitqueue", "rpc-service", a.config.Service, "rpc-encoding", "proto")
	stream, err := conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, method, grpc.MaxCallRecvMsgSize(maxPieceBytes))
	if err != nil {
		return got, err
	}
	if err := errors.Join(stream.SendMsg(q), stream.CloseSend()); err != nil {
		return got, err
	}
	for {
		var piece tangopb.Answer
		if err := stream.RecvMsg(&piece); errors.Is(err, io.EOF) {
			return got, nil
		} else if err != nil {
			return got, err
		}
		if got.differences = append(got.differences, piece.GetDifferences().GetTargets()...); len(got.differences) > maxTargets {
			return got, fmt.Errorf("more than %d targets change", maxTargets)
		}
		if names := piece.GetNames(); names != nil {
			if got.names == nil {
				got.names = map[int32]string{}
			}
			maps.Copy(got.names, names.Targets)
		}
	}
}

// addTo adds the answer's targets to found. It fails unless every target has a name. Tango
// sends the names last, so this also detects a stream that was cut short.
func (a answer) addTo(found *findings) (err error) {
	if a.names == nil {
		return errors.New("its stream was cut short before the targets' names")
	}
	name := func(id int32) planner.Target {
		label := a.names[id]
		if label == "" || strings.ContainsFunc(label, unicode.IsControl) {
			err = fmt.Errorf("its stream was cut short or garbled: it names target %d %.100q", id, label)
		}
		return planner.Target(label)
	}
	for _, d := range a.differences {
		switch {
		case d.After != nil:
			found.changed = append(found.changed, name(d.After.Id))
		case d.Before != nil:
			found.changed = append(found.changed, name(d.Before.Id))
			found.deleted = append(found.deleted, name(d.Before.Id))
		default:
			return errors.New("its stream has a change of no target")
		}
		for _, id := range d.After.GetDependencies() {
			if !slices.Contains(d.Before.GetDependencies(), id) {
				found.gained = append(found.gained, name(id))
			}
		}
	}
	return err
}
