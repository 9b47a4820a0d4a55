package git

import (
	"context"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
)

var _ queueconfig.Locator = (*SourceControl)(nil)

// Destination implements [queueconfig.Locator].
func (s *SourceControl) Destination() (_ entity.Destination, followsDefault bool) {
	return s.repo.Destination()
}

// FindDefault implements [queueconfig.Locator].
func (s *SourceControl) FindDefault(ctx context.Context, since time.Time) error {
	return s.repo.FindDefault(ctx, since)
}
