package testreport

import (
	"cmp"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

var (
	errNotJUnit = errors.New("it is not a JUnit report, which starts with <testsuites> or <testsuite>")
	errTooLarge = fmt.Errorf("the reports are over the limit of %d MiB", MaxBytes>>20)
)

// Admit reports whether a report of that size is within the limits, so that one which is not
// need not be fetched or opened. It notes a refusal as a problem.
func (c *Collector) Admit(name string, size int64) bool {
	switch {
	case size < 0 || size > MaxBytes-c.bytes:
		c.Problemf("%s was not read: %v", name, errTooLarge)
	case c.files >= MaxFiles:
		c.Problemf("%s was not read: the reports are over the limit of %d files", name, MaxFiles)
	default:
		return true
	}
	return false
}

// Read reads one JUnit report. If it cannot be read to its end, none of its tests count.
func (c *Collector) Read(name string, r io.Reader) {
	if !c.Admit(name, 0) {
		return
	}
	input := &io.LimitedReader{R: r, N: MaxBytes - c.bytes + 1}
	report := junitReport{room: MaxCases - c.cases}
	err := report.read(input)
	c.files, c.cases, c.bytes = c.files+1, c.cases+len(report.cases), MaxBytes+1-input.N
	if input.N == 0 {
		err = errTooLarge
	}
	if syntax, ok := errors.AsType[*xml.SyntaxError](err); ok && strings.HasPrefix(syntax.Msg, "unexpected EOF") {
		err = errors.New("it is cut short")
	}
	if err != nil {
		c.Problemf("%s was not read: %v", name, err)
		return
	}
	if report.gap != "" {
		c.Problemf("%s is incomplete: %s", name, report.gap)
	}
	for _, test := range report.tests() {
		c.add(test.name, test.outcome, test.message)
	}
}

// A junitReport is one file while it is read.
type junitReport struct {
	*scanner
	cases []junitCase
	// room is how many cases it may have.
	room int
	// failures counts the cases that failed at least once, and todos those that Node lets fail.
	failures, todos int
	// gap says why tests may have failed, or not have run, without being listed.
	gap string
}

type junitCase struct {
	name entity.TestName
	// suite is the path of the suites around it.
	suite   entity.TestName
	outcome Outcome
	message string
	ofNode  bool
}

func (j *junitReport) read(r io.Reader) (err error) {
	if j.scanner, err = newScanner(r); err != nil {
		return err
	}
	var found bool
	err = j.children(func(token xml.Token) error {
		root, ok := token.(xml.StartElement)
		switch {
		case !ok:
			return nil
		case root.Name.Local != "testsuites" && root.Name.Local != "testsuite":
			return errNotJUnit
		}
		found = true
		return j.readSuite(root, "")
	})
	switch {
	case !errors.Is(err, io.EOF):
		return err
	case j.decoder.InputOffset() == 0:
		return errors.New("it is empty")
	case !found:
		return errNotJUnit
	}
	return nil
}

// nodeTotal matches a comment at the end of a report of Node's. It is the only sign of a
// test that failed after its subtests had passed.
var nodeTotal = regexp.MustCompile(`^ (?:fail|cancelled) (\d+) $`)

func (j *junitReport) readSuite(element xml.StartElement, path entity.TestName) error {
	name := string(entity.NewTestName(attribute(element, "name")))
	if element.Name.Local == "testsuite" {
		path = entity.NewTestName(strings.TrimPrefix(string(path)+" > "+name, " > "))
	}
	// Test runners count failures in different ways, but agree on whether there are any.
	claimsFailures := number(attribute(element, "failures"))+number(attribute(element, "errors")) > 0
	failuresBefore, todosBefore, total := j.failures, j.todos, 0
	err := j.children(func(token xml.Token) error {
		switch token := token.(type) {
		case xml.Comment:
			if match := nodeTotal.FindSubmatch(token); match != nil {
				total += number(string(match[1]))
			}
		case xml.StartElement:
			switch token.Name.Local {
			case "testsuite", "testsuites":
				return j.readSuite(token, path)
			case "testcase":
				return j.readCase(token, name, path)
			case "failure", "error":
				j.gap = cmp.Or(j.gap, fmt.Sprintf("the suite %s failed outside its tests", path))
			}
		}
		return nil
	})
	if listed := j.failures - failuresBefore; listed < total || claimsFailures && listed == 0 && j.todos == todosBefore {
		j.gap = cmp.Or(j.gap, "it counts more failures than it lists")
	}
	return err
}

func number(text string) int {
	n, _ := strconv.ParseUint(strings.TrimSpace(text), 10, 30) // 0 if it is absent
	return int(n)
}

// goAborted reports whether output is that of a Go package whose remaining tests did not run.
func goAborted(output string) bool {
	output = "\n" + output + "\n"
	signs := []string{"\npanic: ", "\nfatal error: ", "[build failed]\n", "[setup failed]\n"}
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(output, sign) })
}

func (j *junitReport) readCase(element xml.StartElement, suiteName string, path entity.TestName) error {
	if len(j.cases) >= j.room {
		return fmt.Errorf("the reports are over the limit of %d tests", MaxCases)
	}
	class, own := cmp.Or(attribute(element, "classname"), suiteName), attribute(element, "name")
	name := Case{Class: class, Name: own}.testName()
	test := junitCase{name: name, suite: path, outcome: Passed, ofNode: class == nodeClass}
	var skipped, todo bool
	err := j.children(func(token xml.Token) error {
		child, _ := token.(xml.StartElement)
		var outcome Outcome
		switch child.Name.Local {
		case "skipped":
			skipped, todo = true, attribute(child, "type") == "todo"
		case "failure", "error":
			outcome = Failed
		case "flakyFailure", "flakyError":
			outcome = PassedOnRerun
		}
		if outcome <= test.outcome {
			return nil
		}
		output, err := j.text()
		if goAborted(output) {
			j.gap = cmp.Or(j.gap, fmt.Sprintf("%s kept other tests from running", name))
		}
		test.outcome, test.message = outcome, messageOf(child, clip(output, maxUnmaskedBytes))
		return err
	})
	switch {
	case todo:
		test.outcome = Skipped
		j.todos++
	case test.outcome > Passed:
		j.failures++
	case skipped:
		test.outcome = Skipped
	case own == "" && attribute(element, "classname") == "":
		// pytest writes such a case for the test during which it was stopped.
		j.gap = cmp.Or(j.gap, "the run was stopped in the middle of a test")
		return err
	}
	j.cases = append(j.cases, test)
	return err
}

// goProgress matches the lines that go test puts around a test's own output.
var goProgress = regexp.MustCompile(`(?m)^\s*(=== [A-Z]+|--- FAIL:) .*\n?`)

// messageOf returns a failure's message, or its output if the message says nothing.
func messageOf(failure xml.StartElement, output string) string {
	message := strings.TrimSpace(attribute(failure, "message"))
	if message != "" && !strings.EqualFold(message, "failed") {
		return message
	}
	return cmp.Or(strings.TrimSpace(goProgress.ReplaceAllString(output, "")), attribute(failure, "type"))
}

// nodeClass is the class of every test of Node's, whichever file or suite it is in.
const nodeClass = "test"

// tests returns the report's cases, with repeated names told apart.
//
// Cases of one name in different suites are different tests, so each gets its suite's name too.
// In one suite they are tries of one test: gotestsum lists the failures first, and
// pytest lists the last try last. Node has no reruns, and does not say which file a test is in,
// so its repeated names are numbered.
func (j *junitReport) tests() (tests []junitCase) {
	suites, ambiguous := map[entity.TestName]entity.TestName{}, map[entity.TestName]bool{}
	for _, test := range j.cases {
		if suite, seen := suites[test.name]; seen && suite != test.suite {
			ambiguous[test.name] = true
		}
		suites[test.name] = test.suite
	}
	index, count := map[entity.TestName]int{}, map[entity.TestName]int{}
	for _, test := range j.cases {
		if ambiguous[test.name] && test.suite != "" {
			test.name = entity.NewTestName(fmt.Sprintf("%s (%s)", test.name, test.suite))
		}
		if test.ofNode {
			if count[test.name]++; count[test.name] > 1 {
				test.name = entity.NewTestName(fmt.Sprintf("%s #%d", test.name, count[test.name]))
			}
		}
		i, repeated := index[test.name]
		switch {
		case !repeated:
			index[test.name], tests = len(tests), append(tests, test)
		case test.outcome > tests[i].outcome:
			tests[i] = test
		case test.outcome == Passed && tests[i].outcome == Failed:
			tests[i].outcome = Mixed
		}
	}
	return tests
}
