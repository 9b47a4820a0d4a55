package buildrunner

import (
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Capabilities say what a runner can do and what it demands. A runner declares them with
// the method
//
//	Capabilities() buildrunner.Capabilities
//
// and a wrapper passes them on by returning [CapabilitiesOf] the runner that it wraps.
// The zero value is safe for every runner, so a wrapper that forgets lands nothing wrongly.
type Capabilities struct {
	// Fingerprint covers every setting that can change a result, and leaves out the rest,
	// such as an API token. Without one, every start voids the queue's pending passes.
	Fingerprint entity.Digest
	// NeedsNoBranch says that the runner gets its commit from Spec.Source, and so needs no
	// branch on the remote.
	NeedsNoBranch bool
	// NeedsStandIn says that the CI starts on a push and reports by commit, so each build
	// must be of a stand-in: a commit that has no earlier results. In case a wrapper hides
	// this, the runner must also refuse a [Spec] that has MayHaveResults.
	NeedsStandIn bool
	// Local says that builds run on the server's own machine, so that one can take the server
	// down. Without it, a change is never blamed for that.
	Local bool
	// Cancel is set if builds outlive the process; see [Canceller]. Without it, the queue
	// cancels a build that has a page by calling Run with a context that has already ended.
	Cancel func(ctx context.Context, spec Spec) error
}

// CapabilitiesOf returns what a runner declares. Being a [Canceller] or a [PushTriggered]
// counts as declaring that one capability.
func CapabilitiesOf(runner BuildRunner) (c Capabilities) {
	if declares, ok := runner.(interface{ Capabilities() Capabilities }); ok {
		c = declares.Capabilities()
	}
	if canceller, ok := runner.(Canceller); ok {
		c.Cancel = canceller.Cancel
	}
	if _, ok := runner.(PushTriggered); ok {
		c.NeedsStandIn = true
	}
	return c
}

// A Canceller is a [BuildRunner] whose builds outlive the process.
type Canceller interface {
	// Cancel ends a build that became moot while no Run was following it. It is
	// no error if the build has ended, or was never started.
	Cancel(ctx context.Context, spec Spec) error
}

// A PushTriggered is a [BuildRunner] that has [Capabilities].NeedsStandIn.
type PushTriggered interface {
	TriggeredByPush()
}
