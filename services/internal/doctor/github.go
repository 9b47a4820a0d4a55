package doctor

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/github"
)

// A forge is a queue's repository on GitHub.
type forge struct {
	*github.Client
	queue  config.Queue
	branch string
	trunk  entity.SHA

	// These are set by credentials.
	login string
	admin bool
}

const tryAgain = "check that this machine can reach GitHub, and try again"

// isHidden reports whether err is either of the ways that GitHub withholds something.
func isHidden(err error) bool {
	return github.Status(err) == http.StatusForbidden || github.Status(err) == http.StatusNotFound
}

// call is for what go-github has no plain way to ask.
func (g *forge) call(ctx context.Context, method, path string, body, answer any) error {
	req, err := g.NewRequest(ctx, method, fmt.Sprintf("repos/%s/%s/%s", g.Owner, g.Repo, path), body)
	if err == nil {
		_, err = g.Do(req, answer)
	}
	return err
}

func (g *forge) credentials(ctx context.Context) Finding {
	var err error
	if g.login, err = g.Account.Login(ctx); err != nil {
		return fail(err.Error(), "check github.url, and that the token has not expired or that the App's id and key belong together")
	}
	repo, _, err := g.Repositories.Get(ctx, g.Owner, g.Repo)
	if err != nil {
		return fail(fmt.Sprintf("%s cannot see %s: %v", g.login, g.queue.GitHub.Repository, err),
			"check the repository's name, and add it to the token or to the App's installation")
	}
	if repo.GetArchived() {
		return fail(repo.GetFullName()+" is archived", "unarchive it")
	}
	g.admin = !g.Account.IsApp() && repo.GetPermissions().GetAdmin()
	return ok("signed in as %s", g.login)
}

// mayPost tries a write, since a token cannot be asked what it may do. The write
// is empty, so GitHub finds it invalid if it would have allowed it.
func (g *forge) mayPost(ctx context.Context, path string) (bool, error) {
	err := g.call(ctx, http.MethodPost, path, struct{}{}, nil)
	if isHidden(err) || github.Status(err) == http.StatusUnprocessableEntity {
		return !isHidden(err), nil
	}
	return err == nil, err
}

func (g *forge) permissions(ctx context.Context) Finding {
	var lacking []string
	for _, probe := range []struct{ permission, path string }{
		{"Pull requests: write", "pulls"},
		{"Commit statuses: write", "statuses/" + strings.Repeat("0", 40)},
	} {
		if allowed, err := g.mayPost(ctx, probe.path); err != nil {
			return fail(err.Error(), tryAgain)
		} else if !allowed {
			lacking = append(lacking, probe.permission)
		}
	}
	if len(lacking) > 0 {
		return fail(g.login+" lacks a permission", "grant "+strings.Join(lacking, " and "))
	}
	return ok("%s may write to pull requests and commit statuses", g.login)
}

// webhookPath ends the address to which GitHub delivers.
const webhookPath = "/webhooks/github"

func (g *forge) webhook(ctx context.Context) Finding {
	if g.queue.GitHub.WebhookSecret == "" {
		return ok("there is no webhook_secret, so the queue polls and refuses every delivery")
	}
	const byHand = "see that the webhook's recent deliveries, in GitHub's settings, were answered with 2xx"
	for hook, err := range g.Repositories.ListHooksIter(ctx, g.Owner, g.Repo, &gh.ListOptions{PerPage: 100}) {
		switch {
		case isHidden(err):
			return warn("the webhooks cannot be read without the permission Webhooks: read", byHand)
		case err != nil:
			return fail(err.Error(), tryAgain)
		case strings.HasSuffix(hook.GetConfig().GetURL(), webhookPath):
			return judgeWebhook(hook)
		}
	}
	return warn("the repository has no webhook that ends in "+webhookPath, "add one; if it is the App's or the organization's, "+byHand)
}

func judgeWebhook(hook *gh.Hook) Finding {
	const setSecret = "set the webhook's secret on GitHub to the value of webhook_secret"
	code, _ := hook.LastResponse["code"].(float64)
	switch {
	case !hook.GetActive():
		return fail("the webhook is not active", "activate it in the repository's settings")
	case hook.GetConfig().GetSecret() == "":
		return fail("the webhook has no secret, so the queue refuses its deliveries", setSecret)
	case hook.GetConfig().GetContentType() != "json":
		return fail("the webhook sends forms", "set its content type to application/json")
	case !slices.Contains(hook.Events, "*") && (!slices.Contains(hook.Events, "pull_request") || !slices.Contains(hook.Events, "issue_comment")):
		return fail("the webhook lacks an event", "have it send pull requests and issue comments")
	case code == http.StatusUnauthorized:
		// GitHub never shows a secret, so this is the only sign that the two differ.
		return fail("the queue refused the signature of the last delivery", setSecret+", and redeliver")
	case code == 0:
		return warn("no delivery has been answered yet, so the secret is untried", "start the server, and redeliver the webhook's ping")
	case code >= http.StatusMultipleChoices:
		return fail(fmt.Sprintf("the last delivery was answered with %.0f", code), "check that the webhook's address leads to the gateway, and redeliver")
	}
	return ok("the last delivery was accepted")
}
