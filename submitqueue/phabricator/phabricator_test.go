package phabricator_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/phabtest"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	gitchanges "github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/submitqueue/phabricator"
)

type fixture struct {
	*phabtest.Server
	t      *testing.T
	origin *gittest.Remote
	site   *phabricator.Site
	repo   *gitrepo.Repo
}

func newFixture(t *testing.T, trunk gittest.Files) *fixture {
	t.Parallel()
	f := &fixture{t: t, origin: gittest.NewRemote(t)}
	f.origin.Write(gittest.Trunk, trunk)
	f.Server = phabtest.New(t, f.origin)
	f.reconnect()
	f.repo = f.emptyCache()
	return f
}

// reconnect replaces the site with one that is not backing off from an earlier failure.
func (f *fixture) reconnect() {
	var err error
	f.site, err = phabricator.New(f.Config())
	require.NoError(f.t, err)
}

func (f *fixture) emptyCache() *gitrepo.Repo {
	return gittest.Open(f.t, gitrepo.Config{URL: f.origin.Dir, MakeTree: f.site.MakeTree})
}

func (f *fixture) try(names ...string) ([]entity.Change, error) {
	return f.site.Provider(f.repo, gitchanges.New(f.repo)).Resolve(f.t.Context(), names)
}

func (f *fixture) resolve(names ...string) []entity.Change {
	f.t.Helper()
	changes, err := f.try(names...)
	require.NoError(f.t, err)
	return changes
}

// remade returns the last change's commit, as a process with an empty cache makes it.
func (f *fixture) remade(changes ...entity.Change) gitrepo.Commit {
	f.t.Helper()
	repo, head := f.emptyCache(), changes[len(changes)-1].Head
	require.NoError(f.t, repo.Remake(f.t.Context(), changes))
	_, err := repo.Git(f.t.Context(), "", "rev-list", "--objects", "--quiet", string(head))
	require.NoError(f.t, err, "the commit is not whole")
	commit, err := repo.Read(f.t.Context(), head)
	require.NoError(f.t, err)
	return commit
}

func (f *fixture) treeOf(branch string) entity.SHA {
	return entity.SHA(f.Work.Git("rev-parse", branch+"^{tree}"))
}

func TestADiffIsTheSameCommitByEitherRoute(t *testing.T) {
	long := strings.Repeat("a line that stays\n", 20)
	f := newFixture(t, gittest.Files{"old name": long, "run.sh": "true\n", "logo.png": "\x00old", "gone.png": "\x00gone", "crlf": "a\r\nb\r\n"})
	f.Work.Write("work", gittest.Files{
		"old name": gittest.Deleted, "dir/new näme": long + "and one more\n", "logo.png": "\x00new\xff", "gone.png": gittest.Deleted,
		"new.png": "\x00fresh", "crlf": "a\r\nc  \r\nno newline", "empty": "", "trap": "diff --git a/x b/x\nGIT binary patch\n",
	})
	f.Work.Pipe("commit refs/heads/work\ncommitter Ada Writer <ada@example.com> 1 +0000\ndata 0\nfrom work^0\n"+
		"M 100755 inline run.sh\ndata 5\ntrue\n\nM 120000 inline link\ndata 6\nrun.sh\n", "fast-import", "--quiet")
	name := f.Create("The first title", phabtest.Diff{Head: "work", Base: gittest.Trunk})
	base := f.origin.Head(gittest.Trunk)
	f.origin.Write(gittest.Trunk, gittest.Files{"later": "x"})
	change := f.resolve(name)[0]
	f.Edit(name, func(r *phabtest.Revision) { r.Title = "Another title" })

	fromPatch := f.remade(change)
	assert.Equal(t, gitrepo.Commit{
		ID: change.Head, Tree: f.treeOf("work"), Parents: []entity.SHA{base}, Author: "Ada Writer <ada@example.com> 1750000000 +0000",
		Message: "The first title\n\nReviewed By: reviewer\n\nDifferential Revision: " + f.URL + "/D1\n", Date: 1750000000,
	}, fromPatch)

	f.Stage(name, "work")
	f.FailWith(http.StatusServiceUnavailable)
	assert.Equal(t, fromPatch, f.remade(change), "from staging alone")

	f.Stage(name, "")
	assert.True(t, errs.IsOutage(f.emptyCache().Remake(t.Context(), []entity.Change{change})), "with neither route")
	f.FailWith(0)
	f.reconnect()

	f.Work.Write("work", gittest.Files{"unreviewed": "x"})
	f.Stage(name, "work")
	assert.Equal(t, fromPatch, f.remade(change), "with a tag that has moved")
	assert.Equal(t, fromPatch.Tree, f.remade(f.resolve(name)...).Tree, "submitted with a tag that has moved")

	f.Edit(name, func(r *phabtest.Revision) { r.Hidden = true })
	var missing *gitrepo.MissingError
	require.ErrorAs(t, f.emptyCache().Remake(t.Context(), []entity.Change{change}), &missing)
	assert.Equal(t, change.Head, missing.Commit)
}

func TestStagingSuppliesOnlyTheBinariesThatThePatchLacks(t *testing.T) {
	f := newFixture(t, gittest.Files{"logo.png": "\x00old"})
	name := f.Propose("art", gittest.Files{"logo.png": "\x00new", "a film.mp4": "\x00film", "notes": "text\n"}, phabtest.Diff{SkipBinaries: true})
	_, err := f.try(name)
	assert.ErrorIs(t, err, entity.ErrInvalid)
	assert.ErrorContains(t, err, "lacks the content of a binary file")

	for want, files := range map[string]gittest.Files{`differs from it in "notes"`: {"notes": "unreviewed\n"}, "does not change": {"logo.png": "\x00old"}} {
		f.Work.Commit("other", gittest.Commit{Base: "art", Files: files})
		f.Stage(name, "other")
		_, err = f.try(name)
		assert.ErrorContains(t, err, want)
	}

	f.Stage(name, "art")
	assert.Equal(t, f.treeOf("art"), f.remade(f.resolve(name)...).Tree)
}

func TestTheNameOfABinaryVouchesForNoOtherFile(t *testing.T) {
	f := newFixture(t, gittest.Files{"src/main.go": "reviewed\n"})
	name := f.Propose("art", gittest.Files{"img/x b/src/main.go": "\x00art"}, phabtest.Diff{SkipBinaries: true, Staged: true})
	assert.Equal(t, f.treeOf("art"), f.remade(f.resolve(name)...).Tree)

	f.Work.Write("art", gittest.Files{"src/main.go": "unreviewed\n"})
	f.Stage(name, "art")
	_, err := f.try(name)
	assert.ErrorContains(t, err, `differs from it in "src/main.go"`)
}

func TestARevisionNeverBringsItsUnlandedBaseAlong(t *testing.T) {
	f := newFixture(t, gittest.Files{"file": "one\n"})
	lower := f.Propose("stack", gittest.Files{"file": "two\n"}, phabtest.Diff{Staged: true})
	upper := f.Propose("stack", gittest.Files{"file": "three\n"}, phabtest.Diff{Staged: true})
	stack := f.resolve(lower, upper)
	top := f.remade(stack...)
	assert.Equal(t, f.treeOf("stack"), top.Tree)
	assert.Equal(t, []entity.SHA{stack[0].Head}, top.Parents)

	_, err := f.try(upper)
	assert.ErrorIs(t, err, entity.ErrInvalid)
	assert.ErrorContains(t, err, "name that first")

	apart := f.Propose("stack", gittest.Files{"apart": "x\n"}, phabtest.Diff{Staged: true})
	alone := f.remade(f.resolve(apart)...)
	assert.Equal(t, []entity.SHA{f.origin.Head(gittest.Trunk)}, alone.Parents)
	assert.EqualValues(t, f.Work.Git("rev-parse", string(f.Work.Write("alone", gittest.Files{"apart": "x\n"}).Head)+"^{tree}"), alone.Tree)
}

func TestNames(t *testing.T) {
	f := newFixture(t, nil)
	host := strings.TrimPrefix(f.URL, "http://")
	f.Propose("work", gittest.Files{"a": "1\n"}, phabtest.Diff{})
	f.Update("D1", phabtest.Diff{Head: "work", Pasted: true})
	f.Edit(f.Copy("D1"), func(r *phabtest.Revision) { r.Foreign = true })
	f.Create("nothing", phabtest.Diff{Head: "work", Base: "work"})
	branch := f.origin.Write("D1", gittest.Files{"b": "1\n"})

	for name, diff := range map[string]int{"D1": 2, f.URL + "/D1#inline-7": 2, f.URL + "/D1?id=1": 1, "phab://" + host + "/D1/1": 1} {
		assert.Equal(t, fmt.Sprintf("phab://%s/D1/%d", host, diff), f.resolve(name)[0].URI, name)
	}
	mixed := f.resolve("refs/heads/D1", "D1")
	assert.Equal(t, branch, mixed[0])
	pasted := f.remade(mixed...)
	assert.Equal(t, []entity.SHA{branch.Head}, pasted.Parents)
	assert.Equal(t, "Patch Paster <paster@127.0.0.1> 1750000001 +0000", pasted.Author)

	for name, want := range map[string]string{
		"D9":                            "no such revision",
		"D2":                            "does not belong to the repository app",
		"D3":                            "changes no file",
		"phab://" + host + "/D1/3":      "has no diff 3",
		"phab://" + host + "/D1":        "is not a revision",
		"phab://other.example.com/D1/1": "is not a revision",
		f.URL + "/T1":                   "is not a revision",
		"D99999999999999999999999":      "is not on the remote",
	} {
		_, err := f.try(name)
		assert.ErrorContains(t, err, want, name)
		assert.False(t, errs.IsOutage(err), name)
	}
}

func TestValidatingTwoHundredRevisionsTakesFourCalls(t *testing.T) {
	f := newFixture(t, nil)
	first := f.Propose("work", gittest.Files{"a": "1\n"}, phabtest.Diff{})
	check := validator.Check{Requests: []entity.Submission{{Changes: f.resolve(first)}, {Changes: []entity.Change{f.origin.Write("branch", nil)}}}}
	submit := func(name string) string {
		uri := fmt.Sprintf("phab://%s/%s/%d", strings.TrimPrefix(f.URL, "http://"), name, f.DiffID(name))
		check.Requests = append(check.Requests, entity.Submission{Changes: []entity.Change{{URI: uri, Name: name}}})
		return name
	}
	want := map[string]string{}
	for reason, edit := range map[string]func(*phabtest.Revision){
		"was abandoned":      func(r *phabtest.Revision) { r.Status = "abandoned" },
		"is closed":          func(r *phabtest.Revision) { r.Status = "published" },
		"is a draft":         func(r *phabtest.Revision) { r.Status = "draft" },
		"needs-revision":     func(r *phabtest.Revision) { r.Status = "needs-revision" },
		"not accepted":       func(r *phabtest.Revision) { r.Status = "a status yet to be invented" },
		"another repository": func(r *phabtest.Revision) { r.Foreign = true },
		"is gone":            func(r *phabtest.Revision) { r.Hidden = true },
	} {
		name := submit(f.Copy(first))
		f.Edit(name, edit)
		want[name] = reason
	}
	want[submit(f.Create("release", phabtest.Diff{Head: "work", Onto: "release"}))] = `meant for the branch "release"`
	f.Work.Git("branch", "stable-2", "work")
	want[submit(f.Create("on a permanent ref", phabtest.Diff{Head: "stable-2", Onto: "stable-2"}))] = `meant for the branch "stable-2"`
	for _, pushed := range []string{"work", "ada/work", "another-name", "master"} {
		submit(f.Create("tracks a branch that is not permanent", phabtest.Diff{Head: "work", Onto: pushed}))
	}
	updated := submit(f.Copy(first))
	f.Update(updated, phabtest.Diff{Head: "work"})
	want[updated] = "has a new diff"
	for len(check.Requests) <= 200 {
		submit(f.Copy(first))
	}

	before := f.Calls()
	objections, err := f.site.Validator(f.repo).Validate(t.Context(), check)
	require.NoError(t, err)
	assert.Equal(t, 4, f.Calls()-before)
	assert.Len(t, objections, len(want))
	for _, o := range objections {
		assert.Contains(t, want, o.Change.Name)
		assert.Contains(t, o.Reason, want[o.Change.Name])
	}

	for _, failure := range []int{http.StatusTooManyRequests, http.StatusFound, phabtest.Revoked} {
		f.FailWith(failure)
		f.reconnect()
		_, err := f.site.Validator(f.repo).Validate(t.Context(), check)
		require.True(t, errs.IsOutage(err), "%d: %v", failure, err)
		assert.NotContains(t, err.Error(), phabtest.Token)
	}
}
