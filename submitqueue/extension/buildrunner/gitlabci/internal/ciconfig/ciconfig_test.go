package ciconfig_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/gitlabci/internal/ciconfig"
)

const branch = "sq/main/build-7"

var shorthand = strings.NewReplacer(
	"IS_MR", `$CI_PIPELINE_SOURCE == "merge_request_event"`,
	"IS_TRUNK", `$CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH`,
	"IS_QUEUE", `$CI_COMMIT_BRANCH =~ /^sq(-trunk)?\//`,
)

func parse(t *testing.T, text string) ciconfig.Config {
	config, err := ciconfig.Parse(shorthand.Replace(text))
	require.NoError(t, err, text)
	return config
}

func TestAJobThatOnlyMergeRequestsRunIsFound(t *testing.T) {
	for _, job := range []string{
		`rules: [if: 'IS_MR']`,
		`rules: [[if: 'IS_MR'], if: 'IS_TRUNK']`,
		`rules: [if: $CI_MERGE_REQUEST_IID]`,
		`rules: [if: $CI_OPEN_MERGE_REQUESTS]`,
		`rules: [if: '$CI_PIPELINE_SOURCE == "push"']`,
		`rules: [if: '$CI_MERGE_REQUEST_TARGET_BRANCH_NAME == $RELEASE']`,
		`rules: [if: '$CI_MERGE_REQUEST_LABELS =~ /E2E/i']`,
		`rules: [if: '$FORCE || (IS_MR && $SKIP != "1")']`,
		`rules: [if: '!$CI_COMMIT_BRANCH']`,
		`rules: [if: '$CI_COMMIT_BRANCH == null']`,
		`rules: [if: 'syntax of (a later version']`,
		`rules: [{if: '$CI_PIPELINE_SOURCE != "merge_request_event"', when: never}, when: on_success]`,
		`rules: [if: 'IS_MR', {when: manual, allow_failure: true}]`,
		`rules: [if: 'IS_MR', allow_failure: true]`,
		`rules: [{if: 'IS_MR', changes: [a]}, if: 'IS_QUEUE && $NIGHTLY']`,
		`rules: [{changes: [docs/*], when: never}, when: on_success]`,
		`rules: [{if: 'IS_MR', allow_failure: false}], allow_failure: true`,
		`rules: [if: 'IS_MR'], allow_failure: {exit_codes: 3}`,
		`only: [merge_requests, main]`,
		`only: {refs: [pushes], changes: [a]}`,
		`only: {variables: [$CI_MERGE_REQUEST_ID]}`,
		`except: [api]`,
	} {
		assert.Equal(t, []string{`the job "test"`}, parse(t, "test: {"+job+"}").LeftOut(branch, false), job)
	}
}

func TestOtherJobsAreNotReported(t *testing.T) {
	for _, job := range []string{
		`script: make`,
		`rules: [if: 'IS_MR', if: 'IS_QUEUE']`,
		`rules: [if: 'IS_MR', if: $CI_COMMIT_BRANCH]`,
		`rules: [if: 'IS_MR || $CI_PIPELINE_SOURCE == "api"']`,
		`rules: [{if: 'IS_QUEUE', when: never}, if: 'IS_MR']`,
		`rules: [if: 'IS_TRUNK']`,
		`rules: [if: '$CI_PIPELINE_SOURCE == "push" && IS_TRUNK']`,
		`rules: [{if: 'IS_MR', when: never}, if: $CI_COMMIT_TAG]`,
		`rules: [if: '$CI_PIPELINE_SOURCE == "schedule"', if: $NIGHTLY]`,
		`rules: [{if: '$OFF == "1"', when: never}, {if: 'IS_MR', exists: [go.mod]}, {if: $CI_COMMIT_BRANCH, exists: {paths: [go.mod]}}]`,
		`rules: [{if: 'IS_MR', changes: [a]}, {if: 'IS_QUEUE', changes: {paths: [a], compare_to: main}}]`,
		`rules: [changes: [a]]`,
		`rules: [if: 'IS_MR'], allow_failure: true`,
		`rules: [if: 'IS_MR'], when: manual`,
		`only: [merge_requests, branches]`,
		`only: [merge_requests, /^sq/]`,
		`only: [merge_requests], except: [/^sq/]`,
		`only: [main@acme/app, tags]`,
		`except: [main]`,
		`trigger: acme/other`,
	} {
		assert.Empty(t, parse(t, "stages: [a]\n.template: [1]\ntest: {"+job+"}").LeftOut(branch, false), job)
	}
}

func TestTheWorkflowCounts(t *testing.T) {
	for config, want := range map[string][]string{
		`{workflow: {rules: [if: 'IS_MR', if: 'IS_TRUNK']}, test: {script: make}}`: {"the workflow"},
		`{workflow: {rules: [if: 'IS_MR', if: 'IS_QUEUE']}, test: {script: make}}`: nil,
		// The project has no pipelines for merge requests, so this job never runs.
		`{workflow: {rules: [if: $CI_COMMIT_BRANCH]}, test: {rules: [if: 'IS_MR']}}`: nil,
		`{variables: {KIND: {value: other}}, workflow: {rules: [{if: 'IS_MR', variables: {KIND: mr}}, when: always]},
		  test: {rules: [if: '$KIND == "mr"']}, lint: {rules: [if: '$KIND != "tag"']}}`: {`the job "test"`},
	} {
		assert.Equal(t, want, parse(t, config).LeftOut(branch, false), config)
	}
}

func TestRulesWithTooManyUnknownsAreReportedUntilOneNamesTheQueue(t *testing.T) {
	var pairs []string
	for i := range 40 {
		pairs = append(pairs, fmt.Sprintf("if: '$A%d && $B%[1]d'", i))
	}
	rules := strings.Join(pairs, ", ")
	assert.NotEmpty(t, parse(t, "test: {rules: ["+rules+"]}").LeftOut(branch, false))
	assert.Empty(t, parse(t, "test: {rules: [if: 'IS_QUEUE', "+rules+"]}").LeftOut(branch, false))
}

func TestChildPipelines(t *testing.T) {
	parent := parse(t, `
a: {trigger: {include: a.yml}}
b: {trigger: {include: [{local: b.yml, inputs: {n: 1}}, {artifact: made.yml, job: make}]}}
deploy: {trigger: {include: deploy.yml}, rules: [if: 'IS_TRUNK']}
made: {trigger: {include: {artifact: made.yml, job: make}, strategy: depend}}
named: {trigger: {include: {artifact: made.yml, job: make}, strategy: depend}, rules: [if: 'IS_QUEUE', if: 'IS_MR']}
other: {trigger: {project: acme/other, strategy: mirror}, rules: [if: 'IS_MR']}
release: {trigger: {project: acme/other, strategy: depend}, rules: [if: 'IS_TRUNK']}
test: {script: make}
unwatched: {trigger: acme/other}`)
	assert.Equal(t, []ciconfig.Downstream{
		{Job: "a", Config: `{"include":["a.yml"]}`},
		{Job: "b", Config: `{"include":[{"inputs":{"n":1},"local":"b.yml"}]}`, Hidden: true},
		{Job: "deploy"},
		{Job: "made", Hidden: true, MustBeRead: true},
		{Job: "named", Hidden: true},
		{Job: "other", Hidden: true, MustBeRead: true},
		{Job: "release", Hidden: true},
		{Job: "unwatched", Hidden: true},
	}, parent.Downstreams(branch, false))

	child := parse(t, `{one: {rules: [if: $CI_MERGE_REQUEST_ID]}, two: {rules: [if: '$CI_PIPELINE_SOURCE == "parent_pipeline"']}, three: {rules: [if: 'IS_MR']}}`)
	assert.Equal(t, []string{`the job "one"`}, child.LeftOut(branch, true))
}

func TestAnIncludeThatOnlyMergeRequestsGetIsFound(t *testing.T) {
	file := shorthand.Replace(`# A header comes first.
spec: {inputs: {on: {}}}
---
.when: &mr [if: 'IS_MR']
test: {script: [!reference [.setup, script]]}
test: {script: make}
include:
  - plain.yml
  - https://ci.test/plain.yml
  - {remote: https://ci.test/named.yml, rules: [if: 'IS_QUEUE', when: always]}
  - {local: mr.yml, rules: *mr}
  - {local: both.yml, rules: [if: 'IS_MR', if: 'IS_QUEUE']}
  - {project: acme/ci, file: [a.yml], rules: [if: '$[[ inputs.on ]] == "yes"']}
---
`)
	for _, saved := range []string{file, "\ufeff" + strings.ReplaceAll(file, "\n", "\r\n")} {
		leftOut, unread, err := ciconfig.Includes([]byte(saved), branch)
		require.NoError(t, err)
		assert.Equal(t, []string{`the include of "mr.yml"`}, leftOut)
		assert.Equal(t, []string{`the include of "https://ci.test/plain.yml"`}, unread)
	}
}
