package combine_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger/git"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func TestAMergeThatOnlyRecordsHistoryNeedsTheMergeStrategy(t *testing.T) {
	q := newQueue(t)
	q.Write("release", files{"VERSION": "1.0.1\n"})
	q.Write("main", files{"VERSION": "2.0\n"})
	record := q.Commit("record", commit{Merge: "release"})
	q.Write("main", files{"t": "t"})
	q.rejects("merge strategy", q.request(entity.Rebase, record))
	q.rejects("merge strategy", q.request(entity.Squash, record))

	q.land(q.request(entity.Merge, record))
	assert.Empty(t, q.Git("rev-list", "release", "^main"))
	assert.Empty(t, q.touched(q.Head("main")))
}

func TestAnEmptyCommitLandsOnce(t *testing.T) {
	eachStrategy(t, func(t *testing.T, q *queue, s entity.Strategy) {
		release := q.Commit("release", commit{Message: "Cut a release\n\nRelease-As: 2.0.0"})
		q.Write("main", files{"t": "t"})
		tip := q.land(q.request(s, release))[0].Tip
		assert.Equal(t, "2.0.0\n", q.show("%(trailers:key=Release-As,valueonly)", "main"))
		assert.Equal(t, tip, q.land(q.request(s, release))[0].Tip)
	})
}

func TestMergeAttributesApply(t *testing.T) {
	const text = "top\n\n\n\n\nend\n"
	t.Parallel()
	for attributes, clean := range map[string]bool{
		"": true, "f merge=text": true, "f merge=union": true, "other binary": true,
		"f -merge": false, "f binary": false, "f merge=binary": false, "f merge=ours": false, "\uFEFF* merge=lock.v2\r\n": false,
	} {
		t.Run(attributes, func(t *testing.T) {
			q := newQueue(t)
			q.Write("main", files{"dir/f": text})
			a := q.request(entity.Rebase, q.Write("a", files{"dir/f": strings.Replace(text, "top", "TOP", 1)}))
			q.Write("main", files{"dir/f": strings.Replace(text, "end", "END", 1)})
			q.combine(a)
			// Trunk's attributes count, as they are now.
			q.Write("main", files{"dir/.gitattributes": attributes})
			if clean {
				q.land(a)
				assert.Equal(t, strings.ToUpper(text), q.Read("main", "dir/f"))
			} else {
				q.rejects(`in "dir/f"`, a)
				q.Write("main", files{"dir/.gitattributes": gittest.Deleted})
				q.land(a)
			}
		})
	}
}

func TestAUnionMergeKeepsBothSides(t *testing.T) {
	eachStrategy(t, func(t *testing.T, q *queue, s entity.Strategy) {
		q.Write("main", files{".gitattributes": "[attr]log merge=union\nCHANGES log\n", "CHANGES": "Next\n"})
		q.land(q.request(s, q.Write("a", files{"CHANGES": "Next\na\n"})), q.request(s, q.Write("b", files{"CHANGES": "Next\nb\n"})))
		assert.Equal(t, "Next\na\nb\n", q.Read("main", "CHANGES"))
	})
}

func TestARebaseRefusesCommitsThatAreMeantToBeFolded(t *testing.T) {
	q := newQueue(t)
	for _, kind := range []string{"fixup", "squash", "amend"} {
		q.Commit(kind, commit{Files: files{kind: "1"}, Message: "Add it"})
		change := q.Commit(kind, commit{Files: files{kind: "2"}, Message: kind + "! Add it"})
		q.rejects(kind+"! Add it", q.request(entity.Rebase, change))
		q.land(q.request(entity.Squash, change))
	}
}

func TestASquashKeepsEveryTrailer(t *testing.T) {
	q := newQueue(t)
	for i, message := range []string{"", "One title", "One title\n\nReviewed-by: " + bob} {
		branch := fmt.Sprint("b", i)
		q.Commit(branch, commit{Files: files{branch: "1"}, Author: alice, Message: "One\n\nFixes: 1,\n 2\nSigned-off-by: " + alice})
		q.Commit(branch, commit{Files: files{branch: "2"}, Author: alice, Message: "Note: a subject\n\nhttps://example.com"})
		request := q.request(entity.Squash, q.Commit(branch, commit{Files: files{branch: "3"}, Author: bob,
			Message: "Three\n\nReviewed-by: " + bob + "\nSigned-off-by: " + alice + "\nSigned-off-by: " + bob}))
		request.Message = message
		q.land(request)
		assert.ElementsMatch(t,
			[]string{"Fixes: 1, 2", "Signed-off-by: " + alice, "Signed-off-by: " + bob, "Reviewed-by: " + bob, "Co-authored-by: " + bob},
			strings.Split(strings.TrimSpace(q.show("%(trailers:only)", "main")), "\n"), message)
	}
}

func TestCommitDatesNeverGoBackOrFarAhead(t *testing.T) {
	eachStrategy(t, func(t *testing.T, q *queue, s entity.Strategy) {
		dated := func(branch string, at time.Time) entity.Submission {
			q.Pipe(fmt.Sprintf("commit refs/heads/%s\ncommitter %s %d +0000\ndata 1\nx\nfrom %s\nM 644 inline %[1]s\ndata 0\n",
				branch, bob, at.Unix(), q.Head("main")), "fast-import", "--quiet")
			return q.request(s, entity.Change{Name: branch, Ref: gitrepo.Heads + branch, Head: q.Head(branch)})
		}
		early, late := dated("early", accepted), dated("late", accepted)
		late.AcceptedAt = accepted.Add(time.Minute)
		q.Write("main", files{"t": "t"})
		q.land(late, early)
		q.land(dated("slow-clock", accepted.AddDate(-1, 0, 0)))
		q.land(dated("fast-clock", accepted.AddDate(1, 0, 0)))

		var dates []int64
		for _, field := range strings.Fields(q.Git("log", "--first-parent", "--reverse", "--format=%ct", "main")) {
			date, err := strconv.ParseInt(field, 10, 64)
			require.NoError(t, err)
			dates = append(dates, date)
		}
		assert.IsNonDecreasing(t, dates)
		assert.Equal(t, late.AcceptedAt.Unix(), dates[len(dates)-1])
	})
}

func TestEveryProcessMakesTheSameSignedCommits(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"ed25519", "ecdsa", "rsa"} {
		t.Run(kind, func(t *testing.T) {
			q, key := newQueue(t), gittest.NewSigningKey(t, kind)
			open := func(key string) *git.Merger {
				return git.New(gittest.Open(t, gitrepo.Config{
					URL: q.Dir, Committer: gitrepo.Committer{Name: "Mérge Queue", Email: "queue@example.com", SigningKey: []byte(key)},
				}))
			}
			var requests []entity.Submission
			for _, s := range strategies {
				requests = append(requests, q.request(s, q.Write(string(s), files{string(s): "x"})))
			}
			q.merger = open(string(key.Private))
			first := q.combine(requests...)
			q.merger = open("\uFEFF" + strings.ReplaceAll(string(key.Private), "\n", "\r\n"))
			assert.Equal(t, first, q.land(requests...))

			// The first could have been a fast-forward, but then it would have no signature.
			assert.Equal(t, strings.Repeat("G Mérge Queue\n", 3), q.Pipe("", "-c", key.Trust, "log", "-3", "--first-parent", "--format=%G? %cn", "main"))
			q.Git("-c", key.Trust, "verify-tag", "refs/sq/ticket/main")
			q.Git("fsck", "--strict")
		})
	}
}

func TestWhatTheQueuePushesForItselfPassesTheRemotesRules(t *testing.T) {
	eachStrategy(t, func(t *testing.T, q *queue, s entity.Strategy) {
		key := gittest.NewSigningKey(t, "ed25519")
		q.merger = git.New(gittest.Open(t, gitrepo.Config{URL: q.Dir, Committer: gitrepo.Committer{Email: "queue@example.com", SigningKey: key.Private}}))
		q.merger.StandIns = true
		a := q.request(s, q.Commit("a", commit{Files: files{"a": "a"}, Message: "APP-12 Add a [skip ci]\n\nSigned-off-by: " + gittest.Author}))
		base := q.Write("main", files{"t": "t"}).Head
		q.CheckCommits(`show() { git log -1 --format="$1" $commit; }
			show %B | grep -q APP-12 && show '%(trailers)' | grep -q Signed-off-by && show %ae | grep -q @example.com &&
			test $(show %ce) = queue@example.com && git -c ` + key.Trust + ` verify-commit $commit && ! git diff --quiet $commit~ $commit`)

		require.NoError(t, q.merger.Fence(t.Context()))
		build := entity.BuildID{Queue: "main", Number: 1}
		standIn, err := q.merger.Candidate(t.Context(), build, base, q.combine(a)[0].Tip)
		require.NoError(t, err)
		require.NoError(t, q.merger.Publish(t.Context(), build.Branch(), standIn))
		assert.NotContains(t, q.show("%B", build.Branch()), "[skip ci]")
		q.land(q.revert(q.land(a)[0].Tip, 1))
		assert.Equal(t, []string{"README.md", "t"}, q.Paths("main"))
	})
}
