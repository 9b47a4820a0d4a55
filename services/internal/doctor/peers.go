package doctor

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
)

// tango asks no question, which could take it minutes to answer.
func tango(ctx context.Context, t *config.Tango) probe.Finding {
	if err := dial(ctx, strings.TrimPrefix(t.Address, "https://")); err != nil {
		return probe.Fail(err.Error(), "start Tango or correct its address; until then every request affects everything")
	}
	return probe.OK("%s takes connections", t.Address)
}

// hook sends no event, since the receiver would act on it.
func hook(ctx context.Context, h config.Hook) probe.Finding {
	u, err := url.Parse(h.URL)
	if err == nil {
		err = dial(ctx, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), u.Scheme)))
	}
	if err != nil {
		return probe.Warn("its receiver takes no connection from here", "start the receiver or correct url, unless a proxy is the way to it")
	}
	return probe.OK("its receiver takes connections")
}

// dial reports whether anything listens at an address. It sends nothing.
func dial(ctx context.Context, address string) error {
	conn, err := (&net.Dialer{Timeout: 10 * time.Second}).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return conn.Close()
}
