package buildkite

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	api "github.com/buildkite/go-buildkite/v4"

	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/internal/remote"
	"github.com/submitqueue/submitqueue/submitqueue/testreport"
)

// Inspect reads the reports of a build that passed only while some test is in quarantine,
// because each file costs one of the few calls that Buildkite allows in a minute.
func (p pipeline) Inspect(ctx context.Context, build remote.Build, spec buildrunner.Spec, reports *testreport.Collector) (failedJobs []string, _ error) {
	if build.State == remote.Passed && len(spec.Quarantined) == 0 {
		return nil, nil
	}
	number := strconv.FormatInt(build.ID, 10)
	brief := &api.BuildGetOptions{BuildsListOptions: api.BuildsListOptions{ExcludePipeline: true}}
	whole, _, err := p.Client.Builds.Get(ctx, p.Organization, p.Pipeline, number, brief)
	if err != nil {
		return nil, err
	}
	// A job that was retried, or that is allowed to fail, says nothing of the verdict.
	var failed, passed []string
	for _, job := range whole.Jobs {
		switch {
		case job.Retried || job.SoftFailed:
		case job.State == "failed" || job.State == "timed_out":
			failed, failedJobs = append(failed, job.ID), append(failedJobs, cmp.Or(job.Name, job.Label, job.StepKey, job.ID))
		default:
			passed = append(passed, job.ID)
		}
	}
	if len(spec.Reports) == 0 {
		return failedJobs, nil
	}
	reports.Mask = remote.Mask(p.Env, p.Secrets)
	artifacts, err := p.artifacts(ctx, number, append(failed, passed...), spec.Reports)
	if Status(err) == http.StatusForbidden {
		err = errors.New("the token lacks the scope read_artifacts")
	}
	if err != nil {
		return failedJobs, err
	}
	return failedJobs, p.readReports(ctx, artifacts, spec.Reports, reports)
}

// artifacts lists the reports and the archives of reports that some jobs uploaded, in the order of those jobs.
func (p pipeline) artifacts(ctx context.Context, number string, jobs []string, patterns testreport.Patterns) (found []api.Artifact, _ error) {
	for options := (api.ArtifactListOptions{ListOptions: api.ListOptions{PerPage: 100, Page: 1}}); options.Page != 0; {
		page, response, err := p.Client.Artifacts.ListByBuild(ctx, p.Organization, p.Pipeline, number, &options)
		if err != nil {
			return nil, err
		}
		for _, a := range page {
			if a.State == "finished" && slices.Contains(jobs, a.JobID) && (patterns.Match(a.Path) || isArchive(a) && patterns.Names(a.Path)) {
				found = append(found, a)
			}
		}
		if options.Page = response.NextPage; options.Page > maxArtifactPages {
			break
		}
	}
	slices.SortStableFunc(found, func(a, b api.Artifact) int { return slices.Index(jobs, a.JobID) - slices.Index(jobs, b.JobID) })
	return found, nil
}

// maxArtifactPages keeps a build with countless artifacts from using up the rate limit.
const maxArtifactPages = 10

func isArchive(a api.Artifact) bool { return strings.HasSuffix(a.Path, ".zip") }

func (p pipeline) readReports(ctx context.Context, artifacts []api.Artifact, patterns testreport.Patterns, reports *testreport.Collector) error {
	for _, artifact := range artifacts[:min(len(artifacts), remote.MaxDownloads)] {
		if !reports.Admit(artifact.Path, artifact.FileSize) {
			continue
		}
		data, err := remote.Download(ctx, testreport.MaxBytes, func(ctx context.Context, w io.Writer) error {
			response, err := p.Client.Artifacts.DownloadArtifactByURL(ctx, artifact.DownloadURL, w)
			if response != nil && response.StatusCode != http.StatusOK {
				return fmt.Errorf("its download was answered with %d", response.StatusCode)
			}
			return err
		})
		switch {
		case err != nil:
			return fmt.Errorf("the artifact %s: %w", artifact.Path, err)
		case isArchive(artifact):
			reports.ReadZip(artifact.Path, data, patterns)
		default:
			reports.Read(artifact.Path, bytes.NewReader(data))
		}
	}
	if len(artifacts) > remote.MaxDownloads {
		reports.Problemf("only %d of %d artifacts were read; upload the reports as one zip archive", remote.MaxDownloads, len(artifacts))
	} else if reports.Files() == 0 {
		reports.Problemf("no artifact matches %s", patterns)
	}
	return nil
}
