package shell

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/internal/confine"
	"github.com/submitqueue/submitqueue/submitqueue/internal/environ"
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

// javaOptions returns the variable that points Java at the HOME and the TMPDIR in env. Java ignores
// both, and would use /tmp and the home of the server's user. Options that env has already come
// last, so they win.
func javaOptions(env []string) string {
	const name = "JAVA_TOOL_OPTIONS"
	// Java joins adjacent quoted parts as a shell does, and knows no backslash.
	quoted := func(variable string) string {
		return `"` + strings.ReplaceAll(environ.Lookup(env, variable), `"`, `"'"'"`) + `"`
	}
	return strings.TrimSpace(fmt.Sprintf("%s=-Duser.home=%s -Djava.io.tmpdir=%s %s", name, quoted("HOME"), quoted("TMPDIR"), environ.Lookup(env, name)))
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
