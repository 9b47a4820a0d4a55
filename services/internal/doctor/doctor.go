// Package doctor checks that a config will work, before a request depends on it.
// It leaves nothing behind, and may run beside a server.
package doctor

import (
	"context"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/disk"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// patience bounds each check.
const patience = time.Minute

// An exam runs the checks of the server, or of one queue.
type exam struct {
	queue  string
	redact *strings.Replacer
	report func(probe.Finding)
	builds *buildExam
}

// check runs one check, and reports whether those that need it can go ahead.
func (e exam) check(ctx context.Context, name string, look func(context.Context) probe.Finding) bool {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return e.checkWithoutLimit(ctx, name, look)
}

func (e exam) checkWithoutLimit(ctx context.Context, name string, look func(context.Context) probe.Finding) bool {
	if ctx.Err() != nil {
		return false
	}
	f := look(ctx)
	f.Queue, f.Check, f.Detail, f.Mend = e.queue, name, e.redact.Replace(f.Detail), e.redact.Replace(f.Mend)
	e.report(f)
	return f.Status != probe.StatusFail
}

// Examine reports each finding as it is made. An error means that the checks could not be finished.
// If buildLog is not nil, each local command is run on trunk, and its output goes there.
func Examine(ctx context.Context, load func() (*config.Config, error), buildLog io.Writer, report func(probe.Finding)) error {
	scratch, err := os.MkdirTemp("", "sq-doctor-")
	if err != nil {
		return err
	}
	defer disk.RemoveAll(scratch)
	s := server{scratch: scratch}
	var queues []host.Parts
	builds := &buildExam{log: buildLog}
	if s.Config, err = load(); err == nil {
		if !slices.ContainsFunc([]string{topickey.Gateway, topickey.Orchestrator, topickey.Runway}, s.IsFor) {
			// Stovepipe has no secrets of a queue that it does not watch.
			s.Queues = slices.DeleteFunc(s.Queues, func(q config.Queue) bool { return q.Stovepipe == nil })
		}
		builds.isFor = s.IsFor
		builds.base = host.BaseSandbox(s.Config, nil)
		builds.base.OnDenial = func(denial string) { builds.denials = append(builds.denials, denial) }
		queues, err = host.Assemble(s.Config, host.DataDir(scratch), builds.base)
	}
	if err != nil {
		f := probe.Fail(err.Error(), "correct the file; docs/configuration.md describes every key")
		f.Check = "config"
		report(f)
		return nil
	}

	e := exam{redact: s.Redactor(), report: report, builds: builds}
	e.check(ctx, "config", s.access)
	e.check(ctx, "data directory", s.dataDir)
	e.check(ctx, "database", s.database)
	for _, h := range s.Hooks {
		if !config.IsUnread(h.URL) {
			e.check(ctx, "hook "+h.Name, func(ctx context.Context) probe.Finding { return hook(ctx, h) })
		}
	}
	for i, q := range s.Queues {
		e.queue = q.Name
		e.examineQueue(ctx, q, queues[i])
	}
	return ctx.Err()
}

// A server is the config that is being checked.
type server struct {
	*config.Config
	// scratch is a temporary directory that takes the place of the data directory.
	scratch string
}

func (e exam) examineQueue(ctx context.Context, q config.Queue, parts host.Parts) {
	remote := &remote{queue: q, parts: parts}
	defer remote.close()
	passed := map[string]bool{probe.GitRead: e.check(ctx, probe.GitRead, remote.read)}
	if passed[probe.GitRead] {
		// A forge's own probe reads the rules of trunk.
		if e.check(ctx, "git push", remote.push) && q.Lands() && !parts.HasForge() {
			e.check(ctx, "trunk's rules", remote.trunkRules)
		}
		if checksOut(q) {
			e.check(ctx, "git lfs", remote.lfs)
		}
	}
	for _, p := range parts.Probes {
		if !slices.ContainsFunc(p.Needs, func(name string) bool { return !passed[name] }) {
			trunk := probe.Trunk{Branch: remote.branch, Head: remote.trunk, Pusher: remote.pusher}
			passed[p.Name] = e.check(ctx, p.Name, func(ctx context.Context) probe.Finding { return p.Run(ctx, trunk) })
		}
	}
	if t := q.Analyzer.Tango; t != nil {
		e.check(ctx, "tango", func(ctx context.Context) probe.Finding { return tango(ctx, t) })
	}
	e.examineCommands(ctx, remote)
}
