package combine_test

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger/git"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

var seeds = flag.Uint64("seeds", 4, "how many random histories to compare with plain git")

// A model is the content of a branch: the lines of each file.
type model map[string][]string

// edit returns the model after a random edit, rename or deletion, and the files
// that change.
func (m model) edit(random *rand.Rand, mark string) (model, files) {
	next, changed := model{}, files{}
	var names []string
	for name, lines := range m {
		next[name], names = slices.Clone(lines), append(names, name)
	}
	slices.Sort(names)
	name := names[random.IntN(len(names))]
	lines := next[name]
	switch roll := random.IntN(10); {
	case roll == 0 && len(names) > 1:
		delete(next, name)
		return next, files{name: gittest.Deleted}
	case roll <= 2:
		delete(next, name)
		changed[name], name = gittest.Deleted, name+"-"+mark
	default:
		lines[random.IntN(len(lines))] = mark
	}
	next[name], changed[name] = lines, strings.Join(lines, "\n")+"\n"
	return next, changed
}

func TestCombineAgreesWithPlainGit(t *testing.T) {
	t.Parallel()
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			q, random := newQueue(t), rand.New(rand.NewPCG(seed, 0))
			trunk, initial := model{}, files{}
			for _, name := range []string{"a", "dir/b", "dir/c"} {
				for line := range 12 {
					trunk[name] = append(trunk[name], fmt.Sprint("line ", line, " of ", name))
				}
				initial[name] = strings.Join(trunk[name], "\n") + "\n"
			}
			q.Write("main", initial)
			var requests []entity.Submission
			for n := range 4 {
				branch, content := fmt.Sprint("b", n), trunk
				var change entity.Change
				var changed files
				for c := range 1 + random.IntN(2) {
					content, changed = content.edit(random, fmt.Sprint(branch, ".", c))
					change = q.Write(branch, changed)
				}
				requests = append(requests, q.request(strategies[random.IntN(len(strategies))], change))
				trunk, changed = trunk.edit(random, fmt.Sprint("trunk.", n))
				q.Write("main", changed)
			}

			work := t.TempDir()
			q.Git("clone", "--quiet", "--shared", "-c", "user.name=A", "-c", "user.email=a@example.com", q.Dir, work)
			var accepted []entity.Submission
			var applied []merger.Applied
			for _, request := range requests {
				want, ok := plainGit(t, work, request)
				got, err := q.merger.Combine(t.Context(), q.recipe(append(accepted, request)...))
				if obstacle, isObstacle := errors.AsType[*merger.Obstacle](err); isObstacle && !ok {
					assert.Equal(t, request.ID.Number, obstacle.Request)
					continue
				}
				require.NoError(t, err)
				require.Equal(t, want, got[len(accepted)].Tree, "%s of %s", request.Strategy, request.Changes[0].Name)
				accepted, applied = append(accepted, request), got
			}
			if len(accepted) > 0 {
				q.merger = git.New(q.Open())
				assert.Equal(t, applied, q.land(accepted...), "another cache makes the same commits")
				q.Git("fsck", "--strict")
			}
		})
	}
}

// plainGit applies a request in a work tree, and returns the tree unless it conflicts.
func plainGit(t *testing.T, work string, request entity.Submission) (entity.SHA, bool) {
	apply := map[entity.Strategy]string{
		entity.Rebase: `git cherry-pick --keep-redundant-commits HEAD..$0`,
		entity.Squash: `git merge --squash $0 && git commit --allow-empty -m Squash`,
		entity.Merge:  `git merge --no-ff -m Merge $0`,
	}[request.Strategy]
	cmd := exec.Command("sh", "-c", `start=$(git rev-parse HEAD)
		if { `+apply+`; } >&2; then git rev-parse 'HEAD^{tree}'; else git cherry-pick --quit; git reset -q --hard $start; fi`,
		string(request.Changes[0].Head))
	cmd.Dir, cmd.Env = work, gittest.Env()
	out, err := cmd.Output()
	require.NoError(t, err)
	return entity.SHA(strings.TrimSpace(string(out))), len(out) > 0
}
