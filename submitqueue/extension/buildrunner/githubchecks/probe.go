package githubchecks

import (
	"context"
	"fmt"
	"slices"
	"strings"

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
	var seen []string
	for _, check := range checks {
		seen = append(seen, check.name)
	}
	absent := slices.DeleteFunc(slices.Clone(c.Required), func(name string) bool {
		return slices.ContainsFunc(seen, func(s string) bool { return strings.EqualFold(s, name) })
	})
	if slices.Sort(seen); len(absent) > 0 {
		return probe.Warn(fmt.Sprintf("the head of %s lacks the checks %q; it has %q", trunk.Branch, absent, slices.Compact(seen)),
			"check the names under required, and that the CI runs on every push to a branch under sq/")
	}
	return probe.OK("every required check has reported on the head of %s", trunk.Branch)
}
