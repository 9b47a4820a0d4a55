package gitlabci

import (
	"context"
	"fmt"
	"net/http"
	"regexp"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/internal/remote"
	"github.com/submitqueue/submitqueue/submitqueue/gitlab"
	"github.com/submitqueue/submitqueue/submitqueue/testreport"
)

// Inspect reads the report of a pipeline that passed only while some test is in quarantine,
// because GitLab parses all of the files anew for that call.
func (p pipelines) Inspect(ctx context.Context, build remote.Build, spec buildrunner.Spec, reports *testreport.Collector) (failedJobs []string, err error) {
	if build.State == remote.Passed && len(spec.Quarantined) == 0 {
		return nil, nil
	}
	failedJobs, tolerated, err := p.failedJobs(ctx, build.ID)
	if err != nil {
		return nil, err
	}
	reports.Mask = remote.Mask(p.Env, p.Secrets)
	return failedJobs, p.readTests(ctx, build.ID, tolerated, reports)
}

// failedJobs returns the jobs that made the pipeline fail, and the test suites of those that
// were allowed to fail. A job that starts another pipeline is in a list of its own.
func (p pipelines) failedJobs(ctx context.Context, id int64) (failed []string, tolerated map[string]bool, _ error) {
	filter := &gl.ListJobsOptions{ListOptions: gitlab.FullPage, Scope: &[]gl.BuildStateValue{gl.Failed}}
	jobs, _, err := p.Client.Jobs.ListPipelineJobs(p.Client.Project, id, filter, gl.WithContext(ctx))
	if err != nil {
		return nil, nil, err
	}
	bridges, _, err := p.Client.Jobs.ListPipelineBridges(p.Client.Project, id, filter, gl.WithContext(ctx)) //nolint:staticcheck // servers before 19.2 have only this route
	for _, bridge := range bridges {
		jobs = append(jobs, &gl.Job{Name: bridge.Name, AllowFailure: bridge.AllowFailure})
	}
	tolerated = map[string]bool{}
	for _, job := range jobs {
		if job.AllowFailure {
			tolerated[job.Name], tolerated[shard.ReplaceAllString(job.Name, "")] = true, true
		} else {
			failed = append(failed, job.Name)
		}
	}
	return failed, tolerated, err
}

// shard ends the name of a parallel job, as in "test 1/3". Their suite's name lacks it.
var shard = regexp.MustCompile(` \d+/\d+$`)

// A testReport is GitLab's summary of a pipeline's JUnit reports. The client library's type
// lacks the error of a suite.
type testReport struct {
	Suites []struct {
		Name  string
		Error string `json:"suite_error"`
		Cases []struct {
			Status, Name, Classname string
			Output                  string `json:"system_output"`
		} `json:"test_cases"`
	} `json:"test_suites"`
}

var outcomes = map[string]testreport.Outcome{"success": testreport.Passed, "failed": testreport.Failed, "error": testreport.Failed}

func (p pipelines) readTests(ctx context.Context, id int64, tolerated map[string]bool, reports *testreport.Collector) error {
	path := fmt.Sprintf("projects/%s/pipelines/%d/test_report", gl.PathEscape(p.Client.Project), id)
	req, err := p.Client.NewRequest(http.MethodGet, path, nil, []gl.RequestOptionFunc{gl.WithContext(ctx)})
	if err != nil {
		return err
	}
	var report testReport
	if _, err := p.Client.Do(req, &report); err != nil {
		return err
	}
	for _, suite := range report.Suites {
		if tolerated[suite.Name] {
			continue
		}
		if suite.Error != "" {
			reports.Problemf("GitLab could not read those of the job %.100q: %.300s", suite.Name, suite.Error)
		}
		for _, c := range suite.Cases {
			reports.Add(testreport.Case{Class: c.Classname, Name: c.Name, Outcome: outcomes[c.Status], Message: c.Output})
		}
	}
	return nil
}
