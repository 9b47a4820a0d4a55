package runway

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/internal/stage"
)

// sweep removes the branches of builds that have ended. It lists the branches on the
// remote, so it also removes any that an earlier sweep missed.
func (d Deps) sweep(ctx context.Context, in consumer.Delivery, m *pb.SweepOrder) error {
	git, err := d.mergerFor(in)
	if errors.Is(err, entity.ErrNotFound) {
		in.Logger.Warnw("the queue is not configured here, so its candidate branches stay", "prefix", entity.CandidatePrefix(in.Partition))
		return nil
	} else if err != nil {
		return err
	}
	if in.Key == stage.RenewalKey {
		return d.renewTicket(ctx, in, git)
	}
	prefix := entity.CandidatePrefix(in.Partition)
	branches, err := git.Branches(ctx, prefix)
	if err != nil {
		return err
	}
	ended := slices.DeleteFunc(branches, func(branch string) bool {
		number, err := strconv.ParseInt(strings.TrimPrefix(branch, prefix), 10, 64)
		return err != nil || number > m.Highest || slices.Contains(m.Live, number)
	})
	if len(ended) == 0 {
		return nil
	}
	err = git.Remove(ctx, ended)
	if _, refused := errors.AsType[*merger.Refusal](err); refused {
		// Health shows this, once the stage has been failing for a while.
		return fmt.Errorf("the branches of ended builds pile up; let the queue delete those under %s: %w", prefix, err)
	}
	return err
}
