package console

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/submitqueue/submitqueue/services/internal/auth"
	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
)

// A viewer is the token or the person that is looking at a page. Their Name is the
// submitter of their requests, and their ID the owner. Both are empty on a server that
// admits everybody.
type viewer struct {
	auth.Identity
	// queues are those that they may read.
	queues        queueconfig.Static
	authorization string
	// cookieEnds is set if they signed in with a token.
	cookieEnds time.Time
}

// calling makes the viewer the caller of any RPC, and limits the console's Queues to theirs.
func (v viewer) calling(ctx context.Context) context.Context {
	return metadata.AppendToOutgoingContext(access.WithCaller(ctx, v.Caller, access.Read), "authorization", v.authorization)
}

// firstQueue is the queue to show if the address names none.
func (v viewer) firstQueue() string {
	if len(v.queues) == 0 {
		return ""
	}
	return v.queues[0].Name
}

// key is the same for two viewers only if every page is the same for both.
func (v viewer) key() string { return fmt.Sprintf("%q %q %q", v.authorization, v.Name, v.Grants) }

// rightsIn returns the viewer's rights in a page's queue or, on a page of the fleet, in the whole server.
func (v viewer) rightsIn(s scope, queue string) rights {
	if s == ofFleet {
		queue = access.WholeServer
	}
	return rights{v.Caller, queue}
}

// rights are what a viewer may do in one queue, or in the whole server. They decide only
// which buttons are shown, since the API checks each action itself.
type rights struct {
	caller access.Caller
	queue  string
}

// In returns the viewer's rights in another queue or, for "", in the whole server.
func (r rights) In(queue string) rights { return rights{r.caller, queue} }

func (r rights) Submit() bool { return r.caller.RoleIn(r.queue).Includes(access.Submit) }
func (r rights) Land() bool   { return r.caller.RoleIn(r.queue).Includes(access.Land) }
func (r rights) Admin() bool  { return r.caller.RoleIn(r.queue).Includes(access.Admin) }

// AdminSomewhere reports whether the viewer is an admin of any queue.
func (r rights) AdminSomewhere() bool { return r.caller.BestRole() == access.Admin }

// Control reports whether the viewer may cancel or retry a request that has this owner.
func (r rights) Control(owner string) bool { return r.caller.Controls(r.queue, owner) }

// liveQueues is a [queueconfig.Store] that follows reloads.
type liveQueues func() queueconfig.Static

func (q liveQueues) Get(ctx context.Context, name string) (queueconfig.Queue, error) {
	return q().Get(ctx, name)
}

func (q liveQueues) List(context.Context) ([]queueconfig.Queue, error) { return q(), nil }
