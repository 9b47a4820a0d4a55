// Package testreport reads the JUnit reports of a build, and sums up which tests failed.
//
// A runner makes a [Collector] for each build, and gives it the reports from wherever they are:
// a directory, a zip archive, a download, or a CI's own list of cases.
//
// Submitted code writes the reports, so nothing in them is trusted. Their size is bounded, and
// a report that cannot be read is never an error. It is noted in the results, and the build's
// verdict stands.
//
// The package has its own reader, on encoding/xml, because the JUnit libraries for Go load a whole
// report into memory and do not know of reruns.
package testreport

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/platform/safetext"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// The limits on all the reports of one build together.
const (
	MaxBytes = 64 << 20
	MaxFiles = 20_000
	MaxCases = 1_000_000
)

const (
	// maxMessageBytes is how much of a failure's message is kept.
	maxMessageBytes = 1 << 10
	// maxUnmaskedBytes is how much of it is kept until its secrets have been masked. It is far
	// more, so that the part which is shown does not end in the first half of a secret.
	maxUnmaskedBytes = 32 << 10
)

// An Outcome is how a test ended.
type Outcome int

// The outcomes, from the best to the worst.
const (
	Skipped Outcome = iota
	Passed
	// PassedOnRerun means that the test failed, and that the test runner then let it pass on a second try.
	PassedOnRerun
	// Mixed means that the report lists the test as failed and then as passed. That is
	// usually a rerun too, but go test -count=2 writes the same and does fail.
	Mixed
	Failed
)

// A Case is the result of one test.
type Case struct {
	Class, Name string
	Outcome     Outcome
	// Message says why it failed.
	Message string
}

func (c Case) testName() entity.TestName {
	if c.Class == "" {
		return entity.NewTestName(c.Name)
	}
	return entity.NewTestName(c.Class + "." + c.Name)
}

// A Collector gathers the reports of one build. It is not safe for concurrent use.
type Collector struct {
	// Mask, if set, replaces the secrets in a text.
	Mask func(string) string

	quarantined map[entity.TestName]bool
	// tests has the worst outcome of each test that ran, and failures has the first message
	// of those that failed, in the order of the reports.
	tests    map[entity.TestName]Outcome
	failures []entity.FailedTest
	problem  string

	files, cases int
	bytes        int64
}

// NewCollector returns a collector for a build in which those tests are in quarantine.
func NewCollector(quarantined []entity.TestName) *Collector {
	c := &Collector{quarantined: map[entity.TestName]bool{}, tests: map[entity.TestName]Outcome{}}
	for _, name := range quarantined {
		c.quarantined[name] = true
	}
	return c
}

// Add records one test, for a CI that has read the reports itself. If several cases have
// the same name, the worst outcome stands.
func (c *Collector) Add(test Case) { c.add(test.testName(), test.Outcome, test.Message) }

func (c *Collector) add(name entity.TestName, outcome Outcome, message string) {
	before := c.tests[name]
	if outcome <= before {
		return
	}
	if before <= Passed && outcome > Passed {
		c.failures = append(c.failures, entity.FailedTest{Name: name, Message: clip(message, maxUnmaskedBytes)})
	}
	c.tests[name] = outcome
}

// Files returns how many reports the collector has been given.
func (c *Collector) Files() int { return c.files }

// Problemf notes why the results may not show all that failed. Only the first problem is kept.
func (c *Collector) Problemf(format string, args ...any) {
	c.problem = cmp.Or(c.problem, fmt.Sprintf(format, args...))
}

// Results sums up the reports.
func (c *Collector) Results() *entity.TestResults {
	results := &entity.TestResults{Ran: len(c.tests), Problem: safetext.Line(c.clean(c.problem)), QuarantinedPassed: map[entity.TestName]bool{}}
	for name := range c.quarantined {
		if outcome, ran := c.tests[name]; ran {
			results.QuarantinedPassed[name] = outcome == Passed
		}
	}
	var blocking, others []entity.FailedTest
	for _, test := range c.failures {
		test.PassedOnRerun, test.Quarantined = c.tests[test.Name] != Failed, c.quarantined[test.Name]
		if test.Blocking() {
			blocking = append(blocking, test)
		} else {
			others = append(others, test)
		}
	}
	failed := slices.Concat(blocking, others)
	results.Blocking, results.Failed = len(blocking), slices.Clone(failed[:min(len(failed), entity.MaxFailedTests)])
	for i := range results.Failed {
		test := &results.Failed[i]
		if test.Message = c.clean(test.Message); !test.Quarantined {
			test.Name = entity.NewTestName(c.clean(string(test.Name)))
		}
	}
	return results
}

// Excuse returns the quarantined tests that failed, if the reports show that nothing else
// did. Otherwise its error says why the failure of the tests' command stands.
func (c *Collector) Excuse() (excused []entity.TestName, _ error) {
	if c.problem != "" {
		return nil, errors.New(c.problem)
	}
	for _, test := range c.failures {
		switch {
		case c.tests[test.Name] == PassedOnRerun:
		case c.quarantined[test.Name]:
			excused = append(excused, test.Name)
		default:
			for other := range c.quarantined {
				if strings.EqualFold(string(other), string(test.Name)) {
					return nil, fmt.Errorf("%s failed, and is not in quarantine; %s is, but its letter case differs", test.Name, other)
				}
			}
			return nil, fmt.Errorf("%s failed, and is not in quarantine", test.Name)
		}
	}
	if len(excused) == 0 {
		return nil, errors.New("the reports show no failed test")
	}
	return excused, nil
}

var (
	// colour matches a terminal's colour code. XML cannot hold its first character, and each
	// test runner writes something else in its place.
	colour      = regexp.MustCompile(`(\x{FFFD}|#x1B|&(amp)?#27;)\[[0-9;]*m`)
	urlPassword = regexp.MustCompile(`(://[^\s:/@]*:)[^\s/]+@`)
)

// clean makes text from a report fit to be shown: plain, short and without secrets.
func (c *Collector) clean(text string) string {
	text = urlPassword.ReplaceAllString(colour.ReplaceAllString(text, ""), "${1}[redacted]@")
	if c.Mask != nil {
		text = c.Mask(text)
	}
	return clip(safetext.Escape(strings.TrimSpace(text)), maxMessageBytes)
}

// clip shortens text to about that many bytes.
func clip(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}
