// Package artifacts reads test reports from the artifacts of runs on GitHub Actions, for both of
// the runners that may have such runs.
package artifacts

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/platform/upstream"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/internal/remote"
	"github.com/submitqueue/submitqueue/submitqueue/github"
	"github.com/submitqueue/submitqueue/submitqueue/testreport"
)

// Read gives the collector the reports in the artifacts of some runs. If the patterns name some
// of the artifacts, only those are fetched. Otherwise all are, starting with the smallest.
func Read(ctx context.Context, c *github.Client, runs []*gh.WorkflowRun, patterns testreport.Patterns, reports *testreport.Collector) error {
	ctx = upstream.Deferrable(ctx)
	artifacts, err := list(ctx, c, runs)
	if err != nil {
		return err
	}
	if named := slices.DeleteFunc(slices.Clone(artifacts), func(a *gh.Artifact) bool { return !patterns.Names(a.GetName()) }); len(named) > 0 {
		artifacts = named
	}
	slices.SortStableFunc(artifacts, func(a, b *gh.Artifact) int { return cmp.Compare(a.GetSizeInBytes(), b.GetSizeInBytes()) })
	room := int64(testreport.MaxBytes)
	for i, artifact := range artifacts {
		if i == remote.MaxDownloads || artifact.GetSizeInBytes() > room {
			reports.Problemf("the artifact %s was not searched, as the artifacts are too many or too large; start each pattern with the name of its artifact", artifact.GetName())
			break
		}
		data, err := remote.Download(ctx, room, func(ctx context.Context, w io.Writer) error { return fetch(ctx, c, artifact.GetID(), w) })
		if err != nil {
			return fmt.Errorf("the artifact %s: %w", artifact.GetName(), err)
		}
		room -= int64(len(data))
		reports.ReadZip(artifact.GetName(), data, patterns)
	}
	if reports.Files() == 0 {
		reports.Problemf("no artifact has a file that matches %s", patterns)
	}
	return nil
}

// list returns the artifacts of the runs' latest attempts. An earlier attempt's tests may
// have failed where this one's passed.
func list(ctx context.Context, c *github.Client, runs []*gh.WorkflowRun) (artifacts []*gh.Artifact, _ error) {
	for _, run := range runs {
		for artifact, err := range c.Actions.ListWorkflowRunArtifactsIter(ctx, c.Owner, c.Repo, run.GetID(), &gh.ListOptions{PerPage: 100}) {
			if err != nil {
				return nil, err
			}
			if !artifact.GetExpired() && !artifact.GetCreatedAt().Before(run.GetRunStartedAt().Time) {
				artifacts = append(artifacts, artifact)
			}
		}
	}
	return artifacts, nil
}

func fetch(ctx context.Context, c *github.Client, id int64, w io.Writer) error {
	address, _, err := c.Actions.DownloadArtifact(ctx, c.Owner, c.Repo, id, 1)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	response, err := c.Client.Client().Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("its download was answered with %d", response.StatusCode)
	}
	_, err = io.Copy(w, response.Body)
	return err
}
