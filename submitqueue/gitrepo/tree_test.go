package gitrepo_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// mutate adds, edits, removes and moves files and directories. The few names make the
// two sides of a merge meet often, and "a.b" sorts between the file and the directory "a".
func mutate(random *rand.Rand, files gittest.Files, times int) gittest.Files {
	files = maps.Clone(files)
	newPath := func() string {
		parts := make([]string, 1+random.IntN(3))
		for i := range parts {
			parts[i] = []string{"a", "a.b", "b", "c"}[random.IntN(4)]
		}
		return strings.Join(parts, "/")
	}
	within := func(path, dir string) bool { return strings.HasPrefix(path+"/", dir+"/") }
	put := func(path, content string) {
		maps.DeleteFunc(files, func(other, _ string) bool { return within(other, path) || within(path, other) })
		files[path] = content
	}
	for range times {
		paths := slices.Sorted(maps.Keys(files))
		if len(paths) == 0 || random.IntN(2) == 0 {
			put(newPath(), fmt.Sprintln(random.Int()))
			continue
		}
		parts := strings.Split(paths[random.IntN(len(paths))], "/")
		from, to, moves := strings.Join(parts[:1+random.IntN(len(parts))], "/"), newPath(), random.IntN(3) > 0
		for _, path := range paths {
			if content, ok := files[path]; ok && within(path, from) {
				if delete(files, path); moves {
					put(to+path[len(from):], content)
				}
			}
		}
	}
	return files
}

func TestMergeApartAgreesWithGit(t *testing.T) {
	t.Parallel()
	const cases = 600
	remote, random := gittest.NewRemote(t), rand.New(rand.NewPCG(1, 2))
	var script strings.Builder
	commit := func(mark int, from string, files gittest.Files) {
		fmt.Fprintf(&script, "commit refs/heads/%d\nmark :%d\ncommitter %s 0 +0000\ndata 0\n%sdeleteall\n", mark, mark, gittest.Author, from)
		for path, content := range files {
			fmt.Fprintf(&script, "M %s inline %s\ndata %d\n%s\n", []string{"100644", "100755", "120000"}[content[1]%3], path, len(content), content)
		}
		fmt.Fprintf(&script, "get-mark :%d\n", mark)
	}
	for n := range cases {
		base, from := mutate(random, gittest.Files{}, 12), fmt.Sprintf("from :%d\n", 3*n+1)
		commit(3*n+1, "", base)
		commit(3*n+2, from, mutate(random, base, 1+random.IntN(2)))
		commit(3*n+3, from, mutate(random, base, 1+random.IntN(2)))
	}
	ids, repo := gitrepo.IDs(remote.Pipe(script.String(), "fast-import", "--quiet")), remote.Open()
	require.NoError(t, repo.Fetch(t.Context(), ids...))

	merged := 0
	for three := range slices.Chunk(ids, 3) {
		var c [3]gitrepo.Commit
		for i, id := range three {
			var err error
			c[i], err = repo.Read(t.Context(), id)
			require.NoError(t, err)
		}
		tree, err := repo.MergeDisjoint(t.Context(), c[0].Tree, c[1].Tree, c[2].Tree)
		require.NoError(t, err)
		if tree == "" {
			continue
		}
		merged++
		byGit, err := repo.Merge(t.Context(), c[1].ID, c[2].ID)
		require.NoError(t, err)
		require.Equal(t, gitrepo.Merged{Tree: tree, Clean: true}, byGit, "the merge of %s", three)
	}
	assert.Greater(t, merged, cases/4)
	assert.Less(t, merged, cases*3/4)
	_, err := repo.Git(t.Context(), "", "fsck", "--strict", "--no-dangling")
	require.NoError(t, err)
}
