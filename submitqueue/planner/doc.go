// Package planner decides what a merge queue builds, lands and rejects.
//
// The planner has two parts. The rule, in this package, says what is allowed. A
// [Policy] chooses among the things that are allowed. [State.Plan] checks every
// choice against the rule, so a poor policy wastes time but cannot break trunk.
//
// # Using the planner
//
// The package has no clock, I/O or goroutine. The caller keeps one [State] for each
// queue, and does the following whenever something happens:
//
//  1. Give each [Event] to [State.Apply]: a change arrived, a build ended, trunk
//     moved.
//  2. Call [State.Plan], which returns a [Decision].
//  3. Store the State, as JSON, and carry out the Decision: start and stop builds,
//     push, and end the requests that it names.
//
// The results of those actions come back as the next events. The package's example
// runs this loop on three changes.
//
// # Changes, targets and builds
//
// A [Change] is one pending request. It affects some [Targets], which are the parts
// of the repository that can be built separately. Two changes conflict if they
// share a target, whether or not they edit the same lines. Without an analyzer every
// change affects [Everything], so all changes conflict.
//
// A [Build] applies a list of changes to trunk, in order, and verifies the targets
// of the last few. Those last changes are its scope. The others are its assumptions:
// the build is speculating that they will land first. Below, "A+B" is a build that
// applies A and then B. A bare build applies no change, and tests trunk itself.
//
// # The rule for landing
//
// A list of changes may land when, for every target that it affects, some build has
// passed on the content that the target will then have. The content of a target is
// trunk plus the applied changes that affect that target, in order. [State.MayLand]
// is this check. For two changes that conflict:
//
//   - If A and A+B have both passed, A may land, and then B.
//   - If only A+B has passed, A and B may land together, in one push. A may not land
//     alone, because B may be what made the build pass.
//   - If A and B have each passed alone, either may land. The other must then be
//     built again, because nothing has tested the two together.
//
// If A and B share no target, their separate builds let both land, in either order.
// [Config.MaxBatch] and [Config.FIFO] narrow the rule further.
//
// The State keeps no history of trunk. When changes land, every build is rewritten
// in terms of the new trunk: after A lands, A+B becomes a build of B alone. A build
// that lacked A stops being evidence for the targets that A affects, and so does a
// build that applied a change which has left the queue. [Build.EvidenceFor] lists the
// targets for which a build is still evidence. An [OutsidePush] discards the
// evidence for the targets that it affects.
//
// # The rule for rejecting
//
// A change is rejected only for its own fault. That is so in two cases:
//
//   - It cannot be applied to trunk.
//   - It has failed often enough as the only unlanded change in a build, on a trunk
//     that is known to be green, and with a [Control] between two of the failures.
//
// [Config.Retries] says how often is enough. Under [AutoRetries] that follows from the
// flake rate in the queue's [History]. A [Case] sums up the failures of one change.
//
// A control is a build without the change that covers the targets that failed, starts
// after one failure has ended, and passes before the last failure starts. An outage that
// caused both failures would have failed the control too. Another change's build serves
// if there is one, and otherwise the planner starts a bare build. Build ids put these
// events in order, so the rule needs no clock.
//
// A build that is [CutShort] may be the victim of another on the same machine. It counts
// as a failure only if it was a trial; see [Suspicion].
//
// The failure of A+B rejects nobody at first. If A then lands, the build becomes a
// failure of B alone, and counts against B. If A leaves the queue instead, the
// failure is dropped and B is built again.
//
// A change that fails alone but has passed on top of other pending changes may
// depend on them. It is not rejected until they have landed or left.
//
// Trunk's health is unknown in a new queue, after an outside push, and after two
// rejections with no control and no landing between them. When a change fails
// alone on such a trunk, the planner starts a bare build. If bare builds fail as often
// as would reject a change, trunk is red. Nobody is rejected for a failed build while trunk is red, and
// a change that passes can still land, which is how a fix gets in.
//
// A change that is stacked on another includes the other's commits. It never lands
// first, and it leaves the queue if the other one leaves without landing.
//
// # Freezes and hotfixes
//
// While the queue is paused or frozen, the changes that have passed are kept ready, and others
// are built on top of them. During a freeze only [Change.Urgent] changes land, and those are
// the hotfixes that are stacked on nothing but hotfixes. At other times, all that a hotfix is
// stacked on is urgent with it.
//
// An urgent change is first in the queue's order, and is never built on top of changes that are
// only being kept ready. If no worker is free for its build, the rule stops the newest build that
// is not urgent. A stopped build has no result, so it counts against nobody.
//
// # The policy
//
// The rule does not say which builds to run. One build at a time would satisfy it,
// slowly; the example has such a policy. The production policy, in
// submitqueue/internal/policy, tries to find the few bad changes among many good
// ones in little time and with few builds:
//
//   - It gives each change a risk of being bad. The risk starts from [Change.Score]
//     as [History.Risk] corrects it, rises with each [Failure] that the change is part of,
//     and falls when the change passes.
//   - It puts the changes of low risk in the sequence in which they should land
//     ([State.Sequence]), and builds each on top of the conflicting changes ahead of
//     it: A, A+B and A+B+C run at once. If all pass, three changes land in the time of
//     one build.
//   - It takes a change of high risk out of the sequence, and builds it directly on
//     trunk, which is called isolating it. If A+B fails, B is isolated while A+C is
//     built, so C does not wait for B's retries.
//   - It also isolates a change whose build has overrun, which means that it has run far
//     past its usual time. The changes behind it then do not wait for its timeout.
//   - When workers are scarce, it puts several changes in the scope of one build,
//     which is a batch. When workers are idle, it isolates changes early.
//
// docs/planner.md has the settings, the simulator and the measured results.
package planner
