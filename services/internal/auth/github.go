package auth

import (
	"context"
	"fmt"
	"strconv"

	"golang.org/x/oauth2"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/github"
)

// gitHub signs people in with a GitHub App or an OAuth App.
type gitHub struct{ url string }

func (g gitHub) oauth() oauth2.Config {
	return oauth2.Config{
		Endpoint: oauth2.Endpoint{AuthURL: g.url + "/login/oauth/authorize", TokenURL: g.url + "/login/oauth/access_token", AuthStyle: oauth2.AuthStyleInParams},
		Scopes:   []string{"read:org"}, // a GitHub App ignores it, and goes by its own permissions
	}
}

func (g gitHub) person(ctx context.Context, token *oauth2.Token, _ string) (entity.Person, error) {
	user, err := github.ReadUser(ctx, g.url, token.AccessToken)
	if err != nil {
		return entity.Person{}, fmt.Errorf("cannot read your account from GitHub: %w", err)
	}
	return entity.Person{Subject: strconv.FormatInt(user.ID, 10), User: user.Login, Groups: user.Groups}, nil
}
