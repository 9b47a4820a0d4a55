package entity

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/safetext"
)

// A TestName is "<classname>.<name>", as a JUnit report has them.
type TestName string

// NewTestName returns the name under which a test is stored and shown. It is one line without
// control characters. A name longer than [MaxNameBytes] is shortened, and ends in a hash of the whole.
func NewTestName(text string) TestName {
	text = safetext.Line(text)
	if len(text) > MaxNameBytes {
		hash := fmt.Sprintf("…%.6x", sha256.Sum256([]byte(text)))
		text = strings.ToValidUTF8(text[:MaxNameBytes-len(hash)], "") + hash
	}
	return TestName(text)
}

// The limits on what is kept about tests.
const (
	// MaxFailedTests is how many of a build's failed tests are kept.
	MaxFailedTests = 20
	// MaxTestRecords is how many tests a service keeps a [TestRecord] of, for each queue.
	MaxTestRecords = 1000
	// MaxQuarantined is how many tests a queue may have in quarantine.
	MaxQuarantined = 500
)

// TestResults are what the reports of one build say.
type TestResults struct {
	// Ran counts the tests that passed or failed.
	Ran int `json:"ran,omitempty"`
	// Failed lists up to [MaxFailedTests] of the tests that failed. Those that are
	// [FailedTest.Blocking] come first.
	Failed []FailedTest `json:"failed,omitempty"`
	// Blocking counts the failed tests that are [FailedTest.Blocking], listed or not.
	Blocking int `json:"blocking,omitempty"`
	// Problem says why the reports may not show all that failed, such as that one was cut short.
	Problem string `json:"problem,omitempty"`
	// QuarantinedPassed has each quarantined test that ran, and says whether it passed every time.
	QuarantinedPassed map[TestName]bool `json:"-"`
}

// Unlisted counts the blocking failures that Failed has no room for.
func (r TestResults) Unlisted() int { return max(0, r.Blocking-len(r.Failed)) }

// A FailedTest is a test that failed at least once in a build.
type FailedTest struct {
	Name    TestName `json:"name"`
	Message string   `json:"message,omitempty"`
	// PassedOnRerun is set if the same build ran it again, and it passed.
	PassedOnRerun bool `json:"passed_on_rerun,omitempty"`
	Quarantined   bool `json:"quarantined,omitempty"`
	// Counted is set once the failure is in the test's [TestRecord].
	Counted bool `json:"counted,omitempty"`
}

// Blocking reports whether the failure is a reason for the build to fail.
func (t FailedTest) Blocking() bool { return !t.PassedOnRerun && !t.Quarantined }

// A Quarantine is a person's decision that sq test is to excuse the failures of one test.
type Quarantine struct {
	Test   TestName  `json:"test"`
	By     string    `json:"by,omitempty"`
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"since"`
}

// SteadyAfter is how many builds in a row a quarantined test must pass in to count as steady.
// A test that still fails one time in ten does that by luck about one time in 200.
const SteadyAfter = 50

// A TestRecord is what a queue has learned of a test that may be flaky, or is in quarantine.
type TestRecord struct {
	Test TestName `json:"test"`
	// Flakes counts its failures in builds whose content, or whose requests, also passed it.
	// Occasions counts a run of those, with no passing build in between, as one.
	Flakes    int `json:"flakes,omitempty"`
	Occasions int `json:"occasions,omitempty"`
	// Certain is set once it has failed and passed on the very same content.
	Certain bool `json:"certain,omitempty"`
	// CITime is the time that the failed builds ran, and Waiting is how much later their
	// requests had a pass, summed over the requests. The tests that failed in one build
	// share its cost equally.
	CITime  time.Duration `json:"ci_time,omitempty"`
	Waiting time.Duration `json:"waiting,omitempty"`
	// LastFlake and Message are of the latest flake.
	LastFlake time.Time `json:"last_flake,omitzero"`
	Message   string    `json:"message,omitempty"`

	// Streak counts the builds that it has passed in since it last failed, during the
	// quarantine that began at QuarantinedAt.
	Streak        int       `json:"streak,omitempty"`
	QuarantinedAt time.Time `json:"quarantined_at,omitzero"`

	UpdatedAt time.Time `json:"updated_at"`
}

// flakyOccasions is how often a test must seem to flake, where that is not certain. Any one
// time, another change may have mended it.
const flakyOccasions = 3

// Flaky reports whether there is evidence enough to call the test flaky.
func (r TestRecord) Flaky() bool { return r.Certain || r.Occasions >= flakyOccasions }
