package giteatest

import (
	"crypto/rand"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	sdk "code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/forgetest"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

// Sites returns the model, and the real server if SQ_TEST_GITEA names one. That is its address
// with an administrator's token, as in http://TOKEN@127.0.0.1:3000. Each test makes an
// organization and some users there, and deletes them when it ends.
func Sites() []forgetest.Site {
	address := os.Getenv("SQ_TEST_GITEA")
	if address == "" {
		return []forgetest.Site{Site}
	}
	serve := func(t testing.TB) forgetest.Repo { return onRealServer(t, address) }
	return []forgetest.Site{Site, {Name: "real-gitea", Supports: Site.Supports, Serve: serve}}
}

// Each runs a parallel subtest on a new repository of each of the [Sites].
func Each(t *testing.T, test func(*testing.T, *Driver)) {
	t.Parallel()
	for _, site := range Sites() {
		t.Run(site.Name, func(t *testing.T) {
			t.Parallel()
			test(t, site.Serve(t).(*Driver))
		})
	}
}

// founder owns the organization. An owner cannot lose the right to write, as [forgetest.Owner] may.
const founder forgetest.Person = "founder"

// A realServer is one test's part of a real server. The driver's git is a mirror of its repository.
type realServer struct {
	*Driver
	site *url.URL
	// password is that of every user that the test made.
	password string
	forked   bool
}

func onRealServer(t testing.TB, address string) *Driver {
	site, err := url.Parse(strings.TrimRight(address, "/"))
	require.True(t, err == nil && site.User != nil, "SQ_TEST_GITEA must be like http://TOKEN@127.0.0.1:3000")
	token, hasUser := site.User.Password()
	if !hasUser {
		token = site.User.Username()
	}
	site.User = nil
	network := &http.Transport{}
	t.Cleanup(network.CloseIdleConnections)
	suffix := "-" + strings.ToLower(rand.Text()[:8])
	d := &Driver{t: t, Owner: "sq-test" + suffix, Name: "app", suffix: suffix, url: site.String(), adminToken: token, git: gittest.NewRemote(t), network: network}
	s := &realServer{Driver: d, site: site, password: rand.Text() + "aA1!"}
	d.server = s

	admin := d.client("")
	for _, person := range append([]forgetest.Person{founder}, everyone...) {
		login := d.Login(person)
		d.must(admin.AdminCreateUser(sdk.CreateUserOption{Username: login, Email: login + "@example.com", Password: s.password, MustChangePassword: new(false)}))
		s.deleteAtEnd("admin/users/" + login + "?purge=true")
	}
	d.must(admin.AdminCreateOrg(d.Login(founder), sdk.CreateOrgOption{Name: d.Owner}))
	s.deleteAtEnd("orgs/" + d.Owner)
	d.must(d.As(founder).CreateOrgRepo(d.Owner, sdk.CreateRepoOption{Name: d.Name, Private: true, DefaultBranch: gittest.Trunk}))
	s.deleteAtEnd("repos/" + d.Owner + "/" + d.Name)
	d.must(d.As(founder).AddCollaborator(d.Owner, d.Name, d.Login(forgetest.Owner), sdk.AddCollaboratorOption{Permission: new(sdk.AccessModeAdmin)}))
	require.True(t, s.publish(update{by: forgetest.Owner, branch: gittest.Trunk, commit: d.git.Head(gittest.Trunk)}))

	proxy := &httputil.ReverseProxy{
		Transport:    network,
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(site) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	d.listen(proxy)
	return d.setUp()
}

func (s *realServer) deleteAtEnd(path string) {
	s.t.Cleanup(func() {
		req, err := http.NewRequest(http.MethodDelete, s.url+"/api/v1/"+path, nil) //nolint:noctx // the test's context has ended
		require.NoError(s.t, err)
		req.Header.Set("Authorization", "token "+s.adminToken)
		response, err := s.network.RoundTrip(req)
		require.NoError(s.t, err)
		defer response.Body.Close()
		assert.Equal(s.t, http.StatusNoContent, response.StatusCode, path)
	})
}

// newToken implements [server]. Only a user's password can make one.
func (s *realServer) newToken(scopes []sdk.AccessTokenScope) string {
	client, err := sdk.NewClient(s.url, sdk.SetGiteaVersion(""), sdk.SetHTTPClient(&http.Client{Transport: s.network}), sdk.SetBasicAuth(s.Login(queue), s.password))
	require.NoError(s.t, err)
	token, _, err := client.CreateAccessToken(sdk.CreateAccessTokenOption{Name: rand.Text(), Scopes: scopes})
	require.NoError(s.t, err)
	return token.Token
}

// addToReaders implements [server].
func (s *realServer) addToReaders(login string) {
	owner := s.As(founder)
	team, _, err := owner.CreateTeam(s.Owner, sdk.CreateTeamOption{
		Name: readersTeam, Permission: sdk.AccessModeRead, IncludesAllRepositories: true, Units: []sdk.RepoUnitType{sdk.RepoUnitCode, sdk.RepoUnitPulls},
	})
	require.NoError(s.t, err)
	s.must(owner.AddTeamMember(team.ID, login))
}

func (s *realServer) remote(by forgetest.Person, owner string) string {
	remote := s.site.JoinPath(owner, s.Name+".git")
	remote.User = url.UserPassword(s.Login(by), s.password)
	return remote.String()
}

// beforeEdit implements [server].
func (*realServer) beforeEdit() { time.Sleep(time.Second) }

// refresh implements [server].
func (s *realServer) refresh() {
	s.git.Git("fetch", "--quiet", "--prune", "--no-auto-gc", s.remote(forgetest.Owner, s.Owner), "+refs/heads/*:refs/heads/*", "+refs/pull/*:refs/pull/*")
}

// publish implements [server].
func (s *realServer) publish(u update) bool {
	owner := s.Owner
	if u.fork {
		if owner = s.Login(u.by); !s.forked {
			s.must(s.As(u.by).CreateFork(s.Owner, s.Name, sdk.CreateForkOption{}))
			s.forked = true
		}
	}
	push := exec.Command("git", "push", "--quiet", s.remote(u.by, owner), string(u.commit)+":"+gitrepo.Heads+u.branch)
	if push.Dir, push.Env = s.git.Dir, gittest.Env(); u.force {
		push.Args = append(push.Args, "--force")
	}
	out, err := push.CombinedOutput()
	if !u.force && (strings.Contains(string(out), "[rejected]") || strings.Contains(string(out), "failed to update ref")) {
		return false
	}
	require.NoError(s.t, err, "%s", out)
	s.await("the server shows the branch", func() bool {
		_, _, err := s.As(u.by).GetRepoBranch(owner, s.Name, u.branch)
		return err == nil
	})
	if !u.fork {
		s.awaitConflictTests(u.branch)
	}
	return true
}

// awaitConflictTests gives the server time to test the pull requests into a branch that has
// moved. It refuses to merge them meanwhile, and no field says that it has yet to begin.
func (s *realServer) awaitConflictTests(base string) {
	const toBegin, toEnd = 3 * time.Second, 30 * time.Second
	pushed := time.Now()
	s.await("the pull requests are tested", func() bool {
		pulls, _, err := s.As(forgetest.Owner).ListRepoPullRequests(s.Owner, s.Name, sdk.ListPullRequestsOptions{State: sdk.StateOpen})
		require.NoError(s.t, err)
		untested := func(p *sdk.PullRequest) bool {
			return p.Base.Ref == base && (!p.Mergeable || time.Since(pushed) < toBegin)
		}
		return !slices.ContainsFunc(pulls, untested) || time.Since(pushed) > toEnd // One may really conflict.
	})
}
