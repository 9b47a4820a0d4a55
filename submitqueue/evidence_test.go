package submitqueue_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/buildkite"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/githubactions"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/githubchecks"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/local"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/command"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/fileoverlap"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/paths"
	"github.com/submitqueue/submitqueue/submitqueue/fake"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/sandbox"
)

func runs(line string, opts ...local.Option) queueSetup {
	return queueSetup{runner: local.New(append(opts, local.Command(line), local.Inherit(gittest.Env()))...)}
}

func TestAPassUnderOldSettingsIsVoidWhereverTheRestartFalls(t *testing.T) {
	t.Parallel()
	for name, on := range hosts {
		for _, point := range []string{"a pause", "orchestrator-revalidate", "runway-merge"} {
			t.Run(name+" at "+point, func(t *testing.T) {
				t.Parallel()
				s := newSite(t)
				s.restart(on, runs("true"))
				id, proceed := "", s.resume
				if point == "a pause" {
					id = s.passUnderPause("lint")
				} else {
					id, proceed = s.landUpTo(point, "lint")
				}
				s.restart(on, runs("test ! -e lint"))
				proceed()
				s.ends(id, entity.Rejected)
				s.ends(s.land("good"), entity.Landed)
				assert.NotContains(t, s.Paths(gittest.Trunk), "lint")
				assert.Empty(t, s.audit().Problems)
			})
		}
	}
}

func TestAPassOutlivesARestartWithTheSameSettings(t *testing.T) {
	t.Parallel()
	for name, on := range hosts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.restart(on, runs("true"))
			id, open := s.landUpTo("runway-merge", "a")
			s.restart(on, runs("true", local.Parallel(3), local.Dir(t.TempDir())))
			open()
			s.ends(id, entity.Landed)
			assert.Len(t, s.builds(), 1)
		})
	}
}

func TestAWrapperCannotHideAChangeOfSettings(t *testing.T) {
	t.Parallel()
	wrapped := func(q queueSetup) queueSetup { return queueSetup{runner: struct{ buildrunner.BuildRunner }{q.runner}} }
	for name, on := range hosts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.restart(on, wrapped(runs("true")))
			id := s.passUnderPause("lint")
			assert.Len(t, s.builds(), 1)
			s.restart(on, wrapped(runs("test ! -e lint")))
			s.resume()
			s.ends(id, entity.Rejected)
		})
	}
}

func TestFailuresAndARedTrunkUnderOldSettingsAreForgotten(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.restart(onBuilder, runs("false"))
	id := s.land("a")
	s.untilSays(id, "trunk is red")
	s.restart(onBuilder, runs("true"))
	list, err := s.gateway.ListQueues(s.ctx, &pb.ListQueuesRequest{})
	require.NoError(t, err)
	assert.NotEqual(t, "red", list.Queues[0].TrunkHealth)
	s.ends(id, entity.Landed)
}

func TestANewAnalyzerIsAskedAboutPendingRequests(t *testing.T) {
	t.Parallel()
	s, q := newSite(t), runs(`! grep -qx strict "$SQ_TARGETS_FILE"`)
	q.analyzer = fake.Analyzer{"a": {"lax"}}
	s.restart(onBuilder, q)
	id := s.passUnderPause("a")
	q.analyzer = fake.Analyzer{"a": {"strict"}}
	s.restart(onBuilder, q)
	s.resume()
	s.ends(id, entity.Rejected)
}

// named is a runner with a fingerprint of the test's choosing.
type named struct {
	buildrunner.BuildRunner
	name string
}

func (n named) Capabilities() buildrunner.Capabilities {
	return buildrunner.Capabilities{Fingerprint: entity.DigestOf(n.name)}
}

func TestOfTwoReplicasOnlyTheNewerOneBuilds(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var replaced atomic.Bool
	older := fake.NewBuildRunner().Decide(func(context.Context, buildrunner.Spec) bool {
		assert.False(t, replaced.Load(), "the older replica ran a build")
		return true
	})
	s.restart(onBuilder, queueSetup{runner: named{older, "older"}})
	bad := s.passUnderPause("lint")
	require.NoError(t, s.run(onBuilder, runs("test ! -e lint")))
	replaced.Store(true)
	s.resume()
	good := s.land("good")
	s.ends(bad, entity.Rejected)
	s.ends(good, entity.Landed)
	assert.Empty(t, s.audit().Problems)
}

func TestAPassIsReusedOnlyForTheSameCommits(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.restart(onBuilder, runs(`! git log -1 --format=%s | grep -q Reworded`))
	cancel := func(id string) {
		_, err := s.gateway.Cancel(s.ctx, &pb.CancelRequest{Id: id})
		require.NoError(t, err)
		s.ends(id, entity.Cancelled)
	}
	first := s.passUnderPause("a")
	cancel(first)
	retry, err := s.gateway.Retry(s.ctx, &pb.RetryRequest{Id: first})
	require.NoError(t, err)
	s.untilSays(retry.Id, "when the queue is resumed")
	assert.True(t, slices.ContainsFunc(s.builds(), func(b *pb.Build) bool { return b.SameAs == 1 }), "a retry needs no new run")
	cancel(retry.Id)

	s.Delete("a")
	s.Commit("a", gittest.Commit{Files: gittest.Files{"a": "x"}, Message: "Reworded"})
	s.resume()
	s.ends(s.landAgain("a"), entity.Rejected)
}

func TestTheAuditObjectsToEvidenceOfOtherCommitsOrSettings(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.restart(onBuilder, runs("true"))
	s.ends(s.land("a"), entity.Landed)
	s.restart(onBuilder, runs(": another command"))
	require.Empty(t, s.audit().Problems, "what counts is the settings at the time of the landing")

	records := s.store.Orchestrator()
	evidence, err := records.Build(s.ctx, entity.BuildID{Queue: "main", Number: 1})
	require.NoError(t, err)
	other := evidence
	other.ID.Number, other.Submitted = 9, []entity.Digest{"other"}
	require.NoError(t, records.SaveBuild(s.ctx, other))
	for complaint, spoil := range map[string]func(*entity.Build){
		"other build settings":       func(b *entity.Build) { b.Settings = "other" },
		"other commits":              func(b *entity.Build) { b.Submitted = other.Submitted },
		"took its pass from build 9": func(b *entity.Build) { b.SameAs = 9 },
	} {
		spoilt := evidence
		spoil(&spoilt)
		require.NoError(t, records.SaveBuild(s.ctx, spoilt))
		problems := s.audit().Problems
		require.Len(t, problems, 1, complaint)
		assert.Contains(t, problems[0].Text, complaint)
	}
}

func TestFingerprintsCoverWhatABuildDoesAndNothingElse(t *testing.T) {
	kite := func(token, pipeline, value string) buildrunner.BuildRunner {
		client, err := buildkite.NewClient(buildkite.ClientConfig{Token: token})
		require.NoError(t, err)
		return buildkite.New(buildkite.Config{Client: client, Organization: "acme", Pipeline: pipeline, Env: map[string]string{"A": value}})
	}
	globs := func(glob string) *paths.Analyzer {
		analyzer, err := paths.New(map[string]paths.Target{"lib": {Files: []string{glob}}})
		require.NoError(t, err)
		return analyzer
	}
	// Those in a row must have the same fingerprint, and no two rows may.
	rows := [][]any{
		{local.New(), local.New(local.Parallel(2), local.Dir("x"), local.Inherit([]string{"HOSTNAME=b"}))},
		{local.New(local.Command("make lint"))},
		{local.New(local.InContainer(local.Container{Image: "go:1"})), local.New(local.InContainer(local.Container{Image: "go:1", Engine: "podman"}))},
		{local.New(local.InContainer(local.Container{Image: "go:2"}))},
		{local.New(local.Sandbox(sandbox.Policy{Off: true}))},
		{local.New(local.Sandbox(sandbox.Policy{Read: []string{"/sdk"}}))},
		{local.New(local.Sandbox(sandbox.Policy{Write: []string{"/sdk"}}))},
		{local.New(local.Env([]string{"A=1", "B=2"})), local.New(local.Env([]string{"B=0", "B=2", "A=1"}))},
		{local.New(local.Env([]string{"A=1", "B=3"}))},
		{kite("old", "app", "1"), kite("rotated", "app", "1")},
		{kite("old", "lint", "1")},
		{kite("old", "app", "2")},
		{githubactions.New(githubactions.Config{Workflow: "a.yml"}), githubactions.New(githubactions.Config{Workflow: "a.yml", Poll: 1})},
		{githubactions.New(githubactions.Config{Workflow: "b.yml"})},
		{githubchecks.New(githubchecks.Config{Required: []string{"a", "b"}}), githubchecks.New(githubchecks.Config{Required: []string{"b", "a"}, Poll: 1})},
		{githubchecks.New(githubchecks.Config{Required: []string{"a"}})},
		{globs("lib/**"), globs("lib/**")},
		{globs("src/**")},
		{command.New(command.Config{Command: "a"}), command.New(command.Config{Command: "a", Timeout: 1, Inherit: []string{"A=1"}})},
		{command.New(command.Config{Command: "a", Env: []string{"A=1"}})},
		{fileoverlap.New()},
	}
	fingerprintOf := func(implementation any) entity.Digest {
		if runner, ok := implementation.(buildrunner.BuildRunner); ok {
			return buildrunner.CapabilitiesOf(runner).Fingerprint
		}
		return extension.FingerprintOf(implementation)
	}
	seen := []entity.Digest{""}
	for i, row := range rows {
		first := fingerprintOf(row[0])
		assert.NotContains(t, seen, first, "row %d", i)
		assert.Equal(t, first, fingerprintOf(row[len(row)-1]), "row %d", i)
		seen = append(seen, first)
	}
}
