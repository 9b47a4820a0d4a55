package scenario

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// slowSuite fails if its target has a file that says SLOW, which the queue's own
// build lets through. With a file named flaky it fails once at each commit, and
// while one named doomed names a file that exists, it is killed from outside.
const slowSuite = `if test -e flaky && mkdir "$TALLY.$SQ_COMMIT"; then exit 1; fi; ` +
	`if test -e doomed && test -e "$(cat doomed)"; then kill -9 $$; fi; ` +
	`echo "$SQ_BUILD_ID" >>"$TALLY"; ! git grep SLOW -- "$(cat "$SQ_TARGETS_FILE")"`

const gentlePoll = 250 * time.Millisecond

// A pipe is one watched queue of a world, with a remote of its own.
type pipe struct {
	*world
	queue  string
	tally  string
	client pb.StovepipeClient
	poll   time.Duration
}

// A pipeSetup has further keys for a queue and for its stovepipe, each with a comma after it.
type pipeSetup struct{ queue, stovepipe, command string }

// idleWorld has no process yet.
func idleWorld(t testing.TB) *world { return newWorld(t, setup{services: [][]string{}}) }

// configure starts the config afresh, for queues to be added by watch.
func (w *world) configure(top ...string) {
	text := strings.Join(slices.Concat([]string{"listen: 127.0.0.1:0"}, top, []string{"queues:\n"}), "\n")
	require.NoError(w.t, os.WriteFile(w.config, []byte(text), 0o600))
}

// watch adds a queue. Only its reflog shows every place that the promoted branch has been.
func (w *world) watch(name string, remote *gittest.Remote, s pipeSetup) *pipe {
	own := *w
	own.Remote, own.host = remote, newGitHost(remote)
	p := &pipe{world: &own, queue: name, poll: gentlePoll, tally: filepath.Join(w.open, "tally-"+name)}
	remote.Git("config", "core.logAllRefUpdates", "true")
	config, err := os.OpenFile(w.config, os.O_APPEND|os.O_WRONLY, 0)
	require.NoError(w.t, err)
	defer config.Close()
	_, err = fmt.Fprintf(config, "  - {name: %s, repo: %q, %s stovepipe: {%s promote: verified, env: {TALLY: %q}, sandbox: {write: [%q]}, command: %q}}\n",
		name, own.host.url, s.queue, s.stovepipe, p.tally, w.open, s.command+slowSuite)
	require.NoError(w.t, err)
	return p
}

// dial has the pipe call a process, and report to t.
func (p *pipe) dial(t testing.TB, to *process) {
	p.t = t
	p.connect(to.addr)
	conn, err := grpc.NewClient(to.addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	p.client = pb.NewStovepipeClient(conn)
}

// push moves trunk once, over n new commits on a base, and returns them. Edits has
// the files of some, by their places.
func (p *pipe) push(base string, n int, edits map[int]gittest.Files) []entity.SHA {
	p.t.Helper()
	var script strings.Builder
	for i := range n {
		fmt.Fprintf(&script, "commit refs/pushing\ncommitter Author %d <a%[1]d@example.com> %d +0000\ndata <<END\nCommit %[1]d\nEND\n", i, 1_800_000_000+i)
		if i == 0 {
			fmt.Fprintf(&script, "from %s^0\n", base)
		}
		for path, content := range edits[i] {
			fmt.Fprintf(&script, "M 644 inline %s\ndata %d\n%s\n", path, len(content), content)
		}
	}
	p.Pipe(script.String(), "fast-import", "--quiet", "--force")
	var commits []entity.SHA
	for id := range strings.FieldsSeq(p.Git("rev-list", "--reverse", "--first-parent", fmt.Sprint("-", n), "refs/pushing")) {
		commits = append(commits, entity.SHA(id))
	}
	p.ForcePush(gittest.Trunk, "refs/pushing")
	p.ingest()
	return commits
}

func (p *pipe) ingest() {
	p.t.Helper()
	if p.client != nil {
		_, err := p.client.Ingest(p.ctx, &pb.IngestRequest{Queue: p.queue})
		require.NoError(p.t, err)
	}
}

// await polls trunk until it is in a state, and returns that state.
func (p *pipe) await(what string, holds func(*pb.TrunkResponse) bool) (last *pb.TrunkResponse) {
	p.t.Helper()
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, p.poll) {
		trunk, err := p.client.Trunk(p.ctx, &pb.TrunkRequest{Queue: p.queue, Limit: 40})
		require.NoError(p.t, err, "it never came true that %s: %v", what, last)
		if last = trunk; holds(last) {
			return last
		}
		<-time.After(pause)
	}
}

// settled waits until stovepipe has seen trunk's tip and has nothing more to build.
func (p *pipe) settled() *pb.TrunkResponse {
	p.t.Helper()
	tip := string(p.Head(gittest.Trunk))
	return p.await("stovepipe has settled", func(t *pb.TrunkResponse) bool {
		return len(t.Commits) > 0 && t.Commits[0].Commit == tip && slices.Contains([]string{"green", "red"}, t.Commits[0].Verdict) &&
			len(t.Builds) > 0 && t.Builds[0].Number >= t.Commits[0].Build &&
			!slices.ContainsFunc(t.Builds, func(b *pb.Build) bool { return entity.BuildStatus(b.Status).Live() }) &&
			(t.Promoted == t.Green || len(t.Troubles) > 0)
	})
}

func (p *pipe) green(target string) entity.SHA {
	p.t.Helper()
	answer, err := p.client.Green(p.ctx, &pb.GreenRequest{Queue: p.queue, Target: target})
	require.NoError(p.t, err)
	return entity.SHA(answer.Commit)
}

// says runs sq on the pipe's queue, and expects an exit code.
func (p *pipe) says(code int, args ...string) string {
	p.t.Helper()
	out, got := p.sq(append(args, "--queue", p.queue)...)
	require.Equal(p.t, code, got, out)
	return out
}

func culprits(t *pb.TrunkResponse) (commits []entity.SHA) {
	for _, c := range t.Culprits {
		commits = append(commits, entity.SHA(c.Commit.Commit))
	}
	return commits
}

// promotedSoundly checks that the promoted branch is at want, and that every place
// that it has been had passed a build and contains the place before.
func (p *pipe) promotedSoundly(want entity.SHA) {
	p.t.Helper()
	builds := p.settled().Builds
	places := strings.Fields(p.Git("reflog", "--format=%H", "refs/heads/verified"))
	assert.EqualValues(p.t, want, places[0])
	for i, at := range places {
		assert.True(p.t, slices.ContainsFunc(builds, func(b *pb.Build) bool {
			return b.Commit == at && b.Status == "passed" && b.Targets[0] == "*"
		}), "%s was promoted untested", at)
		if i > 0 {
			assert.Equal(p.t, at, p.Git("merge-base", at, places[i-1]))
		}
	}
}
