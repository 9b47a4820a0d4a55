package wiring

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/ontrunk"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/all"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/hook"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	gitmerger "github.com/submitqueue/submitqueue/submitqueue/extension/merger/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer/learned"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	gitsource "github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/internal/combine"
	"github.com/submitqueue/submitqueue/submitqueue/internal/landing"
)

// A Set is the queues of one process. The services keep no part of it: they look a queue
// up for each delivery and each call, so [Set.Replace] can swap the queues while they run.
type Set struct {
	shared Shared
	now    atomic.Pointer[contents]
	// replacing is held by the one replacement that may run.
	replacing sync.Mutex
	// landsChanges is set once a service that handles requests has been constructed.
	landsChanges atomic.Bool
	uses         uses
	jobs         runningJobs
}

// contents are the queues and hooks that a set has at one time. They do not change.
type contents struct {
	queues []*derived
	hooks  []hook.Receiver
	// changedAt has the builders that a replacement has changed, added or removed.
	changedAt map[builder]time.Time
}

// find returns the queue of that name, or nil.
func (c *contents) find(name string) *derived {
	if i := slices.IndexFunc(c.queues, func(q *derived) bool { return q.Settings.Name == name }); i >= 0 {
		return c.queues[i]
	}
	return nil
}

// derived is a queue with its defaults filled in, and what follows from it.
type derived struct {
	Queue
	given Queue
	// target is nil unless the queue lands a forge's pull requests.
	target   *forge.Target
	provider changeprovider.Provider
	checks   validator.All
	// merger and combiner are git's, whether or not the queue uses them.
	merger   *gitmerger.Merger
	combiner *combine.Combiner
	// local is nil if some part of the queue may look for its candidates on the remote.
	local merger.LocalCombiner
	// trunkSource is stovepipe's view of the repository, or nil if the queue is not on git.
	trunkSource interface {
		sourcecontrol.SourceControl
		sourcecontrol.Promoter
	}
}

// New derives all that the services need from the queues. Its error has a line for each
// problem. It touches neither the database nor the network.
func New(shared Shared, queues ...Queue) (*Set, error) {
	shared, problems := shared.withDefaults()
	if problems = append(problems, problemsOf(queues)...); len(problems) > 0 {
		return nil, errors.Join(problems...)
	}
	s := &Set{shared: shared, uses: uses{active: map[*use]struct{}{}}}
	s.now.Store(derive(shared.Storage, Update{queues, shared.Hooks}, &contents{}))
	return s, nil
}

func problemsOf(queues []Queue) (problems []error) {
	for i, q := range queues {
		name, found := q.Settings.Name, q.Problems()
		if err := entity.CheckQueueName(name); err != nil {
			found = append(found, err)
		}
		if slices.ContainsFunc(queues[:i], func(earlier Queue) bool { return earlier.Settings.Name == name }) {
			found = append(found, errors.New("it is given twice"))
		}
		if q.Repo == nil && (q.Changes == nil || q.Source == nil || q.Merger == nil || q.Settings.Stovepipe != nil) {
			found = append(found, errors.New("there is no Repo; without git, give Changes, a Source and a Merger, and no Stovepipe"))
		}
		if q.Settings.Landing == entity.ByForge && (q.Repo == nil || forge.MergingOf(q.FindForge()).Merger == nil) {
			found = append(found, errors.New("to land by the forge it needs a Repo, and a Forge that declares Merging"))
		}
		for _, err := range found {
			problems = append(problems, fmt.Errorf("queue %q: %w", name, err))
		}
	}
	return problems
}

// derive returns the contents that are to follow before.
func derive(store storage.Storage, u Update, before *contents) *contents {
	c := &contents{hooks: u.Hooks, changedAt: map[builder]time.Time{}}
	for _, given := range u.Queues {
		q := &derived{Queue: given, given: given}
		q.Forge = q.FindForge()
		q.Analyzer = or[conflict.Analyzer](q.Analyzer, all.New())
		q.Scorer = or[scorer.Scorer](q.Scorer, learned.New(store.Orchestrator(), q.Settings.Name))
		if q.Repo != nil {
			q.deriveGit(before.find(q.Settings.Name))
		}
		c.queues = append(c.queues, q)
	}
	for _, q := range c.queues {
		q.deriveTarget(c.queues, store)
		q.deriveChanges()
		q.deriveStovepipe()
	}
	return c
}

// deriveGit fills in the defaults of a queue on git. earlier is the queue that it replaces, or nil.
func (q *derived) deriveGit(earlier *derived) {
	// These two have an index of trunk, which is slow to make again.
	if earlier != nil && earlier.Repo == q.Repo {
		q.merger, q.combiner = earlier.merger, earlier.combiner
	} else {
		q.merger, q.combiner = gitmerger.New(q.Repo), combine.New(q.Repo)
	}
	q.Settings.Locator = q.Repo
	if q.Source == nil && q.Merger == nil && readsOnlyFrom(q.Analyzer, q.Repo) {
		q.local = q.combiner
	}
	q.Source = or[sourcecontrol.SourceControl](q.Source, gitsource.New(q.Repo))
	q.Merger = or[merger.Merger](q.Merger, q.merger)
}

// readsOnlyFrom reports whether an analyzer can do without a build's commit, or finds it in
// repo's cache. Any other, such as Tango's server, fetches it from the remote.
func readsOnlyFrom(analyzer conflict.Analyzer, repo *gitrepo.Repo) bool {
	_, readsCandidates := analyzer.(conflict.GraphAnalyzer)
	cached, ok := analyzer.(interface{ Repo() *gitrepo.Repo })
	return !readsCandidates || ok && cached.Repo() == repo
}

// deriveTarget lists the trunks of the queues that share q's repository on its forge.
func (q *derived) deriveTarget(queues []*derived, store storage.Storage) {
	if q.Forge == nil || q.Settings.WatchOnly {
		return
	}
	q.target = &forge.Target{Forge: q.Forge, Source: q.Source, Bots: q.Bots}
	if q.Repo == nil {
		q.target.Trunks = []forge.Trunk{func(context.Context) (string, error) { return gitrepo.Heads + cmp.Or(q.Branch, "main"), nil }}
		return
	}
	q.target.Repo, q.target.Ledger = q.merger, landing.QueueLedger{Store: store.Runway(), Queue: q.Settings.Name}
	for _, other := range queues {
		if other == q {
			q.target.Own = len(q.target.Trunks)
		}
		// A pull request's URI names its site and its repository.
		if other.Forge != nil && other.Repo != nil && strings.EqualFold(other.Forge.Change(1, "").URI, q.Forge.Change(1, "").URI) {
			q.target.Trunks = append(q.target.Trunks, other.Repo.TrunkRef)
		}
	}
}

// deriveStovepipe fills in stovepipe's defaults, and adapts a CI that starts on a push.
func (q *derived) deriveStovepipe() {
	t := &q.Stovepipe
	t.Repo, t.Runner, t.Analyzer = cmp.Or(t.Repo, q.Repo), or(t.Runner, q.Runner), or(t.Analyzer, q.Analyzer)
	if t.Repo == nil {
		return
	}
	q.trunkSource = gitsource.New(t.Repo)
	if buildrunner.CapabilitiesOf(t.Runner).NeedsStandIn {
		t.Runner = ontrunk.Pushed{CI: t.Runner, Repo: t.Repo}
	}
}

// factory returns the factory that picks one part of each queue. A part that is a nil
// interface, such as the runner of a queue that lands nothing, is not found.
func factory[T any](s *Set, part func(*derived) T) extension.Factory[T] {
	return factoryOf(s.now.Load, part)
}

func factoryOf[T any](current func() *contents, part func(*derived) T) extension.Factory[T] {
	return extension.FactoryFunc[T](func(c extension.Config) (missing T, _ error) {
		if q := current().find(c.QueueName); q != nil && any(part(q)) != nil {
			return part(q), nil
		}
		return missing, entity.Errorf(entity.ErrNotFound, "queue %q is not configured here", c.QueueName)
	})
}

// Settings returns the settings of whichever queues the set has at the time of each call.
func (s *Set) Settings() queueconfig.Store { return settings{set: s} }

func (s *Set) hooks() []hook.Receiver { return s.now.Load().hooks }

// settings is the [queueconfig.Store] of a set.
type settings struct {
	set *Set
	// forStovepipe has each queue located by the repository that stovepipe reads.
	forStovepipe bool
}

func (s settings) Get(ctx context.Context, name string) (queueconfig.Queue, error) {
	return s.set.now.Load().settings(s.forStovepipe).Get(ctx, name)
}

func (s settings) List(context.Context) ([]queueconfig.Queue, error) {
	return s.set.now.Load().settings(s.forStovepipe), nil
}

func (c *contents) settings(forStovepipe bool) queueconfig.Static {
	list := make(queueconfig.Static, len(c.queues))
	for i, q := range c.queues {
		if list[i] = q.Settings; forStovepipe && q.Stovepipe.Repo != nil {
			list[i].Locator = q.Stovepipe.Repo
		}
	}
	return list
}
