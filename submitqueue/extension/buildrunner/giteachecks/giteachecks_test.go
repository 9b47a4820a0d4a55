package giteachecks_test

import (
	"io"
	"testing"
	"time"

	sdk "code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/internal/models/giteatest"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/giteachecks"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestABuildIsGreenOnlyIfEachRequiredStatusRanAndPassed(t *testing.T) {
	giteatest.Each(t, func(t *testing.T, d *giteatest.Driver) {
		commit := d.Push("sq/main/1", gittest.Commit{})
		report := func(name string, state sdk.StatusState, description string) {
			status := sdk.CreateStatusOption{Context: name, State: state, Description: description, TargetURL: "https://ci.example.com/7"}
			_, _, err := d.As(forgetest.Owner).CreateStatus(d.Owner, d.Name, string(commit), status)
			assert.NoError(t, err)
		}
		runner := giteachecks.New(giteachecks.Config{
			Forge: d.ForgeWithScopes(giteatest.Scopes...), Required: []string{"lint", "ci / test (push)"}, Grace: time.Nanosecond, Poll: time.Millisecond,
		})
		run := func() (buildrunner.Result, error) {
			return runner.Run(t.Context(), buildrunner.Spec{Commit: commit}, io.Discard)
		}
		fails := func(summary string) {
			t.Helper()
			result, err := run()
			require.NoError(t, err)
			assert.False(t, result.Passed)
			assert.Contains(t, result.Summary, summary)
		}
		onTrunk := func() probe.Status { return runner.Probe().Run(t.Context(), probe.Trunk{Head: commit}).Status }

		report("lint", sdk.StatusSuccess, "")
		report("submitqueue", sdk.StatusPending, "")
		fails(`check "ci / test (push)" did not report within`)
		assert.Equal(t, probe.StatusWarn, onTrunk())
		for _, state := range []sdk.StatusState{sdk.StatusFailure, sdk.StatusWarning, "splendid"} {
			report("ci / test (push)", state, "")
			fails("ended as " + string(state))
		}
		report("ci / test (push)", sdk.StatusSuccess, "Has been skipped")
		fails("ended as skipped")
		report("ci / test (push)", sdk.StatusFailure, "Has been cancelled")
		_, err := run()
		require.ErrorIs(t, err, buildrunner.ErrSpent)

		report("optional", sdk.StatusFailure, "")
		report("ci / test (push)", sdk.StatusPending, "")
		d.Tap().Fail(forgetest.Fault{Skip: 2, Times: 1, Before: func() { report("ci / test (push)", sdk.StatusSuccess, "") }})
		result, err := run()
		require.NoError(t, err)
		assert.True(t, result.Passed)
		assert.Equal(t, probe.StatusOK, onTrunk())
	})
}
