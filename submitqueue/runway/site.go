package runway

import (
	"errors"
	"time"

	"github.com/submitqueue/submitqueue/platform/consumer"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
)

// While runway waits for a forge or a push, it asks again after firstPause, and then less and less often.
const firstPause, longestPause = 50 * time.Millisecond, 4 * time.Second

// lookAgain holds a delivery for a pause that grows with the time that it has waited.
func lookAgain(waited time.Duration) error {
	return consumer.Hold(min(firstPause+waited/2, longestPause))
}

// A site is a queue's forge, with the calls that it has declared for merging.
type site struct {
	*forge.Target
	forge.Merging
}

// siteFor returns nil if the queue has no forge, or one that runway can do nothing with.
func (d Deps) siteFor(in consumer.Delivery) (*site, error) {
	if d.Forge == nil {
		return nil, nil //nolint:nilnil // having none is no error
	}
	target, err := d.Forge.For(forge.Config{QueueName: in.Partition})
	if errors.Is(err, entity.ErrNotFound) {
		err = nil
	}
	if err != nil || target == nil || !target.CanMerge() {
		return nil, err
	}
	return &site{target, forge.MergingOf(target.Forge)}, nil
}
