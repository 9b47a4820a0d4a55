package combine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

const (
	alice = "Alice <alice@example.com>"
	bob   = "Bob <bob@example.com>"
)

func TestEachCommitHoldsOnlyItsOwnChange(t *testing.T) {
	eachStrategy(t, func(t *testing.T, q *queue, s entity.Strategy) {
		a, b := q.Write("--a", files{"--a $(x)": "a"}), q.Write("b", files{"b": "b"})
		q.Write("main", files{"t": "t"})
		applied := q.land(q.request(s, a), q.request(s, b))

		assert.Equal(t, []string{"--a $(x)", "README.md", "b", "t"}, q.Paths("main"))
		assert.Equal(t, "--a $(x)", q.touched(applied[0].Tip))
		tip := q.Head("main")
		assert.Equal(t, "b", q.touched(tip))
		assert.Equal(t, merger.Applied{
			Tip: tip, Last: tip, Tree: entity.SHA(q.show("%T", "main")),
			Copies: []entity.Copy{{Source: b.Head, Landed: tip, Request: 2, Ref: b.Ref, Added: true}},
		}, applied[1])
		assert.Equal(t, gittest.Author+" "+gitrepo.QueueIdentity+" 1800000000", q.show("%an <%ae> %cn <%ce> %ct", "main"))
		if s == entity.Merge {
			assert.Equal(t, fmt.Sprint("Merge b (main/2) ", applied[0].Tip, " ", b.Head), q.show("%s %P", "main"))
		}
	})
}

func TestTheSameDiffLandsOnce(t *testing.T) {
	eachStrategy(t, func(t *testing.T, q *queue, s entity.Strategy) {
		twin := func(name string) entity.Change {
			q.Write(name, files{"f": "1\n"})
			return q.Write(name, files{"f": "2\n"})
		}
		a, b, empty, behind := twin("a"), twin("b"), q.Write("empty", nil), q.Write("behind", files{"g": "g"})
		applied := q.land(q.request(s, a), q.request(s, b), q.request(s, empty), q.request(s, behind))

		assert.Equal(t, applied[0].Tip, applied[1].Tip)
		assert.Equal(t, applied[0].Tip, applied[1].Last)
		assert.Contains(t, applied[1].Copies, entity.Copy{Source: b.Head, Landed: applied[0].Tip, Request: 2, Ref: b.Ref})
		assert.NotEqual(t, applied[1].Tip, applied[2].Tip, "an empty commit is kept")
		assert.Equal(t, []string{"README.md", "f", "g"}, q.Paths("main"))
	})
}

func TestRebaseDropsOnlyWhatBecameEmpty(t *testing.T) {
	q := newQueue(t)
	q.Commit("a", commit{Files: files{"f": "f"}, Message: "Duplicate"})
	a := q.Commit("a", commit{Files: files{"g": "g"}, Message: "New"})
	q.Commit("b", commit{Files: files{"h": "h"}, Message: "Do"})
	b := q.Commit("b", commit{Files: files{"h": gittest.Deleted}, Message: "Undo"})
	q.Write("main", files{"f": "f"})
	q.land(q.request(entity.Rebase, a, b))
	assert.Equal(t, []string{"First commit", "Change main", "New", "Do", "Undo"}, q.Log("main"))
}

func TestFastForwardKeepsTheCommits(t *testing.T) {
	q := newQueue(t)
	first, a := q.Write("a", files{"a": "1"}), q.Write("a", files{"a": "2"})
	applied := q.land(q.request(entity.Rebase, a))
	assert.Equal(t, a.Head, q.Head("main"))
	assert.Equal(t, []entity.Copy{
		{Source: first.Head, Landed: first.Head, Request: 1, Ref: a.Ref, Added: true},
		{Source: a.Head, Landed: a.Head, Request: 1, Ref: a.Ref, Added: true},
	}, applied[0].Copies)

	trunk := q.Write("main", files{"t": "t"}).Head
	again := q.land(q.request(entity.Squash, a))
	assert.Equal(t, merger.Applied{Tip: trunk, Tree: entity.SHA(q.show("%T", "main")), Last: a.Head}, again[0])
}

func TestEachCommitLandsOnceUnderEveryMix(t *testing.T) {
	eachStrategy(t, func(t *testing.T, q *queue, first entity.Strategy) {
		q.Commit("a", commit{Files: files{"f": "a1\n"}, Message: "a1"})
		a := q.Commit("a", commit{Files: files{"f": "a2\n"}, Message: "a2"})
		b := q.Commit("b", commit{Base: "a", Files: files{"f": "b\n"}, Message: "b1"})
		start := q.Write("main", files{"t": "t"}).Head
		for _, second := range strategies {
			// The ledger still holds the earlier rounds, whose copies trunk has lost.
			q.ForcePush("main", string(start))
			ra, rb := q.request(first, a), q.request(second, b)
			together := q.combine(ra, rb)
			q.land(ra)
			apart := q.land(rb, q.request(second, a))

			assert.Equal(t, together[1], apart[0], second)
			assert.Equal(t, []entity.Copy{{Source: b.Head, Landed: apart[0].Tip, Request: rb.ID.Number, Ref: b.Ref, Added: true}}, apart[0].Copies)
			assert.Empty(t, apart[1].Copies)
			assert.Equal(t, "a2\n", q.Read(string(apart[1].Last), "f"))
			assert.Equal(t, "b\n", q.Read("main", "f"))
			messages := q.Git("log", "--no-merges", "--format=%B", "main")
			for _, message := range []string{"a1\n", "a2\n", "b1\n"} {
				assert.Equal(t, 1, strings.Count(messages, message), "%s then %s:\n%s", first, second, messages)
			}
		}
	})
}

func TestAStackLandsChangeByChange(t *testing.T) {
	eachStrategy(t, func(t *testing.T, q *queue, s entity.Strategy) {
		a := q.Write("a", files{"f": "a\n"})
		b := q.Commit("b", commit{Base: "a", Files: files{"f": "b\n"}})
		q.Write("main", files{"t": "t"})
		applied := q.land(q.request(s, a, b, a))
		assert.Equal(t, []string{"t", "a\n", "b\n"}, []string{q.Read("main~2", "t"), q.Read("main~", "f"), q.Read("main", "f")})
		assert.Len(t, applied[0].Copies, 2)
		assert.Equal(t, q.Head("main"), applied[0].Last)
	})
}

func TestSquashCreditsEveryone(t *testing.T) {
	q := newQueue(t)
	first := q.Commit("a", commit{Files: files{"a": "1"}, Author: alice, Message: "Add a\n\nCo-authored-by: Carol <carol@example.com>"})
	q.Commit("a", commit{Files: files{"a": "2"}, Author: bob, Message: "Fix a"})
	a := q.Commit("a", commit{Files: files{"a": "3"}, Author: "alice <ALICE@example.com>", Message: "Polish a\n\nFixes: 12"})
	q.land(q.request(entity.Squash, a))

	assert.Equal(t, q.show("%an %ae %ai", string(first.Head)), q.show("%an %ae %ai", "main"))
	assert.Equal(t, "Add a\n\nCo-authored-by: Carol <carol@example.com>\n\nFix a\n\nPolish a\n\n"+
		"Fixes: 12\nCo-authored-by: Carol <carol@example.com>\nCo-authored-by: "+bob+"\n", q.show("%B", "main"))
}

func TestAMessageSquashesTheWholeRequest(t *testing.T) {
	q := newQueue(t)
	a, b := q.Commit("a", commit{Files: files{"a": "a"}, Author: alice}), q.Commit("b", commit{Files: files{"b": "b"}, Author: bob})
	stacked := q.Commit("c", commit{Base: "b", Files: files{"b": "c"}})
	squash, merge := q.request(entity.Squash, a, b), q.request(entity.Merge, stacked)
	squash.Message, merge.Message = "fix: add both", "Join c"
	applied := q.land(squash, merge)

	assert.Equal(t, []string{"First commit", "fix: add both", "Change c", "Join c"}, q.Log("main"))
	assert.Equal(t, "fix: add both\n\nCo-authored-by: "+bob+"\n", q.show("%B", "main~"))
	tip := applied[0].Tip
	assert.Equal(t, []entity.Copy{
		{Source: a.Head, Landed: tip, Request: 1, Ref: a.Ref, Added: true},
		{Source: b.Head, Landed: tip, Request: 1, Ref: b.Ref, Added: true},
	}, applied[0].Copies)
}

func TestAuthorAndMessageAreCopiedRaw(t *testing.T) {
	q := newQueue(t)
	const author, rest = "author Ren\xe9 <rene@example.com> 1234567890 -0730\n", "encoding ISO-8859-1\n\n\n# caf\xe9  \r\n\n\nno newline"
	raw := "tree " + q.show("%T", string(q.Write("a", files{"a": "a"}).Head)) + "\nparent " + string(q.Head("main")) + "\n" +
		author + "committer " + bob + " 1234567890 +0000\ngpgsig void\n encoding wrong\n" + rest
	a := entity.Change{Head: entity.SHA(strings.TrimSpace(q.Pipe(raw, "hash-object", "-t", "commit", "-w", "--stdin")))}
	b := q.Commit("b", commit{Base: string(a.Head), Files: files{"b": "b"}, Message: "naïve"})
	start := q.Write("main", files{"t": "t"}).Head

	q.land(q.request(entity.Rebase, a))
	assert.Equal(t, "tree "+q.show("%T", "main")+"\nparent "+string(start)+"\n"+author+
		"committer "+gitrepo.QueueIdentity+" 1800000000 +0000\n"+rest, q.Pipe("", "cat-file", "commit", "main"))

	q.ForcePush("main", string(start))
	q.land(q.request(entity.Squash, b))
	assert.Regexp(t, `(?s)author René <rene@example.com> 1234567890 -0730\n.*café.*naïve`, q.Git("cat-file", "commit", "main"))
}

func TestRebaseOfAChangeThatMergedTrunk(t *testing.T) {
	for name, c := range map[string]struct {
		trunk, merge files
		log          []string
	}{
		"cleanly":        {files{"t": "t"}, files{"t": "t"}, []string{"Before", "After"}},
		"adding to it":   {files{"t": "t"}, files{"t": "amended"}, []string{"Before", "Merge", "After"}},
		"resolving":      {files{"f": "trunk"}, files{"f": "resolved"}, []string{"Before", "After"}},
		"dropping trunk": {files{"t": "t"}, nil, []string{"Before", "Merge", "After"}},
	} {
		t.Run(name, func(t *testing.T) {
			q := newQueue(t)
			q.Commit("a", commit{Files: files{"f": "a"}, Message: "Before"})
			q.Write("main", c.trunk)
			q.Commit("a", commit{Merge: "main", Files: c.merge, Message: "Merge"})
			a := q.Commit("a", commit{Files: files{"g": "g"}, Message: "After"})
			start := q.Write("main", files{"later": "later"}).Head
			applied := q.land(q.request(entity.Rebase, a))

			assert.Equal(t, q.Git("merge-tree", string(start), "a"), q.show("%T", "main"))
			assert.Equal(t, c.log, q.Log(string(start)+"..main"))
			assert.Empty(t, q.Git("rev-list", "--merges", "main"))
			assert.Len(t, applied[0].Copies, 3)
		})
	}
}

func TestRebaseOfAChangeThatImportsAHistory(t *testing.T) {
	q := newQueue(t)
	root := q.Git("-c", "user.name=A", "-c", "user.email=a@example.com", "commit-tree", "-m", "Root", string(gitrepo.EmptyTree))
	q.Commit("library", commit{Base: root, Files: files{"x": "x"}})
	a := q.Commit("a", commit{Merge: "library", Files: files{"vendor/x": "x"}})
	q.Write("main", files{"t": "t"})
	q.land(q.request(entity.Rebase, a))
	assert.Equal(t, []string{"README.md", "t", "vendor/x"}, q.Paths("main"))
	assert.Len(t, q.Log("main"), 3)
}

func TestAFailedPushLosesNothingOfAMerge(t *testing.T) {
	q := newQueue(t)
	root := string(q.Head("main"))
	q.Write("main", files{"t": "1"})
	q.Commit("a", commit{Base: root, Merge: "main", Files: files{"t": "1", "in-merge": "m"}})
	q.Write("a", files{"twin": "twin"})
	q.Write("main", files{"twin": "twin"})
	request := q.request(entity.Rebase, q.Commit("a", commit{Merge: "main"}))
	assert.Equal(t, q.combine(request), q.land(request))
	assert.Contains(t, q.Paths("main"), "in-merge")
}

func TestAConflictNamesWhatItCollidedWith(t *testing.T) {
	eachStrategy(t, func(t *testing.T, q *queue, s entity.Strategy) {
		const gap = "\n\n\n\n\n"
		q.Write("main", files{"f": "top" + gap + "middle" + gap + "end\n"})
		edit := func(name, top, middle, end string) entity.Change {
			return q.Write(name, files{"f": top + gap + middle + gap + end + "\n"})
		}
		before, rival := q.request(s, edit("before", "TOP", "middle", "end")), q.request(s, edit("rival", "top", "theirs", "end"))
		after, late := q.request(s, edit("after", "top", "middle", "END")), q.request(s, edit("late", "top", "mine", "end"))
		want := entity.Fault{Request: 4, Status: entity.Rejected, Reason: `"late" conflicts with main/2 in "f"; rebase it and land it again`}

		assert.Equal(t, want, q.obstacle(before, rival, after, late))
		assert.Contains(t, q.obstacle(q.request(s, rival.Changes[0], late.Changes[0])).Reason, "an earlier change of the same request")
		applied := q.land(before, rival, after)
		assert.Equal(t, want, q.obstacle(late))
		q.ledger = nil
		assert.Contains(t, q.obstacle(late).Reason, "trunk's commit "+applied[1].Tip.Short())
	})
}

func TestAConflictListsFewFiles(t *testing.T) {
	q := newQueue(t)
	ours, theirs := files{"0": "a file"}, files{"0/in": "a directory"}
	for n := range 20 {
		name := fmt.Sprintf("f\n%02d", n)
		ours[name], theirs[name] = "ours", "theirs"
	}
	a := q.Write("a", ours)
	q.Write("main", theirs)
	assert.Contains(t, q.obstacle(q.request(entity.Rebase, a)).Reason, ` in "0", "f\n00", "f\n01", "f\n02", "f\n03" and 16 more;`)
}

func TestObstacles(t *testing.T) {
	q := newQueue(t)
	good, gone := q.request(entity.Rebase, q.Write("good", files{"a": "a"})), q.Write("gone", files{"b": "b"})
	q.Delete("gone")
	q.Prune()
	var script strings.Builder
	add := func(branch string) {
		fmt.Fprintf(&script, "commit refs/heads/%s\ncommitter %s 1700000000 +0000\ndata 0\n", branch, bob)
	}
	add("orphan")
	add("long")
	script.WriteString("from refs/heads/main^0\n")
	for range entity.MaxCommits {
		add("long")
	}
	q.Pipe(script.String(), "fast-import", "--quiet")

	for _, c := range []struct {
		head   entity.SHA
		status entity.Status
		reason string
	}{
		{gone.Head, entity.Cancelled, "is not on the remote"},
		{entity.SHA(q.show("%T", "main")), entity.Cancelled, "is not on the remote"},
		{q.Head("orphan"), entity.Rejected, "shares no history"},
		{q.Head("long"), entity.Rejected, "more than 10000 commits"},
	} {
		bad := q.request(entity.Rebase, entity.Change{Name: "bad", Ref: gone.Ref, Head: c.head})
		fault := q.obstacle(good, bad)
		assert.Equal(t, bad.ID.Number, fault.Request)
		assert.Equal(t, c.status, fault.Status)
		assert.Contains(t, fault.Reason, c.reason)
	}
	atLimit := entity.Change{Head: entity.SHA(q.Git("rev-parse", "long~"))}
	require.Len(t, q.combine(q.request(entity.Rebase, atLimit))[0].Copies, entity.MaxCommits)
}

func TestSubmodulesAreMergedAsPointers(t *testing.T) {
	q := newQueue(t)
	point := func(branch, digit string) entity.Submission {
		q.Pipe(fmt.Sprintf("commit refs/heads/%s\ncommitter %s 1700000000 +0000\ndata 0\nfrom %s\nM 160000 %s sub\n",
			branch, bob, q.Head("main"), strings.Repeat(digit, 40)), "fast-import", "--quiet")
		return q.request(entity.Rebase, entity.Change{Name: branch, Head: q.Head(branch)})
	}
	point("main", "1")
	a, b := point("a", "2"), point("b", "3")
	q.Write("main", files{"t": "t"})
	q.land(a)
	assert.Equal(t, strings.Repeat("2", 40), q.Git("rev-parse", "main:sub"))
	assert.Contains(t, q.obstacle(b).Reason, `with main/2 in "sub"`)
}
