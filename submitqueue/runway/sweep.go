package runway

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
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
	return git.Remove(ctx, ended)
}
