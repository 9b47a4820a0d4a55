package gitlab

import (
	"context"
	"net/http"
	"strings"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/gitlab"
)

// Access implements [forge.Forge]. By default GitLab lets only Maintainers merge into the default
// branch, and the queue must not give a Developer a way round that.
func (f *Forge) Access(ctx context.Context, user string) (forge.Access, error) {
	login, ours := strings.CutPrefix(user, userPrefix)
	if !ours {
		return forge.Foreign, nil
	}
	role, err := f.roleOf(ctx, login)
	switch {
	case err != nil || role < gl.DeveloperPermissions:
		return forge.ReadOnly, err
	case role >= gl.MaintainerPermissions || f.config.DevelopersMayLand:
		return forge.Write, nil
	}
	trunk, err := f.trunk(ctx)
	if err != nil || !developersMayMerge(trunk) {
		return forge.ReadOnly, err
	}
	return forge.Write, nil
}

func developersMayMerge(b *gl.Branch) bool {
	return !b.Protected || b.DevelopersCanMerge || b.DevelopersCanPush
}

func (f *Forge) trunk(ctx context.Context) (*gl.Branch, error) {
	if f.config.Branch != "" {
		return f.branch(ctx, f.config.Branch)
	}
	if name := f.defaultBranch.Load(); name != nil {
		// That saves a call, unless the branch has been renamed or is no longer the default.
		if branch, err := f.branch(ctx, *name); gitlab.Status(err) != http.StatusNotFound && (err != nil || branch.Default) {
			return branch, err
		}
	}
	project, err := f.project(ctx)
	if err != nil {
		return nil, err
	}
	return f.branch(ctx, project.DefaultBranch)
}

func (f *Forge) branch(ctx context.Context, name string) (*gl.Branch, error) {
	branch, _, err := f.api.Branches.GetBranch(f.api.Project, name, gl.WithContext(ctx))
	return branch, errs.Outage(err)
}

// roleOf searches for the user, which also finds those who only have a similar name.
func (f *Forge) roleOf(ctx context.Context, login string) (gl.AccessLevelValue, error) {
	roles, err := f.roles(ctx, gl.ListProjectMembersOptions{Query: &login})
	return roles[strings.ToLower(login)], err
}

// roles returns the roles of some members, by their names in lower case. It includes those
// who are members through a group, and leaves out those who are blocked.
func (f *Forge) roles(ctx context.Context, filter gl.ListProjectMembersOptions) (map[string]gl.AccessLevelValue, error) {
	filter.ListOptions = gitlab.FullPage
	roles := map[string]gl.AccessLevelValue{}
	for member, err := range gitlab.All(ctx, func(o ...gl.RequestOptionFunc) ([]*gl.ProjectMember, *gl.Response, error) {
		return f.api.ProjectMembers.ListAllProjectMembers(f.api.Project, &filter, o...)
	}) {
		if err != nil {
			return nil, errs.Outage(err)
		}
		if name := strings.ToLower(member.Username); member.State == "active" {
			roles[name] = max(roles[name], member.AccessLevel)
		}
	}
	return roles, nil
}
