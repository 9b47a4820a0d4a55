package gitea

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
)

// Access implements [forge.Forge].
//
// Only a repository's administrator may ask for a user's permission. Anyone may list those who
// can be assigned, who are the writers and the members of the repository's teams. So the
// permission is asked for only if one of those teams may not write.
func (f *Forge) Access(ctx context.Context, user string) (forge.Access, error) {
	login, ours := strings.CutPrefix(user, userPrefix)
	if !ours {
		return forge.Foreign, nil
	}
	if assignees, err := f.assignees(ctx); err != nil || !assignees.has(login) {
		return forge.ReadOnly, err
	}
	team, err := f.teamOfReaders(ctx)
	if err != nil {
		return forge.ReadOnly, err
	} else if team == "" {
		return forge.Write, nil
	}
	found, _, err := f.account.api(ctx).CollaboratorPermission(f.owner, f.name, login)
	if statusOf(err) == http.StatusForbidden {
		err = fmt.Errorf("cannot tell whether %s may write or is only in the team %q; %s: %w", login, team, makeAdministrator, err)
	}
	if err != nil || found == nil || !mayWrite(found.Permission) {
		return forge.ReadOnly, errs.Outage(err)
	}
	return forge.Write, nil
}

const makeAdministrator = "make the queue's account an administrator of the repository"

func mayWrite(mode sdk.AccessMode) bool {
	return mode == sdk.AccessModeWrite || mode == sdk.AccessModeAdmin || mode == sdk.AccessModeOwner
}

type users []*sdk.User

func (u users) has(login string) bool {
	return slices.ContainsFunc(u, func(user *sdk.User) bool { return strings.EqualFold(loginOf(user), login) })
}

func loginOf(user *sdk.User) string {
	if user == nil {
		return ""
	}
	return user.UserName
}

func (f *Forge) assignees(ctx context.Context) (users, error) {
	listed, _, err := f.account.api(ctx).GetAssignees(f.owner, f.name)
	return listed, errs.Outage(err)
}

// teamOfReaders returns the name of one of the repository's teams that may not write to its code, or "".
func (f *Forge) teamOfReaders(ctx context.Context) (string, error) {
	teams, _, err := f.account.api(ctx).GetRepoTeams(f.owner, f.name)
	if statusOf(err) == http.StatusMethodNotAllowed {
		return "", nil // The repository is a person's, and so has no teams.
	}
	for _, team := range teams {
		administers := team.Permission == sdk.AccessModeAdmin || team.Permission == sdk.AccessModeOwner
		if !administers && !mayWrite(sdk.AccessMode(team.UnitsMap[string(sdk.RepoUnitCode)])) {
			return team.Name, nil
		}
	}
	return "", errs.Outage(err)
}
