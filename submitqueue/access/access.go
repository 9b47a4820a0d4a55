// Package access says who is making a call, and what they may do in each queue.
//
// A host establishes who the caller is, and puts a [Caller] in the call's context. The
// gateway's and stovepipe's RPCs then keep to that caller's queues. A context with no
// caller is trusted, as those of the stages are.
package access

import (
	"slices"
)

// A Role is what a caller may do. Each includes those before it.
type Role string

// The roles.
const (
	None Role = ""
	Read Role = "read"
	// Submit may land, try, retry and cancel its own requests, at no raised priority.
	Submit Role = "submit"
	Land   Role = "land"
	Admin  Role = "admin"
)

// Includes reports whether r may do all that other may.
func (r Role) Includes(other Role) bool {
	ranks := []Role{None, Read, Submit, Land, Admin}
	return slices.Index(ranks, r) >= slices.Index(ranks, other)
}

// A Grant gives a role in some queues or, if it names none, in the whole server.
type Grant struct {
	Role   Role
	Queues []string
}

// WholeServer stands in place of a queue's name for what belongs to no one queue.
// Only a grant that names no queue reaches it.
const WholeServer = ""

// A Caller is a token or a person.
type Caller struct {
	// Name is for people to read. It is empty on a server that admits everybody.
	Name string
	// ID tells apart callers who have the same name, such as a token and a person.
	// It becomes the owner of their requests.
	ID     string
	Grants []Grant
	// Via is how the call came.
	Via Channel
}

// A Channel is a way to give the queue an order.
type Channel string

// The channels.
const (
	API         Channel = "api"
	Console     Channel = "console"
	PullRequest Channel = "pull request"
	Signal      Channel = "signal"
	AutoRevert  Channel = "auto_revert"
)

// Trusted returns a caller who may do everything.
func Trusted(name string, via Channel) Caller {
	return Caller{Name: name, Grants: []Grant{{Role: Admin}}, Via: via}
}

// RoleIn returns the caller's highest role in a queue, or in the [WholeServer].
func (c Caller) RoleIn(queue string) Role {
	return c.highest(func(g Grant) bool { return len(g.Queues) == 0 || slices.Contains(g.Queues, queue) })
}

// BestRole returns the highest role that the caller has anywhere.
func (c Caller) BestRole() Role { return c.highest(func(Grant) bool { return true }) }

func (c Caller) highest(applies func(Grant) bool) Role {
	role := None
	for _, g := range c.Grants {
		if applies(g) && g.Role.Includes(role) {
			role = g.Role
		}
	}
	return role
}

// Sees reports whether the caller may read a queue, or the [WholeServer].
func (c Caller) Sees(queue string) bool { return c.RoleIn(queue).Includes(Read) }

// Controls reports whether the caller may cancel, retry or change a request that has this owner.
func (c Caller) Controls(queue, owner string) bool {
	role := c.RoleIn(queue)
	return role.Includes(Land) || role == Submit && owner != "" && owner == c.ID
}
