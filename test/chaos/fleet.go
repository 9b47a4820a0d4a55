package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/submitqueue/submitqueue/cmd/sq/client"
	"github.com/submitqueue/submitqueue/test/internal/promises"
	"github.com/submitqueue/submitqueue/test/internal/rig"
)

const (
	queue = "main"
	// promoted is the branch that stovepipe keeps at the newest green commit.
	promoted = "verified"

	// verify fails on a broken change, and on two that cannot live together.
	verify = `test ! -e broken && ! grep -qs red health && for f in left/*; do test ! -e "$f" -o ! -e "right/${f#left/}" || exit 1; done`

	config = `database: %s
queues:
  - name: %s
    repo: git://%s/remote.git
    recheck: 2s
    build: {command: %q, env: {ENV_CHANGES: "%d"}, candidate_branch: %t, parallel: 3, sandbox: %s}
    stovepipe: {command: %q, promote: %s}
`
)

// A fleet is two replicas of each service, their database and their remote.
type fleet struct {
	dir     string
	journal *log.Logger
	witness *promises.Witness
	remote  rig.Repo
	// daemon serves the remote. Unlike one reached by path, it outlives its callers.
	daemon net.Listener

	db     rig.MySQL
	dbBusy sync.Mutex
	// database is its URL, without a link in between.
	database string
	settings buildSettings

	// calm is closed when the traffic has ended, and nothing is left to lie in wait for.
	calm         chan struct{}
	longestFault longest

	nodes    []*node
	gateways []*client.Client
	closers  []io.Closer
}

type node struct {
	rig.Node
	name string
	// veteran is set on one replica of each service. It is killed only when the whole
	// fleet restarts, early in a run, so that whatever it leaks adds up.
	veteran        bool
	toDB, toRemote *link
	// busy is held by a fault that works on the process.
	busy sync.Mutex
}

func (f *fleet) start(ctx context.Context, binary string) error {
	journal, err := os.Create(filepath.Join(f.dir, "journal"))
	if err != nil {
		return err
	}
	f.journal, f.closers = log.New(journal, "", log.Ltime|log.Lmicroseconds), append(f.closers, journal)
	if err := f.startRemote(ctx); err != nil {
		return err
	}
	f.db.Dir, f.db.Mysqld = filepath.Join(f.dir, "db"), os.Getenv("SQ_MYSQLD")
	if err := f.db.Start(ctx); err != nil {
		return err
	}
	if f.database, _, err = rig.CreateDatabase(ctx, f.db.URL()); err != nil {
		return err
	}
	for _, service := range []string{"gateway", "orchestrator", "runway", "stovepipe"} {
		for replica := range 2 {
			n := &node{name: fmt.Sprint(service, "-", replica), veteran: replica == 0}
			n.Binary, n.Dir, n.Services = binary, filepath.Join(f.dir, n.name), []string{service}
			if err := f.addNode(ctx, n); err != nil {
				return err
			}
		}
	}
	for _, n := range f.running("gateway") {
		gateway, err := client.New(client.Config{Server: n.Addr})
		if err != nil {
			return err
		}
		f.gateways, f.closers = append(f.gateways, gateway), append(f.closers, gateway)
	}
	return nil
}

func (f *fleet) startRemote(ctx context.Context) (err error) {
	if f.remote, err = rig.NewRemote(ctx, filepath.Join(f.dir, "remote.git")); err != nil {
		return err
	}
	// With this many files, checkouts are made out of earlier ones.
	files := map[string]string{}
	for i := range 700 {
		files[fmt.Sprint("library/", i)] = "A file that no change touches.\n"
	}
	if err := f.remote.Import(ctx, rig.Commit{Branch: rig.Trunk, Base: "refs/heads/" + rig.Trunk, Message: "Add a library", Files: files}); err != nil {
		return err
	}
	if f.witness, err = promises.Watch(promises.Config{Queue: queue, Remote: string(f.remote), Trunk: rig.Trunk}); err != nil {
		return err
	}
	if f.daemon, err = listen(); err != nil {
		return err
	}
	f.closers = append(f.closers, f.daemon)
	go serve(f.daemon, func(conn net.Conn) {
		socket, err := conn.(*net.TCPConn).File()
		if err != nil {
			return
		}
		defer socket.Close()
		cmd := exec.Command("git", "daemon", "--inetd", "--log-destination=none", "--export-all", "--enable=receive-pack",
			"--base-path="+f.dir, string(f.remote))
		cmd.Env, cmd.Stdin, cmd.Stdout = rig.Env(), socket, socket
		_ = cmd.Run() // it fails whenever its connection is cut
	})
	return nil
}

func (f *fleet) addNode(ctx context.Context, n *node) (err error) {
	if n.toDB, err = newLink(f.db.Addr()); err != nil {
		return err
	}
	if n.toRemote, err = newLink(f.daemon.Addr().String()); err != nil {
		return errors.Join(err, n.toDB.Close())
	}
	// Every config names the same repository, and git leads each node to its own link.
	n.Env = []string{
		"GIT_CONFIG_COUNT=1",
		fmt.Sprintf("GIT_CONFIG_KEY_0=url.git://%s/.insteadOf", n.toRemote.Addr()),
		fmt.Sprintf("GIT_CONFIG_VALUE_0=git://%s/", f.daemon.Addr()),
	}
	f.nodes, n.Config = append(f.nodes, n), n.Dir+".yaml"
	if err := f.writeConfig(n); err != nil {
		return err
	}
	return n.Start(ctx)
}

func (f *fleet) writeConfig(n *node) error {
	database := strings.Replace(f.database, f.db.Addr(), n.toDB.Addr().String(), 1)
	// The sleep makes builds overlap, and gives faults something to interrupt.
	command := fmt.Sprintf("%s=$((%d + ENV_CHANGES)); sleep 1; %s; %s", promises.SettingsVariable, f.settings.command, misbehave, verify)
	text := fmt.Sprintf(config, database, queue, f.daemon.Addr(), f.witness.Recorded(command), f.settings.env, f.settings.env%2 == 1, f.witness.Sandbox(), verify, promoted)
	return os.WriteFile(n.Config, []byte(text), 0o600)
}

func (f *fleet) close() {
	for _, n := range f.nodes {
		n.Kill()
		for _, l := range []*link{n.toDB, n.toRemote} {
			l.Close()
			l.cut()
		}
	}
	f.db.Kill()
	for _, c := range f.closers {
		c.Close()
	}
}

func only(nodes []*node, keep func(*node) bool) []*node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *node) bool { return !keep(n) })
}

func (f *fleet) running(service string) []*node {
	return only(f.nodes, func(n *node) bool { return n.Services[0] == service })
}

func (f *fleet) veterans() []*node { return only(f.nodes, func(n *node) bool { return n.veteran }) }

func mortal(nodes []*node) []*node { return only(nodes, func(n *node) bool { return !n.veteran }) }
