package host

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/submitqueue/submitqueue/platform/database"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/sandbox"
)

// registryTimeout bounds the look at the other nodes before each build.
const registryTimeout = 5 * time.Second

// BaseSandbox returns what the sandboxes of all the queues have in common. If registry is
// not nil, it lists the other nodes.
func BaseSandbox(cfg *config.Config, registry *database.DB) sandbox.Policy {
	ports := trustingPorts(cfg)
	policy := sandbox.Policy{
		Hide:  append(cfg.OwnFiles(), DataDir(cfg.DataDir).Builds()),
		Ports: func(context.Context) ([]uint16, error) { return ports, nil },
	}
	if registry != nil && cfg.AdmitsEverybody() && cfg.Database != config.SQLite {
		policy.Ports = withNodePorts(ports, registry)
	}
	return policy
}

// SandboxOf adds a build's settings to the base.
func SandboxOf(base sandbox.Policy, b config.Build) sandbox.Policy {
	base.Off, base.Read, base.Write = b.Sandbox.Off, b.Sandbox.Read, b.Sandbox.Write
	return base
}

// trustingPorts returns the ports in the config that admit any caller on this machine.
func trustingPorts(cfg *config.Config) (ports []uint16) {
	if cfg.AdmitsEverybody() {
		ports = appendPort(ports, cfg.Listen)
	}
	for _, address := range []string{cfg.Database, cfg.QueueDatabase} {
		u, err := url.Parse(address)
		if err != nil {
			continue
		}
		ip, _ := netip.ParseAddr(u.Hostname())
		if password, _ := u.User.Password(); password == "" && (ip.IsLoopback() || u.Hostname() == "localhost") {
			ports = appendPort(ports, ":"+cmp.Or(u.Port(), "3306"))
		}
	}
	return ports
}

func appendPort(ports []uint16, address string) []uint16 {
	_, text, _ := net.SplitHostPort(address)
	if port, _ := strconv.ParseUint(text, 10, 16); port != 0 {
		return append(ports, uint16(port))
	}
	return ports
}

// withNodePorts adds the ports of the live nodes. While the database is away, its last answer stands.
func withNodePorts(fixed []uint16, registry *database.DB) func(context.Context) ([]uint16, error) {
	var last atomic.Pointer[[]uint16]
	return func(ctx context.Context) ([]uint16, error) {
		ctx, cancel := context.WithTimeout(ctx, registryTimeout)
		defer cancel()
		entries, err := nodes.List(ctx, registry)
		if known := last.Load(); err != nil && known != nil {
			return *known, nil
		} else if err != nil {
			return nil, errs.Outage(fmt.Errorf("list the nodes that a build must not call: %w", err))
		}
		ports := slices.Clone(fixed)
		for _, node := range entries {
			if node.Live() {
				ports = appendPort(ports, node.Address)
			}
		}
		last.Store(&ports)
		return ports, nil
	}
}
