package seamtest

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
)

// SourceControl checks a [sourcecontrol.SourceControl] that reads a new remote.
func SourceControl(t *testing.T, s sourcecontrol.SourceControl, remote Remote) {
	ctx, first := t.Context(), remote.Head(trunk)
	read := func(commit entity.SHA, path string) string {
		dir := t.TempDir()
		require.NoError(t, s.Checkout(ctx, commit, dir))
		return string(must(os.ReadFile(filepath.Join(dir, path))))
	}
	remote.Write("side", files{"dir/a": "1\n2\n"})
	side := []entity.SHA{remote.Write("side", files{"b": "b\n"}).Head}
	second := remote.Write(trunk, files{"t": "old\n"}).Head
	third := remote.Write(trunk, files{"t": "new\n"}).Head

	assert.Equal(t, third, must(s.Trunk(ctx)))
	for commit, want := range map[entity.SHA]bool{third: true, first: true, side[0]: false, nowhere: false} {
		assert.Equal(t, want, must(s.Contains(ctx, third, commit)), commit)
	}
	history := must(s.History(ctx, third, first))
	require.Len(t, history, 2)
	assert.Equal(t, []entity.SHA{third, second, second, first}, []entity.SHA{history[0].ID, history[0].Parent, history[1].ID, history[1].Parent})
	assert.NotEqual(t, history[0].Tree, history[1].Tree)
	assert.Equal(t, history, must(s.Line(ctx, third, 2)))
	assert.Len(t, must(s.Line(ctx, third, 100)), 3)

	assert.ElementsMatch(t, []string{"b", "dir/a"}, must(s.Files(ctx, third, side)), "trunk's own work is left out")
	assert.ElementsMatch(t, []sourcecontrol.Edit{{Path: "b", Lines: 1}, {Path: "dir/a", Lines: 2}}, must(s.Edits(ctx, third, side)))
	_, err := s.Files(ctx, third, []entity.SHA{nowhere})
	assert.Error(t, err, "no list is better than a short one")
	preview := must(s.Preview(ctx, third, side))
	assert.Equal(t, "1\n2\nnew\n", read(preview, "dir/a")+read(preview, "t"))

	revert := must(s.Revert(ctx, history[:1]))
	assert.True(t, revert.IsRevert())
	require.NoError(t, s.Remake(ctx, []entity.Change{revert}))
	assert.Equal(t, "old\n", read(revert.Head, "t"))
	assert.Equal(t, third, remote.Head(trunk), "reading moves nothing")
}

// Promoter checks a [sourcecontrol.Promoter] that writes to a new remote.
func Promoter(t *testing.T, p sourcecontrol.Promoter, remote Remote) {
	first, second := remote.Head(trunk), remote.Write(trunk, files{"t": "t"}).Head
	for _, commit := range []entity.SHA{first, second, second} {
		assert.Equal(t, commit, must(p.Promote(t.Context(), "green", commit)))
		assert.Equal(t, commit, remote.Head("green"))
	}
	for _, commit := range []entity.SHA{first, remote.Write("side", files{"s": "s"}).Head} {
		_, err := p.Promote(t.Context(), "green", commit)
		assert.Error(t, err, "it moves only forward, and only along trunk")
		assert.Equal(t, second, remote.Head("green"))
	}
}

// Merger checks a [merger.Merger]. open returns one that writes to a new remote.
func Merger(t *testing.T, open func(*testing.T) (merger.Merger, Remote)) {
	for name, test := range map[string]func(*testing.T, merger.Merger, Remote){
		"a recipe lands whole and once":  landsOnce,
		"an obstacle names its request":  namesObstacles,
		"a stale push changes nothing":   refusesStalePushes,
		"candidate branches come and go": keepsCandidates,
	} {
		t.Run(name, func(t *testing.T) {
			m, remote := open(t)
			test(t, m, remote)
		})
	}
}

type ledger []entity.Copy

func (l ledger) CopiesOf(_ context.Context, sources []entity.SHA) ([]entity.Copy, error) {
	return slices.DeleteFunc(slices.Clone(l), func(c entity.Copy) bool { return !slices.Contains(sources, c.Source) }), nil
}

func (l ledger) CopiesIn(_ context.Context, landed []entity.SHA) ([]entity.Copy, error) {
	return slices.DeleteFunc(slices.Clone(l), func(c entity.Copy) bool { return !slices.Contains(landed, c.Landed) }), nil
}

func landsOnce(t *testing.T, m merger.Merger, remote Remote) {
	a, b := remote.Write("a", files{"a": "a"}), remote.Write("b", files{"b": "b"})
	observed := must(m.Observe(t.Context()))
	recipe := merger.Recipe{Base: observed.Trunk, Requests: []entity.Submission{request(1, a), request(2, b)}, Ledger: ledger{}}
	applied := must(m.Combine(t.Context(), recipe))
	require.Len(t, applied, 2)
	assert.Equal(t, applied, must(m.Combine(t.Context(), recipe)), "the same recipe gives the same commits")
	assert.Equal(t, observed.Trunk, remote.Head(trunk), "Combine pushes nothing")
	tip := applied[1].Tip
	// A merger may leave out a copy's Ref and Added.
	bare := entity.Copy{Source: b.Head, Landed: tip, Request: 2}
	full := entity.Copy{Source: b.Head, Landed: tip, Request: 2, Ref: b.Ref, Added: true}
	assert.Contains(t, [][]entity.Copy{{bare}, {full}}, applied[1].Copies)
	assert.NotEqual(t, applied[0].Tree, applied[1].Tree)

	require.NoError(t, m.Land(t.Context(), observed, tip))
	assert.Equal(t, tip, remote.Head(trunk))
	assert.NotEqual(t, observed.Ticket, must(m.Observe(t.Context())).Ticket)
	assert.True(t, must(m.Contains(t.Context(), tip, applied[0].Tip)))

	again := must(m.Combine(t.Context(), merger.Recipe{Base: tip, Requests: []entity.Submission{request(3, b)}, Ledger: ledger(applied[1].Copies)}))[0]
	assert.Empty(t, again.Copies, "what is on trunk as a copy is not applied again")
	assert.Equal(t, []entity.SHA{tip, tip}, []entity.SHA{again.Tip, again.Last})
}

func namesObstacles(t *testing.T, m merger.Merger, remote Remote) {
	ours, theirs := remote.Write("ours", files{"f": "ours\n"}), remote.Write("theirs", files{"f": "theirs\n"})
	gone := theirs
	gone.Head = nowhere
	for status, change := range map[entity.Status]entity.Change{entity.Rejected: theirs, entity.Cancelled: gone} {
		_, err := m.Combine(t.Context(), merger.Recipe{
			Base: remote.Head(trunk), Requests: []entity.Submission{request(1, ours), request(2, change)}, Ledger: ledger{},
		})
		var obstacle *merger.Obstacle
		require.ErrorAs(t, err, &obstacle)
		assert.Equal(t, entity.Fault{Request: 2, Status: status, Reason: obstacle.Reason}, obstacle.Fault)
		assert.NotEmpty(t, obstacle.Reason)
	}
}

func refusesStalePushes(t *testing.T, m merger.Merger, remote Remote) {
	a := request(1, remote.Write("a", files{"a": "a"}))
	observed := must(m.Observe(t.Context()))
	tip := must(m.Combine(t.Context(), merger.Recipe{Base: observed.Trunk, Requests: []entity.Submission{a}, Ledger: ledger{}}))[0].Tip
	require.NoError(t, m.Fence(t.Context()))
	assert.ErrorIs(t, m.Land(t.Context(), observed, tip), merger.ErrStale, "after a fence")

	observed = must(m.Observe(t.Context()))
	outside := remote.Write(trunk, files{"t": "t"}).Head
	assert.ErrorIs(t, m.Land(t.Context(), observed, tip), merger.ErrStale, "after a push from outside")
	assert.Error(t, m.Land(t.Context(), must(m.Observe(t.Context())), tip), "trunk is never rewritten")
	assert.Equal(t, merger.Remote{Trunk: outside, Ticket: observed.Ticket}, must(m.Observe(t.Context())))
}

func keepsCandidates(t *testing.T, m merger.Merger, remote Remote) {
	base, tip := remote.Head(trunk), remote.Write("a", files{"a": "a"}).Head
	build := entity.BuildID{Queue: "main", Number: 1}
	candidate := must(m.Candidate(t.Context(), build, base, tip))
	assert.Equal(t, candidate, must(m.Candidate(t.Context(), build, base, tip)))
	require.NoError(t, m.Publish(t.Context(), build.Branch(), candidate))
	assert.Equal(t, candidate, remote.Head(build.Branch()))
	assert.Equal(t, []string{build.Branch()}, must(m.Branches(t.Context(), entity.CandidatePrefix("main"))))

	for range 2 {
		require.NoError(t, m.Remove(t.Context(), []string{build.Branch()}))
		assert.Empty(t, remote.Head(build.Branch()))
	}
	assert.Error(t, m.Publish(t.Context(), trunk, tip), "only candidate branches are written")
	assert.Error(t, m.Remove(t.Context(), []string{"a"}))
	assert.Equal(t, []entity.SHA{base, tip}, []entity.SHA{remote.Head(trunk), remote.Head("a")})
}
