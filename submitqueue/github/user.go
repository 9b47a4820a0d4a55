package github

import (
	"context"
	"errors"
	"net/http"

	gh "github.com/google/go-github/v93/github"
	"golang.org/x/oauth2"
)

// A User is a person who has signed in through GitHub.
type User struct {
	// ID stays when the login is changed.
	ID    int64
	Login string
	// Groups are their organizations, as "acme", and their teams, as "acme/reviewers".
	Groups []string
}

// ReadUser returns the person to whom a user access token belongs. Site is as [Config].URL.
func ReadUser(ctx context.Context, site, token string) (User, error) {
	parsed, err := parseSite(site)
	if err != nil {
		return User{}, err
	}
	// The queue's own transport would report this person's refusals and limits as the queue's.
	api, err := newAPI(apiRoot(parsed), &oauth2.Transport{Source: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token}), Base: http.DefaultTransport})
	if err != nil {
		return User{}, err
	}
	account, _, err := api.Users.Get(ctx, "")
	if err != nil {
		return User{}, err
	} else if account.GetID() == 0 || account.GetLogin() == "" {
		return User{}, errors.New("its answer names nobody")
	}
	user, pages := User{ID: account.GetID(), Login: account.GetLogin()}, gh.ListOptions{PerPage: 100}
	// An invitation that has not been accepted is a membership too, in the state "pending".
	for membership, err := range api.Organizations.ListOrgMembershipsIter(ctx, &gh.ListOrgMembershipsOptions{State: "active", ListOptions: pages}) {
		if err != nil {
			return User{}, err
		}
		// A billing manager is listed, and is no member.
		if membership.GetRole() != "billing_manager" {
			user.Groups = append(user.Groups, membership.GetOrganization().GetLogin())
		}
	}
	for team, err := range api.Teams.ListUserTeamsIter(ctx, &pages) {
		if err != nil {
			return User{}, err
		}
		user.Groups = append(user.Groups, team.GetOrganization().GetLogin()+"/"+team.GetSlug())
	}
	return user, nil
}
