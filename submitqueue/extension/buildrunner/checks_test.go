package buildrunner_test

import (
	"context"
	"fmt"
	"io"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
)

// onChecks runs a story in which the push of build 1 has started the check "test".
func onChecks(t *testing.T, story func(*testing.T, checks, *githubtest.CI, buildrunner.Spec)) {
	onEach(t, func(t *testing.T, c ci) { story(t, c.(checks), &c.(checks).repo.CI, c.spec(1)) }, "checks")
}

func TestOnlySuccessIsGreen(t *testing.T) {
	onChecks(t, func(t *testing.T, c checks, model *githubtest.CI, spec buildrunner.Spec) {
		c.set(1, "success")
		for _, conclusion := range []string{"skipped", "neutral", "timed_out", "action_required", "unheard_of"} {
			model.AddCheck(spec.Commit, 1, conclusion, conclusion)
			result := start(t, c.requiring("test", conclusion), spec).verdict(t)
			assert.False(t, result.Passed)
			assert.Equal(t, fmt.Sprintf("check %q ended as %[1]s", conclusion), result.Summary)
		}
	})
}

func TestAGreenJobDoesNotHideItsNamesakeInTheSameSuite(t *testing.T) {
	onChecks(t, func(t *testing.T, c checks, model *githubtest.CI, spec buildrunner.Spec) {
		model.AddCheck(spec.Commit, model.Runs()[0].ID, "test", "success")
		r := start(t, c.newRunner(), spec)
		assert.False(t, r.endsWithin(15*time.Minute))
		c.set(1, "failure")
		assert.Equal(t, `check "test" ended as failure`, r.verdict(t).Summary)
	})
}

func TestAWorkflowThatHasNoCheckYetIsWaitedFor(t *testing.T) {
	onChecks(t, func(t *testing.T, c checks, model *githubtest.CI, spec buildrunner.Spec) {
		c.set(1, "success")
		model.SetSuite(spec.Commit, 900, "pending")
		r := start(t, c.newRunner(), spec)
		assert.False(t, r.endsWithin(15*time.Minute))
		model.AddCheck(spec.Commit, 900, "test", "failure")
		assert.False(t, r.verdict(t).Passed)
	})
}

func TestACheckThatIsAskedForAgainIsWaitedFor(t *testing.T) {
	onChecks(t, func(t *testing.T, c checks, model *githubtest.CI, spec buildrunner.Spec) {
		c.set(1, "success")
		model.SetSuite(spec.Commit, model.Runs()[0].ID, "queued")
		r := start(t, c.newRunner(), spec)
		assert.False(t, r.endsWithin(15*time.Minute))
		model.SetSuite(spec.Commit, model.Runs()[0].ID, "completed")
		assert.True(t, r.verdict(t).Passed)
	})
}

func TestAGreenJobDoesNotStandForANamesakeThatHasNotStarted(t *testing.T) {
	onChecks(t, func(t *testing.T, c checks, model *githubtest.CI, spec buildrunner.Spec) {
		c.set(1, "success")
		// Another workflow's job "test" needs its job "compile", and has no check until that ends.
		compile := model.Push(spec.ID.Branch(), spec.Commit, "compile")
		r := start(t, c.newRunner(), spec)
		assert.True(t, r.waits())
		model.SetRun(compile, "in_progress")
		assert.False(t, r.endsWithin(15*time.Minute))
		model.AddCheck(spec.Commit, compile, "test", "failure")
		assert.Equal(t, `check "test" ended as failure`, r.verdict(t).Summary)
	})
}

func TestAnOptionalCheckCannotFailTheBuild(t *testing.T) {
	onChecks(t, func(t *testing.T, c checks, model *githubtest.CI, spec buildrunner.Spec) {
		c.set(1, "success")
		model.AddCheck(spec.Commit, 900, "optional", "failure")
		model.SetStatus(spec.Commit, "another CI", "pending")
		assert.True(t, start(t, c.newRunner(), spec).verdict(t).Passed)
	})
}

func TestEveryCheckOfARequiredNameCounts(t *testing.T) {
	onChecks(t, func(t *testing.T, c checks, model *githubtest.CI, spec buildrunner.Spec) {
		model.AddCheck(spec.Commit, 1, "test", "success")
		r := start(t, c.newRunner(), spec)
		assert.False(t, r.endsWithin(time.Minute), "another workflow has a job of that name")
		model.SetStatus(spec.Commit, "Test", "error")
		c.set(1, "success")
		assert.Equal(t, `check "Test" ended as error`, r.verdict(t).Summary)
	})
}

func TestChecksThatProveNothingAreRefused(t *testing.T) {
	onChecks(t, func(t *testing.T, c checks, _ *githubtest.CI, spec buildrunner.Spec) {
		for _, required := range [][]string{nil, {"test", "SubmitQueue"}, {" "}} {
			r := start(t, c.requiring(required...), spec)
			require.True(t, r.endsWithin(time.Second))
			assert.True(t, errs.IsPermanent(r.err), "%q", required)
		}
	})
}

func TestACheckThatNeverReportsIsNamed(t *testing.T) {
	onChecks(t, func(t *testing.T, c checks, model *githubtest.CI, spec buildrunner.Spec) {
		model.SetStatus(spec.Commit, "submitqueue", "pending")
		r := start(t, c.requiring("test", "lint"), spec)
		assert.False(t, r.endsWithin(time.Hour), "lint may be waiting for test")
		c.set(1, "success")
		assert.False(t, r.endsWithin(9*time.Minute+30*time.Second))
		assert.Equal(t, `check "lint" did not report within 10m0s`, r.verdict(t).Summary)
	})
}

func TestATimeoutNamesTheCheckThatIsAbsent(t *testing.T) {
	onChecks(t, func(t *testing.T, c checks, _ *githubtest.CI, spec buildrunner.Spec) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), 50*time.Second, buildrunner.ErrUnwanted)
		defer cancel()
		result, err := c.requiring("lint").Run(ctx, spec, io.Discard)
		require.ErrorIs(t, err, buildrunner.ErrUnwanted)
		assert.Equal(t, `check "lint" did not report yet`, result.Summary)
	})
}

func TestAnOutageIsNotTakenForAnAbsentCheck(t *testing.T) {
	onChecks(t, func(t *testing.T, c checks, _ *githubtest.CI, spec buildrunner.Spec) {
		c.set(1, "success")
		c.fail(503, 15*time.Minute)
		assert.False(t, start(t, c.requiring("lint"), spec).endsWithin(20*time.Minute))
	})
}

func TestTheFirstRedCheckEndsTheBuild(t *testing.T) {
	onChecks(t, func(t *testing.T, c checks, model *githubtest.CI, spec buildrunner.Spec) {
		model.AddCheck(spec.Commit, 1, "optional", "failure")
		r := start(t, c.requiring("test", "lint"), spec)
		assert.False(t, r.endsWithin(31*time.Second))
		id := model.AddCheck(spec.Commit, 1, "lint", "failure")
		require.True(t, r.endsWithin(15*time.Second))
		assert.Equal(t, `check "lint" ended as failure`, r.result.Summary)
		assert.Contains(t, r.result.URL, fmt.Sprint("/runs/", id))
		assert.Equal(t, []string{"cancelled"}, c.states(1), "the rest of it")
	})
}

func TestAVerdictStandsIfTheRestCannotBeCancelled(t *testing.T) {
	onChecks(t, func(t *testing.T, c checks, model *githubtest.CI, spec buildrunner.Spec) {
		c.server.Fail(githubtest.Fault{Match: "/actions/", Status: 503})
		model.AddCheck(spec.Commit, 1, "lint", "failure")
		r := start(t, c.requiring("test", "lint"), spec)
		assert.Equal(t, `check "lint" ended as failure`, r.verdict(t).Summary)
		assert.Contains(t, r.log.String(), "cannot cancel the rest")
	})
}

func TestAllOf150ChecksAreCounted(t *testing.T) {
	onChecks(t, func(t *testing.T, c checks, model *githubtest.CI, spec buildrunner.Spec) {
		// Check runs are listed newest first, and statuses here oldest first.
		var runs, statuses []string
		for i := range 150 {
			runs, statuses = append(runs, fmt.Sprint("run ", i)), append(statuses, fmt.Sprint("status ", i))
			model.AddCheck(spec.Commit, 1, runs[i], map[bool]string{true: "failure", false: "success"}[i == 0])
			model.SetStatus(spec.Commit, statuses[i], map[bool]string{true: "failure", false: "success"}[i == 149])
		}
		assert.Equal(t, `check "run 0" ended as failure`, start(t, c.requiring(runs...), spec).verdict(t).Summary)
		assert.Equal(t, `check "status 149" ended as failure`, start(t, c.requiring(statuses...), spec).verdict(t).Summary)
		assert.True(t, start(t, c.requiring(append(runs[1:], statuses[:149]...)...), spec).verdict(t).Passed)
	})
}

func TestACancelledCheckSpendsTheBuildUnlessAFailureCausedIt(t *testing.T) {
	onChecks(t, func(t *testing.T, c checks, model *githubtest.CI, spec buildrunner.Spec) {
		c.set(1, "cancelled")
		model.AddCheck(spec.Commit, 1, "after", "skipped")
		r := start(t, c.requiring("after", "test"), spec)
		require.True(t, r.endsWithin(time.Second))
		assert.ErrorIs(t, r.err, buildrunner.ErrSpent)

		model.AddCheck(spec.Commit, 1, "sibling", "failure")
		assert.Equal(t, `check "sibling" ended as failure`, start(t, c.requiring("test", "sibling"), spec).verdict(t).Summary)
	})
}

func TestChecksNeedNoPermissionToCancel(t *testing.T) {
	onChecks(t, func(t *testing.T, c checks, _ *githubtest.CI, spec buildrunner.Spec) {
		c.server.Fail(githubtest.Fault{Match: "/actions/", Status: 403, Message: "Resource not accessible by integration"})
		r := start(t, c.newRunner(), spec)
		assert.ErrorIs(t, r.end(buildrunner.ErrUnwanted), buildrunner.ErrUnwanted)
		assert.Equal(t, `waiting for check "test"`, r.result.Summary)
	})
}

func TestChecksWaitOnlyWhileNoneThatMattersRuns(t *testing.T) {
	onChecks(t, func(t *testing.T, c checks, model *githubtest.CI, spec buildrunner.Spec) {
		needsTest := start(t, c.requiring("after test"), spec)
		assert.True(t, needsTest.waits())
		model.AddCheck(spec.Commit, 1, "optional", "in_progress")
		assert.False(t, needsTest.waits())
		assert.True(t, start(t, c.requiring("test"), spec).waits())

		model.SetStatus(spec.Commit, "outside", "pending")
		assert.False(t, start(t, c.requiring("test", "outside"), spec).waits(), "a pending status may be running")
	})
}

func TestAWorkflowThatWaitsForItsConcurrencyGroupIsNotAbsent(t *testing.T) {
	onChecks(t, func(t *testing.T, c checks, model *githubtest.CI, spec buildrunner.Spec) {
		c.set(1, "success")
		model.SetSuite(spec.Commit, 900, "pending")
		r := start(t, c.requiring("lint"), spec)
		assert.False(t, r.endsWithin(time.Hour))
		assert.True(t, r.waits())
		model.SetSuite(spec.Commit, 900, "completed")
		assert.False(t, r.waits())
		assert.True(t, r.endsWithin(11*time.Minute))
	})
}
