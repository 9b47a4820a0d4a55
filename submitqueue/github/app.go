package github

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	gh "github.com/google/go-github/v93/github"
)

// Anonymous returns a client with no credential, for the calls that make an App. site is as [Config.URL].
func Anonymous(site string) (*gh.Client, error) {
	address, err := parseSite(site)
	if err != nil {
		return nil, err
	}
	root := apiRoot(address)
	return newAPI(root, newTransport(root, nil, nil))
}

func parseSite(address string) (*url.URL, error) {
	site, err := url.Parse(strings.TrimRight(cmp.Or(address, Public), "/"))
	if err != nil || site.Host == "" || site.User != nil || site.Scheme != "https" && site.Scheme != "http" {
		return nil, errors.New("GitHub's address must look like https://github.example.com")
	}
	return site, nil
}

// Installation returns the id of the App's installation on a repository, or 0 if it has none.
// The account must be an App's, and need not know its installation yet.
func (a *Account) Installation(ctx context.Context, owner, repo string) (int64, error) {
	installation, _, err := a.app.Apps.GetRepositoryInstallation(ctx, owner, repo)
	if Status(err) == http.StatusNotFound {
		return 0, nil
	}
	return installation.GetID(), err
}

// LastDelivery returns the latest delivery of the App's own webhook. It is nil if there has
// been none, or if the account is not an App's.
func (a *Account) LastDelivery(ctx context.Context) (*gh.HookDelivery, error) {
	if !a.IsApp() {
		return nil, nil
	}
	deliveries, _, err := a.app.Apps.ListHookDeliveries(ctx, &gh.ListCursorOptions{PerPage: 1})
	switch {
	case IsHidden(err):
		return nil, nil
	case err != nil || len(deliveries) == 0:
		return nil, err
	}
	return deliveries[0], nil
}
