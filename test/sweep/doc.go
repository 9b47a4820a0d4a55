// Package sweep tells a few stories over and over, with a fault at another
// transaction, message or outside call each time.
//
// The gateway, the orchestrator and runway run in this process, on real git and a
// real database, with wrappers round their seams. Every operation on a seam waits
// for its turn, and a seed decides whose turn is next. So a rehearsal without
// faults finds the operations, and a run with the same seed meets them again.
//
// docs/reliability.md says how to run it.
package sweep
