package submitqueue_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/internal/models/forgetest/sites"
	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/submitqueue"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/pullrequest"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

const author, reviewer, owner = forgetest.Author, forgetest.Reviewer, forgetest.Owner

// ownRules leaves the queue no need of approvals of its own, so that only the repository's hold.
func ownRules(q submitqueue.QueueBuilder) submitqueue.QueueBuilder {
	return q.PullRequestRules(pullrequest.Usual(0)...)
}

type act = func(*pullQueue, forgetest.Pull)

var waysToAsk = map[string]act{
	"label":   func(_ *pullQueue, p forgetest.Pull) { p.Label(author) },
	"comment": func(_ *pullQueue, p forgetest.Pull) { p.Comment(author, "/land") },
	"number":  func(q *pullQueue, p forgetest.Pull) { q.land(p) },
	"branch":  func(q *pullQueue, p forgetest.Pull) { q.submit("main", p.State().Branch) },
}

// openForEveryWay opens an approved pull request for each way of asking, and returns them by that.
func (q *pullQueue) openForEveryWay(prefix string) map[string]forgetest.Pull {
	pulls := map[string]forgetest.Pull{}
	for way := range waysToAsk {
		pulls[way] = q.approved(forgetest.Proposal{Branch: prefix + way})
	}
	return pulls
}

func (q *pullQueue) ask(pulls map[string]forgetest.Pull) {
	for way, pull := range pulls {
		waysToAsk[way](q, pull)
	}
}

func (q *pullQueue) allReach(pulls map[string]forgetest.Pull, status entity.Status, words string) {
	q.t.Helper()
	for _, pull := range pulls {
		q.reaches(pull, status, words)
	}
}

// These rules are about how commits reach trunk, so the queue's own settings meet them or miss them.
func TestSignaturesLinearHistoryAndLocksHoldHoweverAPullRequestIsAskedFor(t *testing.T) {
	t.Parallel()
	by := func(strategy entity.Strategy) func(submitqueue.QueueBuilder) submitqueue.QueueBuilder {
		return func(b submitqueue.QueueBuilder) submitqueue.QueueBuilder {
			return b.Settings(func(s *queueconfig.Queue) { s.Strategy = strategy })
		}
	}
	for _, site := range []forgetest.Site{githubtest.Site, githubtest.ClassicSite} {
		t.Run(site.Name+"/unmet", func(t *testing.T) {
			t.Parallel()
			q := newPullQueue(t, site)
			unsigned, merged := q.openForEveryWay("unsigned-"), q.openForEveryWay("merged-")
			q.Protect(forgetest.Protection{Signatures: true})
			q.start(by(entity.Merge))
			q.ask(unsigned)
			q.allReach(unsigned, entity.Cancelled, "require signed commits")
			q.Protect(forgetest.Protection{LinearHistory: true})
			q.ask(merged)
			q.allReach(merged, entity.Cancelled, "do not allow the strategy merge")
			assert.Empty(t, q.runner.Builds())
		})
	}
	t.Run("met", func(t *testing.T) {
		t.Parallel()
		q := newPullQueue(t, githubtest.ClassicSite)
		q.committer.SigningKey = gittest.NewSigningKey(t, "ed25519").Private
		pulls, hub := q.openForEveryWay(""), q.Repo.(githubtest.Driver).Repo
		rules := forgetest.Protection{Approvals: 1, DismissStale: true, Signatures: true, LinearHistory: true, Locked: true}
		q.Protect(rules)
		hub.Edit(func(s *githubtest.Settings) { s.NoAdministration = true })
		q.start(by(entity.Squash))
		q.ask(pulls)
		q.allReach(pulls, entity.Waiting, "make the token's user an administrator")
		hub.Edit(func(s *githubtest.Settings) { s.NoAdministration = false })
		q.allReach(pulls, entity.Waiting, "to be unlocked")
		assert.Empty(t, q.runner.Builds())

		rules.Locked = false
		q.Protect(rules)
		q.allReach(pulls, entity.Landed, "")
		q.trunkHas("label", "comment", "number", "branch")
		assert.Equal(t, len(pulls), strings.Count(q.Git().Git("log", "--format=raw", gittest.Trunk), "\ngpgsig "))
		assert.Empty(t, q.Git().Git("rev-list", "--merges", gittest.Trunk))
	})
}

// Trunk has every rule that the site supports, the queue's own status among them. Each pull
// request misses one. It waits until that is met and then lands, or else it ends.
func TestEachRuleHoldsHoweverAPullRequestIsAskedFor(t *testing.T) {
	t.Parallel()
	approve := func(by forgetest.Person) act { return func(_ *pullQueue, p forgetest.Pull) { p.Approve(by) } }
	report := func(state forge.CheckState) act {
		return func(q *pullQueue, p forgetest.Pull) { q.SetCheck(p.State().Head, "test", state) }
	}
	ready, pass := approve(owner), report(forge.Passed)
	rules := []struct {
		branch  string
		feature forgetest.Feature
		given   []act
		words   string
		// meet is nil for a rule that can no longer be met.
		meet act
	}{
		{"approvals", forgetest.Approvals, []act{pass}, "waits for 1 more approval", ready},
		{"owners", forgetest.CodeOwners, []act{pass, approve(reviewer)}, "waits for", ready},
		{"last-push", forgetest.LastPush, []act{ready, func(_ *pullQueue, p forgetest.Pull) { p.Push(gittest.Files{"last-push": "2"}) }, pass}, "waits for", ready},
		{"threads", forgetest.Threads, []act{func(_ *pullQueue, p forgetest.Pull) { p.OpenThread() }, ready, pass},
			"waits for 1 review thread to be resolved", func(_ *pullQueue, p forgetest.Pull) { p.ResolveThreads() }},
		{"check", forgetest.Checks, []act{ready}, "waits for the check", pass},
		{"failed", forgetest.Checks, []act{ready, report(forge.Failed)}, "has failed the required check", nil},
		{"changes", forgetest.ChangeRequests, []act{ready, pass, func(_ *pullQueue, p forgetest.Pull) { p.RequestChanges(reviewer) }}, "has asked for changes", nil},
	}
	for way, ask := range waysToAsk {
		// The way of asking does not change how a forge tells its rules.
		onSites := sites.Sample
		switch way {
		case "label":
			onSites = sites.Each
		case "comment":
			onSites = func(t *testing.T, test func(*testing.T, forgetest.Site)) { test(t, githubtest.ClassicSite) }
		}
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			onSites(t, func(t *testing.T, site forgetest.Site) {
				q, pulls := newPullQueue(t, site), map[int]forgetest.Pull{}
				q.Protect(site.Supported(forgetest.Protection{Approvals: 1, CodeOwners: true, LastPush: true, Threads: true, Checks: []string{"test", forge.StatusName}}))
				for i, rule := range rules {
					if site.Has(rule.feature) {
						pulls[i] = q.Open(forgetest.Proposal{Branch: rule.branch})
						for _, act := range rule.given {
							act(q, pulls[i])
						}
					}
				}
				q.start(ownRules)
				for _, pull := range pulls {
					ask(q, pull)
				}
				var met []string
				for i, pull := range pulls {
					if rules[i].meet == nil {
						q.reaches(pull, entity.Cancelled, rules[i].words)
					} else {
						q.reaches(pull, entity.Waiting, rules[i].words)
						met = append(met, rules[i].branch)
					}
				}
				assert.Empty(t, q.runner.Builds())
				for i, pull := range pulls {
					if rules[i].meet != nil {
						rules[i].meet(q, pull)
					}
				}
				for i, pull := range pulls {
					if rules[i].meet != nil {
						q.reaches(pull, entity.Landed, "")
					}
				}
				q.trunkHas(met...)
			})
		})
	}
}

func TestRulesThatChangeOrCannotBeReadLandNothing(t *testing.T) {
	t.Parallel()
	sites.Each(t, func(t *testing.T, site forgetest.Site) {
		q := newPullQueue(t, site)
		pull, other := q.approved(forgetest.Proposal{Branch: "pull"}), q.approved(forgetest.Proposal{Branch: "other"})
		q.Push("branch", gittest.Commit{Files: gittest.Files{"branch": "1"}})
		q.start()
		pause := func() {
			until(t, "the queue is paused", func() bool {
				answer, err := q.Gateway().Pause(q.ctx, &pb.PauseRequest{})
				require.NoError(t, err)
				return !answer.Pending
			})
		}
		resume := func() {
			_, err := q.Gateway().Resume(q.ctx, &pb.ResumeRequest{})
			require.NoError(t, err)
		}

		t.Log("Rules that cannot be read keep a request out, and it enters when they can.")
		pause()
		mend := q.Tap().Fail(forgetest.Fault{Topic: forgetest.ReadRules, Status: http.StatusUnprocessableEntity})
		id := q.land(pull)
		q.reaches(pull, entity.Waiting, "rules cannot be checked")
		q.says(pull, "rules cannot be checked")
		mend()
		q.reaches(pull, entity.Queued, "it has passed")

		t.Log("Rules that come during the build send a pull request back to wait, and end a bare branch.")
		branch := q.submit("main", "branch")
		until(t, "the branch has passed", func() bool {
			r, err := q.Gateway().Get(q.ctx, &pb.GetRequest{Id: branch})
			return err == nil && strings.Contains(r.Reason, "it has passed")
		})
		q.Protect(forgetest.Protection{Approvals: 2})
		resume()
		q.reaches(pull, entity.Waiting, "waits for 1 more approval")
		assert.Contains(t, q.ends(branch, entity.Cancelled).Reason, "has none into it")
		_, err := q.Gateway().Land(q.ctx, &pb.LandRequest{Changes: []string{"branch"}})
		assert.ErrorContains(t, err, "has none into it")
		q.says(pull, "**Waiting.**")
		explained, err := q.Gateway().Explain(q.ctx, &pb.ExplainRequest{Id: id})
		require.NoError(t, err)
		assert.Contains(t, strings.Join(explained.Lines, "\n"), "waits for 1 more approval")

		t.Log("The one that waits holds up nobody, and rules that cannot be read before a push hold that.")
		other.Approve(owner)
		pause()
		q.land(other)
		q.says(other, "at position 1")
		q.reaches(other, entity.Queued, "it has passed")
		mend = q.Tap().Fail(forgetest.Fault{Topic: forgetest.ReadRules, Status: http.StatusUnprocessableEntity})
		resume()
		until(t, "the push is held", func() bool {
			list, err := q.Gateway().List(q.ctx, &pb.ListRequest{})
			return err == nil && slices.ContainsFunc(list.Requests, func(r *pb.Request) bool {
				return r.Id != id && strings.Contains(r.Reason, "rules cannot be checked")
			})
		})
		q.trunkHas()
		mend()
		landed := q.reaches(other, entity.Landed, "")

		t.Log("The queue's own revert needs no review, and the audit says so.")
		revert, err := q.Gateway().Revert(q.ctx, &pb.RevertRequest{Commit: landed.Commit})
		require.NoError(t, err)
		q.ends(revert.Id, entity.Landed)
		assert.Equal(t, []string{revert.Id + " is a revert that the queue made, and landed without review"}, q.exemptions())

		pull.Approve(owner)
		q.ends(id, entity.Landed)
		q.trunkHas("pull")
	})
}

func TestARequestThatGoesBackToWaitTakesThoseAboveItAlong(t *testing.T) {
	t.Parallel()
	sites.Sample(t, func(t *testing.T, site forgetest.Site) {
		q := newPullQueue(t, site)
		low, high := q.approved(forgetest.Proposal{Branch: "low"}), q.approved(forgetest.Proposal{Branch: "high", Base: "low"})
		q.Push("bare", gittest.Commit{Base: "low", Files: gittest.Files{"bare": "1"}})
		// A batch of one has the last check look at the lower request alone.
		q.start(func(b submitqueue.QueueBuilder) submitqueue.QueueBuilder {
			return b.Settings(func(s *queueconfig.Queue) { s.MaxBatch = 1 })
		})
		finish := make(chan struct{})
		q.runner.Decide(func(ctx context.Context, _ buildrunner.Spec) bool {
			select {
			case <-finish:
			case <-ctx.Done():
			}
			return true
		})
		q.land(low)
		q.reaches(low, entity.Building, "")
		q.land(high)
		q.reaches(high, entity.Queued, "")
		low.Dismiss()
		close(finish)
		for _, pull := range []forgetest.Pull{low, high} {
			q.reaches(pull, entity.Waiting, q.Forge().Change(low.Number(), "").Name+" waits for 1 more approval")
		}
		bare := q.submit("main", "bare")
		q.waitsFor(bare, "it is stacked on main/1")
		q.trunkHas()
		low.Approve(reviewer)
		q.reaches(low, entity.Landed, "")
		q.reaches(high, entity.Landed, "")
		q.ends(bare, entity.Landed)
		q.trunkHas("low", "high", "bare")
	})
}

func TestAForkIsBuiltOnlyOnceItsHeadIsApprovedAndItsCIEditsAreNamed(t *testing.T) {
	t.Parallel()
	sites.Each(t, func(t *testing.T, site forgetest.Site) {
		const definition = ".buildkite/pipeline.yml"
		q := newPullQueue(t, site)
		fork := q.approved(forgetest.Proposal{Branch: "fork", Fork: true})
		fork.Push(gittest.Files{definition: "steps: []"})
		q.start(ownRules)
		var named atomic.Bool
		q.runner.Decide(func(context.Context, buildrunner.Spec) bool {
			named.Store(strings.Contains(strings.Join(fork.State().Replies, ""), definition))
			return true
		})
		mend := q.Tap().Fail(forgetest.Fault{Topic: forgetest.AddComment, Status: http.StatusUnprocessableEntity})
		q.land(fork)
		q.reaches(fork, entity.Waiting, "1 more approval of its head commit")
		fork.Approve(reviewer)
		q.reaches(fork, entity.Waiting, "waits for the queue's comment")
		assert.Empty(t, q.runner.Builds())
		mend()
		q.reaches(fork, entity.Landed, "")
		assert.True(t, named.Load())
	})
}

func TestChecksStandInForABuildOfTheSameTree(t *testing.T) {
	t.Parallel()
	sites.Sample(t, func(t *testing.T, site forgetest.Site) {
		q := newPullQueue(t, site)
		q.Protect(forgetest.Protection{Checks: []string{"test"}})
		green := func(p forgetest.Proposal) forgetest.Pull {
			pull := q.approved(p)
			q.SetCheck(pull.State().Head, "test", forge.Passed)
			return pull
		}
		current, behind := green(forgetest.Proposal{Branch: "current"}), green(forgetest.Proposal{Branch: "behind"})
		q.start(func(b submitqueue.QueueBuilder) submitqueue.QueueBuilder {
			return b.Settings(func(s *queueconfig.Queue) { s.ReuseChecks, s.Strategy = true, entity.Squash })
		})
		id := q.ends(q.land(current), entity.Landed).Id
		assert.Empty(t, q.runner.Builds())
		q.ends(q.land(behind), entity.Landed)
		assert.Len(t, q.runner.Builds(), 1)
		q.ends(q.land(green(forgetest.Proposal{Branch: "ci", Files: gittest.Files{"Jenkinsfile": ""}})), entity.Landed)
		assert.Len(t, q.runner.Builds(), 2, "a pull request may have rewritten the check that it passed")

		notes := q.exemptions()
		require.Len(t, notes, 1)
		assert.Contains(t, notes[0], id+` landed with no build of the queue's, on the checks "`+site.CheckName("test")+`"`)
	})
}
