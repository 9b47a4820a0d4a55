// Package environ reads an environment that is given as a list of NAME=value entries.
package environ

import (
	"slices"
	"strings"
)

// Lookup returns the value of a variable, or "". Where a name is repeated, the last value stands.
func Lookup(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}
