package shell

import (
	"maps"
	"slices"
	"strings"
)

// Normalize returns env as a command would see it, sorted: where a name is repeated,
// the last value stands.
func Normalize(env []string) []string {
	byName := map[string]string{}
	for _, variable := range env {
		name, _, _ := strings.Cut(variable, "=")
		byName[name] = variable
	}
	return slices.Sorted(maps.Values(byName))
}
