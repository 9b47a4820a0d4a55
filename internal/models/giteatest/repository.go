package giteatest

import (
	"cmp"
	"maps"
	"slices"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func (m *model) routeRepository() {
	m.handle("GET", "/api/v1/user", func(r *request) reply { return ok(user(r.login)) })
	m.handle("GET", "", func(r *request) reply { return ok(m.repository(r.login)) })
	m.handle("PATCH", "", m.adminOnly(withBody(m.editRepository)))

	m.handle("PUT", "/collaborators/{login}", m.adminOnly(withBody(func(r *request, asked sdk.AddCollaboratorOption) reply {
		m.access[r.PathValue("login")] = *asked.Permission
		return done
	})))
	m.handle("DELETE", "/collaborators/{login}", m.adminOnly(func(r *request) reply {
		delete(m.access, r.PathValue("login"))
		return done
	}))
	m.handle("GET", "/collaborators/{login}/permission", m.adminOnly(func(r *request) reply {
		return ok(sdk.CollaboratorPermissionResult{Permission: cmp.Or(m.access[r.PathValue("login")], sdk.AccessModeNone)})
	}))
	m.handle("GET", "/assignees", m.listAssignees)
	m.handle("GET", "/teams", m.listTeams)

	m.handle("POST", "/hooks", m.adminOnly(withBody(func(_ *request, asked sdk.CreateHookOption) reply {
		m.hook = &sdk.Hook{ID: m.nextID(), Config: asked.Config, Events: asked.Events, Active: asked.Active}
		if slices.Contains(asked.Events, "pull_request") {
			m.hook.Events = append(m.hook.Events, "pull_request_label", "pull_request_comment", "pull_request_sync")
		}
		return created(m.hook)
	})))
	m.handle("GET", "/hooks", m.adminOnly(func(r *request) reply {
		return ok(page(r, slices.DeleteFunc([]*sdk.Hook{m.hook}, func(h *sdk.Hook) bool { return h == nil })))
	}))
	m.handle("DELETE", "/hooks/{id}", m.adminOnly(func(*request) reply {
		m.hook = nil
		return done
	}))
}

func isSet(setting *bool) bool { return setting != nil && *setting }

// repository does not say whether manual merges are allowed.
func (m *model) repository(login string) *sdk.Repository {
	return &sdk.Repository{
		ID: 1, FullName: modelFullName, DefaultBranch: gittest.Trunk, HasPullRequests: true, AllowMerge: true, AllowRebase: true, AllowSquash: true,
		DefaultDeleteBranchAfterMerge: isSet(m.settings.DefaultDeleteBranchAfterMerge),
		Permissions:                   &sdk.Permission{Admin: m.administers(login), Push: m.mayWrite(login), Pull: true},
	}
}

// editRepository ignores the settings for pull requests unless it is also told to have them.
func (m *model) editRepository(r *request, asked sdk.EditRepoOption) reply {
	if isSet(asked.HasPullRequests) {
		m.settings.AllowManualMerge = cmp.Or(asked.AllowManualMerge, m.settings.AllowManualMerge)
		m.settings.DefaultDeleteBranchAfterMerge = cmp.Or(asked.DefaultDeleteBranchAfterMerge, m.settings.DefaultDeleteBranchAfterMerge)
	}
	return ok(m.repository(r.login))
}

// listAssignees lists the writers, and also the members of a team that may only read.
func (m *model) listAssignees(*request) reply {
	var users []*sdk.User
	for _, login := range slices.Sorted(maps.Keys(m.access)) {
		if m.mayWrite(login) || slices.Contains(m.readers, login) {
			users = append(users, user(login))
		}
	}
	return ok(users)
}

func (m *model) listTeams(*request) reply {
	team := func(name string, mode sdk.AccessMode) sdk.Team {
		return sdk.Team{Name: name, Permission: mode, UnitsMap: map[string]string{"repo.code": string(mode), "repo.pulls": string(mode)}}
	}
	teams := []sdk.Team{team("Owners", sdk.AccessModeOwner)}
	if len(m.readers) > 0 {
		teams = append(teams, team(readersTeam, sdk.AccessModeRead))
	}
	return ok(teams)
}
