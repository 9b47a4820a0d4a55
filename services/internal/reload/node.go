// Package reload puts a config file in force in a running process, and in a whole fleet.
package reload

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"go.uber.org/fx"
	"go.uber.org/zap"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/nodes"
	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/services/internal/host"
	"github.com/submitqueue/submitqueue/services/internal/transport"
	"github.com/submitqueue/submitqueue/submitqueue/access"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage/sqlstore"
	"github.com/submitqueue/submitqueue/submitqueue/gateway"
)

// The values of [pb.NodeReload].Outcome.
const (
	Reloaded    = "reloaded"
	Accepted    = "accepted"
	Refused     = "refused"
	Unreachable = "unreachable"
)

// A Source is where a process's config comes from.
type Source struct {
	// Load reads the config again, and refuses one that the process could not start with.
	Load func() (*config.Config, error)
	// Redact hides the secrets of every config that Load has read.
	Redact func(string) string
}

// Parts are those of a process that a reload changes.
type Parts struct {
	fx.In

	Source    Source
	Live      *config.Live
	Queues    *host.Queues
	Databases host.Databases
	Store     *sqlstore.Store
	Port      *transport.Server
	Node      *nodes.Node
	Log       *zap.SugaredLogger
}

// A Reloader reloads one process. It is a component that must start after the services,
// and it answers the RPCs of [pb.ConfigServer].
type Reloader struct {
	parts Parts

	// turn is held by the one reload that may run.
	turn sync.Mutex
	// started is closed by Start, and running ends with Stop.
	started chan struct{}
	running context.Context
	stop    context.CancelFunc
}

// New returns the process's reloader, and has the port answer for it.
func New(parts Parts) (*Reloader, error) {
	r := &Reloader{parts: parts, started: make(chan struct{})}
	r.running, r.stop = context.WithCancel(context.Background())
	parts.Node.SetConfig(parts.Live.Current().Digest())
	r.logUnreadTokens()
	return r, parts.Port.Mount(&pb.Config_ServiceDesc, r, pb.RegisterConfigHandler)
}

// Start lets reloads begin.
func (r *Reloader) Start(context.Context) error {
	close(r.started)
	return nil
}

// Stop ends a reload that is in progress, and waits for it.
func (r *Reloader) Stop(context.Context) error {
	r.stop()
	r.turn.Lock()
	defer r.turn.Unlock()
	return nil
}

// ReloadNode implements [pb.ConfigServer]. A config that is refused is an outcome, and no error.
func (r *Reloader) ReloadNode(ctx context.Context, call *pb.ReloadNodeRequest) (*pb.NodeReload, error) {
	if access.CallerOf(ctx).Via == "" { // it is another node, which records the reload of the whole fleet
		return r.self(ctx, call.DryRun), nil
	}
	return r.Alone(ctx, call.DryRun), nil
}

// Alone reloads only this process, and records that.
func (r *Reloader) Alone(ctx context.Context, dryRun bool) *pb.NodeReload {
	result := r.self(ctx, dryRun)
	r.record(ctx, "node "+result.Id, result)
	return result
}

// record adds to the record of who did what, if any node has reloaded. The entry has
// what changed on any of them, since one may have had the file already.
func (r *Reloader) record(ctx context.Context, subject string, results ...*pb.NodeReload) {
	var details []string
	for _, n := range results {
		for _, detail := range append([]string{"config " + n.Config}, n.Changes...) {
			if n.Outcome == Reloaded && !slices.Contains(details, detail) {
				details = append(details, detail)
			}
		}
	}
	if len(details) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), databaseTimeout)
	defer cancel()
	if err := gateway.Record(ctx, r.parts.Store.Gateway(), entity.Action{Kind: entity.ActionReload, Subject: subject, Detail: strings.Join(details, ", ")}); err != nil {
		r.parts.Log.Warnw("cannot record the reload", "error", err)
	}
}

// self reloads this process, or in a dry run only checks that it could.
func (r *Reloader) self(ctx context.Context, dryRun bool) *pb.NodeReload {
	r.turn.Lock()
	defer r.turn.Unlock()
	result := resultOf(r.parts.Node.Report())
	select {
	case <-r.started:
	default:
		result.Outcome, result.Reason = Unreachable, "it is still starting"
		return result
	}
	if r.running.Err() != nil {
		result.Outcome, result.Reason = Unreachable, "it is stopping"
		return result
	}
	ctx, cancel := context.WithTimeout(ctx, reloadTimeout)
	defer cancel()
	defer context.AfterFunc(r.running, cancel)()

	changes, err := r.reload(ctx, dryRun)
	result.Changes, result.Config = changes, r.parts.Live.Current().Digest()
	switch {
	case err != nil:
		result.Outcome, result.Reason = Refused, strings.ToValidUTF8(r.parts.Source.Redact(err.Error()), "\uFFFD")
		r.parts.Log.Errorw("the config was not reloaded, and the one before stays in force", "error", err)
	case dryRun:
		result.Outcome = Accepted
	default:
		result.Outcome = Reloaded
		r.parts.Log.Infow("reloaded the config", "config", result.Config, "changes", changes)
		r.logUnreadTokens()
	}
	return result
}

func (r *Reloader) reload(ctx context.Context, dryRun bool) (changes []string, _ error) {
	p, old := r.parts, r.parts.Live.Current()
	cfg, err := p.Source.Load()
	if err != nil {
		return nil, err
	}
	if err := cfg.CheckReplaces(old); err != nil {
		return nil, err
	}
	// A build that is running has not been kept from the port, since it could not have used it.
	if cfg.AdmitsEverybody() && !old.AdmitsEverybody() {
		return nil, errors.New("a reload cannot open the server to everybody; keep tokens or login, or restart the server")
	}
	certificate, err := transport.LoadCertificate(cfg.TLS)
	if err != nil {
		return nil, err
	}
	if err := host.CheckLogins(ctx, cfg, old); err != nil {
		return nil, err
	}
	// This comes last of all that can fail, because it cannot be undone.
	if err := p.Queues.Replace(ctx, cfg, dryRun); err != nil {
		return nil, err
	}
	if !dryRun {
		p.Live.Set(cfg)
		p.Port.Present(certificate)
		p.Databases.UseLogins(cfg)
		p.Node.SetConfig(cfg.Digest())
	}
	return cfg.ChangesFrom(old), nil
}

func (r *Reloader) logUnreadTokens() {
	var names []string
	for _, token := range r.parts.Live.Current().Tokens {
		if config.IsUnread(token.Secret) {
			names = append(names, token.Name)
		}
	}
	if len(names) > 0 {
		r.parts.Log.Infow("this process was not given some tokens, and does not accept them", "tokens", names)
	}
}

func resultOf(node nodes.Report) *pb.NodeReload {
	result := &pb.NodeReload{Id: node.ID, Config: node.Config}
	for _, service := range node.Services {
		result.Services = append(result.Services, service.Name)
	}
	return result
}
