package gitea

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/submitqueue/submitqueue/platform/upstream"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge/landingprobe"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
)

// CredentialsProbe names the probe that signs in, which every other probe of the server needs.
const CredentialsProbe = "gitea credentials"

const (
	tryAgain   = "try again, and see the server's log if this lasts"
	giveScopes = "make a token with the scopes write:repository, write:issue and read:user"
)

// Probes returns sq doctor's checks of a queue on this repository. For a queue that lands
// nothing, it checks only the credentials.
func (f *Forge) Probes(queue queueconfig.Queue) []probe.Probe {
	g := &prober{Forge: f, strategy: queue.Strategy}
	probes := []probe.Probe{{Name: CredentialsProbe, Run: g.credentials}}
	if queue.WatchOnly {
		return probes
	}
	permissions := probe.Probe{Name: "gitea permissions", Needs: []string{CredentialsProbe}, Run: g.permissions}
	probes = append(probes, permissions,
		probe.Probe{Name: "label", Needs: []string{permissions.Name}, Run: g.hasLabel},
		probe.Probe{Name: "webhook", Needs: []string{CredentialsProbe}, Run: g.webhook},
		landingprobe.New(f, queue, g.rights, CredentialsProbe),
	)
	if queue.Landing != entity.ByForge {
		probes = append(probes, probe.Probe{Name: "manual merges", Needs: []string{permissions.Name, probe.GitRead}, Run: g.manualMerges})
	}
	return probes
}

// A prober holds what the probes of one queue share.
type prober struct {
	*Forge
	strategy entity.Strategy

	// These are set by credentials.
	login string
	repo  *sdk.Repository
}

func (g *prober) isAdministrator() bool { return g.repo.Permissions != nil && g.repo.Permissions.Admin }

func (g *prober) credentials(ctx context.Context, _ probe.Trunk) probe.Finding {
	var err error
	if g.login, err = g.account.self(ctx); statusOf(err) == http.StatusForbidden {
		return probe.Fail(err.Error(), giveScopes)
	} else if err != nil {
		return probe.Fail(err.Error(), "check gitea.url, and that the token has not been deleted")
	}
	switch g.repo, err = g.repository(ctx); {
	case upstream.IsForbidden(err):
		return probe.Fail(err.Error(), giveScopes)
	case err != nil:
		return probe.Fail(err.Error(), "check the repository's name, and add "+g.login+" to it as a collaborator")
	case g.repo.Archived:
		return probe.Fail(g.fullName()+" is archived", "unarchive it")
	}
	return probe.OK("signed in as %s", g.login)
}

func (g *prober) permissions(ctx context.Context, _ probe.Trunk) probe.Finding {
	switch {
	case !g.repo.HasPullRequests:
		return probe.Fail(g.fullName()+" has pull requests turned off", "turn them on in its settings")
	case g.repo.Permissions == nil || !g.repo.Permissions.Push:
		return probe.Fail(g.login+" may not write to "+g.fullName(), "make it a collaborator with Write access")
	}
	// The server checks the token's scopes before it finds that these two calls lack a field.
	api := g.account.api(ctx)
	_, _, noPull := api.CreatePullRequest(g.owner, g.name, sdk.CreatePullRequestOption{})
	_, _, noComment := api.EditIssueComment(g.owner, g.name, 0, sdk.EditIssueCommentOption{Body: "none"})
	for _, err := range []error{noPull, noComment} {
		if status := statusOf(err); status == http.StatusForbidden {
			return probe.Fail(err.Error(), giveScopes)
		} else if err != nil && status != http.StatusUnprocessableEntity && status != http.StatusNotFound {
			return probe.Fail(err.Error(), tryAgain)
		}
	}
	if team, err := g.teamOfReaders(ctx); err != nil {
		return probe.Fail(err.Error(), tryAgain)
	} else if team != "" && !g.isAdministrator() {
		return probe.Fail(fmt.Sprintf("the team %q may only read, and %s cannot tell its members from writers, so no label or comment is obeyed", team, g.login), makeAdministrator)
	}
	return probe.OK("%s may write to the repository and its pull requests", g.login)
}

func (g *prober) hasLabel(ctx context.Context, _ probe.Trunk) probe.Finding {
	for label, err := range paged(fullPage, func(page sdk.ListOptions) ([]*sdk.Label, *sdk.Response, error) {
		return g.account.api(ctx).ListRepoLabels(g.owner, g.name, sdk.ListLabelsOptions{ListOptions: page})
	}) {
		if err != nil {
			return probe.Fail(err.Error(), tryAgain)
		} else if strings.EqualFold(label.Name, g.label) {
			return probe.OK("the repository has the label %q", g.label)
		}
	}
	return probe.Warn(fmt.Sprintf("the repository has no label %q of its own", g.label), "make it, unless the organization has it")
}

// webhookPath ends the address to which the server delivers.
const webhookPath = "/webhooks/gitea"

func (g *prober) webhook(ctx context.Context, _ probe.Trunk) probe.Finding {
	const byHand = "see that a test delivery, from the webhook's settings, is answered with 204"
	if g.secret == "" {
		return probe.OK("there is no webhook_secret, so the queue polls and refuses every delivery")
	} else if !g.isAdministrator() {
		return probe.Warn("only an administrator of the repository can read its webhooks", byHand)
	}
	for hook, err := range paged(fullPage, func(page sdk.ListOptions) ([]*sdk.Hook, *sdk.Response, error) {
		return g.account.api(ctx).ListRepoHooks(g.owner, g.name, sdk.ListHooksOptions{ListOptions: page})
	}) {
		lacks := func(event string) bool { return !slices.Contains(hook.Events, event) }
		switch {
		case err != nil:
			return probe.Fail(err.Error(), tryAgain)
		case !strings.HasSuffix(hook.Config["url"], webhookPath):
		case !hook.Active:
			return probe.Fail("the webhook is not active", "activate it in the repository's settings")
		case hook.Config["content_type"] != "json":
			return probe.Fail("the webhook sends forms", "set its content type to application/json")
		case slices.ContainsFunc([]string{"pull_request", "pull_request_label", "pull_request_comment", "pull_request_sync"}, lacks):
			return probe.Fail("the webhook lacks an event", "have it send every event of pull requests")
		default:
			return probe.OK("the webhook is active, and sends the events of pull requests; the server does not show its secret")
		}
	}
	return probe.Warn("the repository has no webhook that ends in "+webhookPath, "add one; if it is the organization's, "+byHand)
}

// manualMerges finds out whether a pull request can be marked as merged. Not every server shows
// that setting, so it asks to mark one with an id that is too short to be a commit's.
func (g *prober) manualMerges(ctx context.Context, trunk probe.Trunk) probe.Finding {
	const (
		consequence = ", so landed pull requests will be closed and not merged"
		allow       = `in the repository's settings for pull requests, allow "Manually merged"`
	)
	if branch, _, err := g.readBranch(ctx, trunk.Branch); err != nil {
		return probe.Fail(err.Error(), tryAgain)
	} else if !branch.UserCanMerge {
		return probe.Fail(g.login+" may not merge into "+trunk.Branch+consequence, "put it on the rule's list of those who may merge")
	}
	for pull, err := range g.Pulls(ctx, forge.Filter{OpenOnly: true}) {
		if err == nil && pull.Base != trunk.Branch {
			continue
		} else if err == nil {
			err = g.merge(ctx, pull.Number, sdk.MergePullRequestOption{Style: sdk.MergeStyleManuallyMerged, MergeCommitID: "none"})
		}
		switch statusOf(err) {
		case http.StatusConflict:
			return probe.OK("landed pull requests will be marked as merged")
		case http.StatusMethodNotAllowed:
			return probe.Fail("the repository does not allow manual merges"+consequence, allow)
		}
		return probe.Fail(fmt.Sprint("cannot tell whether manual merges are allowed: ", err), tryAgain)
	}
	return probe.Warn("it takes an open pull request to find out whether manual merges are allowed", allow+", and run this again when one is open")
}
