package github_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/submitqueue/submitqueue/internal/models/githubtest"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/upstream"
	"github.com/submitqueue/submitqueue/submitqueue/github"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo/gittest"
)

func read(t *testing.T, c *github.Client) error {
	repo, _, err := c.Repositories.Get(t.Context(), c.Owner, c.Repo)
	if err == nil {
		require.Equal(t, "acme/app", repo.GetFullName())
	}
	return err
}

func TestBacksOffAsTold(t *testing.T) {
	remote := gittest.NewRemote(t)
	for name, c := range map[string]struct {
		fault githubtest.Fault
		pause time.Duration
	}{
		"403 with a time": {githubtest.Fault{Status: 403, RetryAfter: 90 * time.Second}, 90 * time.Second},
		"403 for a limit": {githubtest.Fault{Status: 403, Message: "You have exceeded a secondary rate limit"}, time.Minute},
		"429":             {githubtest.Fault{Status: 429}, time.Minute},
		"503 with a time": {githubtest.Fault{Status: 503, RetryAfter: 20 * time.Second}, 20 * time.Second},
		"502":             {githubtest.Fault{Status: 502}, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				server := githubtest.New(t)
				client := server.AddRepo("acme", "app", remote).Client()
				c.fault.Times = 1
				server.Fail(c.fault)
				require.Equal(t, c.fault.Status, github.Status(read(t, client)))
				time.Sleep(c.pause - time.Millisecond)
				require.True(t, errs.IsOutage(read(t, client)))
				require.Len(t, server.Calls(), 1)
				time.Sleep(time.Millisecond)
				require.NoError(t, read(t, client))
			})
		})
	}
}

func TestKeepsWithinTheLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := githubtest.New(t)
		client := server.NewRepo("acme", "app").Client()
		for err := error(nil); err == nil; {
			err = read(t, client)
		}
		usage := server.Usage(githubtest.Bot)
		require.Greater(t, usage.Calls, 800)
		require.Equal(t, 1, usage.Counted, "every later call was conditional")

		time.Sleep(2 * time.Minute)
		server.Exhaust(githubtest.Bot, 1)
		require.NoError(t, read(t, client))
		_, err := client.Account.Login(upstream.Deferrable(t.Context()))
		require.ErrorContains(t, err, "rate limit of 5000")
		_, _, err = client.PullRequests.List(t.Context(), "acme", "app", nil)
		require.NoError(t, err, "an urgent call may have the last one")
		require.True(t, errs.IsOutage(read(t, client)))
		time.Sleep(time.Hour)
		require.NoError(t, read(t, client))
		require.Zero(t, server.Usage(githubtest.Bot).Limited)
	})
}

func TestAnAppRenewsItsToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := githubtest.New(t)
		server.NewRepo("acme", "app")
		account, err := github.NewAccount(github.Config{URL: server.URL, App: server.App(), Transport: server})
		require.NoError(t, err)
		for range 4 {
			require.NoError(t, read(t, account.Client("acme", "app")))
			time.Sleep(40 * time.Minute)
		}
		require.Len(t, server.Tokens(), 2)
		login, err := account.Login(t.Context())
		require.NoError(t, err)
		require.Equal(t, githubtest.AppBot, login)
	})
}

func TestGitUsesTheToken(t *testing.T) {
	server := githubtest.New(t).Listen()
	repo := server.NewRepo("acme", "app")
	account, err := github.NewAccount(github.Config{URL: server.URL, App: server.App()})
	require.NoError(t, err)
	_, _, err = gittest.Open(t, gitrepo.Config{URL: repo.CloneURL()}).Trunk(t.Context())
	require.True(t, errs.IsOutage(err))
	trunk, _, err := gittest.Open(t, gitrepo.Config{URL: repo.CloneURL(), Token: account.Token}).Trunk(t.Context())
	require.NoError(t, err)
	require.Equal(t, repo.Head(gittest.Trunk), trunk)
}

func TestOnlyOneCallTriesAgainAfterAPause(t *testing.T) {
	remote := gittest.NewRemote(t)
	synctest.Test(t, func(t *testing.T) {
		server := githubtest.New(t)
		client := server.AddRepo("acme", "app", remote).Client()
		server.Fail(githubtest.Fault{Status: 503})
		for pauses := range 20 {
			require.Len(t, server.Calls(), pauses)
			var callers sync.WaitGroup
			for range min(1+pauses, 8) {
				callers.Go(func() { _ = read(t, client) })
			}
			callers.Wait()
			time.Sleep(2 * time.Minute)
		}
	})
}
