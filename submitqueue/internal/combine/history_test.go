package combine_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger/git"
	gitsource "github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol/git"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

var histories = flag.Uint64("histories", 3, "how many random histories of a team to play")

// TestATeamsHistoryAgreesWithGit has a team do everyday things with plain git, and hand its
// branches to the merger in between. Every edit writes a mark of its own, so the marks in a
// tree say whose work it has, whatever became of the commits.
func TestATeamsHistoryAgreesWithGit(t *testing.T) {
	t.Parallel()
	for seed := range *histories {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			team := newTeam(t, seed)
			chores := []func(){
				team.startBranch, team.startBranch, team.stackBranch, team.addCommit, team.addCommit, team.amend,
				team.mergeTrunk, team.rebaseBranch, team.pushToTrunk, team.cherryPick, team.mergeByHand,
				team.revertByHand, team.revertByHand, team.revertThroughQueue,
				team.submit, team.submit, team.submit, team.submit, team.submit, team.submit,
			}
			team.startBranch()
			for range 45 {
				chores[team.random.IntN(len(chores))]()
			}
			team.Git("fsck", "--strict", "--no-dangling")
		})
	}
}

type set = map[string]bool

type team struct {
	*queue
	random *rand.Rand
	// work is a work tree of the remote itself, so its commits need no push.
	work  string
	clock int
	// strategy is the usual one. A request now and then has another.
	strategy entity.Strategy
	branches []string

	// madeOn maps each mark to the branch that it was written on.
	madeOn map[string]string
	// reverted has the marks that a revert has taken off trunk, and seen all that were ever on it.
	reverted, seen set
	// reverts maps each commit that reverts another to whether it takes work away. The revert
	// of a revert brings it back.
	reverts map[string]bool
	// copied has the commits that the queue has landed under another id.
	copied set
}

func newTeam(t *testing.T, seed uint64) *team {
	m := &team{
		queue: newQueue(t), random: rand.New(rand.NewPCG(seed, 1)), work: filepath.Join(t.TempDir(), "work"), strategy: strategies[seed%3],
		madeOn: map[string]string{}, reverted: set{}, seen: set{}, reverts: map[string]bool{}, copied: set{},
	}
	initial := files{".gitattributes": "CHANGES merge=union\n", "CHANGES": "Next\n\nOld\n", "dir/.gitattributes": "lock -merge\n"}
	for _, name := range []string{"a", "b", "dir/c", "dir/lock"} {
		for line := range 24 {
			initial[name] += fmt.Sprintln("line", line, "of", name)
		}
	}
	m.Write("main", initial)
	m.Git("worktree", "add", "--quiet", "--detach", m.work, "main")
	return m
}

// try runs a script in the work tree. If that fails, it cleans up after it.
func (m *team) try(script string) (string, bool) {
	m.clock++
	cmd := exec.Command("sh", "-c", `{ `+script+`; } || { git rebase --quit; git cherry-pick --quit; git reset -q --hard; exit 1; } >&2`)
	cmd.Dir, cmd.Env = m.work, append(gittest.Env(), "GIT_EDITOR=true",
		"GIT_AUTHOR_NAME=A", fmt.Sprintf("GIT_AUTHOR_EMAIL=%d@example.com", m.clock%2), "GIT_COMMITTER_NAME=A", "GIT_COMMITTER_EMAIL=a@example.com",
		fmt.Sprintf("GIT_AUTHOR_DATE=%d +0000", accepted.Unix()), fmt.Sprintf("GIT_COMMITTER_DATE=%d +0000", accepted.Unix()+int64(m.clock)))
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err == nil
}

// do runs a script on top of a revision, and moves a branch to the result unless it fails.
func (m *team) do(branch, on, script string) bool {
	_, ok := m.try(fmt.Sprintf("git checkout -q --detach %s && %s && git branch -f %s HEAD", on, script, branch))
	m.t.Logf("%s on %s: %s: %v, at %s", branch, on, script, ok, m.Head(branch).Short())
	return ok
}

// edit returns a script that writes a new mark and stages it.
func (m *team) edit(branch string) (script, mark string) {
	mark = fmt.Sprint("mark-", len(m.madeOn))
	m.madeOn[mark] = branch
	switch roll := m.random.IntN(10); {
	case roll < 3:
		script = fmt.Sprintf("echo %s >file-%d", mark, len(m.madeOn))
	case roll < 4:
		script = fmt.Sprintf("sed -i '1a %s' CHANGES", mark)
	default:
		// Lines that are two apart merge cleanly, and are part of each other's context.
		script = fmt.Sprintf("sed -i '%ds/.*/%s/' %s", 1+2*m.random.IntN(12), mark, pick(m, []string{"a", "b", "dir/c", "dir/lock"}))
	}
	return script + " && git add -A", mark
}

func (m *team) commit(branch, on, options string) {
	script, mark := m.edit(branch)
	m.do(branch, on, fmt.Sprintf("%s && git commit -q %s -m 'Write %s'", script, options, mark))
}

func pick[T any](m *team, list []T) T { return list[m.random.IntN(len(list))] }

// branch favours the newest, so that one branch goes through many things.
func (m *team) branch() string { return pick(m, m.branches[max(0, len(m.branches)-3):]) }

func (m *team) newBranch(on string) {
	name := fmt.Sprint("b", len(m.branches))
	m.branches = append(m.branches, name)
	m.commit(name, on, "")
	if m.random.IntN(2) == 0 {
		m.commit(name, name, "")
	}
}

func (m *team) startBranch() { m.newBranch("main") }
func (m *team) stackBranch() { m.newBranch(m.branch()) }

func (m *team) addCommit() {
	b := m.branch()
	m.commit(b, b, "")
}

func (m *team) amend() {
	if b := m.branch(); len(m.list("--no-merges", "-1", b, "^main", "^"+b+"~")) > 0 {
		m.commit(b, b, "--amend")
	}
}

func (m *team) mergeTrunk() {
	b := m.branch()
	if m.do(b, b, "git merge -q main") && m.Head(b) == m.Head("main") {
		m.handOver(b)
	}
}

// handOver notes that a branch has the marks that reached trunk only through trunk's own
// commits. Git can no longer tell it from a branch that started there.
func (m *team) handOver(branch string) {
	for mark := range m.seen {
		if m.madeOn[mark] == branch {
			m.madeOn[mark] = "main"
		}
	}
}

// rebaseBranch rebases one branch, and leaves those that are stacked on it with the old ids.
func (m *team) rebaseBranch() {
	b := m.branch()
	if m.do(b, b, "git rebase -q main") {
		m.handOver(b)
		// If that has revived reverted work, the author has done so in plain sight.
		for mark := range m.marks(b) {
			if m.reverted[mark] {
				m.madeOn[mark] = "revived"
			}
		}
	}
}

func (m *team) pushToTrunk() {
	m.commit("main", "main", "")
	m.observeTrunk(false)
}

func (m *team) cherryPick() {
	if commits := m.list("--no-merges", m.branch(), "^main"); len(commits) > 0 {
		m.do("main", "main", "git cherry-pick "+pick(m, commits)+" >&2")
		m.observeTrunk(false)
	}
}

func (m *team) mergeByHand() {
	b := m.branch()
	if m.do("main", "main", "git merge -q --no-ff "+b) {
		m.observeTrunk(false)
		maps.Copy(m.seen, m.written(b))
		for mark := range m.reverted {
			if m.madeOn[mark] == b {
				m.madeOn[mark] = "main" // whoever merged has left it out, and not the queue
			}
		}
	}
}

// victim picks one of trunk's last few commits, which may be a revert.
func (m *team) victim() string {
	commits := m.list("--first-parent", "main")
	return pick(m, append(commits[:min(3, len(commits)-2)], ""))
}

func (m *team) revertByHand() {
	victim := m.victim()
	message := pick(m, []string{"--no-edit", "-m 'Take it out'"})
	if victim != "" && m.do("main", "main", fmt.Sprintf("git revert -n -m 1 %s && git commit -q %s", victim, message)) {
		m.noteRevert(victim)
	}
}

func (m *team) revertThroughQueue() {
	victim := m.victim()
	if victim == "" {
		return
	}
	source := gitsource.New(m.Open())
	line, err := source.Line(m.t.Context(), entity.SHA(victim), 1)
	require.NoError(m.t, err)
	change, err := source.Revert(m.t.Context(), line)
	if errors.Is(err, entity.ErrInvalid) {
		return // it changed no file
	}
	require.NoError(m.t, err)
	before := m.Head("main")
	want, clean := m.try(fmt.Sprintf("git checkout -q --detach main && git revert -n -m 1 %s >&2 && git write-tree && git reset -q --hard", victim))
	tree, refusal := m.offer(m.request(entity.Rebase, change))
	require.Equal(m.t, clean, refusal == "", refusal)
	if clean {
		require.Equal(m.t, want, tree)
	}
	if m.Head("main") != before {
		m.noteRevert(victim)
	}
}

func (m *team) noteRevert(victim string) {
	takesAway := !m.reverts[victim]
	m.reverts[string(m.Head("main"))] = takesAway
	m.observeTrunk(takesAway)
}

// observeTrunk updates the marks' states after a new commit on trunk.
func (m *team) observeTrunk(takesAway bool) {
	now := m.marks("main")
	for mark := range m.marks("main~") {
		m.reverted[mark] = m.reverted[mark] || takesAway
	}
	maps.DeleteFunc(m.reverted, func(mark string, reverted bool) bool { return !reverted || now[mark] })
	maps.Copy(m.seen, now)
}

// offer lands a request, and returns trunk's tree or the reason for refusing.
func (m *team) offer(request entity.Submission) (tree, refusal string) {
	request.AcceptedAt = accepted.Add(1e9 * 1000)
	recipe := m.recipe(request)
	applied, err := m.merger.Combine(m.t.Context(), recipe)
	if m.random.IntN(4) == 0 {
		fresh, freshErr := git.New(m.Open()).Combine(m.t.Context(), recipe)
		require.Equal(m.t, fmt.Sprint(applied, err), fmt.Sprint(fresh, freshErr), "a new process must come to the same result")
	}
	m.t.Logf("%s %s of %s: %v %v", request.ID, request.Strategy, request.Changes[0].Name, applied, err)
	if obstacle, ok := errors.AsType[*merger.Obstacle](err); ok {
		return "", obstacle.Reason
	}
	require.NoError(m.t, err)
	m.ledger = append(m.ledger, applied[0].Copies...)
	require.NoError(m.t, m.merger.Land(m.t.Context(), m.observe(), applied[0].Tip))
	for _, cp := range applied[0].Copies {
		m.copied[string(cp.Source)] = true
	}
	return string(applied[0].Tree), ""
}

var namedRevert = regexp.MustCompile(`holds commit(?: (\w+)|s ).* by commit (\w+)`)

func (m *team) submit() {
	b, strategy := m.branch(), pick(m, append([]entity.Strategy{m.strategy, m.strategy, m.strategy}, strategies...))
	before, inHead := m.marks("main"), m.marks(b)
	gitsTrees := m.plainResults(b, strategy)
	trunk := m.Head("main")

	tree, refusal := m.offer(m.request(strategy, entity.Change{Name: b, Ref: "refs/heads/" + b, Head: m.Head(b)}))
	if named := namedRevert.FindStringSubmatch(refusal); named != nil {
		m.requireRevertOf(b, m.Git("rev-parse", cmp.Or(named[1], b)), m.Git("rev-parse", named[2]))
		return
	}
	if refusal != "" {
		require.Contains(m.t, refusal, "conflicts")
		require.Contains(m.t, gitsTrees, "", "git has no conflict")
		return
	}

	after := m.marks("main")
	for mark := range inHead {
		overwritten := m.seen[mark] && !m.reverted[mark]
		require.False(m.t, m.madeOn[mark] == b && !after[mark] && !overwritten, "%s landed without its %s", b, mark)
	}
	for mark := range after {
		require.False(m.t, !before[mark] && m.reverted[mark] && m.madeOn[mark] != "revived", "%s revived %s", b, mark)
	}
	if m.Head("main") != trunk {
		require.Contains(m.t, gitsTrees, tree, "it is not git's tree")
	}
	m.observeTrunk(false)
	maps.Copy(m.seen, m.written(b))
}

// written returns the marks in a branch's history, with those that it has overwritten.
func (m *team) written(branch string) set {
	marks := set{}
	for line := range strings.Lines(m.Git("log", "--patch", "--format=", branch, "--")) {
		if strings.HasPrefix(line, "+mark-") {
			marks[strings.TrimSpace(line[1:])] = true
		}
	}
	return marks
}

// requireRevertOf checks that a commit is a revert, that it edits a file in which the
// branch has a mark, and that trunk now lacks such a mark. If what the branch is said to
// hold is itself a revert, trunk must have a mark that it took away.
func (m *team) requireRevertOf(branch, held, commit string) {
	require.Contains(m.t, m.reverts, commit, "it is no revert")
	paths := strings.Fields(m.Git("diff", "--name-only", commit+"~", commit))
	written, onTrunk := m.written(branch), m.marks("main")
	if _, isRevert := m.reverts[held]; isRevert {
		left := m.marks(held)
		for mark := range m.marks(held + "~") {
			if !left[mark] && onTrunk[mark] {
				return
			}
		}
	}
	for mark := range written {
		if !onTrunk[mark] && m.seen[mark] && m.Git(append([]string{"log", "-1", "--format=%h", "-G^" + mark + "$", branch, "--"}, paths...)...) != "" {
			return
		}
	}
	m.t.Fatalf("%s has taken nothing of %s off trunk", commit, branch)
}

// plainResults returns the trees that git gives for a branch, with "" for a conflict. There
// is more than one only where trunk has some of its commits under other ids. Then it
// depends on whether git is told to leave those out.
func (m *team) plainResults(branch string, strategy entity.Strategy) (trees []string) {
	result := func(script string) {
		tree, _ := m.try("git checkout -q --detach " + script + " >&2 && git rev-parse 'HEAD^{tree}'")
		trees = append(trees, tree)
	}
	commits := m.list("--topo-order", branch, "^main")
	linear := len(m.list("--merges", branch, "^main")) == 0
	copied := slices.IndexFunc(commits, func(id string) bool { return m.copied[id] })
	twins := len(m.list("--cherry-pick", "--right-only", "main..."+branch)) < len(commits)
	switch {
	case linear && copied >= 0:
		result(fmt.Sprintf("%s && git rebase -q --onto main %s", branch, commits[copied]))
		result(fmt.Sprintf("main && git merge-recursive %s -- HEAD %s >&2 && git commit -q --allow-empty -m Squash", commits[copied], branch))
	case linear && twins:
		result(branch + " && git rebase -q main")
		fallthrough
	case !linear || strategy != entity.Rebase:
		result("main && git merge -q " + branch)
	default:
		result(branch + " && git rebase -q main")
	}
	return trees
}

func (m *team) list(args ...string) []string {
	return strings.Fields(m.Git(slices.Concat([]string{"rev-list"}, args, []string{"--"})...))
}

func (m *team) marks(revision string) set {
	out, _ := m.try("git grep -h ^mark- " + revision + " -- || true")
	marks := set{}
	for mark := range strings.FieldsSeq(out) {
		marks[mark] = true
	}
	return marks
}
