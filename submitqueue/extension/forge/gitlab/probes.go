package gitlab

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge/landingprobe"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/gitlab"
)

// Probes returns sq doctor's checks of a queue on this project. For a queue that lands
// nothing, it checks only the credentials.
func (f *Forge) Probes(queue queueconfig.Queue) []probe.Probe {
	p := &prober{Forge: f, strategy: queue.Strategy}
	credentials := probe.Probe{Name: gitlab.CredentialsProbe, Run: p.credentials}
	if queue.WatchOnly {
		return []probe.Probe{credentials}
	}
	return []probe.Probe{
		credentials,
		{Name: "merge requests", Needs: []string{credentials.Name, probe.GitRead}, Run: p.mergeRequests},
		{Name: "webhook", Needs: []string{credentials.Name}, Run: p.webhook},
		landingprobe.New(f, queue, p.rights, credentials.Name),
	}
}

// A prober holds what the probes of one queue share.
type prober struct {
	*Forge
	strategy entity.Strategy

	// These are set by credentials.
	login    string
	userID   int64
	settings *gl.Project
}

// expiryWarning is how long before a token expires the doctor warns of it.
const expiryWarning = 14 * 24 * time.Hour

func (p *prober) credentials(ctx context.Context, _ probe.Trunk) probe.Finding {
	const newToken = "make an access token with the scopes api and write_repository, and the role Maintainer"
	token, _, err := p.api.PersonalAccessTokens.GetSinglePersonalAccessToken(gl.WithContext(ctx))
	if err != nil {
		return probe.Fail(err.Error(), "check gitlab.url, and that the token is an access token that has not expired")
	}
	if !slices.Contains(token.Scopes, "api") {
		return probe.Fail("the token lacks the scope api", newToken)
	}
	if p.login, err = p.api.Account.Login(ctx); err != nil {
		return probe.Fail(err.Error(), gitlab.TryAgain)
	}
	if p.settings, err = p.project(ctx); err != nil {
		return probe.Fail(err.Error(), "check gitlab.repository, and that "+p.login+" is a member of that project")
	}
	p.userID = token.UserID
	switch role, err := p.roleOf(ctx, p.login); {
	case err != nil:
		return probe.Fail(err.Error(), gitlab.TryAgain)
	case p.settings.Archived:
		return probe.Fail(p.api.Project+" is archived", "unarchive it")
	case role < gl.DeveloperPermissions:
		return probe.Fail(p.login+" is not even a Developer of "+p.api.Project, newToken)
	case token.ExpiresAt != nil && time.Until(time.Time(*token.ExpiresAt)) < expiryWarning:
		return probe.Warn("the token expires on "+token.ExpiresAt.String(), "rotate it")
	}
	return probe.OK("signed in as %s", p.login)
}

// mergeRequests tries the queries that a poll makes, and says who may ask to land.
func (p *prober) mergeRequests(ctx context.Context, trunk probe.Trunk) probe.Finding {
	if p.settings.MergeRequestsAccessLevel == gl.DisabledAccessControl {
		return probe.Fail("merge requests are switched off", "switch them on in the project's general settings")
	}
	if _, err := p.Standings(ctx, forge.Rules{}, []forge.Pull{{Number: 1}}); err != nil {
		return probe.Fail(err.Error(), "see that the server runs GitLab 17 or later")
	}
	if _, err := p.Orders(ctx, time.Now()); err != nil {
		return probe.Fail(err.Error(), gitlab.TryAgain)
	}
	branch, err := p.branch(ctx, trunk.Branch)
	switch {
	case err != nil:
		return probe.Fail(err.Error(), gitlab.TryAgain)
	case p.config.DevelopersMayLand || developersMayMerge(branch):
		return probe.OK("Developers and Maintainers may ask to land")
	}
	return probe.OK("only Maintainers may ask to land, since Developers may not merge into %s; developers_may_land changes that", trunk.Branch)
}

// webhookPath ends the address to which GitLab delivers.
const webhookPath = "/webhooks/gitlab"

func (p *prober) webhook(ctx context.Context, _ probe.Trunk) probe.Finding {
	if p.config.WebhookSecret == "" {
		return probe.OK("there is no webhook_secret, so the queue polls and refuses every delivery")
	}
	const byHand = "see that the webhook's recent events, in GitLab's settings, were answered with 2xx"
	for hook, err := range gitlab.All(ctx, func(o ...gl.RequestOptionFunc) ([]*gl.ProjectHook, *gl.Response, error) {
		return p.api.Projects.ListProjectHooks(p.api.Project, &gl.ListProjectHooksOptions{ListOptions: gitlab.FullPage}, o...)
	}) {
		switch {
		case gitlab.IsHidden(err):
			return probe.Warn("only a Maintainer can read the webhooks", byHand)
		case err != nil:
			return probe.Fail(err.Error(), gitlab.TryAgain)
		case !strings.HasSuffix(hook.URL, webhookPath):
		case !hook.MergeRequestsEvents || !hook.NoteEvents:
			return probe.Fail("the webhook lacks a trigger", "have it send comments and merge request events")
		case strings.Contains(hook.AlertStatus, "disabled"):
			return probe.Fail("GitLab has disabled the webhook, because its deliveries failed",
				"see that its address leads to the gateway and that its secret token is webhook_secret, and send a test event")
		default:
			return probe.OK("the webhook is active; GitLab does not show whether its secret token is webhook_secret")
		}
	}
	return probe.Warn("the project has no webhook that ends in "+webhookPath, "add one; if it is the group's, "+byHand)
}

// rights is a [landingprobe.Reader].
func (p *prober) rights(ctx context.Context, trunk probe.Trunk, rules forge.Rules) (r landingprobe.Rights, _ error) {
	branch, err := p.branch(ctx, trunk.Branch)
	if err != nil {
		return r, err
	}
	protections, err := p.protectionsOf(ctx, trunk.Branch)
	if err != nil {
		return r, err
	}
	role, err := p.roleOf(ctx, p.login)
	if err != nil {
		return r, err
	}
	var allowed []*gl.BranchAccessDescription
	for _, protection := range protections {
		allowed = slices.Concat(allowed, protection.PushAccessLevels, protection.MergeAccessLevels)
	}
	allowed = slices.DeleteFunc(allowed, func(a *gl.BranchAccessDescription) bool { return isRole(a) && a.AccessLevel == gl.NoPermissions })

	if !branch.CanPush {
		r.Push = append(r.Push, probe.Fail(p.login+" may not push to "+trunk.Branch, `add it, or its role, to "Allowed to push and merge"`))
	}
	admits := func(a *gl.BranchAccessDescription) bool {
		return a.UserID == p.userID || a.GroupID != 0 || isRole(a) && a.AccessLevel <= role
	}
	if !branch.CanPush && !slices.ContainsFunc(allowed, admits) {
		r.Merge = append(r.Merge, probe.Fail(p.login+" may not merge into "+trunk.Branch, `add it, or its role, to "Allowed to merge"`))
	}
	r.Merge = append(r.Merge, p.methodObstacles(rules)...)
	r.Others, err = p.otherMovers(ctx, branch, allowed)
	return r, err
}

func isRole(a *gl.BranchAccessDescription) bool {
	return a.UserID == 0 && a.GroupID == 0 && a.DeployKeyID == 0
}

// methodObstacles lists what in the project's merge method would refuse the queue's merges.
func (p *prober) methodObstacles(rules forge.Rules) (found []probe.Finding) {
	if flaw := flawInMethod(p.settings, p.strategy); flaw != "" {
		found = append(found, probe.Fail(flaw, "set strategy: merge or squash"))
	}
	if p.settings.MergeMethod != gl.NoFastForwardMerge && !p.settings.AutomaticRebaseEnabled {
		found = append(found, probe.Fail("the project's merge method refuses a merge request that is behind trunk",
			`enable the automatic rebase before a merge, or choose the method "Merge commit"`))
	}
	if rules.Signatures && p.strategy != entity.Merge {
		found = append(found, probe.Warn("the project requires signed commits, and GitLab signs its own only if the server is set to", "set strategy: merge"))
	}
	return found
}

// otherMovers reports whether anybody but the queue may move trunk. The free tier admits only
// roles, so there the queue must be the one member who has that role.
func (p *prober) otherMovers(ctx context.Context, branch *gl.Branch, allowed []*gl.BranchAccessDescription) ([]probe.Finding, error) {
	others := func(who string) []probe.Finding {
		return []probe.Finding{probe.Fail(fmt.Sprintf("%s may move %s, so a merge could land on a base that was not built", who, branch.Name),
			"protect it so that only "+p.login+" may merge and no one may push")}
	}
	if developersMayMerge(branch) {
		return others("every Developer"), nil
	}
	if slices.ContainsFunc(allowed, func(a *gl.BranchAccessDescription) bool { return !isRole(a) && a.UserID != p.userID }) {
		return others("another user, a group or a deploy key"), nil
	}
	if !slices.ContainsFunc(allowed, isRole) {
		return nil, nil
	}
	roles, err := p.roles(ctx, gl.ListProjectMembersOptions{})
	delete(roles, strings.ToLower(p.login))
	for _, role := range roles {
		if role == gl.MaintainerPermissions {
			return others("other Maintainers"), nil
		}
	}
	return []probe.Finding{probe.Warn("the project's Owners can still move "+branch.Name, "have them land through the queue too")}, err
}
