package githubsetup

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	gh "github.com/google/go-github/v93/github"
)

// A manifest describes the App to GitHub.
type manifest struct {
	Name        string `json:"name"`
	URL         string `json:"url"`
	Description string `json:"description"`
	Redirect    string `json:"redirect_url"`
	Public      bool   `json:"public"`
	// GitHub refuses a hook that has no address, even one that is not active.
	Hook        *hook             `json:"hook_attributes,omitempty"`
	Events      []string          `json:"default_events,omitempty"`
	Permissions map[string]string `json:"default_permissions"`
}

type hook struct {
	URL string `json:"url"`
}

func (s *setup) manifest(redirect string) manifest {
	t := s.target
	m := manifest{
		// The name must be unique on the site, and at most 34 characters. GitHub's page lets the user change it.
		Name: strings.TrimRight(fmt.Sprintf("%.34s", "SubmitQueue "+t.owner+" "+t.name), " -"), URL: t.site + "/" + t.repository(),
		Description: "The merge queue of " + t.repository(), Redirect: redirect,
		// docs/github.md says what each is for.
		Permissions: map[string]string{
			"contents": "write", "workflows": "write", "pull_requests": "write", "statuses": "write",
			"metadata": "read", "issues": "read", "checks": "read", "actions": "read", "administration": "read",
		},
	}
	if t.buildsOnGitHub() {
		m.Permissions["actions"] = "write"
	}
	if s.Webhook != "" {
		m.Hook = &hook{URL: strings.TrimSuffix(strings.TrimRight(s.Webhook, "/"), webhookPath) + webhookPath}
		m.Events = []string{"pull_request", "issue_comment"}
	}
	return m
}

const webhookPath = "/webhooks/github"

// CheckWebhook refuses an address that GitHub would refuse.
func CheckWebhook(address string) error {
	u, err := url.Parse(address)
	switch {
	case address == "":
	case err != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" || u.RawQuery != "":
		return errors.New("--webhook must be the server's address, such as https://sq.example.com")
	case strings.EqualFold(u.Hostname(), "localhost") || net.ParseIP(u.Hostname()).IsLoopback():
		return errors.New("GitHub cannot reach a loopback address; leave out --webhook, and the queue polls")
	}
	return nil
}

// creationPage returns where the manifest is posted. The App is private, so it has to
// belong to the repository's owner.
func (s *setup) creationPage(ctx context.Context, api *gh.Client) string {
	kind := s.Account
	if kind == "" {
		owner, _, err := api.Users.Get(ctx, s.target.owner)
		if err != nil {
			// An Enterprise server in private mode answers nobody who is not signed in.
			s.say("GitHub did not say what %s is, so it is taken for an organization. If it is a user, start again with --account user.", s.target.owner)
		}
		kind = AccountKind(strings.ToLower(owner.GetType()))
	}
	page := "/organizations/" + s.target.owner + "/settings/apps/new"
	if kind == User {
		page = "/settings/apps/new"
	}
	return s.target.site + page + "?state=" + s.progress.State
}
