package destination

import (
	"context"
	"fmt"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
)

// LocatorOf returns a queue's locator, or else its source control if that is one. A queue
// that is not on git may have neither, and then gets one whose destination is empty.
func LocatorOf(q queueconfig.Queue, sources sourcecontrol.Factory) queueconfig.Locator {
	if q.Locator != nil {
		return q.Locator
	}
	if sources != nil {
		source, _ := sources.For(sourcecontrol.Config{QueueName: q.Name}) // its users report a missing one
		if locator, ok := source.(queueconfig.Locator); ok {
			return locator
		}
	}
	return unknown{}
}

type unknown struct{}

func (unknown) Destination() (entity.Destination, bool)      { return entity.Destination{}, false }
func (unknown) FindDefault(context.Context, time.Time) error { return nil }

// Taken returns why the named queue may not land on d, or "" if it may. A branch has one
// queue. A queue that names the branch wins over one that only follows the remote's default
// branch. Between two of the same kind, the first in the list wins.
func Taken(queues []queueconfig.Queue, sources sourcecontrol.Factory, name string, d entity.Destination) (reason string) {
	var (
		owner        string
		ownerFollows bool
		follows      bool
	)
	for _, q := range queues {
		if q.Name == name {
			_, follows = LocatorOf(q, sources).Destination()
		}
	}
	for _, q := range queues {
		theirs, theyFollow := LocatorOf(q, sources).Destination()
		shares := d.Repository != "" && theirs.Repository == d.Repository && (theyFollow && follows || !theyFollow && theirs.Branch == d.Branch)
		if (q.Name == name || shares && !q.WatchOnly) && (owner == "" || ownerFollows && !theyFollow) {
			owner, ownerFollows = q.Name, theyFollow
		}
	}
	if owner == "" || owner == name {
		return ""
	}
	return fmt.Sprintf("queues %q and %q would both land on %s, and a branch has one queue; use %[2]q, or give %[1]q another branch", name, owner, d)
}
