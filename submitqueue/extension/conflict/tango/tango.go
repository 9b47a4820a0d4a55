// Package tango is the analyzer that asks Tango which Bazel targets a request
// changes.
//
// None of its failures is an outage. The queue does not wait for Tango: without
// an answer, a request affects everything.
package tango

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/tango/internal/tangopb"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

const defaultTimeout = 2 * time.Minute

// Config says where Tango is, and what it calls the repository.
type Config struct {
	// Address is a host and a port, after "https://" for TLS.
	Address string
	Remote  string
	// Service is the name that the server goes by in YARPC. The default is "tango".
	Service string
	// Timeout bounds one question. The default is two minutes.
	Timeout time.Duration
}

// An Analyzer asks one Tango about one repository.
type Analyzer struct {
	config   Config
	security credentials.TransportCredentials
	// backoffUntil is when Tango may be asked again, after a call that got no answer.
	backoffUntil atomic.Pointer[time.Time]
}

var _ conflict.GraphAnalyzer = (*Analyzer)(nil)

// New returns an analyzer. It does not touch the network.
func New(c Config) *Analyzer {
	security := insecure.NewCredentials()
	if address, secure := strings.CutPrefix(c.Address, "https://"); secure {
		c.Address, security = address, credentials.NewTLS(nil)
	}
	c.Service, c.Timeout = cmp.Or(c.Service, "tango"), cmp.Or(c.Timeout, defaultTimeout)
	return &Analyzer{config: c, security: security}
}

// Check implements extension.Checker.
func (a *Analyzer) Check() error {
	address := a.config.Address
	if host, port, err := net.SplitHostPort(address); err != nil || host == "" || port == "" || strings.Contains(address, "/") {
		return errors.New("tango's address must be a host and a port, such as tango.example.com:8081, after https:// for TLS")
	}
	return nil
}

// Analyze implements [conflict.Analyzer]. Deleted targets count.
func (a *Analyzer) Analyze(ctx context.Context, diff sourcecontrol.Diff) (planner.Targets, error) {
	found, err := a.compare(ctx, diff)
	return planner.NewTargets(found.changed...), err
}

// Link implements [conflict.GraphAnalyzer]. Whatever comes to depend on a target
// changes, and so do its dependents, so they are all among the changed.
func (a *Analyzer) Link(ctx context.Context, diff sourcecontrol.Diff) (planner.Link, error) {
	found, err := a.compare(ctx, diff)
	if err != nil || len(found.gained) == 0 {
		return planner.Link{}, err
	}
	return planner.Link{On: planner.NewTargets(found.gained...), By: planner.NewTargets(found.changed...)}, nil
}

// Resolve implements [conflict.GraphAnalyzer]. It adds what the build's commit
// changes on today's graph, and drops what it deletes.
func (a *Analyzer) Resolve(ctx context.Context, diff sourcecontrol.Diff, targets planner.Targets) (planner.Targets, error) {
	if targets.All() {
		return targets, nil
	}
	found, err := a.compare(ctx, diff)
	if err != nil {
		return planner.Targets{planner.Everything}, ctx.Err()
	}
	return slices.DeleteFunc(planner.NewTargets(slices.Concat(targets, found.changed)...), planner.NewTargets(found.deleted...).Covers), nil
}

// findings are the targets that Tango reported for one diff. The lists may have repeats.
type findings struct {
	changed, deleted []planner.Target
	// gained are the targets that something newly depends on.
	gained []planner.Target
}

func (a *Analyzer) compare(ctx context.Context, diff sourcecontrol.Diff) (findings, error) {
	var found findings
	states, err := a.statesOf(ctx, diff)
	if err != nil {
		return found, err
	}
	for _, after := range states {
		answer, err := a.ask(ctx, &tangopb.Question{Before: a.state(diff.Base), After: after})
		if err == nil {
			err = answer.addTo(&found)
		}
		if err != nil {
			return findings{}, fmt.Errorf("tango at %s: %w", a.config.Address, err)
		}
	}
	return found, nil
}

// statesOf returns what to compare with the diff's base. Tango applies pull
// requests, and knows nothing of branches. So a branch is compared as the commit
// that it is, which also counts what trunk has changed since it forked.
func (a *Analyzer) statesOf(ctx context.Context, diff sourcecontrol.Diff) (states []*tangopb.State, _ error) {
	if slices.ContainsFunc(diff.Changes, func(c entity.Change) bool { return !strings.HasPrefix(c.URI, "git://") }) {
		changes, err := topsOfStacks(ctx, diff)
		applied := a.state(diff.Base)
		for _, c := range changes {
			applied.Changes = append(applied.Changes, &tangopb.Change{Uri: c.URI})
		}
		return []*tangopb.State{applied}, err
	}
	for _, head := range diff.Heads {
		states = append(states, a.state(head))
	}
	return states, nil
}

// topsOfStacks leaves out each pull request whose head a later one contains. Tango applies all
// that a pull request has changed since it left trunk, so it would apply the lower one twice.
// A patch is only its own part, and always stays.
func topsOfStacks(ctx context.Context, diff sourcecontrol.Diff) (tops []entity.Change, err error) {
	for _, c := range slices.Backward(diff.Changes) {
		contained := false
		for i := 0; i < len(tops) && c.Recipe == "" && !contained; i++ {
			if contained, err = diff.Source.Contains(ctx, tops[i].Head, c.Head); err != nil {
				return nil, err
			}
		}
		if !contained {
			tops = slices.Insert(tops, 0, c)
		}
	}
	return tops, nil
}

func (a *Analyzer) state(commit entity.SHA) *tangopb.State {
	return &tangopb.State{Remote: a.config.Remote, Commit: string(commit), Strategy: tangopb.Strategy_STRATEGY_DEFAULT}
}

// Fingerprint implements extension.Fingerprinter. Any server gives the same graph.
func (a *Analyzer) Fingerprint() entity.Digest { return entity.DigestOf("tango", a.config.Remote) }
