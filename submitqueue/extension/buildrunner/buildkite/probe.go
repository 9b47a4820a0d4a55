package buildkite

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	api "github.com/buildkite/go-buildkite/v4"

	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
)

// Probe returns sq doctor's check of the token, its scopes and the pipeline. readsReports says
// whether the queue is to read test reports, which takes one more scope.
func (c Config) Probe(readsReports bool) probe.Probe {
	return probe.Probe{Name: "buildkite", Run: func(ctx context.Context, _ probe.Trunk) probe.Finding {
		return pipeline{c}.probe(ctx, readsReports)
	}}
}

func (p pipeline) probe(ctx context.Context, readsReports bool) probe.Finding {
	token, _, err := p.Client.AccessTokens.Get(ctx)
	if Status(err) == http.StatusUnauthorized {
		return probe.Fail(err.Error(), "set token to an API access token that has not expired; an agent token will not do")
	} else if err != nil {
		return probe.Fail(err.Error(), "check that this machine can reach Buildkite's API, and try again")
	}
	for _, scope := range []string{"read_builds", "write_builds"} {
		if !slices.Contains(token.Scopes, scope) {
			return probe.Fail("the token lacks the scope "+scope, "give it read_builds and write_builds")
		}
	}
	if readsReports && !slices.Contains(token.Scopes, "read_artifacts") {
		return probe.Fail("the token lacks the scope read_artifacts, so no test report can be read", "give it that scope, or remove reports from the config")
	}
	name := p.Organization + "/" + p.Pipeline
	one := &api.BuildsListOptions{ExcludeJobs: true, ExcludePipeline: true, ListOptions: api.ListOptions{PerPage: 1}}
	if _, _, err := p.Client.Builds.ListByPipeline(ctx, p.Organization, p.Pipeline, one); err != nil {
		return probe.Fail(fmt.Sprintf("cannot list the builds of %s: %v", name, err),
			"check organization and pipeline against the pipeline's address, and that the token is for that organization")
	}
	if !slices.Contains(token.Scopes, "read_pipelines") {
		return probe.OK("the token has its scopes and sees %s; with read_pipelines its settings would be checked too", name)
	}

	settings, _, err := p.Client.Pipelines.Get(ctx, p.Organization, p.Pipeline)
	if err != nil {
		return probe.Warn(fmt.Sprintf("cannot read the settings of %s: %v", name, err), "try again")
	}
	if settings.ArchivedAt != nil {
		return probe.Fail(name+" is archived", "unarchive it, or name another pipeline")
	}
	if hub, is := settings.Provider.Settings.(*api.GitHubSettings); is && hub.TriggerMode == "code" && hub.BuildBranches &&
		!hub.FilterEnabled && settings.BranchConfiguration == "" {
		return probe.Warn(name+" builds every branch that is pushed, so each candidate would be built twice", "add !sq/* to its branch limiting")
	}
	return probe.OK("the token has its scopes, and %s takes builds", name)
}
