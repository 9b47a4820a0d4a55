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
		// Only a server that has been there is worth waiting for.
		if _, err := c.gateway.Ping(ctx, &pb.PingRequest{}); err != nil {
			return err
		}
		id, board := "", c.view.Board()
		if len(c.args) > 0 {
			id = c.id()
		}
		var last *pb.Request
		err := c.follow(ctx, id, board, board.Table, func(r *pb.Request) bool {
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

// follow offers each new state of a request or, with no id, of the queue's
// requests to take. Unless the output is JSON, those taken go on the board, of
// which frame is drawn.
func (c *call) follow(ctx context.Context, id string, board *view.Board, frame screen.Frame, take func(*pb.Request) bool) error {
	if !c.json {
		defer c.view.Animate(frame)()
		var refresher sync.WaitGroup
		defer refresher.Wait()
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		refresher.Go(func() { c.refresh(ctx, id, board) })
	}
	told := false
	connected := func(ok bool) {
		board.Connected(ok)
		if !ok && !told && (c.json || !c.view.Terminal()) {
			c.note(view.Reconnecting)
			told = true
		}
	}
	for r, err := range c.gateway.Follow(ctx, c.queue, id, connected) {
		if err != nil {
			return err
		}
		if told = false; take(r) && !c.json {
			board.Update(r)
		}
	}
	return nil
}

// refresh keeps the board told of pauses, gates and outages. They make no
// events, and show only in the reasons that Get and List give. Errors are left
// for the stream to report.
func (c *call) refresh(ctx context.Context, id string, board *view.Board) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(refreshTime):
		}
		if id == "" {
			page, _ := c.gateway.List(ctx, &pb.ListRequest{Queue: c.queue})
			for _, r := range page.GetRequests() {
				board.Update(r)
			}
		} else if r, err := c.gateway.Get(ctx, &pb.GetRequest{Id: id}); err == nil {
			board.Update(r)
		}
	}
}
