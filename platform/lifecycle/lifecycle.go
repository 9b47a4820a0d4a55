// Package lifecycle is the one interface through which a host starts and
// stops the library, and the two ways to build it: a [Group] of other
// components, or a [Loop] around a goroutine.
package lifecycle

import (
	"context"
	"errors"
)

// A Component runs from Start until Stop.
//
// The context given to either method bounds that call and nothing else: a
// started component outlives the context that started it. Stop is safe twice,
// before Start and after a failed Start, and affects no other component.
type Component interface {
	Start(ctx context.Context) error
	Stop(ctx context.Context) error
}

// OnStart is a component that does its work in Start, and leaves nothing running.
type OnStart func(ctx context.Context) error

// Start calls f.
func (f OnStart) Start(ctx context.Context) error { return f(ctx) }

// Stop does nothing.
func (OnStart) Stop(context.Context) error { return nil }

// ErrRunning is the result of starting a component that is already running.
var ErrRunning = errors.New("component is already running")
