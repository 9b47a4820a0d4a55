package entity

import (
	"fmt"
	"strings"
)

// Tested says that a pull request's head has passed the repository's required checks, and
// has all of a commit of trunk. Landing it on that commit gives exactly the tree that was checked.
type Tested struct {
	Head   SHA          `json:"head"`
	Tree   SHA          `json:"tree"`
	Trunk  SHA          `json:"trunk"`
	Checks PassedChecks `json:"checks"`
}

// A PassedCheck is a check that a forge has for a commit.
type PassedCheck struct {
	Name string `json:"name"`
	URL  string `json:"url,omitempty"`
}

// PassedChecks are the checks that stand in for a build.
type PassedChecks []PassedCheck

func (checks PassedChecks) String() string {
	names := make([]string, len(checks))
	for i, c := range checks {
		if names[i] = fmt.Sprintf("%q", c.Name); c.URL != "" {
			names[i] += " (" + c.URL + ")"
		}
	}
	return strings.Join(names, ", ")
}
