package configcheck

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
)

func TestAnOlderProcessTakesOverOnlyWhenNobodyHasTheConfigInForce(t *testing.T) {
	// The database's clock is far from this one.
	now := time.Date(2001, time.January, 1, 0, 0, 0, 0, time.UTC)
	stored := storage.Config{Settings: "new", Since: now.Add(-time.Hour)}
	older := Own{Config: storage.Config{Settings: "old"}, Started: time.Now().Add(-24 * time.Hour)}
	newer := Own{Config: storage.Config{Settings: "new"}, Started: time.Now().Add(-2 * time.Hour)}
	newest := Own{Config: storage.Config{Settings: "newest"}, Started: time.Now()}

	assert.Equal(t, Replace, newest.Judge(&stored, now))
	assert.Equal(t, Wait, older.Judge(&stored, now))
	assert.False(t, newer.InForce(stored), "it has a dispute to answer")
	assert.Equal(t, Proceed, newer.Judge(&stored, now))
	assert.True(t, newer.InForce(stored))
	assert.Equal(t, Wait, older.Judge(&stored, now.Add(Patience)))
	assert.Equal(t, Wait, older.Judge(&stored, now.Add(2*Patience-time.Second)))
	assert.Equal(t, Replace, older.Judge(&stored, now.Add(2*Patience)))
}
