package client

import (
	"context"
	"errors"
	"io"
	"iter"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

const (
	// reconnectFor is how long Follow tries to reach a server. It is enough for a restart.
	reconnectFor   = time.Minute
	reconnectEvery = 250 * time.Millisecond
	// A stream that lasts this long worked, even if it carried no event.
	healthyTime = 10 * time.Second
)

// Ended reports whether r can no longer change.
func Ended(r *pb.Request) bool { return entity.Status(r.GetStatus()).Terminal() }

// Follow yields each new state of one request until it ends or, with no id, of
// a queue's requests for ever. When the stream breaks it resumes after the last
// event seen. It calls connected as each stream opens and breaks.
func (c *Client) Follow(ctx context.Context, queue, id string, connected func(bool)) iter.Seq2[*pb.Request, error] {
	return func(yield func(*pb.Request, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		watch := &pb.WatchRequest{Queue: queue, Id: id}
		lastWorked := time.Now()
		for {
			opened := time.Now()
			stream, err := c.Watch(ctx, watch)
			connected(err == nil)
			for err == nil {
				var event *pb.Event
				if event, err = stream.Recv(); err != nil {
					break
				}
				if !yield(event.GetRequest(), nil) || id != "" && Ended(event.GetRequest()) {
					return
				}
				watch.After, lastWorked = new(max(watch.GetAfter(), event.GetSequence())), time.Now()
			}
			if time.Since(opened) > healthyTime {
				lastWorked = time.Now()
			}
			if errors.Is(err, io.EOF) {
				err = status.Error(codes.Unavailable, "the server ended the stream")
			}
			if ctx.Err() != nil || refused(err) || time.Since(lastWorked) > reconnectFor {
				yield(nil, err)
				return
			}
			connected(false)
			select {
			case <-ctx.Done():
			case <-time.After(reconnectEvery):
			}
		}
	}
}

// Checked returns a new request as it stands once the queue has counted its commits. If that has
// not happened when ctx ends, it returns the latest state that it has seen.
func (c *Client) Checked(ctx context.Context, r *pb.Request) *pb.Request {
	unchecked := func() bool {
		status := entity.Status(r.GetStatus())
		return r.CommitCount == nil && (status == entity.Accepted || status == entity.Checking || status == entity.Waiting)
	}
	if !unchecked() {
		return r
	}
	for next, err := range c.Follow(ctx, "", r.GetId(), func(bool) {}) {
		if err == nil {
			r = next
		}
		if !unchecked() {
			break
		}
	}
	return r
}
