// Package giteachecks waits for named commit statuses on a candidate, from any CI that starts
// on a push and reports to Gitea or Forgejo, such as their Actions or Woodpecker.
// docs/gitea.md describes the set-up.
//
// The server keeps statuses by commit. So the runner accepts only a stand-in commit, or a
// build would be judged by what a pull request or an earlier build left there.
package giteachecks

import (
	"context"
	"errors"
	"io"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/internal/namedchecks"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge/gitea"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
)

// Config says which statuses count.
type Config struct {
	Forge *gitea.Forge
	// Required names commit statuses. It must pass [CheckNames].
	Required []string
	// Grace is how long a required status may be absent while no other is pending.
	// The default is 10 minutes.
	Grace time.Duration
	// Poll is how often to ask about each build. The default is 15 s.
	Poll time.Duration
}

// CheckNames refuses a list of required statuses that would prove nothing.
func CheckNames(required []string) error { return namedchecks.CheckNames(required) }

// A Runner triggers nothing: the push of the candidate's branch has done that. It cancels
// nothing either, since a status does not say how to stop its job.
type Runner struct{ config Config }

// New returns a runner.
func New(c Config) *Runner { return &Runner{c} }

// Check implements extension.Checker.
func (r *Runner) Check() error {
	if r.config.Forge == nil {
		return errors.New("the Config of giteachecks needs a Forge")
	}
	return CheckNames(r.config.Required)
}

// Capabilities returns the runner's [buildrunner.Capabilities].
func (r *Runner) Capabilities() buildrunner.Capabilities {
	return namedchecks.Capabilities("gitea_checks", r.config.Required, nil)
}

// Run implements [buildrunner.BuildRunner].
func (r *Runner) Run(ctx context.Context, spec buildrunner.Spec, log io.Writer) (buildrunner.Result, error) {
	c := r.config
	wait := namedchecks.Wait{
		Site: "Gitea", Page: c.Forge.CommitURL(spec.Commit), Required: c.Required, Grace: c.Grace, Poll: c.Poll,
		List: func(ctx context.Context) ([]namedchecks.Check, error) { return r.list(ctx, spec.Commit) },
	}
	return wait.Run(ctx, spec, log)
}

// Probe returns sq doctor's check that each required status has reported on trunk's head.
func (r *Runner) Probe() probe.Probe {
	run := func(ctx context.Context, trunk probe.Trunk) probe.Finding {
		checks, err := r.list(ctx, trunk.Head)
		if err != nil {
			return probe.Fail(err.Error(), "try again")
		}
		return namedchecks.OnTrunk(r.config.Required, checks, trunk)
	}
	return probe.Probe{Name: "gitea_checks", Needs: []string{gitea.CredentialsProbe, probe.GitRead}, Run: run}
}

func (r *Runner) list(ctx context.Context, commit entity.SHA) (checks []namedchecks.Check, _ error) {
	statuses, err := r.config.Forge.Statuses(ctx, commit)
	for _, status := range statuses {
		check := namedchecks.Check{Name: status.Context, URL: status.TargetURL}
		if status.State != sdk.StatusPending {
			check.Result = string(status.State)
		}
		if !namedchecks.IsOurs(check.Name) {
			checks = append(checks, check)
		}
	}
	return checks, err
}
