package health

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// configs compares the nodes that are at work. One that is too old to have a digest is left out.
func (f fleet) configs() finding {
	byDigest := map[string][]string{}
	for _, m := range f.members {
		if m.state == working && m.Config != "" {
			byDigest[m.Config] = append(byDigest[m.Config], m.name())
		}
	}
	digests := slices.Sorted(maps.Keys(byDigest))
	switch len(digests) {
	case 0:
		return finding{reason: "no node at work reports a config file"}
	case 1:
		return finding{reason: "the nodes at work run config " + digests[0]}
	}
	var groups []string
	for _, digest := range digests {
		names := byDigest[digest]
		group := digest + " on " + names[0]
		if len(names) > 1 {
			group += fmt.Sprintf(" and %d more", len(names)-1)
		}
		groups = append(groups, group)
	}
	return finding{verdict: watch, reason: "the nodes run different configs: " + oneLine(strings.Join(groups, ", ")) + "; give them all one file, and run sq reload"}
}
