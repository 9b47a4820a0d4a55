package sweep

import "fmt"

// A fault is what goes wrong with an operation.
type fault string

const (
	crashBefore fault = "crash-before" // the process dies, and the operation has no effect
	crashAfter  fault = "crash-after"  // the operation has its effect, and the process dies
	loseReply   fault = "lose-reply"   // the operation has its effect, and reports an outage
	twice       fault = "twice"        // the message comes again at once, and when the story is over

	authorPushes fault = "author-pushes" // just before the operation, pull requests get a new commit
)

// A kind of operation decides which faults can befall it.
type kind int

const (
	claim       kind = iota // of a message
	settlement              // of a message
	transaction             // any other write to the database
	remoteRead              // a call that only reads the remote
	remoteWrite             // a push, or a build
)

// A message has each fault once, between its claim and its settlement: the process
// dies before handling it or after, its acknowledgement gets no reply, or it comes
// twice. To die after a read is to die before it.
var faults = map[kind][]fault{
	claim:       {crashAfter, twice},
	settlement:  {crashBefore, loseReply},
	transaction: {crashBefore, crashAfter, loseReply},
	remoteRead:  {crashBefore, loseReply},
	remoteWrite: {crashBefore, crashAfter, loseReply},
}

// An operation is one call on a seam. "merge.2/Land.1" is the first call of Land
// in the second delivery to the stage merge.
type operation struct {
	actor      string
	task       int
	call       string
	occurrence int
	kind       kind
}

func (o operation) String() string {
	return fmt.Sprintf("%s.%d/%s.%d", o.actor, o.task, o.call, o.occurrence)
}

// A point is a fault at an operation. The zero point is never reached.
type point struct {
	operation
	fault fault
}

func (p point) String() string { return p.operation.String() + "/" + string(p.fault) }

func pointsOf(s story, operations []operation) (points []point) {
	for _, o := range operations {
		for _, f := range faults[o.kind] {
			points = append(points, point{o, f})
		}
		if s.landing != "" && (o.kind == remoteRead || o.kind == remoteWrite) {
			points = append(points, point{o, authorPushes})
		}
	}
	return points
}
