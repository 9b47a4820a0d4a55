package github

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	gh "github.com/google/go-github/v93/github"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge/landingprobe"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/github"
)

// Probes returns sq doctor's checks of a queue on this repository. For a queue that lands
// nothing, it checks only the credentials.
func (f *Forge) Probes(queue queueconfig.Queue) []probe.Probe {
	g := &prober{Client: f.api, forge: f, strategy: queue.Strategy}
	credentials := probe.Probe{Name: github.CredentialsProbe, Run: g.credentials}
	if queue.WatchOnly {
		return []probe.Probe{credentials}
	}
	return []probe.Probe{
		credentials,
		{Name: "github permissions", Needs: []string{credentials.Name}, Run: g.permissions},
		{Name: "webhook", Needs: []string{credentials.Name}, Run: g.webhook},
		landingprobe.New(f, queue, g.rights, credentials.Name),
	}
}

// A prober holds what the probes of one queue share.
type prober struct {
	*github.Client
	forge    *Forge
	strategy entity.Strategy

	// These are set by credentials.
	login string
	repo  *gh.Repository
}

func (g *prober) isAdmin() bool { return !g.Account.IsApp() && g.repo.GetPermissions().GetAdmin() }

func (g *prober) credentials(ctx context.Context, _ probe.Trunk) probe.Finding {
	var err error
	if g.login, err = g.Account.Login(ctx); err != nil {
		return probe.Fail(err.Error(), "check github.url, and that the token has not expired or that the App's id and key belong together")
	}
	repo, _, err := g.Repositories.Get(ctx, g.Owner, g.Repo)
	if err != nil {
		return probe.Fail(fmt.Sprintf("%s cannot see %s: %v", g.login, g.Owner+"/"+g.Repo, err),
			g.Account.HowToReachRepository())
	}
	if repo.GetArchived() {
		return probe.Fail(repo.GetFullName()+" is archived", "unarchive it")
	}
	g.repo = repo
	return probe.OK("signed in as %s", g.login)
}

func (g *prober) permissions(ctx context.Context, _ probe.Trunk) probe.Finding {
	var lacking []string
	for _, write := range []struct{ permission, path string }{
		{"Pull requests: write", "pulls"},
		{"Commit statuses: write", "statuses/" + strings.Repeat("0", 40)},
	} {
		if allowed, err := g.MayPost(ctx, write.path); err != nil {
			return probe.Fail(err.Error(), github.TryAgain)
		} else if !allowed {
			lacking = append(lacking, write.permission)
		}
	}
	if _, _, err := g.Issues.ListRepositoryEvents(ctx, g.Owner, g.Repo, nil); github.IsHidden(err) {
		lacking = append(lacking, "Issues: read")
	} else if err != nil {
		return probe.Fail(err.Error(), github.TryAgain)
	}
	if len(lacking) > 0 {
		return probe.Fail(g.login+" lacks a permission", "grant "+strings.Join(lacking, " and ")+"; if it has that, "+g.Account.HowToReachRepository())
	}
	return probe.OK("%s may write to pull requests and commit statuses", g.login)
}

// webhookPath ends the address to which GitHub delivers.
const webhookPath = "/webhooks/github"

func (g *prober) webhook(ctx context.Context, _ probe.Trunk) probe.Finding {
	if g.forge.secret == "" {
		return probe.OK("there is no webhook_secret, so the queue polls and refuses every delivery")
	}
	if delivery, err := g.Account.LastDelivery(ctx); err != nil {
		return probe.Fail(err.Error(), github.TryAgain)
	} else if event := delivery.GetEvent(); event == "ping" || event == "installation" {
		return judgeDelivery(0) // These are sent while the App is set up, before the server can answer.
	} else if delivery != nil {
		return judgeDelivery(cmp.Or(delivery.GetStatusCode(), http.StatusBadGateway))
	}
	const byHand = "see that the webhook's recent deliveries, in GitHub's settings, were answered with 2xx"
	for hook, err := range g.Repositories.ListHooksIter(ctx, g.Owner, g.Repo, &gh.ListOptions{PerPage: 100}) {
		switch {
		case github.IsHidden(err):
			return probe.Warn("the webhooks cannot be read without the permission Webhooks: read", byHand)
		case err != nil:
			return probe.Fail(err.Error(), github.TryAgain)
		case strings.HasSuffix(hook.GetConfig().GetURL(), webhookPath):
			return judgeWebhook(hook)
		}
	}
	return probe.Warn("the repository has no webhook that ends in "+webhookPath, "add one; if it is the App's or the organization's, "+byHand)
}

const setSecret = "set the webhook's secret on GitHub to the value of webhook_secret"

func judgeWebhook(hook *gh.Hook) probe.Finding {
	code, _ := hook.LastResponse["code"].(float64)
	switch {
	case !hook.GetActive():
		return probe.Fail("the webhook is not active", "activate it in the repository's settings")
	case hook.GetConfig().GetSecret() == "":
		return probe.Fail("the webhook has no secret, so the queue refuses its deliveries", setSecret)
	case hook.GetConfig().GetContentType() != "json":
		return probe.Fail("the webhook sends forms", "set its content type to application/json")
	case !slices.Contains(hook.Events, "*") && (!slices.Contains(hook.Events, "pull_request") || !slices.Contains(hook.Events, "issue_comment")):
		return probe.Fail("the webhook lacks an event", "have it send pull requests and issue comments")
	}
	return judgeDelivery(int(code))
}

// judgeDelivery takes the status with which the last delivery was answered, or 0 if there was none.
func judgeDelivery(code int) probe.Finding {
	switch {
	case code == http.StatusUnauthorized:
		// GitHub never shows a secret, so this is the only sign that the two differ.
		return probe.Fail("the queue refused the signature of the last delivery", setSecret+", and redeliver")
	case code == 0:
		return probe.Warn("no delivery has been answered yet, so the secret is untried", "start the server, and redeliver the webhook's ping")
	case code >= http.StatusMultipleChoices:
		return probe.Fail(fmt.Sprintf("the last delivery was answered with %d", code), "check that the webhook's address leads to the gateway, and redeliver")
	}
	return probe.OK("the last delivery was accepted")
}
