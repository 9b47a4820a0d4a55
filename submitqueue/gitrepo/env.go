package gitrepo

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/internal/environ"
)

// remoteName is unusual, so that nothing that the user set for "origin" applies.
const remoteName = "submitqueue-remote"

// localEnv hides everything that could make one machine's merge differ from
// another's.
func localEnv(env []string) []string {
	env = without(env, func(name string) bool {
		return name == "HOME" || name == "XDG_CONFIG_HOME" || strings.HasPrefix(name, "GIT_") && name != "GIT_EXEC_PATH"
	})
	return append(env, "LC_ALL=C", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null",
		"GIT_ATTR_NOSYSTEM=1", "GIT_NO_REPLACE_OBJECTS=1")
}

// networkEnv keeps what the user needs to reach the remote, and overrides what
// would prompt, run a hook, or move more than was asked.
func networkEnv(env []string, a address) []string {
	env = without(env, func(name string) bool {
		switch name {
		case "GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_NAMESPACE", "GIT_CONFIG",
			"GIT_CONFIG_PARAMETERS", "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES",
			"GIT_QUARANTINE_PATH", "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_CURL_VERBOSE", "SSH_ASKPASS":
			return true
		}
		return strings.HasPrefix(name, "GIT_TRACE")
	})
	settings := [][2]string{
		{"remote." + remoteName + ".url", a.url},
		{"core.hooksPath", "/dev/null"},
		{"color.ui", "false"},
		{"color.remote", "false"},
		{"maintenance.auto", "false"},
		{"submodule.recurse", "false"},
		{"fetch.recurseSubmodules", "no"},
		{"fetch.prune", "false"},
		{"fetch.writeCommitGraph", "false"},
		{"push.recurseSubmodules", "no"},
		{"push.followTags", "false"},
		{"push.gpgSign", "false"},
		{"push.negotiate", "false"},
		{"push.pushOption", ""},
	}
	if a.user != "" || a.password != "" {
		helper := "credential." + a.site + ".helper"
		if a.password != "" || a.user == tokenUser {
			// The user's own helpers would answer first, and would store the password.
			settings = append(settings, [2]string{helper, ""})
		}
		settings = append(settings,
			[2]string{"credential." + a.site + ".username", a.user},
			[2]string{helper, `!f() { test "$1" != get || printf 'password=%s\n' "$SQ_GIT_PASSWORD"; }; f`})
		env = append(env, "SQ_GIT_PASSWORD="+a.password)
	}
	return append(withSettings(env, settings), "LC_ALL=C", "GIT_NO_REPLACE_OBJECTS=1",
		"GIT_TERMINAL_PROMPT=0", "SSH_ASKPASS_REQUIRE=never", "GCM_INTERACTIVE=never")
}

// withSettings adds keys of git's configuration, with their values, to an environment.
// They go after any that the user passes in the same way, and so win.
func withSettings(env []string, settings [][2]string) []string {
	n, _ := strconv.Atoi(environ.Lookup(env, "GIT_CONFIG_COUNT"))
	for _, s := range settings {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", n, s[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", n, s[1]))
		n++
	}
	return append(env, "GIT_CONFIG_COUNT="+strconv.Itoa(n))
}

// findGit searches the PATH of env, and then the usual places.
func findGit(env []string) (string, error) {
	for _, dir := range append(filepath.SplitList(environ.Lookup(env, "PATH")), "/usr/local/bin", "/usr/bin") {
		if !filepath.IsAbs(dir) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(dir, "git")); err == nil {
			return path, nil
		}
	}
	return "", errors.New("git is not on the PATH; install git 2.39 or later")
}

func without(env []string, drop func(name string) bool) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return drop(name)
	})
}
