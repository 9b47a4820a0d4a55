package giteatest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge/gitea"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// Site is the model, for the tests that run on every forge. Its repositories are a [*Driver].
var Site = forgetest.Site{
	Name:     "gitea",
	Supports: []forgetest.Feature{forgetest.Approvals, forgetest.CodeOwners, forgetest.DismissStale, forgetest.Checks, forgetest.ChangeRequests},
	Serve: func(t testing.TB) forgetest.Repo {
		d, m := onModel(t)
		d.listen(m.mux)
		return d.setUp()
	},
	InMemory: func(t testing.TB) forgetest.Repo {
		d, m := onModel(t)
		d.tap = forgetest.NewTap(topicOf)
		d.queueURL, d.queueNetwork = d.url, forgetest.InMemory{Handler: d.tap.Wrap(m.mux)}
		return d.setUp()
	},
}

// queue is the queue's own account. It is a collaborator who may write, and no more.
const queue forgetest.Person = "queue"

var everyone = []forgetest.Person{forgetest.Owner, forgetest.Author, forgetest.Reviewer, forgetest.Outsider, forgetest.Robot, queue}

// Scopes are those that the queue's token needs.
var Scopes = []sdk.AccessTokenScope{"write:repository", "write:issue", "read:user"}

const (
	readersTeam    = "readers"
	codeOwnersFile = "CODEOWNERS"
	draftPrefix    = "WIP: "
)

// A server does what the driver does not do through the repository's API.
type server interface {
	newToken([]sdk.AccessTokenScope) string
	// addToReaders makes a team that may only read, with one member.
	addToReaders(login string)
	// beforeEdit waits until an edit of a comment would show. Times are in whole seconds.
	beforeEdit()
	// refresh brings the driver's git up to date.
	refresh()
	// publish puts a commit of the driver's git on a branch. It returns false if the branch has
	// moved meanwhile, and the update is not forced.
	publish(update) bool
}

// An update is a push of one branch.
type update struct {
	by          forgetest.Person
	branch      string
	commit      entity.SHA
	fork, force bool
	// late asks the model not to take the push in yet.
	late bool
}

// refresh implements [server]. The model's git is the driver's.
func (*model) refresh() {}

// beforeEdit implements [server]. The model dates an edit a second late, if it has to.
func (*model) beforeEdit() {}

// A Driver is a repository on the model or on a real server. It implements [forgetest.Repo].
type Driver struct {
	Owner, Name string

	t      testing.TB
	server server
	// suffix ends each person's login.
	suffix string
	// People call url over network. The queue calls queueURL over queueNetwork, through tap.
	url, queueURL         string
	network, queueNetwork http.RoundTripper
	tap                   *forgetest.Tap
	adminToken, token     string
	label                 int64

	// mu guards git and all that follows.
	mu         sync.Mutex
	git        *gittest.Remote
	hook       int64
	protection *forgetest.Protection
}

func onModel(t testing.TB) (*Driver, *model) {
	m := newModel(t)
	return &Driver{
		Owner: modelOwner, Name: modelName, t: t, server: m, git: m.git,
		url: "http://gitea.test", network: forgetest.InMemory{Handler: m.mux}, adminToken: modelAdminToken,
	}, m
}

// listen serves the queue on loopback.
func (d *Driver) listen(site http.Handler) {
	d.tap = forgetest.NewTap(topicOf)
	listener := httptest.NewServer(d.tap.Wrap(site))
	d.t.Cleanup(listener.Close)
	d.queueURL = listener.URL
}

// setUp does what docs/gitea.md says to do.
func (d *Driver) setUp() *Driver {
	for _, person := range []forgetest.Person{forgetest.Author, forgetest.Reviewer, queue} {
		d.grant(person, sdk.AccessModeWrite)
	}
	d.grant(forgetest.Outsider, sdk.AccessModeRead)
	d.grant(forgetest.Robot, sdk.AccessModeRead)
	d.AllowManualMerges(true)
	label, _, err := d.As(forgetest.Owner).CreateLabel(d.Owner, d.Name, sdk.CreateLabelOption{Name: forgetest.Label, Color: "#00aa00"})
	require.NoError(d.t, err)
	d.label, d.token = label.ID, d.server.newToken(Scopes)
	return d
}

// must fails the test if the last of a call's results is an error.
func (d *Driver) must(results ...any) {
	d.t.Helper()
	err, _ := results[len(results)-1].(error)
	require.NoError(d.t, err)
}

// await waits for something that a real server does in its own time. The model has always done it.
func (d *Driver) await(what string, done func() bool) {
	d.t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(100 * time.Millisecond) {
		require.True(d.t, time.Now().Before(deadline), "gave up waiting until %s", what)
	}
}

// Login returns the name of a person's account.
func (d *Driver) Login(p forgetest.Person) string { return string(p) + d.suffix }

// As returns a client that acts as a person.
func (d *Driver) As(p forgetest.Person) *sdk.Client { return d.client(d.Login(p)) }

func (d *Driver) client(sudo string) *sdk.Client {
	client, err := sdk.NewClient(d.url, sdk.SetGiteaVersion(""), sdk.SetHTTPClient(&http.Client{Transport: d.network}), sdk.SetToken(d.adminToken), sdk.SetSudo(sudo))
	require.NoError(d.t, err)
	return client
}

// call makes a call that the SDK cannot make, as Owner, to a path of the repository's API.
func (d *Driver) call(method, path string, body, answer any) {
	encoded, err := json.Marshal(body)
	require.NoError(d.t, err)
	req, err := http.NewRequestWithContext(d.t.Context(), method, fmt.Sprintf("%s/api/v1/repos/%s/%s/%s", d.url, d.Owner, d.Name, path), bytes.NewReader(encoded))
	require.NoError(d.t, err)
	req.Header = http.Header{"Authorization": {"token " + d.adminToken}, "Sudo": {d.Login(forgetest.Owner)}, "Content-Type": {"application/json"}}
	response, err := d.network.RoundTrip(req)
	require.NoError(d.t, err)
	defer response.Body.Close()
	require.Less(d.t, response.StatusCode, http.StatusMultipleChoices, path)
	require.NoError(d.t, json.NewDecoder(response.Body).Decode(answer))
}

func (d *Driver) grant(p forgetest.Person, mode sdk.AccessMode) {
	d.must(d.As(forgetest.Owner).AddCollaborator(d.Owner, d.Name, d.Login(p), sdk.AddCollaboratorOption{Permission: &mode}))
}

// Revoke implements [forgetest.Repo].
func (d *Driver) Revoke(p forgetest.Person) { d.grant(p, sdk.AccessModeRead) }

// GrantQueue changes what the queue's account may do in the repository.
func (d *Driver) GrantQueue(mode sdk.AccessMode) { d.grant(queue, mode) }

// RemoveQueue takes the queue's account off the repository, which then hides from it.
func (d *Driver) RemoveQueue() {
	_, err := d.As(forgetest.Owner).DeleteCollaborator(d.Owner, d.Name, d.Login(queue))
	require.NoError(d.t, err)
}

// AddTeamOfReaders gives the repository a team that may only read, with one member.
func (d *Driver) AddTeamOfReaders(member forgetest.Person) { d.server.addToReaders(d.Login(member)) }

// AllowManualMerges sets whether a pull request can be marked as merged.
func (d *Driver) AllowManualMerges(allowed bool) {
	d.must(d.As(forgetest.Owner).EditRepo(d.Owner, d.Name, sdk.EditRepoOption{HasPullRequests: new(true), AllowManualMerge: &allowed}))
}

// DeleteMergedBranches implements [forgetest.Repo].
func (d *Driver) DeleteMergedBranches() {
	d.must(d.As(forgetest.Owner).EditRepo(d.Owner, d.Name, sdk.EditRepoOption{HasPullRequests: new(true), DefaultDeleteBranchAfterMerge: new(true)}))
}

// Forge implements [forgetest.Repo].
func (d *Driver) Forge() forge.Forge { return d.forgeWith(d.token) }

// ForgeWithScopes returns an adapter with a new token of the queue's account.
func (d *Driver) ForgeWithScopes(scopes ...sdk.AccessTokenScope) *gitea.Forge {
	return d.forgeWith(d.server.newToken(scopes))
}

func (d *Driver) forgeWith(token string) *gitea.Forge {
	account, err := gitea.NewAccount(gitea.AccountConfig{URL: d.queueURL, Token: token, Transport: d.queueNetwork})
	require.NoError(d.t, err)
	return gitea.New(gitea.Config{Account: account, Owner: d.Owner, Name: d.Name, Label: forgetest.Label, WebhookSecret: forgetest.WebhookSecret})
}

// Remote implements [forgetest.Repo].
func (d *Driver) Remote() gitrepo.Config {
	if d.queueNetwork != nil {
		return gitrepo.Config{URL: d.git.Dir}
	}
	return d.forgeWith(d.token).Remote()
}

// Config implements [forgetest.Repo].
func (d *Driver) Config(entries ...string) string {
	own := fmt.Sprintf("token: %q, webhook_secret: %s", d.token, forgetest.WebhookSecret)
	return fmt.Sprintf("repo: %q, gitea: {%s}", d.Remote().URL, strings.Join(append([]string{own}, entries...), ", "))
}

// Webhook implements [forgetest.Repo].
func (d *Driver) Webhook(gateway string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	owner := d.As(forgetest.Owner)
	if d.hook != 0 {
		d.must(owner.DeleteRepoHook(d.Owner, d.Name, d.hook))
	}
	if d.hook = 0; gateway == "" {
		return
	}
	hook, _, err := owner.CreateRepoHook(d.Owner, d.Name, sdk.CreateHookOption{
		Type: sdk.HookTypeGitea, Active: true, Events: []string{"pull_request"},
		Config: map[string]string{"url": gateway + "/webhooks/gitea", "content_type": "json", "secret": forgetest.WebhookSecret},
	})
	require.NoError(d.t, err)
	d.hook = hook.ID
}

// Tap implements [forgetest.Repo].
func (d *Driver) Tap() *forgetest.Tap { return d.tap }

// User implements [forgetest.Repo].
func (d *Driver) User(p forgetest.Person) string { return "gitea:" + d.Login(p) }

// Git implements [forgetest.Repo].
func (d *Driver) Git() *gittest.Remote {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.server.refresh()
	return d.git
}

// Push implements [forgetest.Repo].
func (d *Driver) Push(branch string, c gittest.Commit) entity.SHA {
	return d.commit(update{by: forgetest.Author, branch: branch}, c)
}

// commit makes a commit, and pushes it as u says.
func (d *Driver) commit(u update, c gittest.Commit) entity.SHA {
	d.mu.Lock()
	defer d.mu.Unlock()
	local := u.branch
	if c.Message = cmp.Or(c.Message, "Change "+u.branch); u.fork {
		local = "in-the-fork"
		defer d.git.Delete(local)
	}
	for u.force = c.Base != ""; ; {
		d.server.refresh()
		if u.commit = d.git.Commit(local, c).Head; d.server.publish(u) {
			return u.commit
		}
	}
}

func (d *Driver) forcePush(u update) {
	d.mu.Lock()
	defer d.mu.Unlock()
	u.force = true
	d.server.publish(u)
}

// Protect implements [forgetest.Repo].
func (d *Driver) Protect(p forgetest.Protection) {
	d.mu.Lock()
	old := d.protection
	d.protection = &p
	d.mu.Unlock()
	owner, onlyQueue := d.As(forgetest.Owner), []string{d.Login(queue)}
	if old == nil {
		d.must(owner.CreateBranchProtection(d.Owner, d.Name, sdk.CreateBranchProtectionOption{
			RuleName: gittest.Trunk, EnablePush: true, EnablePushWhitelist: true, PushWhitelistUsernames: onlyQueue, BlockOnRejectedReviews: true,
			RequiredApprovals: int64(p.Approvals), EnableStatusCheck: len(p.Checks) > 0, StatusCheckContexts: p.Checks,
			DismissStaleApprovals: p.DismissStale, BlockOnOfficialReviewRequests: p.CodeOwners, RequireSignedCommits: p.Signatures,
		}))
	} else {
		d.must(owner.EditBranchProtection(d.Owner, d.Name, gittest.Trunk, sdk.EditBranchProtectionOption{
			EnablePush: new(true), EnablePushWhitelist: new(true), PushWhitelistUsernames: onlyQueue,
			RequiredApprovals: new(int64(p.Approvals)), EnableStatusCheck: new(len(p.Checks) > 0), StatusCheckContexts: p.Checks,
			DismissStaleApprovals: &p.DismissStale, BlockOnOfficialReviewRequests: &p.CodeOwners, RequireSignedCommits: &p.Signatures,
		}))
	}
	if had := old != nil && old.CodeOwners; had != p.CodeOwners {
		content := gittest.Deleted
		if p.CodeOwners {
			content = ".* @" + d.Login(forgetest.Owner) + "\n"
		}
		d.commit(update{by: queue, branch: gittest.Trunk}, gittest.Commit{Files: gittest.Files{codeOwnersFile: content}})
	}
}

// SetCheck implements [forgetest.Repo].
func (d *Driver) SetCheck(commit entity.SHA, name string, state forge.CheckState) {
	word := map[forge.CheckState]sdk.StatusState{forge.Pending: sdk.StatusPending, forge.Passed: sdk.StatusSuccess, forge.Failed: sdk.StatusFailure}[state]
	d.must(d.As(forgetest.Owner).CreateStatus(d.Owner, d.Name, string(commit), sdk.CreateStatusOption{Context: name, State: word}))
}

// Check implements [forgetest.Repo].
func (d *Driver) Check(commit entity.SHA, name string) (forge.CheckState, bool) {
	last := &sdk.Status{}
	for page := 1; ; page++ {
		statuses, _, err := d.As(forgetest.Owner).ListStatuses(d.Owner, d.Name, string(commit), sdk.ListStatusesOption{ListOptions: sdk.ListOptions{Page: page}})
		require.NoError(d.t, err)
		if len(statuses) == 0 {
			states := map[sdk.StatusState]forge.CheckState{sdk.StatusSuccess: forge.Passed, sdk.StatusFailure: forge.Failed, sdk.StatusError: forge.Failed}
			return states[last.State], last.ID != 0
		}
		for _, status := range statuses {
			if status.Context == name && status.ID > last.ID {
				last = status
			}
		}
	}
}

var topics = map[forgetest.Topic]*regexp.Regexp{
	forgetest.Git:           regexp.MustCompile(`\.git/`),
	forgetest.ReadRules:     regexp.MustCompile(`^GET .*/(branches/` + gittest.Trunk + `$|branch_protections/)`),
	forgetest.ReadStandings: regexp.MustCompile(`^GET .*/(reviews|dependencies)$`),
	forgetest.Poll:          regexp.MustCompile(`^GET .*/issues$`),
	forgetest.ReadPull:      regexp.MustCompile(`^GET .*/pulls/\d+$`),
	forgetest.AddComment:    regexp.MustCompile(`^POST .*/comments$`),
	forgetest.EditComment:   regexp.MustCompile(`^PATCH .*/comments/\d+$`),
	forgetest.SetStatus:     regexp.MustCompile(`^POST .*/statuses/`),
	forgetest.RemoveLabel:   regexp.MustCompile(`^GET .*/issues/\d+/labels$`), // Each removal starts with this.
	forgetest.Merge:         regexp.MustCompile(`^POST .*/merge$`),
}

func topicOf(req *http.Request, _ []byte) forgetest.Topic {
	for topic, pattern := range topics {
		if pattern.MatchString(req.Method+" "+req.URL.Path) && (topic != forgetest.Poll || req.URL.Query().Get("page") == "1") {
			return topic
		}
	}
	return ""
}
