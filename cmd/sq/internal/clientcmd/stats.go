package clientcmd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/view"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/sim"
)

func stats() *cobra.Command {
	cmd := &cobra.Command{
		Use: "stats", Short: "Show the waits, the outcomes and the CI time of a period", Args: takes(0, 0),
		Example: `  sq stats --since 30d
  sq stats --since 2026-03-01 --until 2026-04-01 --json
  sq stats --trace week.jsonl && sq sim --trace week.jsonl --workers 8`,
	}
	since := cmd.Flags().String("since", "", "when the period begins: a time ago such as 12h or 30d, or a date (default 7 days before its end)")
	until := cmd.Flags().String("until", "", "when the period ends, in the same form (default now)")
	trace := cmd.Flags().String("trace", "", "also write the period's requests to `FILE`, for sq sim")
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		from, sinceErr := pastTime("--since", *since)
		to, untilErr := pastTime("--until", *until)
		if err := errors.Join(sinceErr, untilErr); err != nil {
			return err
		}
		figures, err := c.gateway.Stats(ctx, &pb.StatsRequest{Queue: c.queue, Since: from, Until: to})
		if err != nil {
			return err
		}
		c.show(figures, func() { c.view.Stats(figures) })
		if *trace == "" {
			return nil
		}
		return c.writeTrace(ctx, *trace, figures)
	})
	return withQueueFlag(cmd)
}

// pastTime reads a time ago, a date or a time in the local zone, or a time with its zone. It returns nil for "".
func pastTime(flag, text string) (*timestamppb.Timestamp, error) {
	if text = strings.TrimSpace(text); text == "" {
		return nil, nil //nolint:nilnil // the server has a default
	}
	if ago, err := config.ParseDuration(text); err == nil && ago >= 0 {
		return timestamppb.New(time.Now().Add(-ago)), nil
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", time.RFC3339} {
		if at, err := time.ParseInLocation(layout, strings.ToUpper(text), time.Local); err == nil {
			return timestamppb.New(at), nil
		}
	}
	return nil, fmt.Errorf("%s must be a time ago such as 12h or 30d, a date such as 2026-03-01, or a time such as \"2026-03-01 09:00\" or 2026-03-01T09:00:00Z; not %.100q", flag, text)
}

// writeTrace leaves the file as it was unless the whole trace has been read.
func (c *call) writeTrace(ctx context.Context, path string, figures *pb.StatsResponse) error {
	stream, err := c.gateway.Trace(ctx, &pb.TraceRequest{Queue: figures.GetQueue(), Since: figures.GetSince(), Until: figures.GetUntil()})
	if err != nil {
		return err
	}
	var history []sim.Change
	for {
		r, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		history = append(history, sim.Change{
			ID: r.GetId(), At: float64(r.GetArrivedAt().AsTime().UnixMilli()) / 1000, Duration: r.GetBuildSeconds(),
			Targets: targetsOf(r), Broken: r.GetRejected(),
		})
	}
	trace, err := sim.FromRecords(history)
	if err != nil {
		return exit.Errorf(exit.Failed, "no trace was written, because %s; try a longer period with --since", err)
	}
	var lines bytes.Buffer
	if err := trace.Write(&lines); err != nil {
		return err
	}
	if err := os.WriteFile(path, lines.Bytes(), 0o666); err != nil {
		return exit.Error{Code: exit.Failed, Err: err}
	}
	flake := float64(figures.GetFlakyBuilds()) / float64(max(figures.GetBuilds(), figures.GetFlakyBuilds()+1))
	c.note("Wrote %s to %s. To chart what from half to twice the workers would give, run:", english.Plural(len(trace), "request", ""), path)
	c.note("sq sim --trace %s --workers %d --flake %.2g --policy planner --html sizing.html", view.ShellWord(path), figures.GetWorkers(), flake)
	return nil
}

func targetsOf(r *pb.TracedRequest) (targets planner.Targets) {
	for _, t := range r.GetTargets() {
		targets = append(targets, planner.Target(t))
	}
	return targets
}
