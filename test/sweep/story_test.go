package sweep

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/test/internal/promises"
)

const (
	queue      = "main"
	client     = "client"
	brokenFile = "BROKEN"
)

// A story is what the client does, and what must come of it.
type story struct {
	name  string
	steps []step
	// landing is set if the story is about a forge's pull requests.
	landing entity.LandingMethod
	// setUp makes a run's remote, and check looks at how the run has ended.
	setUp, check func(*run)
	// usual has each database that it is told on, with the points to run when none are asked for.
	usual map[database.Dialect]string
}

// branchStory is about plain branches. Its usual points have each fault once, where the most is
// at stake: in the second push, which is the first to land.
func branchStory(t *testing.T) story {
	template := newRepository(t)
	return story{
		name: "branches", steps: branchSteps, check: (*run).checkEnding,
		setUp: func(r *run) {
			r.repository, r.remote = template, filepath.Join(r.dir, "remote.git")
			require.NoError(r.t, os.CopyFS(r.remote, os.DirFS(template.dir)))
		},
		usual: map[database.Dialect]string{
			database.SQLite: `^merge.2/(Land.1/crash-after|Claim.1/twice)$`,
			database.MySQL:  `^mergesignal.2/InTx.1/(crash-before|lose-reply)$`,
		},
	}
}

// A repository is the remote as the story finds it. Each run works on a copy.
type repository struct {
	dir   string
	heads map[string]entity.SHA
}

func newRepository(t *testing.T) repository {
	remote := gittest.NewRemote(t)
	r := repository{dir: remote.Dir, heads: map[string]entity.SHA{gittest.Trunk: remote.Head(gittest.Trunk)}}
	branch := func(name, base, file string) {
		r.heads[name] = remote.Commit(name, gittest.Commit{Base: base, Files: gittest.Files{file: name}}).Head
	}
	branch("good", "", "good")
	branch("bad", "", brokenFile)
	branch("withdrawn", "", "withdrawn")
	branch("lower", "good", "lower")
	branch("upper", "lower", "upper")
	branch("outside", "", "contested")
	branch("conflict", "", "contested")
	return r
}

// A request is named after its last branch, and must end the same in every run.
type request struct {
	branches []string
	// stackedOn is a branch whose commit it brings along, and rival one that it conflicts with.
	stackedOn, rival string
	bad              bool
	want             entity.Status
	reason           string
}

var requests = map[string]request{
	"good":      {branches: []string{"good"}, want: entity.Landed},
	"withdrawn": {branches: []string{"withdrawn"}, want: entity.Cancelled, reason: "cancelled by"},
	"bad":       {branches: []string{"bad"}, bad: true, want: entity.Rejected, reason: brokenFile},
	"upper":     {branches: []string{"lower", "upper"}, stackedOn: "good", want: entity.Landed},
	"conflict":  {branches: []string{"conflict"}, rival: "outside", want: entity.Rejected, reason: "conflicts with"},
}

// A place is a call of a stage, in any of its deliveries.
type place struct{ actor, call string }

// A step is one thing that the client does. It does it again until it succeeds.
type step struct {
	do func(context.Context, *run) error
	// after is a place that must have been reached first.
	after place
	// before is a place that no stage passes until the step is done.
	before place
}

var branchSteps = []step{
	{do: land("good")},
	{do: land("withdrawn")},
	{do: land("bad")},
	{do: land("upper")},
	{do: cancel("withdrawn"), after: place{"build", "Run"}},
	// A cancel is only sure to win while no push has been handed over.
	{do: nothing, after: place{"cancel", "Settle"}, before: place{"revalidate", "Claim"}},
	// Trunk moves at the worst moment, when runway has looked and is about to push.
	{do: pushOutside, after: place{"merge", "Land"}, before: place{"merge", "Land"}},
	{do: land("conflict")},
}

func (r *run) stepIsDue() bool {
	return len(r.steps) > 0 && (r.steps[0].after == place{} || r.reached[r.steps[0].after])
}

func (r *run) storyHolds(at place) bool {
	return slices.ContainsFunc(r.steps, func(s step) bool { return s.before == at })
}

func (r *run) takeStep(ctx context.Context) {
	if err := r.steps[0].do(ctx, r); err != nil {
		r.logger.Warnw("the client's call failed", "error", err)
		return
	}
	r.steps = r.steps[1:]
}

func land(name string) func(context.Context, *run) error {
	return func(ctx context.Context, r *run) error {
		asked := requests[name]
		accepted, err := r.process.gateway.Land(ctx, &pb.LandRequest{Changes: asked.branches, IdempotencyKey: name})
		if err != nil {
			return err
		}
		r.ids[name] = accepted.Id
		r.promises.Accepted(accepted.Id, promises.Submission{
			Commits: r.commits(append([]string{asked.stackedOn}, asked.branches...)...), Rivals: r.commits(asked.rival), Bad: asked.bad,
		})
		return nil
	}
}

func cancel(name string) func(context.Context, *run) error {
	return func(ctx context.Context, r *run) error {
		answer, err := r.process.gateway.Cancel(ctx, &pb.CancelRequest{Id: r.ids[name]})
		r.promises.Cancelled(r.ids[name], answer.GetVerdict())
		return err
	}
}

func pushOutside(_ context.Context, r *run) error {
	_, err := r.git("update-ref", gitrepo.Heads+gittest.Trunk, "outside", "outside^")
	return err
}

func nothing(context.Context, *run) error { return nil }

func (r repository) commits(branches ...string) (heads []entity.SHA) {
	for _, name := range branches {
		if head, known := r.heads[name]; known {
			heads = append(heads, head)
		}
	}
	return heads
}

// checkEnding holds a run to the promises, and to what this story must come to.
func (r *run) checkEnding() {
	t, inspector := r.t, r.process.inspector
	require.Empty(t, r.steps, "the queue came to rest before step %d of the story", len(branchSteps)-len(r.steps)+1)
	require.NoError(t, r.server.whileOpen(func() error {
		violations, err := r.promises.Check(t.Context(), promises.InProcess(inspector))
		assert.Empty(t, violations)
		return err
	}))

	all, err := inspector.List(t.Context(), &pb.ListRequest{All: true})
	require.NoError(t, err)
	assert.Len(t, all.Requests, len(requests), "a repeated call makes no second request")
	for name, asked := range requests {
		got, err := inspector.Get(t.Context(), &pb.GetRequest{Id: r.ids[name]})
		require.NoError(t, err)
		assert.EqualValues(t, asked.want, got.Status, "%s: %s", name, got.Reason)
		assert.Contains(t, got.Reason, asked.reason, name)
	}
}
