package combine_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger/git"
	gitsource "github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol/git"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// Whichever object a cache loses, no answer is wrong, and the right one comes well
// within a stage's five attempts.
func TestACacheThatLosesAnObjectBlamesNobody(t *testing.T) {
	q := newQueue(t)
	q.Write("main", files{"dir/shared": "1\n2\n3\n4\n5\n", "dropped": "x\n"})
	change := q.Write("change", files{"dir/shared": "one\n2\n3\n4\n5\n"})
	landed := q.Write("main", files{"dir/shared": "1\n2\n3\n4\nfive\n"}).Head
	q.Write("main", files{"dropped": gittest.Deleted})
	trunk := q.Write("main", files{"late": "x\n"}).Head
	recipe := q.recipe(q.request(entity.Rebase, change))
	want, err := q.merger.Combine(t.Context(), recipe)
	require.NoError(t, err)

	overHTTP := q.Serve(func(w http.ResponseWriter, r *http.Request, git http.Handler) { git.ServeHTTP(w, r) })
	for name, url := range map[string]string{"path": q.Dir, "http": overHTTP} {
		for _, id := range gitrepo.IDs(q.Git("rev-list", "--objects", "--no-object-names", "main", "change")) {
			t.Run(name+"/"+q.Git("cat-file", "-t", string(id))+"/"+id.Short(), func(t *testing.T) {
				t.Parallel()
				dir := t.TempDir()
				repo := gittest.Open(t, gitrepo.Config{URL: url, CacheDir: dir})
				require.NoError(t, repo.Fetch(t.Context(), trunk, change.Head))
				object, err := filepath.Glob(filepath.Join(dir, "*.git/objects", string(id[:2]), string(id[2:])))
				require.NoError(t, err)
				require.Len(t, object, 1)
				require.NoError(t, os.Remove(object[0]))

				m := git.New(repo)
				assert.True(t, soon(t, func() (bool, error) { return m.Contains(t.Context(), trunk, landed) }))
				assert.Equal(t, want, soon(t, func() ([]merger.Applied, error) { return m.Combine(t.Context(), recipe) }))
			})
		}
	}
}

// soon tries three times, and accepts no error that would end a request.
func soon[T any](t *testing.T, try func() (T, error)) (answer T) {
	var err error
	for range 3 {
		if answer, err = try(); err == nil {
			break
		}
		require.NotErrorAs(t, err, new(*merger.Obstacle))
	}
	require.NoError(t, err)
	return answer
}

func TestARevertThatIsLostWithTheCacheIsMadeAgain(t *testing.T) {
	q, dir := newQueue(t), t.TempDir()
	bad := q.Write("main", files{"bad": "x"}).Head
	source := gitsource.New(q.Open())
	line, err := source.Line(t.Context(), bad, 1)
	require.NoError(t, err)
	revert, err := source.Revert(t.Context(), line)
	require.NoError(t, err)

	// Deleted during the fetch of the revert's parent, the cache is made again by the
	// next, after the revert has been written.
	binary, err := exec.LookPath("git")
	require.NoError(t, err)
	gittest.Script(t, filepath.Join(dir, "git"),
		fmt.Sprintf(`'%s' "$@" || exit; if test "$1" = fetch && mkdir "$0.once"; then rm -r "$GIT_DIR"; fi`, binary))
	m := git.New(gittest.Open(t, gitrepo.Config{URL: q.Dir, Env: []string{"PATH=" + dir + ":" + os.Getenv("PATH")}}))
	recipe := q.recipe(q.request(entity.Rebase, revert))
	applied := soon(t, func() ([]merger.Applied, error) { return m.Combine(t.Context(), recipe) })
	assert.EqualValues(t, q.Git("rev-parse", "main~^{tree}"), applied[0].Tree)
	assert.DirExists(t, filepath.Join(dir, "git.once"))
}
