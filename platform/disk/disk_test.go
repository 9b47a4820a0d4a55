package disk

import (
	"errors"
	"io/fs"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/submitqueue/submitqueue/platform/errs"
)

// Disks that really are full are in test/scenario.

func TestTheSystemsWordIsEnough(t *testing.T) {
	for _, errno := range []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT} {
		err := Blame("/nowhere", &fs.PathError{Op: "write", Path: "file", Err: errno})
		assert.True(t, errs.IsOutage(err))
		assert.ErrorIs(t, err, ErrFull)
		assert.Same(t, err, Blame("/elsewhere", err))
	}
	claim := errors.New("no space left on device")
	assert.Same(t, claim, Blame("/nowhere", claim))
	assert.NoError(t, Blame("/nowhere", nil))
}

func TestWhatAWatchBlames(t *testing.T) {
	for _, c := range []struct {
		own, other level
		output     []string
		want       string
	}{
		{full, roomy, nil, "own"},
		{low, roomy, []string{"a test failed"}, ""},
		{low, roomy, []string{"write: No space l", "eft on device", "FAIL"}, "own"},
		{roomy, roomy, []string{"No space left on device"}, ""},
		{roomy, full, []string{"a test failed"}, ""},
		{roomy, low, []string{"ENOSPC"}, "other"},
	} {
		w := &Watch{dirs: []string{"own", "other"}, worst: []level{c.own, c.other}}
		for _, text := range c.output {
			_, _ = w.Write([]byte(text)) // it never fails
		}
		assert.Equal(t, c.want, w.Stop(), c)
	}
}
