package local

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
)

func TestQueuesShareSlotsFairly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots, started, ends := NewSlots(3), make(chan string, 10), map[string]context.CancelFunc{}
		runners := map[string]*Runner{"a": New(Share(slots)), "b": New(Share(slots)), "c": New(Share(slots), Parallel(1))}
		order := func(queue string, numbers ...int64) {
			for _, number := range numbers {
				name := fmt.Sprint(queue, number)
				ctx, end := context.WithCancel(t.Context())
				ends[name] = end
				go func() {
					if _, release, err := runners[queue].takeSlots(ctx, buildrunner.Spec{ID: entity.BuildID{Queue: queue, Number: number}}); err == nil {
						started <- name
						<-ctx.Done()
						release()
					}
				}()
				synctest.Wait()
			}
		}
		// after ends some builds, and returns those that have started since its last call.
		after := func(ended ...string) (names []string) {
			for _, name := range ended {
				ends[name]()
				synctest.Wait()
			}
			for len(started) > 0 {
				names = append(names, <-started)
			}
			return names
		}

		order("a", 1, 2, 3, 6, 5, 4)
		order("b", 1, 2, 3)
		order("c", 1, 2)
		assert.Equal(t, []string{"a1", "a2", "a3"}, after())
		assert.Equal(t, []string{"b1", "c1"}, after("a1", "a2"), "the queues with no running build go first")
		assert.Empty(t, after("b2"), "a build that was only waiting frees nothing")
		assert.Equal(t, []string{"b3"}, after("b1"))
		assert.Equal(t, []string{"a4", "a5", "a6"}, after("a3", "b3", "a4", "a5"), "c is at its own limit")
		assert.Equal(t, []string{"c2"}, after("c1"))
	})
}

func TestAnUrgentBuildDisplacesOneOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		runner, events := New(Share(NewSlots(3))), make(chan string, 10)
		// order starts a build, and returns what happens because of that.
		order := func(queue string, number int64, urgent bool) (happened []string) {
			go func() {
				ctx, release, err := runner.takeSlots(t.Context(), buildrunner.Spec{ID: entity.BuildID{Queue: queue, Number: number}, Urgent: urgent})
				if err != nil {
					return
				}
				defer release()
				events <- fmt.Sprint("start ", queue, number)
				if <-ctx.Done(); errors.Is(context.Cause(ctx), buildrunner.ErrDisplaced) {
					events <- fmt.Sprint("stop ", queue, number)
				}
			}()
			for synctest.Wait(); len(events) > 0; {
				happened = append(happened, <-events)
			}
			return happened
		}
		order("a", 1, false)
		order("a", 2, false)
		order("b", 1, false)
		assert.Empty(t, order("c", 1, false))
		assert.Equal(t, []string{"stop a2", "start a3"}, order("a", 3, true), "its own queue gives way first")
		assert.Equal(t, []string{"stop b1", "start d1"}, order("d", 1, true))
		assert.Equal(t, []string{"stop a1", "start d2"}, order("d", 2, true))
		assert.Empty(t, order("d", 3, true), "an urgent build is never stopped")
	})
}
