package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/submitqueue/submitqueue/test/internal/rig"
)

const (
	faultPace = 4 * time.Second
	longRun   = 10 * time.Minute
	// lease is the default length of a consumer's lease.
	lease = 5 * time.Second

	// What a client says as it pushes to trunk, reads the remote, and commits.
	pushing    = " refs/heads/" + rig.Trunk
	reading    = "git-upload-pack"
	committing = "COMMIT"
)

// A fault calls struck when it has found its victim. It may find none, if others
// have them or nothing happens where it lies in wait, and then it does not count.
type fault func(ctx context.Context, r *rand.Rand, struck func(victim string)) error

func (f *fleet) faults(done *tally) []action {
	runways := f.running("runway")
	var deck []action
	add := func(kind string, harm fault) {
		done.count(kind, 0)
		deck = append(deck, func(ctx context.Context, r *rand.Rand) error {
			var began time.Time
			err := harm(ctx, r, func(victim string) {
				began = time.Now()
				done.count(kind, 1)
				f.journal.Printf("fault: %s: %s", kind, victim)
			})
			if !began.IsZero() {
				f.longestFault.note(kind, began)
			}
			return err
		})
	}
	add("kill -9 of a process", anyOf(mortal(f.nodes), kill))
	add("kill -9 of an orchestrator", anyOf(mortal(f.running("orchestrator")), kill))
	add("kill -9 of a runway in mid-push", f.caught(mortal(runways), toRemote, pushing, kill))
	add("kill -9 of the database", f.killDatabase)
	// Only a stage makes these services call the remote, so the victim holds a lease.
	add("freeze of a runway in mid-push", f.caught(runways, toRemote, pushing, freeze))
	add("freeze of an orchestrator in a stage", f.caught(f.running("orchestrator"), toRemote, reading, freeze))
	add("database connections cut", f.onLinks(toDB, (*link).cut))
	add("database stalled", f.onLinks(toDB, (*link).stall))
	add("remote connections cut", f.onLinks(toRemote, (*link).cut))
	add("remote stalled", f.onLinks(toRemote, (*link).stall))
	add("answer to a commit lost", f.loseAnswer(f.nodes, toDB, committing))
	add("answer to a push lost", f.loseAnswer(runways, toRemote, pushing))
	add("runway's cache deleted", anyOf(runways, deleteCache))
	return deck
}

// checkDose fails a run that had time for every fault and did not get them, so that a
// fault which has stopped finding its victim does not go unnoticed.
func checkDose(done *tally, duration time.Duration) (err error) {
	if duration < longRun {
		return nil
	}
	total := 0
	for _, n := range done.counts {
		total += n
	}
	err = done.checkNoneMissing()
	if least := int(duration / faultPace / 2); total < least {
		err = errors.Join(err, fmt.Errorf("only %d faults struck, and %d should have", total, least))
	}
	return err
}

// A blow is what a fault does to a node, which is whole again when it returns.
type blow func(ctx context.Context, r *rand.Rand, n *node) error

func (b blow) strike(ctx context.Context, r *rand.Rand, n *node, struck func(string)) error {
	if !n.busy.TryLock() {
		return nil
	}
	defer n.busy.Unlock()
	if !n.Running() {
		return fmt.Errorf("%s died by itself", n.name)
	}
	struck(n.name)
	return b(ctx, r, n)
}

func kill(ctx context.Context, r *rand.Rand, n *node) error {
	n.Kill()
	sleep(ctx, between(r, 0, 2*lease))
	// It does not start while its database is away.
	return persist(ctx, n.Start)
}

// freeze outlasts the lease, and at times the database's patience with a silent client.
func freeze(ctx context.Context, r *rand.Rand, n *node) error {
	if err := n.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	sleep(ctx, pick(r, []time.Duration{lease + time.Second, lease + 3*time.Second, 2 * lease, 4 * lease}))
	return n.Signal(syscall.SIGCONT)
}

func deleteCache(ctx context.Context, _ *rand.Rand, n *node) error {
	// The node may be writing to it meanwhile.
	return persist(ctx, func(context.Context) error { return os.RemoveAll(filepath.Join(n.DataDir(), "git")) })
}

func anyOf(nodes []*node, b blow) fault {
	return func(ctx context.Context, r *rand.Rand, struck func(string)) error {
		return b.strike(ctx, r, pick(r, nodes), struck)
	}
}

// caught strikes the first of nodes to say the words. They arrive when the fault is
// over, which is after another node has taken up the work.
func (f *fleet) caught(nodes []*node, way route, words string, b blow) fault {
	return func(ctx context.Context, r *rand.Rand, struck func(string)) error {
		return f.ambush(nodes, way, words, func(n *node, _ *call) error { return b.strike(ctx, r, n, struck) })
	}
}

// loseAnswer lets the words through, and hangs up when the answer comes.
func (f *fleet) loseAnswer(nodes []*node, way route, words string) fault {
	return func(_ context.Context, _ *rand.Rand, struck func(string)) error {
		return f.ambush(nodes, way, words, func(n *node, c *call) error {
			struck(n.name)
			c.deaf.Store(true)
			return nil
		})
	}
}

// A route picks one of a node's links.
type route func(*node) *link

func toDB(n *node) *link     { return n.toDB }
func toRemote(n *node) *link { return n.toRemote }

// ambush waits a while for one of nodes to say the words, and holds them back during harm.
func (f *fleet) ambush(nodes []*node, way route, words string, harm func(*node, *call) error) error {
	t := &trap{words: []byte(words), caught: make(chan catch), release: make(chan struct{})}
	defer close(t.release)
	for _, n := range nodes {
		defer way(n).set(t)()
	}
	select {
	case c := <-t.caught:
		return harm(nodes[slices.IndexFunc(nodes, func(n *node) bool { return way(n) == c.link })], c.call)
	case <-time.After(time.Minute):
	case <-f.calm:
	}
	return nil
}

// onLinks harms one node's link, or that of every node.
func (f *fleet) onLinks(way route, harm func(*link) (mend func())) fault {
	return func(ctx context.Context, r *rand.Rand, struck func(string)) error {
		nodes, victim := f.nodes, "every node"
		if r.IntN(3) > 0 {
			n := pick(r, f.nodes)
			nodes, victim = []*node{n}, n.name
		}
		struck(victim)
		for _, n := range nodes {
			defer harm(way(n))()
		}
		sleep(ctx, between(r, 0, lease+3*time.Second))
		return nil
	}
}

func (f *fleet) killDatabase(ctx context.Context, r *rand.Rand, struck func(string)) error {
	if !f.dbBusy.TryLock() {
		return nil
	}
	defer f.dbBusy.Unlock()
	struck("the database")
	f.db.Kill()
	sleep(ctx, between(r, 0, lease))
	return persist(ctx, f.db.Start)
}
