package namedchecks

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/internal/remote"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
)

// A Check is what a CI has reported on a commit, under one name.
type Check struct {
	Name string
	// Result is empty until it has ended. Only "success" passes. The words "skipped" and "neutral"
	// mean that it did not run, and "cancelled" and "stale" that somebody stopped it.
	Result string
	URL    string
	// Queued is set while it waits for a machine. A commit status cannot say so.
	Queued bool
	// App is the integration that reported it, or 0.
	App int64
}

// IsOurs reports whether name is that of a status that a queue sets.
func IsOurs(name string) bool {
	first, _, _ := strings.Cut(name, "/")
	return strings.EqualFold(first, forge.StatusName)
}

// CheckNames refuses a list of required checks that would prove nothing.
func CheckNames(required []string) error {
	if len(required) == 0 {
		return errors.New("at least one check must be required, or every build would pass")
	}
	for _, name := range required {
		if strings.TrimSpace(name) == "" {
			return errors.New("the name of a required check is empty")
		}
		if IsOurs(name) {
			return fmt.Errorf("%q is the queue's own status, and not a check of its CI", name)
		}
	}
	return nil
}

func anyRunning(checks []Check) bool {
	return slices.ContainsFunc(checks, func(c Check) bool { return c.Result == "" })
}

// OnlyQueued reports whether the build waits for a machine: some of its unfinished checks are
// queued, and none runs. Other checks count only while no required one is unfinished, since a
// required job that needs them has no check until they end.
func OnlyQueued(required []string, checks []Check) bool {
	unfinished := slices.DeleteFunc(slices.Clone(checks), func(c Check) bool { return c.Result != "" })
	if slices.ContainsFunc(unfinished, func(c Check) bool { return c.IsAmong(required) }) {
		unfinished = slices.DeleteFunc(unfinished, func(c Check) bool { return !c.IsAmong(required) })
	}
	return len(unfinished) > 0 && !slices.ContainsFunc(unfinished, func(c Check) bool { return !c.Queued })
}

// IsAmong reports whether the check has one of the names, in any letter case.
func (c Check) IsAmong(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, c.Name) })
}

// Judge passes a build only when every check of every required name has
// succeeded, and fails it as soon as one has not. It also names those that are absent.
func Judge(required []string, checks []Check) (_ remote.Build, absent string) {
	var missing, running []string
	var worst Check
	for _, name := range required {
		named := slices.DeleteFunc(slices.Clone(checks), func(c Check) bool { return !strings.EqualFold(c.Name, name) })
		if len(named) == 0 {
			missing = append(missing, name)
		} else if anyRunning(named) {
			running = append(running, name)
		}
		for _, c := range named {
			if severity(c.Result) > severity(worst.Result) {
				worst = c
			}
		}
	}
	switch {
	case severity(worst.Result) == cancelled:
		return remote.Build{State: remote.Cancelled, Summary: quote(worst.Name) + " was cancelled from the CI side", URL: webPage(worst.URL)}, ""
	case severity(worst.Result) != harmless:
		return remote.Build{State: remote.Failed, Summary: fmt.Sprintf("%s ended as %s", quote(worst.Name), worst.Result), URL: webPage(worst.URL)}, ""
	case len(missing) > 0:
		return remote.Build{Summary: quote(missing...) + " did not report yet"}, quote(missing...)
	case len(running) > 0:
		return remote.Build{Summary: "waiting for " + quote(running...)}, ""
	}
	return remote.Build{State: remote.Passed}, ""
}

// The severities of a check's result. The highest is reported, since it may have caused the
// lower ones: a failure cancels the other jobs, and a job is skipped when one that it needs is cancelled.
const (
	harmless = iota
	notRun
	cancelled
	failed
)

func severity(result string) int {
	switch result {
	case "", "success":
		return harmless
	case "skipped", "neutral":
		return notRun
	case "cancelled", "stale":
		return cancelled
	}
	return failed
}

func quote(names ...string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	if len(names) == 1 {
		return "check " + quoted[0]
	}
	return "checks " + strings.Join(quoted, ", ")
}

// webPage drops a link that a browser should not follow.
func webPage(url string) string {
	if strings.HasPrefix(url, "https://") || strings.HasPrefix(url, "http://") {
		return url
	}
	return ""
}
