// Package doctor checks that a config will work, before a request depends on it.
// It leaves nothing behind, and may run beside a server.
package doctor

import (
	"context"
	"fmt"
	"iter"
	"os"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/host"
)

// A Status is how a check came out.
type Status string

// The statuses.
const (
	OK Status = "ok"
	// Warn is for what may be meant, or could not be seen.
	Warn Status = "warn"
	Fail Status = "fail"
)

// A Finding is the outcome of one check.
type Finding struct {
	// Queue is empty for a check of the server as a whole.
	Queue  string
	Check  string
	Status Status
	Detail string
	// Mend says what to do, unless the status is OK.
	Mend string
}

func ok(format string, args ...any) Finding {
	return Finding{Status: OK, Detail: fmt.Sprintf(format, args...)}
}

func warn(detail, mend string) Finding { return Finding{Status: Warn, Detail: detail, Mend: mend} }
func fail(detail, mend string) Finding { return Finding{Status: Fail, Detail: detail, Mend: mend} }

// patience bounds each check.
const patience = time.Minute

// An exam is the checks of the server, or of one queue.
type exam struct {
	queue  string
	redact *strings.Replacer
	report func(Finding)
}

// check runs one, and reports whether those that rest on it can go ahead.
func (e exam) check(ctx context.Context, name string, look func(context.Context) Finding) bool {
	if ctx.Err() != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	f := look(ctx)
	f.Queue, f.Check, f.Detail, f.Mend = e.queue, name, e.redact.Replace(f.Detail), e.redact.Replace(f.Mend)
	e.report(f)
	return f.Status != Fail
}

// Examine reports each finding as it is made. An error is the doctor's own.
func Examine(ctx context.Context, load func() (*config.Config, error), report func(Finding)) error {
	s, err := open(load)
	if err != nil {
		f := fail(err.Error(), "correct the file; docs/configuration.md describes every key")
		f.Check = "config"
		report(f)
		return nil
	}
	if s.scratch, err = os.MkdirTemp("", "sq-doctor-"); err != nil {
		return err
	}
	defer os.RemoveAll(s.scratch)

	e := exam{redact: s.Redactor(), report: report}
	e.check(ctx, "config", s.access)
	e.check(ctx, "data directory", s.dataDir)
	e.check(ctx, "database", s.database)
	for _, h := range s.Hooks {
		e.check(ctx, "hook "+h.Name, func(ctx context.Context) Finding { return hook(ctx, h) })
	}
	for _, q := range s.Queues {
		e.queue = q.Name
		s.examineQueue(ctx, e, q)
	}
	return ctx.Err()
}

// A server is a config and the clients that it describes.
type server struct {
	*config.Config
	github    host.GitHub
	buildkite host.Buildkite
	// scratch stands in for the data directory.
	scratch string
}

func open(load func() (*config.Config, error)) (s server, err error) {
	if s.Config, err = load(); err != nil {
		return s, err
	}
	if s.github, err = host.OpenGitHub(s.Config); err != nil {
		return s, err
	}
	s.buildkite, err = host.OpenBuildkite(s.Config)
	return s, err
}

func (s server) examineQueue(ctx context.Context, e exam, q config.Queue) {
	remote := &remote{server: s, queue: q}
	defer remote.close()
	readable := e.check(ctx, "git read", remote.read)
	if readable {
		e.check(ctx, "git push", remote.push)
	}
	for owner, b := range buildsOf(q) {
		if c := b.Buildkite; c != nil {
			e.check(ctx, owner+"buildkite", pipeline{s.buildkite.Client(c), c}.check)
		}
	}
	if p := q.Phabricator; p != nil {
		e.check(ctx, "phabricator", func(ctx context.Context) Finding { return s.phabricator(ctx, p) })
	}
	if t := q.Analyzer.Tango; t != nil {
		e.check(ctx, "tango", func(ctx context.Context) Finding { return tango(ctx, t) })
	}
	if q.GitHub == nil {
		return
	}
	g := &forge{Client: s.github[q.Name], queue: q, branch: remote.branch, trunk: remote.trunk}
	if !e.check(ctx, "github credentials", g.credentials) {
		return
	}
	if q.Lands() {
		e.check(ctx, "github permissions", g.permissions)
		e.check(ctx, "webhook", g.webhook)
	}
	if !readable {
		return
	}
	if q.Lands() {
		e.check(ctx, "branch protection", g.protection)
	}
	for owner, b := range buildsOf(q) {
		if c := b.GitHubChecks; c != nil {
			e.check(ctx, owner+"github_checks", func(ctx context.Context) Finding { return g.checks(ctx, c.Required) })
		}
		if c := b.GitHubActions; c != nil {
			e.check(ctx, owner+"github_actions", func(ctx context.Context) Finding { return g.workflow(ctx, c.Workflow) })
		}
	}
}

// buildsOf yields each of q's builds, after what starts the names of its checks.
func buildsOf(q config.Queue) iter.Seq2[string, config.Build] {
	return func(yield func(string, config.Build) bool) {
		if yield("", q.Build) && q.Stovepipe != nil {
			yield("stovepipe ", q.Stovepipe.Build)
		}
	}
}
