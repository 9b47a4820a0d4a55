package config_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/services/config"
)

func TestMistakesInARunnerAreNamed(t *testing.T) {
	const queue = "queues:\n  - name: main\n    repo: https://github.com/acme/app\n"
	const onGitHub = queue + "    github: {token: t}\n"
	for text, want := range map[string]string{
		queue + "    build: {parallel: 2}":                                                       "line 4: build needs command, buildkite",
		queue + "    build: {command: make, github_actions: {workflow: a.yml}}":                  "only one of them",
		queue + "    build: {command: make, memory: 4GiB}":                                       "so they need image",
		queue + "    build: {command: make, image: --privileged}":                                "image must be the name of an image",
		queue + "    build: {command: make, image: a, memory: 512}":                              "memory must be a size of at least 16 MiB",
		queue + "    stovepipe: {command: make, image: a, cpus: -1}":                             "cpus must be at least",
		onGitHub + "    build: {github_actions: {workflow: a.yml}, image: a}":                    "so it needs command",
		queue + "    build: {github_checks: {required: [test]}}":                                 "line 4: to build on GitHub the queue needs github",
		queue + "    build: {buildkite: {organization: acme, pipeline: app}}":                    "buildkite needs token",
		queue + "    build: {buildkite: {organization: acme, pipeline: acme/app, token: t}}":     "pipeline must be the slug",
		queue + "    build: {buildkite: {organization: a, pipeline: b, token: t, url: kite.io}}": "url must look like",
		onGitHub + "    build: {github_checks: {required: []}}":                                  "line 5: github_checks needs required",
		onGitHub + "    build: {github_checks: {required: [test, SubmitQueue]}}":                 "the queue's own status",
		onGitHub + "    build: {github_actions: {workflow: CI}}":                                 "workflow must be the name of a file",
		onGitHub + "    build: {github_actions: {workflow: a.yml}, env: {A: b}}":                 "env cannot reach a build on GitHub",
	} {
		_, err := config.Parse([]byte(text), ".")
		assert.ErrorContains(t, err, want, text)
	}
}

func TestABuildkiteTokenIsRedacted(t *testing.T) {
	cfg, err := config.Parse([]byte("queues: [{name: a, repo: b, build: {buildkite: {organization: a, pipeline: b, token: bkua_123456}}}]"), ".")
	require.NoError(t, err)
	assert.Equal(t, "[redacted]", cfg.Redactor().Replace("bkua_123456"))
}

func TestTheLimitOnLocalBuildsIsTheLargestParallelOfACommand(t *testing.T) {
	const queues = `queues:
  - {name: a, repo: a, build: {command: make, parallel: 2}, stovepipe: {command: make, parallel: 3}}
  - {name: b, repo: b, build: {parallel: 50, buildkite: {organization: a, pipeline: b, token: t}}}
`
	for text, want := range map[string]int{queues: 3, queues + "max_local_builds: 1": 1} {
		cfg, err := config.Parse([]byte(text), ".")
		require.NoError(t, err)
		assert.Equal(t, want, cfg.LocalBuildLimit())
	}
}
