package github

import (
	"context"
	"fmt"
	"net/http"
)

const (
	// CredentialsProbe names the check of sq doctor that every other check on GitHub needs.
	CredentialsProbe = "github credentials"
	// TryAgain is the doctor's advice for a call that failed for no known reason.
	TryAgain = "check that this machine can reach GitHub, and try again"
)

// IsHidden reports whether GitHub answered 403 or 404. It uses both for what the credential may not see.
func IsHidden(err error) bool {
	return Status(err) == http.StatusForbidden || Status(err) == http.StatusNotFound
}

const useAnApp = "so use an App, which sq setup github makes"

// HowToReadChecks is the doctor's advice for a credential that may not read check runs.
func (a *Account) HowToReadChecks() string {
	if a.fineGrained {
		return "a fine-grained token cannot call the Checks API, " + useAnApp
	}
	return "grant Checks: read and Commit statuses: read"
}

// HowToReadProtection is the advice for a credential that may not read a classic protection rule.
func (a *Account) HowToReadProtection() string {
	if a.IsApp() || a.fineGrained {
		return "grant the permission Administration: read, or move the rule to a ruleset"
	}
	return "make the token's user an administrator of the repository, or move the rule to a ruleset, or run sq setup github"
}

// HowToReachRepository is the doctor's advice for a credential that cannot see a repository, or write to it.
func (a *Account) HowToReachRepository() string {
	if a.fineGrained {
		return "check that the token is for this repository; a fine-grained token does not serve a user who is only a collaborator there, " + useAnApp
	}
	return "check the repository's name, and add it to the token or to the App's installation"
}

// Call calls a path below the repository's URL, for which go-github has no suitable method.
func (c *Client) Call(ctx context.Context, method, path string, body, answer any) error {
	req, err := c.NewRequest(ctx, method, fmt.Sprintf("repos/%s/%s/%s", c.Owner, c.Repo, path), body)
	if err == nil {
		_, err = c.Do(req, answer)
	}
	return err
}

// MayPost reports whether the credential may post to a path below the repository's URL. GitHub has
// no call that tells, so this posts an empty object, which is refused as invalid if it is allowed.
func (c *Client) MayPost(ctx context.Context, path string) (bool, error) {
	err := c.Call(ctx, http.MethodPost, path, struct{}{}, nil)
	if IsHidden(err) || Status(err) == http.StatusUnprocessableEntity {
		return !IsHidden(err), nil
	}
	return err == nil, err
}
