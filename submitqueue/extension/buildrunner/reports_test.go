package buildrunner_test

import (
	"archive/zip"
	"bytes"
	"fmt"
	"net/http"
	"testing"
	"time"

	api "github.com/buildkite/go-buildkite/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/testreport"
)

// failing returns a report in which one test passes and the named one fails.
func failing(name string) []byte {
	return fmt.Appendf(nil, `<testsuite><testcase classname="app" name="fine"/><testcase classname="app" name=%q><failure message="got 1"/></testcase></testsuite>`, name)
}

func zipOf(t *testing.T, name string, data []byte) []byte {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	file, err := w.Create(name)
	require.NoError(t, err)
	_, err = file.Write(data)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	return archive.Bytes()
}

// onGitHub returns the model's CI, and the id of its only run.
func onGitHub(c ci) (*githubtest.CI, int64) {
	h, ok := c.(hub)
	if !ok {
		h = c.(checks).hub
	}
	return &h.repo.CI, h.repo.CI.Runs()[0].ID
}

func startWithReports(t *testing.T, c ci, patterns ...string) *run {
	spec := c.spec(1)
	spec.Reports, spec.Quarantined = patterns, []entity.TestName{"app.fine"}
	return start(t, c.newRunner(), spec)
}

func TestFailedTestsComeFromTheArtifactsOfTheLatestAttempt(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		r := startWithReports(t, c, "**/junit.xml", "all.zip/*.xml")
		if k, ok := c.(kite); ok {
			k.SetScopes("read_builds", "write_builds", "read_artifacts")
			k.AddJob(1, api.Job{Name: "unit", State: "failed", Retried: true}, map[string][]byte{"junit.xml": failing("earlier")})
			k.AddJob(1, api.Job{Name: "lint", State: "passed"}, map[string][]byte{"other.xml": failing("unmatched"), "all.zip": zipOf(t, "a.xml", failing("second"))})
			k.AddJob(1, api.Job{Name: "unit", State: "failed"}, map[string][]byte{"out/junit.xml": failing("first")})
		} else {
			model, id := onGitHub(c)
			model.AddArtifact(id, "attempt-1", zipOf(t, "junit.xml", failing("earlier")))
			pass(time.Minute)
			model.StartAttempt(id)
			model.AddArtifact(id, "unit", zipOf(t, "junit.xml", failing("first")))
			model.AddArtifact(id, "lint", zipOf(t, "other.xml", failing("unmatched")))
			model.AddArtifact(id, "more", zipOf(t, "deep/down/junit.xml", failing("second")))
		}
		c.set(1, "failure")
		assert.Equal(t, &entity.TestResults{
			Ran: 3, Blocking: 2, Failed: []entity.FailedTest{{Name: "app.first", Message: "got 1"}, {Name: "app.second", Message: "got 1"}},
			QuarantinedPassed: map[entity.TestName]bool{"app.fine": true},
		}, r.verdict(t).Tests)
	}, "buildkite", "actions", "checks")
}

func TestWithoutReportsTheFailedJobIsNamed(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		r, want := startWithReports(t, c), `job "unit" failed`
		switch c := c.(type) {
		case kite:
			c.AddJob(1, api.Job{Name: "unit", State: "failed"}, nil)
			c.AddJob(1, api.Job{Name: "optional", State: "failed", SoftFailed: true}, nil)
		case hub:
			model, id := onGitHub(c)
			model.AddJob(id, "lint", "Run make lint", "success")
			model.AddJob(id, "unit", "Run make test", "failure")
			want = `job "unit / Run make test" failed`
		case checks:
			want = `check "test" ended as failure`
		}
		c.set(1, "failure")
		assert.Equal(t, want, r.verdict(t).Summary)
		assert.Nil(t, r.result.Tests)
	}, "buildkite", "actions", "checks")
}

func TestReportsThatCannotBeFetchedLeaveTheVerdict(t *testing.T) {
	onEach(t, func(t *testing.T, c ci) {
		r, want := startWithReports(t, c, "*.xml"), "read_artifacts"
		if h, ok := c.(hub); ok {
			h.server.Fail(githubtest.Fault{Match: "artifacts", Status: http.StatusForbidden, Message: "Resource not accessible"})
			want = "Resource not accessible"
		}
		c.set(1, "success")
		assert.True(t, r.verdict(t).Passed)
		assert.Contains(t, r.result.Tests.Problem, want)
	}, "buildkite", "actions")
}

func TestOnlyTheNamedArtifactIsFetchedAndAZipBombIsNotUnpacked(t *testing.T) {
	bomb := zipOf(t, "junit.xml", make([]byte, testreport.MaxBytes+1))
	onEach(t, func(t *testing.T, c ci) {
		r := startWithReports(t, c, "results/*.xml")
		model, id := onGitHub(c)
		model.AddArtifact(id, "binary", []byte("not an archive"))
		model.AddArtifact(id, "results", bomb)
		c.set(1, "success")
		assert.True(t, r.verdict(t).Passed)
		assert.Equal(t, "results/junit.xml was not read: the reports are over the limit of 64 MiB", r.result.Tests.Problem)
	}, "actions")
}
