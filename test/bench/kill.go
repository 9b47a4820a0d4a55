package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/platform/lifecycle"
)

// nodeVariable numbers the nodes. Git sends it as the user agent, so a hook can tell who pushes.
const nodeVariable = "GIT_HTTP_USER_AGENT"

// holdPush keeps the first push to trunk waiting while the file "held" names its
// sender, and then refuses it, so that the work is certainly left undone.
const holdPush = `#!/bin/sh
grep -q ' refs/heads/main$' && mkdir once 2>/dev/null || exit 0
echo "$HTTP_USER_AGENT" >once/node && mv once/node held
while test -e held; do sleep 0.05; done
exit 1
`

func (b *bench) recovery(ctx context.Context) error {
	for _, database := range b.databases {
		if err := b.at("kill-"+database, func(s *site) error { return s.killHolder(ctx, database) }); err != nil {
			return err
		}
	}
	return nil
}

// killHolder kills a node in the middle of its push to trunk. On SQLite it is started
// again, and on MariaDB another that is already running takes over.
func (s *site) killHolder(ctx context.Context, database string) error {
	services, successor := together(), "the process restarts on SQLite"
	if database == mariadb {
		services, successor = append(services, nil), "a replica takes over on MariaDB"
	}
	m, err := s.serveWarm(ctx, database, services, 1)
	if err != nil {
		return err
	}
	hooks, held := filepath.Join(string(m.Repo), "hooks"), filepath.Join(string(m.Repo), "held")
	if err := os.MkdirAll(hooks, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(hooks, "pre-receive"), []byte(holdPush), 0o755); err != nil {
		return err
	}
	defer os.Remove(held)
	r, err := s.submit(ctx, queueName(0), m.branches[1])
	if err != nil {
		return err
	}
	holder, err := awaitNumber(ctx, held)
	if err != nil {
		return fmt.Errorf("wait for the push: %w", err)
	}

	killed := time.Now()
	s.nodes[holder].Kill()
	if err := os.Remove(held); err != nil {
		return err
	}
	if database == mariadb {
		err = s.connect(s.nodes[1-holder])
	} else {
		err = s.nodes[holder].Start(ctx)
	}
	if err != nil {
		return err
	}
	if err := s.await(ctx, r); err != nil {
		return err
	}
	took := time.Since(killed)
	s.bench.judge("Landed after kill -9; "+successor, fmt.Sprintf("%.1f s", took.Seconds()), "10 s", took <= 10*time.Second)
	return m.check(ctx, m.branches)
}

// awaitNumber returns the number in a file, once that exists.
func awaitNumber(ctx context.Context, path string) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if text, err := os.ReadFile(path); err == nil {
			return strconv.Atoi(strings.TrimSpace(string(text)))
		}
		if err := lifecycle.Sleep(ctx, 10*time.Millisecond); err != nil {
			return 0, err
		}
	}
}
