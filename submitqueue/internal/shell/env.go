package shell

import (
	"maps"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/internal/confine"
)

// inheritable names the server's variables that a command gets, besides those that start
// with LC_. docs/builds.md has the same list.
var inheritable = append([]string{
	"PATH", "HOME", "TMPDIR", "USER", "LOGNAME", "SHELL", "TZ", "LANG", "LANGUAGE",
	"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy",
}, confine.PathVariables...)

// inherited returns the part of the server's environment that a command gets.
func inherited(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !slices.Contains(inheritable, name) && !strings.HasPrefix(name, "LC_")
	})
}

// PortableEnv returns the variables for a command in a container: Env, and the server's time
// zone and proxies. The server's other variables describe files that the container lacks.
func (s Settings) PortableEnv() []string {
	return append(slices.DeleteFunc(inherited(s.Inherit), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return name != "TZ" && !strings.HasSuffix(strings.ToUpper(name), "_PROXY")
	}), s.Env...)
}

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
