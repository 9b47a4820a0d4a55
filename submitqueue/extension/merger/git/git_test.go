package git_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger/git"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// ready returns an observation and a commit that can be landed on it.
func (q *queue) ready() (merger.Remote, entity.SHA) {
	return q.observe(), q.combine(q.request(entity.Squash, q.Write("a", files{"a": "a"})))[0].Tip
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

func TestTheUsersGitSetupChangesNothing(t *testing.T) {
	q := newQueue(t)
	q.Write("main", files{"old": "1\n2\n3\n4\n", "f": "f\n", ".gitattributes": "* merge=mine filter=mine\n"})
	a, rival := q.Write("a", files{"old": "1\n2\n3\n4\n5\n"}), q.Write("rival", files{"f": "rival\n"})
	q.Write("main", files{"old": gittest.Deleted, "new": "1\n2\n3\n4\n", "f": "trunk\n"})
	request := q.request(entity.Rebase, a)
	want := q.combine(request)

	home := t.TempDir()
	trap := filepath.Join(home, "hooks/pre-push")
	gittest.Script(t, trap, `touch "`+home+`/ran"; exit 1`)
	gittest.Script(t, filepath.Join(home, "git/attributes"), "* merge=union")
	require.NoError(t, os.WriteFile(filepath.Join(home, ".gitconfig"), []byte(strings.ReplaceAll(`
		[core]
			hooksPath = ~/hooks
			autocrlf = true
			abbrev = 5
		[merge]
			renames = false
			default = union
		[merge "mine"]
			driver = TRAP
		[filter "mine"]
			smudge = TRAP
		[gpg]
			program = TRAP
		[commit]
			gpgSign = true
		[push]
			gpgSign = true
			followTags = true
			pushOption = unwelcome
			recurseSubmodules = only
		[fetch]
			prune = true
			pruneTags = true
		[remote "origin"]
			mirror = true
		[color]
			ui = always
		[i18n]
			commitEncoding = UTF-16
		[init]
			templateDir = ~
	`, "TRAP", trap)), 0o600))
	repo := gittest.Open(t, gitrepo.Config{URL: q.Dir, Env: append(gittest.Env(), "HOME="+home, "XDG_CONFIG_HOME="+home,
		"GIT_DIR=/absent", "GIT_WORK_TREE=/absent", "GIT_INDEX_FILE=/absent/index", "GIT_OBJECT_DIRECTORY=/absent", "GIT_NAMESPACE=other",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=merge.renames", "GIT_CONFIG_VALUE_0=false", "GIT_COMMITTER_NAME=Other", "LC_ALL=de_DE.UTF-8")})
	q.merger = git.New(repo)

	assert.Contains(t, q.obstacle(q.request(entity.Merge, rival)).Reason, `in "f"`)
	assert.Equal(t, want, q.land(request))
	dir := t.TempDir()
	require.NoError(t, repo.Checkout(t.Context(), want[0].Tip, dir))
	content, err := os.ReadFile(filepath.Join(dir, "new"))
	require.NoError(t, err)
	assert.Equal(t, "1\n2\n3\n4\n5\n", string(content))
	assert.NoFileExists(t, filepath.Join(home, "ran"))
}

func TestAPrefixIsReused(t *testing.T) {
	q := newQueue(t)
	env, verbs := spy(t)
	cache := t.TempDir()
	q.merger = git.New(gittest.Open(t, gitrepo.Config{URL: q.Dir, Env: env, CacheDir: cache}))
	// Each edits a line of one file, which takes git to merge.
	const text = "a\n-\nb\n-\nc\n-\nt\n"
	edit := func(line string) files { return files{"f": strings.Replace(text, line, "edited", 1)} }
	q.Write("main", files{"f": text})
	a, b, c := q.request(entity.Rebase, q.Write("a", edit("a"))), q.request(entity.Squash, q.Write("b", edit("b"))),
		q.request(entity.Merge, q.Write("c", edit("c")))
	q.Write("main", edit("t"))
	combine := func(requests ...entity.Submission) []merger.Applied {
		applied, err := q.merger.Combine(t.Context(), q.recipe(requests...))
		require.NoError(t, err)
		return applied
	}
	combine(c)
	prefix := combine(a, b)
	verbs()

	all := combine(a, b, c)
	assert.Equal(t, prefix, all[:2])
	assert.Equal(t, []string{"diff-tree", "merge-tree"}, verbs(), "only the last request costs anything")

	require.NoError(t, os.RemoveAll(cache))
	assert.Equal(t, all, q.land(a, b, c), "nothing is remembered of a deleted cache")
	assert.Empty(t, combine(a, b, c)[0].Copies, "the ledger is read afresh")
}
