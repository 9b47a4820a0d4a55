// Package buildkite runs builds on a Buildkite pipeline. docs/buildkite.md
// describes the set-up.
package buildkite

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	api "github.com/buildkite/go-buildkite/v4"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/internal/remote"
)

// Config says where to build.
type Config struct {
	// Client comes from [NewClient].
	Client *api.Client
	// Organization and Pipeline are slugs.
	Organization, Pipeline string
	// Env is added to the environment of each build.
	Env map[string]string
	// Secrets are values to mask in test reports, besides those of Env whose names suggest a secret.
	Secrets []string
	// Poll is how often to ask about the builds. The default is 10 s.
	Poll time.Duration
}

// New returns a runner, which is also a [buildrunner.Canceller].
func New(c Config) buildrunner.BuildRunner { return remote.NewRunner(pipeline{c}, c.Poll) }

// tag is the key of the meta-data by which a build is found again.
const tag = "submitqueue-build"

type pipeline struct{ Config }

func (p pipeline) Check() error {
	if p.Client == nil || p.Organization == "" || p.Pipeline == "" {
		return errors.New("Buildkite's Config needs a Client, an Organization and a Pipeline") //nolint:staticcheck // a proper noun
	}
	return nil
}

func (p pipeline) Find(ctx context.Context, spec buildrunner.Spec) ([]remote.Build, error) {
	return p.list(ctx, api.BuildsListOptions{
		Branch: []string{remote.Branch(spec)}, Commit: string(spec.Commit),
		MetaData: api.MetaDataFilters{MetaData: map[string]string{tag: remote.Name(spec)}},
	})
}

func (p pipeline) Recent(ctx context.Context) ([]remote.Build, error) {
	// Blocked builds are left out, because a pipeline can gather any number of them.
	return p.list(ctx, api.BuildsListOptions{State: []string{"scheduled", "running", "failing", "canceling"}})
}

func (p pipeline) list(ctx context.Context, filter api.BuildsListOptions) (builds []remote.Build, _ error) {
	filter.ExcludePipeline, filter.PerPage = true, 100
	for {
		page, response, err := p.Client.Builds.ListByPipeline(ctx, p.Organization, p.Pipeline, &filter)
		if err != nil {
			return nil, err
		}
		for _, build := range page {
			builds = append(builds, describe(build))
		}
		if filter.Page = response.NextPage; filter.Page == 0 {
			return builds, nil
		}
	}
}

func (p pipeline) Start(ctx context.Context, spec buildrunner.Spec) (remote.Build, error) {
	build, _, err := p.Client.Builds.Create(ctx, p.Organization, p.Pipeline, api.CreateBuild{
		Commit: string(spec.Commit), Branch: remote.Branch(spec), Message: remote.Name(spec),
		Env: remote.Variables(spec, p.Env), MetaData: map[string]string{tag: remote.Name(spec)}, IgnorePipelineBranchFilters: true,
	})
	return describe(build), err
}

func (p pipeline) Get(ctx context.Context, number int64) (remote.Build, error) {
	brief := &api.BuildGetOptions{BuildsListOptions: api.BuildsListOptions{ExcludePipeline: true}}
	build, _, err := p.Client.Builds.Get(ctx, p.Organization, p.Pipeline, strconv.FormatInt(number, 10), brief)
	if Status(err) == http.StatusNotFound {
		return remote.Build{State: remote.Cancelled}, nil
	}
	return describe(build), err
}

func (p pipeline) Cancel(ctx context.Context, number int64) error {
	_, err := p.Client.Builds.Cancel(ctx, p.Organization, p.Pipeline, strconv.FormatInt(number, 10))
	if Status(err) == http.StatusUnprocessableEntity {
		return nil // it is in no state to be cancelled
	}
	return err
}

func describe(b api.Build) remote.Build {
	build := remote.Build{ID: int64(b.Number), URL: b.WebURL, Summary: "its state on Buildkite is " + b.State}
	switch b.State {
	case "passed":
		// A build that has only got as far as a block step reads as passed.
		if b.Blocked {
			build.Summary = "it is blocked on Buildkite"
		} else {
			build.State = remote.Passed
		}
	case "failed", "waiting_failed", "not_run":
		build.State = remote.Failed
	case "canceled", "skipped":
		build.State = remote.Cancelled
	case "creating", "scheduled", "waiting":
		build.QueuedFor = anAgent
	case "running", "failing":
		if onlyQueued(b.Jobs) {
			build.QueuedFor = anAgent
		}
	}
	return build
}

const anAgent = "an agent on Buildkite"

// onlyQueued reports whether some job waits for an agent, and none runs. Most builds begin with
// a short job that uploads the pipeline, and read as running while their real jobs wait.
func onlyQueued(jobs []api.Job) (queued bool) {
	for _, job := range jobs {
		switch job.State {
		case "running", "canceling", "timing_out":
			return false
		case "scheduled", "reserved", "assigned", "accepted", "limiting", "limited":
			queued = true
		}
	}
	return queued
}

func (p pipeline) Fingerprint() entity.Digest {
	parts := []string{"buildkite", p.Organization, p.Pipeline}
	for _, name := range slices.Sorted(maps.Keys(p.Env)) {
		parts = append(parts, name, p.Env[name])
	}
	return entity.DigestOf(parts...)
}
