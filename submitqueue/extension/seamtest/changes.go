package seamtest

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// Changes is how a test makes the changes that a provider knows.
type Changes struct {
	// Push makes a change, or gives the one with that label a new head.
	Push func(label string) (name string, head entity.SHA)
	// Absent is well formed, and names no change.
	Absent string
}

// ChangeProvider checks a [changeprovider.Provider].
func ChangeProvider(t *testing.T, p changeprovider.Provider, c Changes) {
	resolve := func(names ...string) []entity.Change { return must(p.Resolve(t.Context(), names)) }
	a, aHead := c.Push("a")
	b, bHead := c.Push("b")
	both := resolve(b, a)
	require.Len(t, both, 2)
	assert.Equal(t, []entity.SHA{bHead, aHead}, request(1, both...).Heads(), "changes keep their order")
	assert.NotEqual(t, both[0].Ref, both[1].Ref)

	old := both[1]
	_, newHead := c.Push("a")
	assert.Equal(t, []entity.Change{old}, resolve(old.URI), "a URI stays pinned")
	now := resolve(old.Name)[0]
	assert.Equal(t, newHead, now.Head, "a name follows the change")
	assert.NotEqual(t, old.URI, now.URI)
	assert.Equal(t, old.Ref, now.Ref)

	_, err := p.Resolve(t.Context(), []string{a, c.Absent})
	assert.ErrorIs(t, err, entity.ErrNotFound)
	_, err = p.Resolve(t.Context(), []string{"nonsense://"})
	assert.ErrorIs(t, err, entity.ErrInvalid)
}

// Validator checks a [validator.Validator]. propose makes a change that may land,
// and returns it with a function that makes it one that may not.
func Validator(t *testing.T, v validator.Validator, propose func(label string) (entity.Change, func())) {
	validate := func(glance bool, requests ...entity.Submission) []validator.Objection {
		return must(v.Validate(t.Context(), validator.Check{Requests: requests, Glance: glance}))
	}
	good, _ := propose("good")
	below, _ := propose("below")
	bad, spoil := propose("bad")
	requests := []entity.Submission{request(1, good), request(2, below, bad)}
	assert.Empty(t, validate(false))
	assert.Empty(t, validate(false, requests...))
	assert.Empty(t, validate(true, requests...))

	spoil()
	objections := validate(false, requests...)
	require.Len(t, objections, 1)
	assert.Equal(t, requests[1].ID, objections[0].Request)
	assert.Equal(t, bad, objections[0].Change)
	assert.NotEmpty(t, objections[0].Reason)
	assert.Subset(t, objections, append([]validator.Objection{}, validate(true, requests...)...), "a glance may miss a fault, and invents none")

	revert := entity.Change{URI: entity.RevertScheme + "a..b", Name: "revert b", Ref: "revert b", Head: nowhere, Recipe: "x"}
	assert.Empty(t, validate(false, request(3, revert)), "a kind of change that it does not know is passed over")
}

// diffs returns two requests that write the same file, named "first" and "second".
func diffs(remote Remote, source sourcecontrol.SourceControl) (both [2]sourcecontrol.Diff) {
	for i, name := range []string{"first", "second"} {
		c := remote.Write(name, files{"lib/lib.go": "package lib // " + name + "\n"})
		both[i] = sourcecontrol.Diff{Source: source, Base: remote.Head(trunk), Heads: []entity.SHA{c.Head}, Changes: []entity.Change{c}}
	}
	return both
}

// Analyzer checks a [conflict.Analyzer] with two changes, "first" and "second",
// that both write lib/lib.go. It cannot show that the analyzer misses no dependency.
func Analyzer(t *testing.T, a conflict.Analyzer, remote Remote, source sourcecontrol.SourceControl) {
	analyze := func(diff sourcecontrol.Diff) planner.Targets {
		if targets := planner.NewTargets(must(a.Analyze(t.Context(), diff))...); len(targets) > 0 {
			return targets
		}
		return planner.Targets{planner.Everything}
	}
	both := diffs(remote, source)
	first := analyze(both[0])
	assert.True(t, first.Overlaps(analyze(both[1])), "requests that write one file share a target")
	assert.Equal(t, first, analyze(both[0]), "the same request has the same targets")
	for _, target := range first {
		assert.Regexp(t, `\A[^\n]+\z`, string(target), "a target is one line")
	}
}

// Scorer checks a [scorer.Scorer] with the same changes as [Analyzer].
func Scorer(t *testing.T, s scorer.Scorer, remote Remote, source sourcecontrol.SourceControl) {
	for _, diff := range diffs(remote, source) {
		forecast := must(s.Score(t.Context(), scorer.Request{Diff: diff, Targets: planner.Targets{planner.Everything}}))
		for _, chance := range []float64{forecast.Good, forecast.Prior} {
			assert.True(t, chance >= 0 && chance <= 1, "%v is no chance", chance)
		}
		assert.GreaterOrEqual(t, forecast.Duration, time.Duration(0))
	}
}

// Forge checks a [forge.Forge] with no pull request. propose opens one of a branch
// against trunk, which one who may write approves, and then asks to land.
func Forge(t *testing.T, f forge.Forge, propose func(branch string) (number int64, head entity.SHA)) {
	ctx, began := t.Context(), time.Now().Add(-time.Minute)
	number, head := propose("a")
	other, _ := propose("b")
	list := func(filter forge.Filter) (numbers []int64) {
		for pull, err := range f.Pulls(ctx, filter) {
			numbers = append(numbers, must(pull, err).Number)
		}
		return slices.Sorted(slices.Values(numbers))
	}

	pull := must(f.Pull(ctx, number))
	assert.Equal(t, forge.Pull{Number: number, Head: head, Branch: "a", Base: trunk, Open: true, UpdatedAt: pull.UpdatedAt, Title: pull.Title}, pull)
	_, err := f.Pull(ctx, other+1000)
	assert.ErrorIs(t, err, entity.ErrNotFound)
	assert.Equal(t, []int64{other}, list(forge.Filter{Branch: "b"}))

	change := f.Change(number, head)
	for name, want := range map[string]forge.Pull{change.URI: {Number: number, Head: head}, change.Name: {Number: number}, "a-branch": {}} {
		var got forge.Pull
		got.Number, got.Head, err = f.Parse(name)
		assert.NoError(t, err)
		assert.Equal(t, want, got, name)
	}

	standing := must(f.Standings(ctx, must(f.Rules(ctx, trunk)), []forge.Pull{pull}))[number]
	assert.Equal(t, head, standing.Head)
	reviews := standing.Reviews
	require.Len(t, reviews, 1)
	assert.True(t, reviews[0].Writer && reviews[0].Approves, reviews[0])
	assert.Contains(t, []entity.SHA{head, ""}, reviews[0].Head)
	assert.Equal(t, forge.Write, must(f.Access(ctx, reviews[0].By)))

	orders := must(f.Orders(ctx, began))
	require.Len(t, orders, 2)
	assert.Equal(t, []int64{number, other}, []int64{orders[0].Pull, orders[1].Pull})
	assert.NotEqual(t, orders[0].ID, orders[1].ID)
	assert.Empty(t, must(f.Orders(ctx, time.Now().Add(time.Hour))))
	_, err = f.Notice(http.Header{}, []byte("{}"))
	assert.ErrorIs(t, err, forge.ErrUnsigned)

	status := forge.PullStatus{Request: entity.RequestID{Queue: "main", Number: 1}, Head: head, Status: entity.Landed, Commit: head}
	comment := must(f.Comment(ctx, number, 0, status))
	for _, known := range []int64{comment, 0} {
		assert.Equal(t, comment, must(f.Comment(ctx, number, known, status)), "a pull request has one comment")
		assert.NoError(t, f.SetStatus(ctx, number, comment, status))
		assert.NoError(t, f.Release(ctx, number))
		assert.NoError(t, f.Close(ctx, number))
	}
	assert.Equal(t, orders, must(f.Orders(ctx, began)), "the queue's own writes are not orders")
	assert.Equal(t, []int64{other}, list(forge.Filter{OpenOnly: true}))
	assert.Equal(t, []int64{number, other}, list(forge.Filter{}))
}
