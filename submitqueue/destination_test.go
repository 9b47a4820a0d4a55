package submitqueue_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/fake"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func landsOn(name, url, branch string) queueSetup {
	return queueSetup{name: name, url: url, branch: branch, runner: fake.NewBuildRunner()}
}

func TestARequestLandsOnlyOnTheBranchThatItWasSubmittedFor(t *testing.T) {
	t.Parallel()
	for name, on := range hosts {
		for _, point := range []string{"orchestrator-start", "orchestrator-revalidate", "runway-merge"} {
			t.Run(name+" at "+point, func(t *testing.T) {
				t.Parallel()
				s := newSite(t)
				s.ForcePush("release", gittest.Trunk)
				s.restart(on, landsOn("", "", "main"))
				id, open := s.landUpTo(point, "a")
				s.restart(on, landsOn("", "", "release"))
				open()
				s.ends(id, entity.Cancelled, `"main"`, `"release"`)
				_, err := s.gateway.Retry(s.ctx, &pb.RetryRequest{Id: id})
				require.ErrorContains(t, err, `submitted for branch "main"`)
				assert.NotContains(t, s.Paths("release"), "a")

				s.ends(s.landAgain("a"), entity.Landed)
				assert.Contains(t, s.Paths("release"), "a")
				assert.NotContains(t, s.Paths("main"), "a")
			})
		}
	}
}

func TestEachBranchIsAuditedByItsOwnHistory(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.ForcePush("release", gittest.Trunk)
	audited := func(landings int) {
		t.Helper()
		report := s.audit()
		assert.Empty(t, report.Problems)
		assert.EqualValues(t, landings, report.Verified)
	}
	s.restart(onBuilder, landsOn("", "", "main"))
	s.ends(s.land("a"), entity.Landed)
	s.restart(onBuilder, landsOn("", "", "release"))
	audited(0)

	// That its head has landed on main is no reason to land a withdrawn change on release.
	_, open := s.landUpTo("orchestrator-validate", "withdrawn")
	stale := s.landAgain("a")
	s.Delete("withdrawn")
	s.Write("a", gittest.Files{"a": "a later draft"})
	open()
	s.ends(stale, entity.Cancelled, "new head")

	s.Commit("b", gittest.Commit{Base: "release", Files: gittest.Files{"b": "x"}})
	s.ends(s.landAgain("b"), entity.Landed)
	audited(1)
	s.restart(onBuilder, landsOn("", "", "main"))
	s.ends(s.land("c"), entity.Landed)
	audited(2)
}

func TestAnEditedRepositoryKeepsItsHistoryOnlyIfItIsTheSameOne(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.restart(onBuilder, landsOn("", "", ""))
	s.ends(s.land("a"), entity.Landed)

	id, link := s.passUnderPause("respelt"), filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(s.Dir, link))
	s.restart(onBuilder, landsOn("", "file://"+link+"/", "main"))
	s.resume()
	s.ends(id, entity.Landed)
	assert.Len(t, s.builds(), 2, "another spelling voids nothing")

	id, oldDir := s.passUnderPause("moved"), s.Dir
	s.stop()
	s.Dir = filepath.Join(t.TempDir(), "moved.git")
	require.NoError(t, os.Rename(oldDir, s.Dir))
	s.restart(onBuilder, landsOn("", "", ""))
	s.ends(id, entity.Cancelled, "remote.git", "moved.git")
	s.resume()
	s.ends(s.landAgain("moved"), entity.Landed)
	assert.EqualValues(t, 3, s.audit().Verified)

	s.Remote = gittest.NewRemote(t)
	s.Write(gittest.Trunk, gittest.Files{"other": "x"})
	s.restart(onBuilder, landsOn("", "", ""))
	s.ends(s.land("b"), entity.Landed)
	report := s.audit()
	assert.Empty(t, report.Problems)
	assert.EqualValues(t, 1, report.Verified)
}

func TestARenamedQueueStrandsNothing(t *testing.T) {
	t.Parallel()
	for name, on := range hosts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.restart(on, landsOn("main", "", ""))
			passed := s.passUnderPause("a")
			unseen, open := s.landUpTo("orchestrator-start", "b")
			s.restart(on, landsOn("trunk", "", ""))
			open()
			s.ends(unseen, entity.Cancelled, "renamed or removed")
			s.ends(passed, entity.Cancelled, "renamed or removed")
			s.ends(s.landAgain("a"), entity.Landed)
		})
	}
}

func TestRunwayLandsNothingWhereOnlyItsOwnConfigPoints(t *testing.T) {
	t.Parallel()
	s, q := newSite(t), landsOn("", "", "main")
	s.ForcePush("release", gittest.Trunk)
	fork := filepath.Join(t.TempDir(), "fork.git")
	s.restart(onEngine, q)
	handed, open := s.landUpTo("runway-merge", "a")
	s.Write("b", gittest.Files{"b": "x"})
	s.Git("clone", "--quiet", "--mirror", s.Dir, fork)

	q.runway = &queueSetup{url: fork, branch: "main"}
	s.restart(onEngine, q)
	open()
	s.ends(handed, entity.Cancelled, "remote.git", "fork.git")
	q.runway = &queueSetup{branch: "release"}
	s.restart(onEngine, q)
	s.ends(s.landAgain("b"), entity.Cancelled, `"main"`, `"release"`)
	assert.Equal(t, s.Head("main"), s.Head("release"))
	assert.EqualValues(t, s.Head("main"), s.Git("--git-dir", fork, "rev-parse", "main"))
}

func TestAQueueWithNoBranchFollowsTheDefault(t *testing.T) {
	t.Parallel()
	for name, on := range hosts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.restart(on, landsOn("", "", ""))
			s.ends(s.land("a"), entity.Landed)
			s.Write("b", gittest.Files{"b": "x"})
			s.Git("branch", "--move", "main", "trunk")
			s.ends(s.landAgain("b"), entity.Landed)
			assert.Empty(t, s.Git("branch", "--list", "main"))
			assert.EqualValues(t, 2, s.audit().Verified, "a renamed branch keeps its history")

			s.ForcePush("main", "trunk")
			id, open := s.landUpTo("runway-merge", "c")
			s.Git("symbolic-ref", "HEAD", "refs/heads/main")
			open()
			s.ends(id, entity.Cancelled, `"trunk"`, `"main"`)
			s.ends(s.landAgain("c"), entity.Landed)
			assert.Contains(t, s.Paths("main"), "c")
			assert.NotContains(t, s.Paths("trunk"), "c")
		})
	}
}

func TestAQueueThatOnlyFollowsTheDefaultYieldsItToOneThatNamesIt(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.ForcePush("release", gittest.Trunk)
	s.queue = "follower"
	s.restart(onBuilder, landsOn("follower", "", ""))
	pending := s.passUnderPause("a")
	s.restart(onBuilder, landsOn("follower", "", ""), landsOn("named", "", "main"))
	s.resume()
	s.ends(pending, entity.Cancelled, `"follower"`, `"named"`)

	s.Git("symbolic-ref", "HEAD", "refs/heads/release")
	s.ends(s.landAgain("a"), entity.Landed)
	s.Git("symbolic-ref", "HEAD", "refs/heads/main")
	s.Write("b", gittest.Files{"b": "x"})
	_, err := s.gateway.Land(s.ctx, &pb.LandRequest{Queue: "follower", Changes: []string{"b"}})
	require.ErrorContains(t, err, `queues "follower" and "named" would both land on branch "main"`)
	s.queue = "named"
	s.ends(s.landAgain("b"), entity.Landed)
}
