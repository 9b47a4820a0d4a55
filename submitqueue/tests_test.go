package submitqueue_test

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/internal/models/forgetest/sites"
	"github.com/submitqueue/submitqueue/submitqueue"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/fake"
	"github.com/submitqueue/submitqueue/submitqueue/testreport"
)

func TestEndingAQuarantineVoidsThePassesThatItMayHaveExcused(t *testing.T) {
	t.Parallel()
	for _, when := range []string{"while the build waits", "after the pass", "before the pass is reused"} {
		t.Run(when, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			end := func() {
				_, err := s.gateway.RemoveQuarantine(s.ctx, &pb.RemoveQuarantineRequest{Test: "app.shaky"})
				assert.NoError(t, err)
			}
			// Every change breaks app.shaky, and trunk passes it.
			runner := fake.NewBuildRunner().Decide(func(_ context.Context, spec buildrunner.Spec) bool {
				excused := slices.Contains(spec.Quarantined, "app.shaky")
				if excused && when == "while the build waits" {
					spec.ReportWait("a slot")
					end()
					spec.ReportWait("")
				}
				return excused || spec.Commit == spec.Base
			})
			s.restart(onBuilder, queueSetup{runner: runner})
			_, err := s.gateway.AddQuarantine(s.ctx, &pb.AddQuarantineRequest{Test: "app.shaky"})
			require.NoError(t, err)

			if when == "while the build waits" {
				s.ends(s.land("a"), entity.Rejected)
				return
			}
			id := s.passUnderPause("a")
			end()
			if when == "before the pass is reused" {
				_, err := s.gateway.Cancel(s.ctx, &pb.CancelRequest{Id: id})
				require.NoError(t, err)
				s.ends(id, entity.Cancelled)
				id = s.landAgain("a")
			}
			s.resume()
			s.ends(id, entity.Rejected)
		})
	}
}

// failsWith is a runner on which trunk passes, and every change fails with this JUnit report.
type failsWith string

func (report failsWith) Run(_ context.Context, spec buildrunner.Spec, _ io.Writer) (buildrunner.Result, error) {
	if spec.Commit == spec.Base {
		return buildrunner.Result{Passed: true}, nil
	}
	reports := testreport.NewCollector(nil)
	reports.Read("junit.xml", strings.NewReader(string(report)))
	return buildrunner.Result{Tests: reports.Results()}, nil
}

func TestFailedTestsReachThePullRequestAsText(t *testing.T) {
	t.Parallel()
	sites.Sample(t, func(t *testing.T, site forgetest.Site) {
		const report = "<testsuite><testcase classname='app' name='@all&#10;```&#10;/close'><failure message='got &lt;img>'/></testcase></testsuite>"
		q := newPullQueue(t, site)
		pull := q.approved(forgetest.Proposal{Branch: "pull"})
		q.start(func(b submitqueue.QueueBuilder) submitqueue.QueueBuilder { return b.BuildRunner(failsWith(report)) })
		q.ends(q.land(pull), entity.Rejected)
		q.says(pull, "**Rejected.**")
		assert.Regexp(t, "\n`{6}text\n.*app.@all ``` /close failed: got <img>.*\n`{6}\n", strings.Join(pull.State().Replies, ""))
	})
}
