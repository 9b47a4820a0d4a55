// Package queueconfig is the seam that says which queues exist and how they
// behave.
package queueconfig

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/freeze"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/testreport"
)

// A Store holds the settings of each queue.
type Store interface {
	// Get returns a queue, or [entity.ErrNotFound].
	Get(ctx context.Context, name string) (Queue, error)
	List(ctx context.Context) ([]Queue, error)
}

// Queue holds one queue's settings. Start from [Default].
type Queue struct {
	Name string
	// Locator says where the queue lands; a *gitrepo.Repo is one. If it is nil, the
	// queue's source control is asked, provided that it is a Locator itself.
	Locator Locator
	// Strategy is used by requests that name none.
	Strategy entity.Strategy
	// Landing is how trunk is moved. Empty means [entity.ByPush].
	Landing entity.LandingMethod
	// KeepHeads forbids the queue to move a pull request's head to the commit that lands.
	KeepHeads bool
	// ReuseChecks lets the required checks of a pull request stand in for its build, if it
	// has all of trunk and nothing is ahead of it.
	ReuseChecks bool
	// FIFO makes conflicting changes land in arrival order.
	FIFO bool
	// MaxBatch is how many requests may land on shared evidence.
	MaxBatch int
	// Parallel is how many builds may run at once.
	Parallel int
	// Retries is how many further tries it takes to believe a failure, or
	// [planner.AutoRetries]. With 0, a request is rejected with no control.
	Retries int
	// Timeout is how long a build may run before it counts as failed.
	Timeout time.Duration
	// Reports match the JUnit reports that a build writes.
	Reports testreport.Patterns
	// Poll is how often a busy queue looks for pushes to trunk and to its changes.
	Poll time.Duration
	// Recheck is how often a red trunk is built again, in case the cause lay
	// outside the repository.
	Recheck time.Duration
	// Keep is how long finished requests, builds and logs stay. Zero is for ever.
	Keep time.Duration
	// Console is what comments on pull requests link to. It may be empty.
	Console entity.ConsoleURL
	// Freezes says when only hotfixes land.
	Freezes freeze.Schedule
	// Hotfixers are the logins of those who may order a hotfix or a raised priority on a pull
	// request. With none, every person who may write may, and no bot.
	Hotfixers []string
	// Stovepipe is nil unless stovepipe watches the queue's trunk.
	Stovepipe *Stovepipe
	// WatchOnly is set if that is all: the queue has no build, and takes no request.
	WatchOnly bool
}

// A Locator knows the repository and the branch that a queue lands on.
type Locator interface {
	// Destination answers without the network. A queue that follows the remote's default
	// branch has the one that was last seen, or none.
	Destination() (_ entity.Destination, followsDefault bool)
	// FindDefault asks the remote for its default branch, if the queue follows that and
	// the last answer came before the given time.
	FindDefault(ctx context.Context, since time.Time) error
}

// Stovepipe holds how a trunk is validated after landing. Its first four fields
// are like the queue's.
type Stovepipe struct {
	Parallel int
	Retries  int
	Timeout  time.Duration
	Reports  testreport.Patterns
	// Promote is the branch to keep at the newest green commit, or "".
	Promote string
	// AutoRevert needs a gateway, and a queue that is not WatchOnly.
	AutoRevert bool
	// Targets lists every target, if the analyzer has a fixed set.
	Targets planner.Targets
}

// Default returns the usual settings under that name.
func Default(name string) Queue {
	return Queue{
		Name:     name,
		Strategy: entity.Rebase,
		Landing:  entity.ByPush,
		MaxBatch: 16,
		Parallel: 4,
		Retries:  planner.AutoRetries,
		Timeout:  time.Hour,
		Poll:     5 * time.Second,
		Recheck:  time.Minute,
		Keep:     30 * 24 * time.Hour,
	}
}

// Input returns what a pass of the planner needs to know of the queue.
func (q Queue) Input(now time.Time, paused bool) planner.Input {
	config := planner.Config{Workers: q.Parallel, Retries: q.Retries, MaxBatch: q.MaxBatch, FIFO: q.FIFO}
	if q.Landing == entity.ByForge {
		config.MaxBatch = 1 // A forge merges one pull request at a time, so each needs evidence of its own.
	}
	return planner.Input{Config: config, Now: now, Paused: paused}
}

// Static is a [Store] with a fixed list of queues.
type Static []Queue

// Get returns the queue of that name.
func (s Static) Get(_ context.Context, name string) (Queue, error) {
	i := slices.IndexFunc(s, func(q Queue) bool { return q.Name == name })
	if i < 0 {
		return Queue{}, entity.Errorf(entity.ErrNotFound, "there is no queue %q; the queues are: %s", name, Names(s))
	}
	return s[i], nil
}

// List returns every queue.
func (s Static) List(context.Context) ([]Queue, error) { return s, nil }

// Names lists the queues' names for a message.
func Names(queues []Queue) string {
	names := make([]string, len(queues))
	for i, q := range queues {
		names[i] = q.Name
	}
	return strings.Join(names, ", ")
}
