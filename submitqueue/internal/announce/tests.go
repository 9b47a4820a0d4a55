package announce

import (
	"context"
	"errors"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
)

// AddFailedTests gives each event about a failure the tests that failed in its build.
func AddFailedTests(ctx context.Context, events []hook.Event, build func(context.Context, entity.BuildID) (entity.Build, error)) error {
	for _, e := range events {
		var number int64
		var tests *[]hook.FailedTest
		switch e.Type {
		case hook.RequestRejected:
			number, tests = e.Request.Build, &e.Request.FailedTests
		case hook.TrunkRed, hook.TrunkCulprit:
			number, tests = e.Trunk.Build, &e.Trunk.FailedTests
		}
		if number == 0 {
			continue
		}
		b, err := build(ctx, entity.BuildID{Queue: e.Queue, Number: number})
		if err != nil && !errors.Is(err, entity.ErrNotFound) {
			return err
		}
		if b.Tests == nil {
			continue
		}
		for _, test := range b.Tests.Failed {
			if test.Blocking() {
				*tests = append(*tests, hook.FailedTest{Test: test.Name, Message: test.Message})
			}
		}
	}
	return nil
}
