package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/github"
)

// GitHub has the client of each queue that is on GitHub, by the queue's name.
type GitHub map[string]*github.Client

// OpenGitHub makes the clients without calling GitHub. Queues that have the same
// credential share its limits.
func OpenGitHub(cfg *config.Config) (GitHub, error) {
	type credential struct {
		url, token   string
		installation int64
	}
	clients, accounts := GitHub{}, map[credential]*github.Account{}
	for _, q := range cfg.Queues {
		g := q.GitHub
		if g == nil {
			continue
		}
		key := credential{url: g.URL, token: g.Token}
		if g.App != nil {
			key.installation = g.App.Installation
		}
		if accounts[key] == nil {
			var err error
			if accounts[key], err = openAccount(g); err != nil {
				return nil, fmt.Errorf("queue %s: %w", q.Name, err)
			}
		}
		clients[q.Name] = accounts[key].Client(g.OwnerAndName())
	}
	return clients, nil
}

func openAccount(g *config.GitHub) (*github.Account, error) {
	c := github.Config{URL: g.URL, Token: g.Token}
	if g.App != nil {
		key, err := os.ReadFile(g.App.KeyFile)
		if err != nil {
			// The error would quote the path, which may be a key that was put in its place.
			return nil, fmt.Errorf("the file named by github.app.key cannot be read: %w", withoutPath(err))
		}
		c.App = &github.App{ID: g.App.ID, Installation: g.App.Installation, Key: key}
	}
	return github.NewAccount(c)
}

func withoutPath(err error) error {
	if path, ok := errors.AsType[*os.PathError](err); ok {
		return path.Err
	}
	return err
}

// GitToken returns the source of the token that git uses for q's repo. It is nil
// unless the repo is on q's GitHub, so that no other host is sent the token.
func (g GitHub) GitToken(q config.Queue) func(context.Context) (string, error) {
	if q.GitHub == nil || !strings.HasPrefix(strings.ToLower(q.Repo), strings.ToLower(q.GitHub.URL)+"/") {
		return nil
	}
	return g[q.Name].Account.Token
}
