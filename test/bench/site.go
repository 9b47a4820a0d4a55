package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/cmd/sq/client"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/test/internal/rig"
)

const (
	sqlite  = "SQLite"
	mariadb = "MariaDB"

	// patience turns a change that never lands into an error.
	patience = 5 * time.Minute
)

// A site is the servers and repositories of one measurement, in a directory of its own.
type site struct {
	bench *bench
	name  string
	dir   string
	// env is for the servers and the script alike.
	env []string
	// strategy is that of every request. Empty means the default.
	strategy entity.Strategy
	// queueKeys is the rest of each queue's config, after its name and repo.
	queueKeys string
	// otherBranches is how many branches each remote has that never land.
	otherBranches int
	nodes         []*rig.Node
	gateway       *client.Client
	closers       []func() error
}

// at calls measure with an empty site, and then removes all that it started.
func (b *bench) at(name string, measure func(*site) error) error {
	dir, err := os.MkdirTemp("", "sq-bench-")
	if err != nil {
		return err
	}
	s := &site{bench: b, name: name, dir: dir, queueKeys: `build: {command: "true"}`, otherBranches: b.branches}
	err = measure(s)
	for _, closer := range slices.Backward(s.closers) {
		err = errors.Join(err, closer())
	}
	if err != nil {
		return fmt.Errorf("%w\nthe servers' logs are in %s", err, dir)
	}
	return os.RemoveAll(dir)
}

// together is one process with every service, and apart a process for each service
// that a landing needs.
func together() [][]string { return [][]string{nil} }
func apart() [][]string    { return [][]string{{"gateway"}, {"orchestrator"}, {"runway"}} }

func queueName(i int) string { return fmt.Sprint("queue-", i) }

// serve starts a node for each set of services, with a queue for each remote, and
// connects to the first.
func (s *site) serve(ctx context.Context, database string, services [][]string, remotes ...sample) error {
	config := filepath.Join(s.dir, "sq.yaml")
	var text strings.Builder
	if database == mariadb {
		where, err := s.createDatabase(ctx)
		if err != nil {
			return err
		}
		fmt.Fprintf(&text, "database: %q\n", where)
	}
	text.WriteString("queues:\n")
	for i, remote := range remotes {
		fmt.Fprintf(&text, "  - {name: %s, repo: %q, %s}\n", queueName(i), remote.host.URL, s.queueKeys)
	}
	if err := os.WriteFile(config, []byte(text.String()), 0o600); err != nil {
		return err
	}
	for _, names := range services {
		if err := s.addNode(ctx, config, names); err != nil {
			return err
		}
	}
	return s.connect(s.nodes[0])
}

// createDatabase uses the server that the user named, or else one of the site's own.
func (s *site) createDatabase(ctx context.Context) (string, error) {
	server := s.bench.mysql
	if server == "" {
		own := &rig.MySQL{Dir: filepath.Join(s.dir, "mariadb")}
		if err := own.Start(ctx); err != nil {
			return "", fmt.Errorf("%w\ninstall MariaDB, set SQ_TEST_MYSQL, or pass -databases %s", err, sqlite)
		}
		s.closers, server = append(s.closers, own.Stop), own.URL()
	}
	where, drop, err := rig.CreateDatabase(ctx, server)
	if err == nil {
		s.closers = append(s.closers, drop)
	}
	return where, err
}

func (s *site) addNode(ctx context.Context, config string, services []string) (err error) {
	i := len(s.nodes)
	node := &rig.Node{
		Binary: s.bench.binary, Config: config, Services: services, Dir: filepath.Join(s.dir, fmt.Sprint("node-", i)),
		Env: slices.Concat(s.env, []string{fmt.Sprint(nodeVariable, "=", i)}),
	}
	if dir := s.bench.profiles; dir != "" {
		node.Env = append(node.Env, profileVariable+"="+filepath.Join(dir, fmt.Sprintf("%s-%d.pprof", s.name, i)))
		if node.Binary, err = os.Executable(); err != nil {
			return err
		}
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	s.nodes = append(s.nodes, node)
	s.closers = append(s.closers, func() error {
		if !node.Running() {
			return nil
		}
		return node.Stop()
	})
	return node.Start(ctx)
}

func (s *site) connect(node *rig.Node) (err error) {
	if s.gateway, err = client.New(client.Config{Server: node.Addr}); err == nil {
		s.closers = append(s.closers, s.gateway.Close)
	}
	return err
}

func (s *site) submit(ctx context.Context, queue, branch string) (*pb.Request, error) {
	return s.gateway.Land(ctx, &pb.LandRequest{Queue: queue, Changes: []string{branch}, Strategy: string(s.strategy)})
}

// land makes the calls that "sq land --wait" does.
func (s *site) land(ctx context.Context, queue, branch string) error {
	r, err := s.submit(ctx, queue, branch)
	if err != nil {
		return err
	}
	return s.await(ctx, r)
}

// await waits for the request to land.
func (s *site) await(ctx context.Context, r *pb.Request) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for latest, err := range s.gateway.Follow(ctx, r.Queue, r.Id, func(bool) {}) {
		if err != nil {
			return fmt.Errorf("%s is %s (%s): %w", r.Id, r.Status, r.Reason, err)
		}
		r = latest
	}
	return requireLanded(r)
}

func requireLanded(r *pb.Request) error {
	if entity.Status(r.Status) != entity.Landed {
		return fmt.Errorf("%s ended %s: %s", r.Id, r.Status, r.Reason)
	}
	return nil
}

// timeEach returns how long land took for each branch.
func timeEach(ctx context.Context, branches []string, gap time.Duration, land func(branch string) error) ([]time.Duration, error) {
	var times []time.Duration
	for _, branch := range branches {
		if err := lifecycle.Sleep(ctx, gap); err != nil {
			return nil, err
		}
		start := time.Now()
		if err := land(branch); err != nil {
			return nil, err
		}
		times = append(times, time.Since(start))
	}
	return times, nil
}
