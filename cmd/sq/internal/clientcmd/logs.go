package clientcmd

import (
	"context"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/client"
	"github.com/submitqueue/submitqueue/cmd/sq/internal/view"
	"github.com/submitqueue/submitqueue/platform/safetext"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

func logs() *cobra.Command {
	cmd := &cobra.Command{Use: "logs ID", Short: "Print the output of a request's build", Args: takes(1, 1)}
	request := &pb.LogsRequest{}
	cmd.Flags().Int64Var(&request.Build, "build", 0, "a build's number (default: the one that decides the request)")
	cmd.Flags().BoolVarP(&request.Follow, "follow", "f", false, "go on until the build ends")
	raw := cmd.Flags().Bool("raw", false, "keep colours and other control sequences")
	cmd.RunE = run(func(ctx context.Context, c *call) error {
		if *raw && c.json {
			return errors.New("--raw and --json do not go together")
		}
		if cmd.Flags().Changed("build") && request.Build < 1 {
			return errors.New("--build takes a build's number, from 1; sq builds lists them")
		}
		var err error
		if request.Id, err = c.id(ctx, c.args[0]); err != nil {
			return err
		}
		log, err := c.gateway.OpenLog(ctx, request)
		if err != nil {
			return err
		}
		return c.printLog(log, *raw)
	})
	return withQueueFlag(cmd)
}

func (c *call) printLog(log *client.Log, raw bool) error {
	switch b := log.Build; {
	case b.GetUrl() != "":
		c.note("Build %d is at %s", b.GetNumber(), b.GetUrl())
	case entity.BuildStatus(b.GetStatus()) == entity.BuildImpossible:
		c.note("Build %d could not be run: %s", b.GetNumber(), b.GetSummary())
	}
	switch {
	case raw:
		_, err := io.Copy(c.view, log)
		return err
	case c.json:
		return log.Lines(func(line string) {
			c.view.Printf(`{"build":%d,"line":%s}`, log.Build.GetNumber(), view.Literal(strings.TrimSuffix(line, "\n")))
		})
	}
	silent := true
	err := log.Lines(func(line string) {
		silent = false
		c.view.Print(safetext.LogLine(line))
	})
	if b := log.Build; err == nil && silent && b.GetUrl() == "" && entity.BuildStatus(b.GetStatus()) != entity.BuildImpossible {
		c.note("Build %d has printed nothing.", b.GetNumber())
	}
	return err
}
