package planner

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAFailureIsClearedAsAFlakeOnceEachSuspectHasPassedUnlessTrunkIsRed(t *testing.T) {
	var unknown Health
	for health, want := range map[Health][]BuildID{Green: {7}, unknown: {7}, Red: nil} {
		s := State{Trunk: Trunk{Health: health}, Unexplained: []Failure{{Build: 7, Tested: []ChangeID{1, 2}, Suspects: []ChangeID{1, 2}}}}
		s.dropSuspects(func(_ Failure, id ChangeID) bool { return id == 1 })
		assert.Empty(t, s.undelivered.Cleared)
		s.dropSuspects(func(_ Failure, id ChangeID) bool { return id == 2 })
		assert.Equal(t, want, s.undelivered.Cleared, health)
	}
}
