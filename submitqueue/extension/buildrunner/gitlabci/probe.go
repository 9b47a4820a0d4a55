package gitlabci

import (
	"context"
	"strings"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	"github.com/submitqueue/submitqueue/submitqueue/gitlab"
)

// Probe returns sq doctor's check that the project has pipelines, that the queue may start them,
// and that they run what those of merge requests do.
func (c Config) Probe(queue string) probe.Probe {
	run := func(ctx context.Context, trunk probe.Trunk) probe.Finding {
		return pipelines{c}.probe(ctx, queue, trunk)
	}
	return probe.Probe{Name: "gitlab_ci", Needs: []string{gitlab.CredentialsProbe, probe.GitRead}, Run: run}
}

// variableRoles has the least role that each value of the project's setting lets set variables.
var variableRoles = map[string]gl.AccessLevelValue{
	"maintainer": gl.MaintainerPermissions, "owner": gl.OwnerPermissions, "no_one_allowed": gl.AdminPermissions,
}

func (p pipelines) probe(ctx context.Context, queue string, trunk probe.Trunk) probe.Finding {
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
	}
	check := configCheck{Client: p.Client, commit: trunk.Head, ref: trunk.Branch, buildBranch: entity.BuildID{Queue: queue, Number: 1}.Branch()}
	if flaw, advice, err := check.flaw(ctx); err != nil {
		return probe.Fail("cannot read the rules of the CI configuration: "+gitlab.Words(err), gitlab.TryAgain)
	} else if flaw != "" {
		return probe.Fail(flaw, advice)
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
