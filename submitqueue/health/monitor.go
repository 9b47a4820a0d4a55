package health

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/messagequeue"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/platform/pipeline"
)

const (
	readTimeout = 2 * time.Second
	askTimeout  = 3 * time.Second
	// silentNodeTimeout replaces askTimeout for a node that has had no heartbeat for forgetAfter.
	silentNodeTimeout = 500 * time.Millisecond
)

// A Monitor gathers the facts about a fleet. Its fields are required.
type Monitor struct {
	// Runtime is that of the service which asks.
	Runtime pipeline.Runtime
	// Needs says of each built-in service whether the config needs it.
	Needs func(context.Context) (map[string]bool, error)
	// LongRunning lists the consumer groups whose deliveries may take any time, as builds do.
	LongRunning []string
	// Gates lists the closed gates that those nodes obey.
	Gates func(context.Context, []nodes.Entry) (*pb.ListGatesResponse, error)
	// WaitingBuilds lists the builds that wait for a machine. It may be nil.
	WaitingBuilds func(context.Context) ([]WaitingBuild, error)
	// Setbacks lists, for each queue, the request that outside pushes have set back most. It may be nil.
	Setbacks func(context.Context) ([]Setbacks, error)
	// Mismatches lists the recent merges by a forge that differed from what was built. It may be nil.
	Mismatches func(context.Context) ([]Mismatch, error)
	// Remotes lists the queues' repositories. It may be nil.
	Remotes func(context.Context) ([]Remote, error)

	known   atomic.Pointer[[]nodes.Entry]
	remotes remoteAsker
}

// Stop ends the questions to remotes that a call of Health has left under way.
func (m *Monitor) Stop() { m.remotes.stop() }

// Nodes reads the registry, and remembers it for when the database is away.
func (m *Monitor) Nodes(ctx context.Context) ([]nodes.Entry, error) {
	db := m.Runtime.Registry()
	if db == nil {
		return nil, nil
	}
	entries, err := nodes.List(ctx, db)
	if err == nil {
		m.known.Store(&entries)
	}
	return entries, err
}

// Health judges the fleet. It takes a few seconds at most, even if the database or a node hangs.
func (m *Monitor) Health(ctx context.Context) *pb.HealthResponse {
	reading, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	f := facts{longRunning: m.LongRunning}
	entries, err := m.Nodes(reading)
	if m.Runtime.Registry() == nil {
		err = errors.New("neither the storage nor the queues are in an SQL database, so nodes have nowhere to register")
	}
	var reader sync.WaitGroup
	var remotesErr error
	if f.readErr = err; err == nil {
		reader.Go(func() { m.read(reading, entries, &f) })
		reader.Go(func() { f.remotes, remotesErr = m.askRemotes(ctx) })
	} else if known := m.known.Load(); known != nil {
		entries = *known
	}
	seen := m.askNodes(ctx, entries, nil, err == nil)
	// A node that stops cleanly says so in the registry before it falls silent.
	if err == nil && slices.ContainsFunc(seen, func(s nodeReport) bool { return s.failed != "" }) {
		again, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		if entries, err := m.Nodes(again); err == nil {
			seen = m.askNodes(again, entries, seen, true)
		}
	}
	reader.Wait()
	if f.readErr = cmp.Or(f.readErr, remotesErr); errors.Is(f.readErr, context.DeadlineExceeded) {
		f.readErr = errors.New("no answer within " + formatDuration(readTimeout))
	}
	if db := m.Runtime.Registry(); db != nil {
		_, f.writeErr = db.Full()
	}
	f.now, f.nodes = time.Now(), seen
	return judge(f)
}

func (m *Monitor) read(ctx context.Context, entries []nodes.Entry, f *facts) {
	if f.needs, f.readErr = m.Needs(ctx); f.readErr != nil {
		return
	}
	if f.queues, f.readErr = f.readStore(ctx, m.Runtime.Queues); f.readErr != nil {
		return
	}
	if outbox := m.Runtime.Outbox; outbox != nil && outbox.Database() != m.Runtime.Queues.Database() {
		f.separateQueues = true
		if f.outbox, f.readErr = f.readStore(ctx, outbox); f.readErr != nil {
			return
		}
	}
	if m.WaitingBuilds != nil {
		if f.waitingBuilds, f.readErr = m.WaitingBuilds(ctx); f.readErr != nil {
			return
		}
	}
	if m.Mismatches != nil {
		if f.mismatches, f.readErr = m.Mismatches(ctx); f.readErr != nil {
			return
		}
	}
	if m.Setbacks != nil {
		if f.setbacks, f.readErr = m.Setbacks(ctx); f.readErr != nil {
			return
		}
	}
	gates, err := m.Gates(ctx, entries)
	f.gates, f.gatesErr = gates.GetGates(), err
}

func (m *Monitor) askRemotes(ctx context.Context) ([]remoteState, error) {
	if m.Remotes == nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	remotes, err := m.Remotes(ctx)
	return m.remotes.refresh(ctx, remotes), err
}

// readStore returns a message queue's statistics, and adds its stalls to f.
func (f *facts) readStore(ctx context.Context, store messagequeue.Stores) (messagequeue.Stats, error) {
	stats, err := store.Stats(ctx, latenessBounds...)
	if err != nil || !slices.ContainsFunc(stats.Lanes, func(g messagequeue.LaneGroup) bool { return g.FailingFor > 0 }) {
		return stats, err
	}
	stalls, err := store.Stalled(ctx, "")
	f.stalls = append(f.stalls, stalls...)
	return stats, err
}

// askNodes asks, all at once, each node that has not stopped and has not been asked
// before. fresh says that the entries have just been read.
func (m *Monitor) askNodes(ctx context.Context, entries []nodes.Entry, before []nodeReport, fresh bool) []nodeReport {
	seen := make([]nodeReport, len(entries))
	var askers sync.WaitGroup
	for i, e := range entries {
		s := &seen[i]
		s.Entry = e
		asked := slices.IndexFunc(before, func(b nodeReport) bool { return b.ID == e.ID && b.StartedAt.Equal(e.StartedAt) })
		switch direct := CanCall(e); {
		case e.Phase == nodes.Stopped:
		case asked >= 0 && direct:
			s.status, s.failed = before[asked].status, before[asked].failed
		case direct:
			askers.Go(func() { s.ask(ctx) })
		case fresh && e.Live():
			s.Address, s.status = "", statusOf(e.Report)
		default:
			s.Address, s.failed = "", "it is known by its heartbeat alone"
		}
	}
	askers.Wait()
	return seen
}

func (s *nodeReport) ask(ctx context.Context) {
	timeout := askTimeout
	if s.Silence >= forgetAfter {
		timeout = silentNodeTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var err error
	if s.status, err = dial(ctx, s.Entry); err != nil {
		s.failed = oneLine(err.Error())
	}
}
