package clientcmd

import (
	"context"
	"sync"
	"time"

	"github.com/spf13/cobra"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/screen"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/view"
)

const refreshTime = 2 * time.Second

func watch() *cobra.Command {
	cmd := &cobra.Command{Use: "watch [ID]", Short: "Follow a queue, or one request from its start to its end", Args: takes(0, 1)}
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		// Follow retries for a minute. A server that is down from the start should fail at once.
		if _, err := c.gateway.Ping(ctx, &pb.PingRequest{}); err != nil {
			return err
		}
		id, tracker := "", c.view.Tracker()
		if len(c.args) > 0 {
			var err error
			if id, err = c.id(ctx, c.args[0]); err != nil {
				return err
			}
		}
		var last *pb.Request
		err := c.follow(ctx, id, tracker, tracker.Table, func(r *pb.Request) bool {
			if last = r; c.json {
				c.view.Print(view.JSON(r))
			}
			return true
		})
		if id != "" && last != nil && !c.json && c.view.Terminal() {
			c.view.Request(last)
		}
		if ctx.Err() != nil {
			return nil //nolint:nilerr // Ctrl-C is the way to end a watch.
		}
		return err
	})
	return withQueueFlag(cmd)
}

// follow passes each new state of a request to accept. With no id it does so for all of
// the queue's requests. Unless the output is JSON, the states that accept returns true
// for go to the tracker, and frame is redrawn meanwhile.
func (c *call) follow(ctx context.Context, id string, tracker *view.Tracker, frame screen.Frame, accept func(*pb.Request) bool) error {
	if !c.json {
		defer c.view.Animate(frame)()
		var refresher sync.WaitGroup
		defer refresher.Wait()
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		refresher.Go(func() { c.refresh(ctx, id, tracker) })
	}
	warned := false
	connected := func(ok bool) {
		tracker.Connected(ok)
		if !ok && !warned && (c.json || !c.view.Terminal()) {
			c.note(view.Reconnecting)
			warned = true
		}
	}
	queue := c.queue
	if id != "" {
		queue = "" // The id has it.
	}
	for r, err := range c.gateway.Follow(ctx, queue, id, connected) {
		if err != nil {
			return err
		}
		if warned = false; accept(r) && !c.json {
			tracker.Update(r)
		}
	}
	return nil
}

// refresh polls for pauses, gates and outages on behalf of the tracker. They make no
// events, and show only in the reasons that Get and List give. Errors are left
// for the stream to report.
func (c *call) refresh(ctx context.Context, id string, tracker *view.Tracker) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(refreshTime):
		}
		if id == "" {
			page, _ := c.gateway.List(ctx, &pb.ListRequest{Queue: c.queue})
			for _, r := range page.GetRequests() {
				tracker.Update(r)
			}
		} else if r, err := c.gateway.Get(ctx, &pb.GetRequest{Id: id}); err == nil {
			tracker.Update(r)
		}
	}
}
