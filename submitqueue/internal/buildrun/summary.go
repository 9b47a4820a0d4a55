package buildrun

import (
	"fmt"
	"io"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize/english"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
)

// A summary names this many tests, each with this much of its message.
const summaryTests, summaryMessageWidth = 3, 160

// summarize adds the failed tests to the summary of a failed build. The summary goes into a
// request's reason, and from there to places that may be public, so it never quotes the log.
func summarize(result buildrunner.Result) string {
	tests := result.Tests
	if result.Passed || tests == nil {
		return result.Summary
	}
	var parts []string
	if result.Summary != "" {
		parts = append(parts, result.Summary)
	}
	for _, test := range tests.Failed[:min(len(tests.Failed), summaryTests)] {
		if tests.Blocking == 0 || test.Blocking() {
			parts = append(parts, describeFailure(test))
		}
	}
	if more := tests.Blocking - summaryTests; more > 0 {
		parts = append(parts, english.Plural(more, "more test", "")+" failed")
	}
	if len(tests.Failed) == 0 && tests.Ran > 0 && tests.Problem == "" {
		parts = append(parts, "no test failed")
	}
	return strings.Join(parts, "; ")
}

func describeFailure(test entity.FailedTest) string {
	switch {
	case test.Quarantined:
		return fmt.Sprintf("%s failed, and is in quarantine", test.Name)
	case test.PassedOnRerun:
		return fmt.Sprintf("%s failed, and passed on a rerun", test.Name)
	case test.Message == "":
		return fmt.Sprintf("%s failed", test.Name)
	default:
		return fmt.Sprintf("%s failed: %s", test.Name, ansi.Truncate(strings.Join(strings.Fields(test.Message), " "), summaryMessageWidth, "…"))
	}
}

// logProblem says in a build's log why its reports could not be read.
func logProblem(log io.Writer, tests *entity.TestResults) {
	if tests != nil && tests.Problem != "" {
		fmt.Fprintf(log, "sq: test reports: %s\n", tests.Problem)
	}
}
