package git_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger/git"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

type files = gittest.Files

// A queue plays runway's part against a real remote.
type queue struct {
	*gittest.Remote
	t      *testing.T
	merger *git.Merger
}

func newQueue(t *testing.T) *queue {
	t.Parallel()
	remote := gittest.NewRemote(t)
	return &queue{Remote: remote, t: t, merger: git.New(remote.Open())}
}

func (q *queue) observe() merger.Remote {
	q.t.Helper()
	observed, err := q.merger.Observe(q.t.Context())
	require.NoError(q.t, err)
	return observed
}

// ready returns an observation and a commit that can be landed on it.
func (q *queue) ready() (merger.Remote, entity.SHA) {
	observed := q.observe()
	request := entity.Submission{Changes: []entity.Change{q.Write("a", files{"a": "a"})}, Strategy: entity.Squash, AcceptedAt: time.Now()}
	applied, err := q.merger.Combine(q.t.Context(), merger.Recipe{Base: observed.Trunk, Requests: []entity.Submission{request}})
	require.NoError(q.t, err)
	return observed, applied[0].Tip
}

// overHTTP puts intercept between the queue and its remote, for pushes.
func (q *queue) overHTTP(intercept func(http.ResponseWriter, *http.Request, http.Handler)) {
	q.merger = git.New(gittest.Open(q.t, gitrepo.Config{Branch: "main", URL: q.Serve(func(w http.ResponseWriter, req *http.Request, git http.Handler) {
		if gittest.IsPush(req) {
			intercept(w, req, git)
		} else {
			git.ServeHTTP(w, req)
		}
	})}))
}

func TestLandMovesTrunkAndTicket(t *testing.T) {
	q := newQueue(t)
	before, tip := q.ready()
	assert.Empty(t, before.Ticket)
	require.NoError(t, q.merger.Land(t.Context(), before, tip))
	after := q.observe()
	assert.Equal(t, merger.Remote{Trunk: tip, Ticket: entity.SHA(q.Git("rev-parse", "refs/sq/ticket/main"))}, after)
	require.ErrorIs(t, q.merger.Land(t.Context(), before, tip), merger.ErrStale)

	require.NoError(t, q.merger.Land(t.Context(), after, tip))
	assert.NotEqual(t, after.Ticket, q.observe().Ticket)

	err := q.merger.Land(t.Context(), q.observe(), before.Trunk)
	assert.True(t, errs.IsPermanent(err), err)
	assert.Equal(t, tip, q.Head("main"), "trunk is never rewritten")
}

func TestAnOutsidePushOrAFenceMakesALandingStale(t *testing.T) {
	t.Parallel()
	for name, overtake := range map[string]func(q *queue){
		"a push to trunk": func(q *queue) { q.Write("main", files{"t": "t"}) },
		"a fence":         func(q *queue) { require.NoError(q.t, git.New(q.Open()).Fence(q.t.Context())) },
	} {
		t.Run(name+" before the push", func(t *testing.T) {
			q := newQueue(t)
			observed, tip := q.ready()
			overtake(q)
			want := q.observe()
			require.ErrorIs(t, q.merger.Land(t.Context(), observed, tip), merger.ErrStale)
			assert.Equal(t, want, q.observe())
		})
		t.Run(name+" during the push", func(t *testing.T) {
			q := newQueue(t)
			arrived, proceed, landed := make(chan struct{}), make(chan struct{}), make(chan error)
			q.overHTTP(func(w http.ResponseWriter, req *http.Request, git http.Handler) {
				close(arrived)
				<-proceed
				git.ServeHTTP(w, req)
			})
			observed, tip := q.ready()
			go func() { landed <- q.merger.Land(t.Context(), observed, tip) }()
			<-arrived
			overtake(q)
			want := q.observe()
			close(proceed)
			require.ErrorIs(t, <-landed, merger.ErrStale)
			assert.Equal(t, want, q.observe())
		})
	}
}

func TestARefusedPushGivesTheRemotesWordsAndMovesNothing(t *testing.T) {
	t.Parallel()
	for words, arrange := range map[string]func(q *queue){
		"frozen for the release; ask first (pre-receive hook declined)": func(q *queue) {
			q.Hook("pre-receive", "echo frozen for the release; echo ask first; exit 1")
		},
		"main is protected": func(q *queue) {
			q.Hook("update", `test "$1" != refs/heads/main || { echo main is protected; exit 1; }`)
		},
		"does not support --atomic": func(q *queue) { q.Git("config", "receive.advertiseAtomic", "false") },
		"403": func(q *queue) {
			q.overHTTP(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(http.StatusForbidden) })
		},
	} {
		t.Run(words, func(t *testing.T) {
			q := newQueue(t)
			arrange(q)
			observed, tip := q.ready()
			var refusal *merger.Refusal
			require.ErrorAs(t, q.merger.Land(t.Context(), observed, tip), &refusal)
			assert.Contains(t, refusal.Words, words)
			assert.Equal(t, observed, q.observe())
		})
	}
}

func TestALockedRefIsAnOutage(t *testing.T) {
	q := newQueue(t)
	observed, tip := q.ready()
	lock := filepath.Join(q.Dir, "refs/heads/main.lock")
	require.NoError(t, os.WriteFile(lock, nil, 0o600))
	err := q.merger.Land(t.Context(), observed, tip)
	assert.True(t, errs.IsOutage(err), err)
	require.NoError(t, os.Remove(lock))
	require.NoError(t, q.merger.Land(t.Context(), observed, tip))
}

func TestAPushWhoseAnswerIsLostIsNotMistakenForARefusal(t *testing.T) {
	t.Parallel()
	for name, drops := range map[string]int32{"once": 1, "every time": 100} {
		t.Run(name, func(t *testing.T) {
			q := newQueue(t)
			var pushes atomic.Int32
			q.overHTTP(func(w http.ResponseWriter, req *http.Request, git http.Handler) {
				if pushes.Add(1) > drops {
					git.ServeHTTP(w, req)
					return
				}
				git.ServeHTTP(httptest.NewRecorder(), req)
				panic(http.ErrAbortHandler)
			})
			observed, tip := q.ready()
			err := q.merger.Land(t.Context(), observed, tip)
			assert.Equal(t, tip, q.Head("main"))
			// Whether the client repeats the request depends on its version of curl.
			if pushes.Load() > drops {
				require.NoError(t, err)
			} else {
				assert.True(t, errs.IsOutage(err), err)
			}
		})
	}
}

func TestQueuesHaveTicketsOfTheirOwn(t *testing.T) {
	q := newQueue(t)
	for _, name := range []string{"a", "a/b", strings.Repeat("é/", 84) + "x"} {
		require.NoError(t, git.New(gittest.Open(t, gitrepo.Config{URL: q.Dir, Queue: name})).Fence(t.Context()))
	}
	assert.Len(t, strings.Split(q.Git("for-each-ref", "refs/sq/ticket/*"), "\n"), 3)
}

func TestBranchesAreRemovedUnderALimitOnTheRefsOfAPush(t *testing.T) {
	q := newQueue(t)
	prefix, script := entity.CandidatePrefix("main"), ""
	for n := range 12 {
		script += fmt.Sprintf("create refs/heads/%s%d main\n", prefix, n)
	}
	q.Pipe(script, "update-ref", "--stdin")
	q.Hook("pre-receive", `test $(wc -l) -le 5 || { echo "- Pushes can not update more than 5 branches or tags."; exit 1; }`)
	branches, err := q.merger.Branches(t.Context(), prefix)
	require.NoError(t, err)
	require.Len(t, branches, 12)
	require.NoError(t, q.merger.Remove(t.Context(), branches))
	assert.Empty(t, q.Git("for-each-ref", "refs/heads/sq/"))
}

func TestCandidateBranches(t *testing.T) {
	q := newQueue(t)
	ctx, prefix := t.Context(), entity.CandidatePrefix("main")
	_, tip := q.ready()
	for _, branch := range []string{prefix + "1", prefix + "1", prefix + "2", "sq/x/refs/heads/" + prefix + "3"} {
		require.NoError(t, q.merger.Publish(ctx, branch, tip))
	}
	assert.Equal(t, tip, q.Head(prefix+"1"))
	branches, err := q.merger.Branches(ctx, prefix)
	require.NoError(t, err)
	assert.Equal(t, []string{prefix + "1", prefix + "2"}, branches)

	for _, branch := range []string{"main", "a", "sq/../main", "sq/a:refs/heads/main", "sq/*"} {
		require.ErrorIs(t, q.merger.Publish(ctx, branch, tip), entity.ErrInvalid)
		require.ErrorIs(t, q.merger.Remove(ctx, []string{branch}), entity.ErrInvalid)
	}
	var refusal *merger.Refusal
	require.ErrorAs(t, q.merger.Publish(ctx, "sq/main", tip), &refusal, "a directory is in the way")

	q.Hook("update", `test "$1" != refs/heads/`+prefix+"1")
	require.ErrorAs(t, q.merger.Remove(ctx, branches), &refusal)
	assert.Empty(t, q.Head(prefix+"2"), "one refusal does not keep the others")
	q.Hook("update", "true")
	require.NoError(t, q.merger.Remove(ctx, branches))
	assert.Empty(t, q.Head(prefix+"1"))
}
