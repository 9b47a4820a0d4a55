package namedchecks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
)

// OnTrunk is sq doctor's finding on whether each required check is among those of trunk's head.
func OnTrunk(required []string, checks []Check, trunk probe.Trunk) probe.Finding {
	var seen []string
	for _, check := range checks {
		seen = append(seen, check.Name)
	}
	absent := slices.DeleteFunc(slices.Clone(required), func(name string) bool {
		return slices.ContainsFunc(seen, func(s string) bool { return strings.EqualFold(s, name) })
	})
	if slices.Sort(seen); len(absent) > 0 {
		return probe.Warn(fmt.Sprintf("the head of %s lacks the checks %q; it has %q", trunk.Branch, absent, slices.Compact(seen)),
			"check the names under required, and that the CI runs on every push to a branch under sq/")
	}
	return probe.OK("every required check has reported on the head of %s", trunk.Branch)
}
