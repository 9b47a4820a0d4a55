package doctor

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	gitsource "github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol/git"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
	"github.com/submitqueue/submitqueue/submitqueue/sandbox"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
)

// A buildExam checks the commands that queues run on this machine.
type buildExam struct {
	base sandbox.Policy
	// isFor reports whether a service is among those that are being checked.
	isFor func(service string) bool
	// log is nil unless the commands are to be run.
	log io.Writer
	// denials are those of the command that is running.
	denials []string
}

// examineCommands checks the sandbox of each of a queue's commands, and runs them if that was asked for.
func (e exam) examineCommands(ctx context.Context, r *remote) {
	examine := func(prefix string, b config.Build, runner buildrunner.BuildRunner, analyzes bool) {
		if b.Command == "" && !analyzes {
			return
		}
		// A command with an image needs no sandbox, but an analyzer runs outside the image.
		confined := b.Image != "" && !analyzes ||
			e.check(ctx, prefix+"sandbox", func(context.Context) probe.Finding { return checkSandbox(host.SandboxOf(e.builds.base, b)) })
		if confined && b.Command != "" && e.builds.log != nil && r.trunk != "" {
			e.checkWithoutLimit(ctx, prefix+"build", func(ctx context.Context) probe.Finding { return e.builds.run(ctx, r, b, runner) })
		}
	}
	build, stovepipe := r.parts.Runners()
	analyzes := r.queue.Analyzer.Command != nil
	if r.queue.Lands() && e.builds.isFor(topickey.Orchestrator) {
		examine("", r.queue.Build, build, analyzes)
	}
	if r.queue.Stovepipe != nil && e.builds.isFor(topickey.Stovepipe) {
		examine("stovepipe ", r.queue.Stovepipe.Build, stovepipe, analyzes && !r.queue.Lands())
	}
}

func checkSandbox(policy sandbox.Policy) probe.Finding {
	if policy.Off {
		return probe.Warn("it is off, so submitted code has all of the server's rights", "remove sandbox: off, unless you trust everyone who can submit a change")
	}
	if err := policy.Check(); err != nil {
		return probe.Fail(err.Error(), "sq serve refuses to start until that is done; docs/builds.md describes the sandbox")
	}
	var problems, remedies []string
	for _, limit := range sandbox.Limits() {
		problems, remedies = append(problems, limit.Problem), append(remedies, limit.Remedy)
	}
	if len(problems) > 0 {
		return probe.Warn(strings.Join(problems, "; "), strings.Join(remedies, "; "))
	}
	return probe.OK("submitted code is confined")
}

// run runs a command on trunk as a build would, with a cache and a HOME of its own.
func (x *buildExam) run(ctx context.Context, r *remote, b config.Build, runner buildrunner.BuildRunner) probe.Finding {
	// The cache of the other checks is shallow, and a build sees the whole history.
	repo, err := gitrepo.Open(r.parts.Git)
	if err != nil {
		return probe.Fail(err.Error(), "make room in the temporary directory")
	}
	defer repo.Close()
	source := gitsource.New(repo)
	trunk, err := source.Trunk(ctx)
	if err == nil {
		err = repo.Fetch(ctx, trunk)
	}
	if err != nil {
		return probe.Fail(err.Error(), r.mendAccess(err, "check that git clone works on the queue's repo for this user"))
	}

	ctx, cancel := context.WithTimeoutCause(ctx, b.Timeout, fmt.Errorf("it timed out after %s", b.Timeout))
	defer cancel()
	x.denials = nil
	result, err := runner.Run(ctx, buildrunner.Spec{
		ID: entity.BuildID{Queue: r.queue.Name}, Commit: trunk, Base: trunk, Branch: r.branch,
		Targets: planner.NewTargets(planner.Everything), Source: source,
	}, x.log)
	denied := strings.Join(x.denials, "; ")
	switch {
	case err != nil:
		return probe.Fail("the command did not finish on trunk: "+err.Error(), "read its output above")
	case result.Passed && denied == "":
		return probe.OK("the command passes on trunk")
	case result.Passed:
		return probe.OK("the command passes on trunk, although the sandbox did not let it %s", denied)
	case denied == "":
		return probe.Fail("the command fails on trunk ("+result.Summary+")", "read its output above; if it needs one of the server's variables, name that in env")
	}
	return probe.Fail(fmt.Sprintf("the command fails on trunk (%s), and the sandbox did not let it %s", result.Summary, denied),
		"add the paths that it needs to sandbox.read or sandbox.write, or have it write under $TMPDIR or $HOME")
}
