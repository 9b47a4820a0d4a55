package githubchecks

import (
	"context"

	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/internal/namedchecks"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	"github.com/submitqueue/submitqueue/submitqueue/github"
)

// Probe returns sq doctor's check that each required check has reported on trunk's head. That
// is all that can be seen without starting a build.
func (c Config) Probe() probe.Probe {
	return probe.Probe{Name: "github_checks", Needs: []string{github.CredentialsProbe, probe.GitRead}, Run: c.probe}
}

func (c Config) probe(ctx context.Context, trunk probe.Trunk) probe.Finding {
	checks, err := list(ctx, c.Client, trunk.Head)
	if github.IsHidden(err) {
		return probe.Fail(err.Error(), c.Client.Account.HowToReadChecks())
	} else if err != nil {
		return probe.Fail(err.Error(), github.TryAgain)
	}
	return namedchecks.OnTrunk(c.Required, checks, trunk)
}
