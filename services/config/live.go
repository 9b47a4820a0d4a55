package config

import "sync/atomic"

// Live holds the config that is now in force in a server. A part of the server that
// follows reloads keeps the Live, and calls Current for each piece of work.
type Live struct {
	now atomic.Pointer[inForce]
}

type inForce struct {
	config   *Config
	replaced chan struct{}
}

// NewLive returns a Live in which cfg is in force.
func NewLive(cfg *Config) *Live {
	l := &Live{}
	l.now.Store(&inForce{cfg, make(chan struct{})})
	return l
}

// Current returns the config that is in force. The caller must not change it.
func (l *Live) Current() *Config { return l.now.Load().config }

// Replaced returns a channel that is closed by the next Set. To miss no change, call it before Current.
func (l *Live) Replaced() <-chan struct{} { return l.now.Load().replaced }

// Set puts cfg in force.
func (l *Live) Set(cfg *Config) {
	close(l.now.Swap(&inForce{cfg, make(chan struct{})}).replaced)
}

// Derive returns a function that gives what from makes of the current config. It keeps
// the result until the config is replaced, so from may be too slow to run for each call.
func Derive[T any](l *Live, from func(*Config) T) func() T {
	type derived struct {
		config *Config
		value  T
	}
	var last atomic.Pointer[derived]
	return func() T {
		cfg, known := l.Current(), last.Load()
		if known == nil || known.config != cfg {
			known = &derived{cfg, from(cfg)}
			last.Store(known)
		}
		return known.value
	}
}
