package doctor

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

func (s server) phabricator(ctx context.Context, p *config.Phabricator) Finding {
	if err := p.Site.Check(ctx); err != nil {
		return fail(err.Error(), "check url, that token is a Conduit API token, and that its user can see the repository")
	}
	if p.Staging != "" {
		staging, err := gitrepo.Open(gitrepo.Config{URL: p.Staging, Queue: "staging", CacheDir: s.scratch, Env: os.Environ()})
		if err == nil {
			defer staging.Close()
			_, err = staging.Refs(ctx, []string{gitrepo.Heads + "*"})
		}
		if err != nil {
			return fail(err.Error(), "check staging, and that git ls-remote works on it for this user without a prompt")
		}
	}
	return ok("the token sees the repository %s", p.Repository)
}

// tango asks no question, which could take it minutes to answer.
func tango(ctx context.Context, t *config.Tango) Finding {
	if err := dial(ctx, strings.TrimPrefix(t.Address, "https://")); err != nil {
		return fail(err.Error(), "start Tango or correct its address; until then every request affects everything")
	}
	return ok("%s takes connections", t.Address)
}

// hook sends no event, since the receiver would act on it.
func hook(ctx context.Context, h config.Hook) Finding {
	u, err := url.Parse(h.URL)
	if err == nil {
		err = dial(ctx, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme)))
	}
	if err != nil {
		return warn("its receiver takes no connection from here", "start the receiver or correct url, unless a proxy is the way to it")
	}
	return ok("its receiver takes connections")
}

// dial reports whether anything listens at an address. It sends nothing.
func dial(ctx context.Context, address string) error {
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}
