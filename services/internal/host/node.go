package host

import (
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"

	"go.uber.org/zap"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/transport"
	"github.com/submitqueue/submitqueue/submitqueue/health"
)

// newNode returns the process's entry in the registry, and has the port answer for it.
func newNode(cfg *config.Config, dir DataDir, dbs Databases, port *transport.Server, log *zap.SugaredLogger) (*nodes.Node, error) {
	id := nodes.Identity{ID: nodeID(cfg, dir), Address: advertised(cfg, port.Addr(), net.InterfaceAddrs), Key: port.NodeKey()}
	if cfg.GateDir != "" {
		id.GateDir, _ = filepath.Abs(cfg.GateDir) // without a working directory, the gates cannot be read either
	}
	if certificate := port.Certificate(); certificate != nil {
		digest := sha256.Sum256(certificate)
		id.Certificate = digest[:]
	}
	node := nodes.New(dbs.Storage, id, log)
	node.WritesTo(string(dir), dir.Builds())
	return node, port.Mount(&pb.Node_ServiceDesc, health.Self{Node: node, Probe: dbs.Probe}, pb.RegisterNodeHandler)
}

// nodeID is unique because no two servers share a data directory.
func nodeID(cfg *config.Config, dir DataDir) string {
	if cfg.Database == config.SQLite {
		return "local" // whatever machine has the file, it is the only node
	}
	machine, _ := os.Hostname() // a nameless machine is still told apart by its directory
	return fmt.Sprintf("%.200s-%.4x", machine, sha256.Sum256([]byte(dir)))
}

// advertised returns the address at which a gateway can reach a port that is bound
// to listening. It is empty if none is to try.
func advertised(cfg *config.Config, listening string, interfaces func() ([]net.Addr, error)) string {
	host, port, _ := net.SplitHostPort(listening) // it comes from a listener
	switch _, _, err := net.SplitHostPort(cfg.Advertise); {
	case cfg.Advertise == config.NoAddress:
		return ""
	case err == nil:
		return cfg.Advertise
	case cfg.Advertise != "":
		return net.JoinHostPort(strings.Trim(cfg.Advertise, "[]"), port)
	case !net.ParseIP(host).IsUnspecified():
		return listening
	}
	best := net.IPv4(127, 0, 0, 1)
	if cfg.Database != config.SQLite {
		addresses, _ := interfaces() // without any, the machine can reach only itself
		for _, address := range addresses {
			if a, ok := address.(*net.IPNet); ok && a.IP.IsGlobalUnicast() && (best.IsLoopback() || best.To4() == nil && a.IP.To4() != nil) {
				best = a.IP
			}
		}
	}
	return net.JoinHostPort(best.String(), port)
}
