package auth

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// openID is an OpenID Connect provider.
type openID struct {
	*oidc.Provider
	settings *config.OIDCLogin
	scopes   []string
}

func discover(ctx context.Context, settings *config.OIDCLogin) (p openID, err error) {
	var offers struct {
		Scopes []string `json:"scopes_supported"`
	}
	if p.Provider, err = oidc.NewProvider(ctx, settings.Issuer); err == nil {
		err = p.Claims(&offers)
	}
	if err != nil {
		return p, fmt.Errorf("cannot use the provider at %s: %.500s", settings.Issuer, err.Error())
	}
	scopes := settings.Scopes
	if len(scopes) == 0 {
		// The standard has no scope for groups, and some providers refuse one that they do not know.
		if scopes = []string{"email", "profile"}; slices.Contains(offers.Scopes, "groups") {
			scopes = append(scopes, "groups")
		}
	}
	p.settings = settings
	p.scopes = append([]string{oidc.ScopeOpenID}, slices.DeleteFunc(slices.Clone(scopes), func(s string) bool { return s == oidc.ScopeOpenID })...)
	return p, nil
}

func (p openID) oauth() oauth2.Config { return oauth2.Config{Endpoint: p.Endpoint(), Scopes: p.scopes} }

// claims are what a provider says of a person.
type claims map[string]json.RawMessage

// texts returns a claim that is a list of strings, or one string.
func (c claims) texts(name string) (list []string) {
	var one string
	if json.Unmarshal(c[name], &one) == nil && one != "" {
		return []string{one}
	}
	if json.Unmarshal(c[name], &list) != nil {
		return nil
	}
	return list
}

// isTrue also takes true in quotes, which some providers send.
func (c claims) isTrue(name string) bool {
	return string(c[name]) == "true" || string(c[name]) == `"true"`
}

func (p openID) person(ctx context.Context, token *oauth2.Token, nonce string) (entity.Person, error) {
	signed, _ := token.Extra("id_token").(string) // without one, Verify fails
	id, err := p.VerifierContext(ctx, &oidc.Config{ClientID: p.settings.ClientID}).Verify(ctx, signed)
	var said claims
	if err == nil {
		err = id.Claims(&said)
	}
	switch party := said.texts("azp"); {
	case err != nil:
		return entity.Person{}, refusal("the provider's ID token is not valid: %.500s", err.Error())
	case id.Nonce != nonce:
		return entity.Person{}, refusal("the provider's ID token has the nonce of another sign-in; start again")
	case id.Subject == "":
		return entity.Person{}, refusal("the provider's ID token names nobody")
	case len(party) > 0 && party[0] != p.settings.ClientID:
		return entity.Person{}, refusal("the provider's ID token was issued to another client")
	}
	if err := p.addUserInfo(ctx, token, id.Subject, said); err != nil {
		return entity.Person{}, err
	}
	email := said.texts("email")
	if len(email) != 1 {
		return entity.Person{}, refusal("the provider gave no email address for you")
	} else if !said.isTrue("email_verified") {
		return entity.Person{}, refusal("the provider has not verified your address, %.255s; verify it there, and sign in again", email[0])
	}
	return entity.Person{Subject: id.Subject, User: email[0], Groups: said.texts(p.settings.GroupsClaim)}, nil
}

// addUserInfo asks for the claims that an ID token lacks. The standard lets a provider give them only there.
func (p openID) addUserInfo(ctx context.Context, token *oauth2.Token, subject string, said claims) error {
	groups := p.settings.GroupsClaim
	if said["email_verified"] != nil && said["email"] != nil && said[groups] != nil || p.UserInfoEndpoint() == "" {
		return nil
	}
	var more claims
	info, err := p.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err == nil {
		err = info.Claims(&more)
	}
	if err != nil {
		return fmt.Errorf("cannot read your details from the provider: %.500s", err.Error())
	} else if info.Subject != subject {
		return refusal("the provider's details are of somebody other than its ID token names")
	}
	// An address and the word that it is verified must come from the same answer.
	if said["email_verified"] == nil && more["email"] != nil || said["email"] == nil {
		said["email"], said["email_verified"] = more["email"], more["email_verified"]
	}
	if said[groups] == nil {
		said[groups] = more[groups]
	}
	return nil
}
