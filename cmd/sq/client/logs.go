package client

import (
	"bufio"
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
)

// A Log reads the output of a build.
type Log struct {
	Build  *pb.Build
	stream grpc.ServerStreamingClient[pb.LogChunk]
	unread []byte
}

// OpenLog starts to read a log, which stays open until its end or that of ctx.
func (c *Client) OpenLog(ctx context.Context, request *pb.LogsRequest) (*Log, error) {
	return openLog(c.Logs(ctx, request))
}

// OpenTrunkLog is [Client.OpenLog] for one of stovepipe's builds.
func (c *Client) OpenTrunkLog(ctx context.Context, request *pb.TrunkLogsRequest) (*Log, error) {
	return openLog(c.Stovepipe.TrunkLogs(ctx, request))
}

func openLog(stream grpc.ServerStreamingClient[pb.LogChunk], err error) (*Log, error) {
	if err != nil {
		return nil, err
	}
	first, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return &Log{Build: first.GetBuild(), stream: stream, unread: first.GetData()}, nil
}

func (l *Log) Read(p []byte) (int, error) {
	for len(l.unread) == 0 {
		chunk, err := l.stream.Recv()
		if err != nil {
			return 0, err
		}
		l.unread = chunk.GetData()
	}
	n := copy(p, l.unread)
	l.unread = l.unread[n:]
	return n, nil
}

// Lines calls each with every line, whole, however the chunks cut it.
func (l *Log) Lines(each func(line string)) error {
	for reader := bufio.NewReader(l); ; {
		line, err := reader.ReadString('\n')
		if line != "" {
			each(line)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// Tail returns a request's build and the last n lines of its log.
func (c *Client) Tail(ctx context.Context, id string, n int) (*pb.Build, []string, error) {
	log, err := c.OpenLog(ctx, &pb.LogsRequest{Id: id})
	if err != nil {
		return nil, nil, err
	}
	var last []string
	err = log.Lines(func(line string) { last = append(last[max(0, len(last)-n+1):], line) })
	return log.Build, last, err
}
