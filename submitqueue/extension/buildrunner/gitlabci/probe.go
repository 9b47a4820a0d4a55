package gitlabci

import (
	"context"
	"regexp"
	"strings"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	"github.com/submitqueue/submitqueue/submitqueue/gitlab"
)

// Probe returns sq doctor's check that the project has pipelines, and that the queue may start them.
func (c Config) Probe() probe.Probe {
	return probe.Probe{Name: "gitlab_ci", Needs: []string{gitlab.CredentialsProbe, probe.GitRead}, Run: pipelines{c}.probe}
}

// variableRoles has the least role that each value of the project's setting lets set variables.
var variableRoles = map[string]gl.AccessLevelValue{
	"maintainer": gl.MaintainerPermissions, "owner": gl.OwnerPermissions, "no_one_allowed": gl.AdminPermissions,
}

// namesQueueBranch finds "sq/" in a rule, also where that is written as a regular expression.
var namesQueueBranch = regexp.MustCompile(`\bsq[/\\(]`)

func (p pipelines) probe(ctx context.Context, trunk probe.Trunk) probe.Finding {
	project, _, err := p.Client.Projects.GetProject(p.Client.Project, nil, gl.WithContext(ctx))
	switch {
	case err != nil:
		return probe.Fail(err.Error(), gitlab.TryAgain)
	case project.BuildsAccessLevel == gl.DisabledAccessControl:
		return probe.Fail("CI/CD is switched off", "switch it on in the project's general settings")
	case p.setsVariables() && roleIn(project) < variableRoles[project.CIPipelineVariablesMinimumOverrideRole]:
		return probe.Fail("the queue's account may not set a pipeline's variables",
			"in the project's CI/CD settings, lower the minimum role to use pipeline variables; or remove variables and env from the config")
	}
	lint, _, err := p.Client.Validate.ProjectLint(p.Client.Project, &gl.ProjectLintOptions{ContentRef: new(string(trunk.Head))}, gl.WithContext(ctx))
	switch {
	case err != nil:
		return probe.Warn("cannot have GitLab check the CI configuration: "+gitlab.Words(err), "see that "+trunk.Branch+" has a valid .gitlab-ci.yml")
	case !lint.Valid:
		return probe.Fail("the CI configuration of "+trunk.Branch+" is missing or invalid: "+strings.Join(lint.Errors, "; "), "mend .gitlab-ci.yml")
	case strings.Contains(lint.MergedYaml, "merge_request") && !namesQueueBranch.MatchString(lint.MergedYaml):
		// GitLab can simulate a pipeline only for a branch that exists.
		return probe.Warn("the CI configuration has rules for merge requests and none for the queue's branches, so a build may leave out jobs",
			"give those jobs the rule that docs/gitlab.md shows")
	}
	return probe.OK("%s has a valid CI configuration, and the queue may start its pipelines", trunk.Branch)
}

func roleIn(project *gl.Project) (role gl.AccessLevelValue) {
	if p := project.Permissions; p != nil && p.ProjectAccess != nil {
		role = p.ProjectAccess.AccessLevel
	}
	if p := project.Permissions; p != nil && p.GroupAccess != nil {
		role = max(role, p.GroupAccess.AccessLevel)
	}
	return role
}
