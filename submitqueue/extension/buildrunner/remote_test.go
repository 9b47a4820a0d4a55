package buildrunner_test

import (
	"context"
	"strconv"
	"testing"
	"time"

	api "github.com/buildkite/go-buildkite/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

func TestEachBuildStartsOnceIsLinkedAtOnceAndGetsItsOwnVerdict(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		runner := c.newRunner()
		good, bad := start(t, runner, c.spec(1)), start(t, runner, c.spec(2))
		link := good.linked()
		assert.Regexp(t, `^https?://`, link)
		assert.NotEqual(t, link, bad.linked())

		c.set(2, "failure")
		assert.False(t, bad.verdict(t).Passed)
		assert.Contains(t, bad.result.Summary, "fail")
		assert.False(t, good.endsWithin(15*time.Minute))
		c.set(1, "success")
		assert.Equal(t, buildrunner.Result{Passed: true, URL: link}, good.verdict(t))
		assert.Contains(t, good.log.String(), link)
		assert.Equal(t, []string{"success"}, c.states(1))
	})
}

func TestABuildOutlivesItsProcessAndIsFoundAgain(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		first := start(t, c.newRunner(), c.spec(1))
		assert.ErrorIs(t, first.end(context.Canceled), context.Canceled)
		second := start(t, c.newRunner(), c.spec(1))
		assert.Equal(t, first.linked(), second.linked())
		assert.Error(t, second.end(context.Canceled))

		c.set(1, "success")
		assert.True(t, start(t, c.newRunner(), c.spec(1)).verdict(t).Passed)
		assert.Equal(t, []string{"success"}, c.states(1))
	})
}

func TestAStartWhoseAnswerIsLostIsNotRepeated(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		switch c := c.(type) {
		case kite:
			c.LoseAnswer()
		case lab:
			c.loseAnswerToStart()
		case hub:
			c.server.Fail(githubtest.Fault{Match: "dispatches", Status: 502, Times: 1, After: true})
			c.repo.CI.WithholdRuns(9)
		}
		r := start(t, c.newRunner(), c.spec(1))
		pass(5 * time.Minute)
		c.set(1, "success")
		assert.True(t, r.verdict(t).Passed)
		assert.Equal(t, []string{"success"}, c.states(1))
	}, "buildkite", "actions", "gitlab")
}

func TestAStartThatWasRefusedIsRepeated(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		c.(hub).server.Fail(githubtest.Fault{Match: "dispatches", Status: 503, Times: 1})
		start(t, c.newRunner(), c.spec(1))
		assert.Empty(t, c.states(1))
		pass(3 * time.Minute)
		assert.Equal(t, []string{"queued"}, c.states(1))
	}, "actions")
}

func resumed(spec buildrunner.Spec) buildrunner.Spec {
	spec.Resumed = true
	return spec
}

func TestABuildThatIsListedLateAfterACrashIsNotStartedAgain(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		c.(hub).repo.CI.WithholdRuns(9)
		assert.Error(t, start(t, c.newRunner(), c.spec(1)).end(context.Canceled))
		r := start(t, c.newRunner(), resumed(c.spec(1)))
		pass(5 * time.Minute)
		c.set(1, "success")
		assert.True(t, r.verdict(t).Passed)
		assert.Len(t, c.states(1), 1)
	}, "actions")
}

func TestAResumedBuildThatNeverStartedStartsAndLosesNoTime(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		r := start(t, c.newRunner(), resumed(c.spec(1)))
		assert.True(t, r.waits())
		assert.Empty(t, c.states(1))
		pass(2 * time.Minute)
		assert.Equal(t, []string{"queued"}, c.states(1))
	}, "buildkite", "actions", "gitlab")
}

func TestATwinIsCancelledWithItsBuild(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		c.(hub).repo.CI.WithholdRuns(2)
		assert.Error(t, start(t, c.newRunner(), c.spec(1)).end(context.Canceled))
		c.(hub).repo.CI.WithholdRuns(0)
		r := start(t, c.newRunner(), c.spec(1))
		pass(time.Minute)
		assert.ErrorIs(t, r.end(buildrunner.ErrUnwanted), buildrunner.ErrUnwanted)
		assert.Equal(t, []string{"cancelled", "cancelled"}, c.states(1))
	}, "actions")
}

func TestOnlyAnUnwantedBuildIsCancelled(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		runner := c.newRunner()
		moot, orphan := start(t, runner, c.spec(1)), start(t, runner, c.spec(2))
		assert.ErrorIs(t, moot.end(buildrunner.ErrUnwanted), buildrunner.ErrUnwanted)
		assert.Error(t, orphan.end(context.Canceled))
		assert.Equal(t, []string{"cancelled"}, c.states(1))
		assert.Equal(t, []string{"queued"}, c.states(2))

		for range 2 {
			require.NoError(t, c.newRunner().(buildrunner.Canceller).Cancel(t.Context(), c.spec(2)))
			assert.Equal(t, []string{"cancelled"}, c.states(2))
		}
	})
}

func TestABuildCancelledFromOutsideIsStartedAgainButNotForEver(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		r := start(t, c.newRunner(), c.spec(1))
		first := r.linked()
		c.set(1, "cancelled")
		pass(time.Minute)
		assert.Equal(t, []string{"cancelled", "queued"}, c.states(1))
		assert.NotEqual(t, first, r.linked())

		assert.Error(t, r.end(context.Canceled))
		c.set(1, "cancelled")
		r = start(t, c.newRunner(), c.spec(1))
		assert.Equal(t, []string{"cancelled", "cancelled", "queued"}, c.states(1))

		c.set(1, "cancelled")
		assert.Equal(t, "cancelled from the CI side 3 times", r.verdict(t).Summary)
		assert.Len(t, c.states(1), 3)
	}, "buildkite", "actions", "gitlab")
}

func TestAnOutageIsSatOut(t *testing.T) {
	// The most calls that ten minutes of each answer may see. Polling would make 40 or more.
	for status, most := range map[int]int{403: 20, 429: 1, 503: 15} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			onEach(t, func(t *testing.T, c ci) {
				runner := c.newRunner()
				running := start(t, runner, c.spec(1))
				refused := c.fail(status, 10*time.Minute)
				late := start(t, runner, c.spec(2))
				c.set(1, "success")
				assert.False(t, running.endsWithin(9*time.Minute))
				pass(3 * time.Minute)
				c.set(2, "success")
				assert.True(t, running.verdict(t).Passed)
				assert.True(t, late.verdict(t).Passed)
				assert.Contains(t, late.log.String(), "answered "+strconv.Itoa(status))
				assert.Len(t, c.states(2), 1)
				assert.LessOrEqual(t, refused(), most)
			})
		})
	}
}

func TestAStartThatStaysForbiddenEndsTheBuild(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		c.(hub).server.Fail(githubtest.Fault{Match: "dispatches", Status: 403, Message: "Resource not accessible by integration"})
		r := start(t, c.newRunner(), c.spec(1))
		require.True(t, r.endsWithin(5*time.Second))
		assert.ErrorContains(t, r.err, "not accessible by integration")
		assert.True(t, errs.IsPermanent(r.err))
	}, "actions")
}

func TestTimeThatRunsOutDuringAnOutageIsNoVerdict(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		r := start(t, c.newRunner(), c.spec(1))
		c.fail(503, time.Hour)
		pass(time.Minute)
		assert.True(t, errs.IsOutage(r.end(buildrunner.ErrUnwanted)))
		assert.Equal(t, []string{"queued"}, c.states(1))
	})
}

func TestABuildThatAnOutageKeepsFromStartingIsWaiting(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		c.fail(429, 9*time.Minute)
		r := start(t, c.newRunner(), c.spec(1))
		assert.True(t, r.waits())
		pass(12 * time.Minute)
		c.set(1, "in_progress")
		assert.False(t, r.waits())
	})
}

func TestABuildInTheCIsQueueIsWaiting(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		r := start(t, c.newRunner(), c.spec(1))
		assert.True(t, r.waits())
		c.set(1, "in_progress")
		assert.False(t, r.waits())
		c.set(1, "queued")
		assert.True(t, r.waits())
	})
}

func TestARunningBuildkiteBuildWaitsWhileNoJobHasAnAgent(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		r := start(t, c.newRunner(), c.spec(1))
		c.set(1, "in_progress")
		c.(kite).SetJobs(1, "passed", "scheduled", "waiting")
		assert.True(t, r.waits())
		c.(kite).SetJobs(1, "passed", "scheduled", "running")
		assert.False(t, r.waits())
	}, "buildkite")
}

func TestBuildsThatShareABranchAndACommitAreToldApart(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		links := map[string]bool{}
		for _, number := range []int64{1, 2, 1} {
			spec := c.spec(number)
			spec.Branch = gittest.Trunk
			links[start(t, c.newRunner(), spec).linked()] = true
		}
		assert.Len(t, links, 2)
	}, "buildkite", "actions")
}

func TestBuildkiteIsToldWhatToBuild(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		spec := c.spec(1)
		start(t, c.newRunner(), spec)
		b := c.(kite).Builds()[0]
		assert.EqualValues(t, spec.Commit, b.Commit)
		assert.Equal(t, map[string]any{
			"SUITE": "fast", "SQ_QUEUE": "main", "SQ_BUILD_ID": "1", "SQ_COMMIT": b.Commit, "SQ_BASE": "ba5e", "SQ_TARGETS": "app\nlib",
		}, b.Env)
	}, "buildkite")
}

func TestABlockedOrFailingBuildHasNotEnded(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		r := start(t, c.newRunner(), c.spec(1))
		for _, state := range []string{"failing", "a state yet to be invented"} {
			c.(kite).SetState(1, state)
			assert.False(t, r.endsWithin(time.Minute), state)
		}
		c.(kite).Block(1)
		assert.False(t, r.endsWithin(time.Minute))
		assert.ErrorIs(t, r.end(buildrunner.ErrUnwanted), buildrunner.ErrUnwanted)
		assert.Contains(t, r.result.Summary, "blocked")
	}, "buildkite")
}

func TestALastingRefusalIsAnErrorInTheCIsWords(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		want := "No ref found"
		if k, ok := c.(kite); ok {
			want = "archived"
			k.EditPipeline(func(p *api.Pipeline) { p.ArchivedAt = api.NewTimestamp(time.Now()) })
		}
		r := start(t, c.newRunner(), c.spec(99))
		require.True(t, r.endsWithin(time.Second))
		assert.ErrorContains(t, r.err, want)
		assert.False(t, errs.IsOutage(r.err))
	}, "buildkite", "actions")
}

func TestAWorkflowThatIsListedLateIsDispatchedOnce(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		c.(hub).repo.CI.WithholdRuns(5)
		r := start(t, c.newRunner(), c.spec(1))
		pass(5 * time.Minute)
		c.set(1, "skipped")
		assert.Equal(t, "the workflow's conclusion is skipped", r.verdict(t).Summary)
		assert.Len(t, c.states(1), 1)
	}, "actions")
}

func TestAServerThatRefusesToNameTheRunStillBuildsOnce(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		c.(hub).repo.CI.RefuseRunDetails()
		r := start(t, c.newRunner(), c.spec(1))
		pass(5 * time.Minute)
		c.set(1, "success")
		assert.True(t, r.verdict(t).Passed)
		assert.Len(t, c.states(1), 1)
	}, "actions")
}

func TestMoreTargetsThanAWorkflowTakesBecomeEverything(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		large := c.spec(2)
		for i := range 10_000 {
			large.Targets = append(large.Targets, planner.Target("//pkg/"+strconv.Itoa(i)))
		}
		start(t, c.newRunner(), c.spec(1))
		start(t, c.newRunner(), large)
		runs := c.(hub).repo.CI.Runs()
		assert.Equal(t, "app\nlib", runs[0].Inputs["targets"])
		assert.Equal(t, "*", runs[1].Inputs["targets"])
	}, "actions")
}
