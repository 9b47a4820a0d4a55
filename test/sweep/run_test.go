package sweep

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/messagequeue/sqlqueue"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
	"github.com/submitqueue/submitqueue/test/internal/promises"
)

// A run is one telling of the story, with at most one fault. Its state belongs to
// whoever has the turn.
type run struct {
	t *testing.T
	// The story's steps are those still to do.
	story
	// A story has either a repository or a site.
	repository
	site      forgetest.Repo
	proposals map[string]*proposal
	// builtAhead has the trees that have passed before they were trunk's.
	builtAhead map[entity.SHA]bool
	// mergeWasPutOff is set from when the forge refuses a merge for the moment until that is logged.
	mergeWasPutOff bool

	dir, remote string
	server      *gitServer
	database    *store
	promises    *promises.Witness
	logger      *zap.SugaredLogger
	log         *observer.ObservedLogs
	process     *process

	dice       *rand.Rand
	parallel   int // builds at once: one for an odd seed, and two for an even one
	turns      int
	tasks      map[string]int // how many each actor has begun
	restsUntil map[string]int
	reached    map[place]bool
	ids        map[string]string
	ledger     copyOrder

	target     point
	fired      bool
	copies     []messagequeue.Message
	operations []operation
	written    func() bool // see [store.watch]
}

func newRun(t *testing.T, s story, database *store, seed uint64, target point) *run {
	core, log := observer.New(zap.InfoLevel)
	r := &run{
		t: t, story: s, dir: t.TempDir(), database: database, logger: zap.New(core).Sugar(), log: log,
		dice: rand.New(rand.NewPCG(seed, 0)), tasks: map[string]int{}, restsUntil: map[string]int{}, reached: map[place]bool{},
		parallel: 2 - int(seed%2), builtAhead: map[entity.SHA]bool{}, ids: map[string]string{}, target: target, written: unwatched,
	}
	r.setUp(r)
	r.server = newGitServer(t, r.remote)
	var err error
	r.promises, err = promises.Watch(promises.Config{Queue: queue, Remote: r.remote, Trunk: gittest.Trunk, NoControls: true})
	require.NoError(t, err)
	database.empty(t)
	return r
}

// tell plays the story to its end, and checks that.
func (r *run) tell() {
	defer func() {
		if r.t.Failed() {
			r.showLog()
		}
	}()
	r.process = r.boot()
	defer func() { r.process.bury() }()
	// One fetch for all spares a fifth of the run's processes. The outside push still needs its own.
	require.NoError(r.t, r.server.whileOpen(func() error {
		return r.process.repo.Fetch(r.t.Context(), r.commits(gittest.Trunk, "good", "withdrawn", "bad", "lower", "upper", "conflict")...)
	}))
	r.play()
	if len(r.copies) > 0 {
		require.NoError(r.t, r.deliverCopies())
		r.play()
	}
	r.check(r)
	candidates, err := r.git("for-each-ref", gitrepo.Candidates)
	require.NoError(r.t, err)
	assert.Empty(r.t, strings.TrimSpace(candidates), "candidate branches are left on the remote")
	assert.Empty(r.t, r.database.topics(r.t), "messages are stuck")
}

// rehearse tells the story without a fault, and returns the operations that it took.
func (r *run) rehearse() []operation {
	r.written = r.database.watch(r.t)
	r.logger = r.logger.WithOptions(zap.Hooks(func(entry zapcore.Entry) error {
		if entry.Level >= zap.WarnLevel && !r.t.Failed() && !r.mergeWasPutOff {
			r.t.Errorf("trouble without a fault: %s; is there a call to the remote that no wrapper intercepts?", entry.Message)
		} else if entry.Level >= zap.WarnLevel {
			r.mergeWasPutOff = false
		}
		return nil
	}))
	r.tell()
	return r.operations
}

// begin notes an operation, and returns the fault that is to befall it, if any.
func (r *run) begin(o operation) fault {
	if r.written() {
		r.t.Errorf("the database was written after %s, by a call that no wrapper intercepts", r.operations[max(len(r.operations)-1, 0):])
	}
	r.operations = append(r.operations, o)
	if o != r.target.operation {
		r.logger.Info(o)
		return ""
	}
	r.fired = true
	r.logger.Info(r.target)
	if r.target.fault == authorPushes {
		r.pushAsAuthor()
	}
	return r.target.fault
}

// end puts what has been written since begin down to that operation.
func (r *run) end() { r.written() }

// duplicate sends again a message that a has just claimed, if that is the fault.
func (r *run) duplicate(a *actor, m messagequeue.Message) error {
	if r.target != (point{a.operation, twice}) {
		return nil
	}
	r.copies = append(r.copies, m)
	return r.deliverCopies()
}

func (r *run) deliverCopies() error {
	return sqlqueue.New(r.database.own).Append(r.t.Context(), r.copies...)
}

// showLog prints the operations in order, among the services' warnings.
func (r *run) showLog() {
	const most = 1000
	var text []byte
	for _, entry := range r.log.All()[:min(r.log.Len(), most)] {
		if entry.Level == zap.InfoLevel {
			text = fmt.Append(text, entry.Message, " ")
		} else {
			text = fmt.Appendf(text, "\n%s %v\n", entry.Message, entry.ContextMap())
		}
	}
	r.t.Logf("what happened:\n%s", text)
}

// git runs a command in the remote.
func (r *run) git(args ...string) (string, error) {
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Env = r.remote, gittest.Env()
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("git %s: %w: %s", args[0], err, out)
	}
	return string(out), err
}
