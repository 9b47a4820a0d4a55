package rig

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Node is one "sq serve". Set its fields, then call Start.
type Node struct {
	process
	// Binary and Config are the paths of sq and of its sq.yaml.
	Binary, Config string
	// Dir is the node's own, and is made if need be.
	Dir string
	// Services are those to run. None means all.
	Services []string
	// Env is added to [Env].
	Env []string
	// Addr is set by the first Start and kept by later ones, so that clients reconnect.
	Addr string
}

// DataDir is where the node keeps its SQLite file, git cache and checkouts.
func (n *Node) DataDir() string { return filepath.Join(n.Dir, "data") }

// Log is the file that holds the output of every run.
func (n *Node) Log() string { return filepath.Join(n.Dir, "log") }

var readyLine = regexp.MustCompile(`ready on http://[\d.]+:\d+\s`)

// Start returns once the node is serving. ctx bounds only that wait.
func (n *Node) Start(ctx context.Context) error {
	if err := os.MkdirAll(n.Dir, 0o755); err != nil {
		return err
	}
	if n.Addr == "" {
		addr, err := lastingAddr()
		if err != nil {
			return err
		}
		n.Addr = addr.String()
	}
	args := []string{"serve", "--config", n.Config, "--data-dir", n.DataDir(), "--listen", n.Addr}
	cmd := exec.Command(n.Binary, append(args, n.Services...)...)
	cmd.Env = slices.Concat(Env(), n.Env)
	return n.launch(ctx, cmd, n.Log(), readyLine.Match)
}

// Metrics reads /metrics, and returns each name's sum over its labels.
func (n *Node) Metrics(ctx context.Context) (map[string]float64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+n.Addr+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	request.Close = true // a kept connection would count among the node's open files
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", request.URL, response.Status)
	}
	sums, lines := map[string]float64{}, bufio.NewScanner(response.Body)
	for lines.Scan() {
		line := lines.Text()
		if line == "" || line[0] == '#' {
			continue
		}
		value, err := strconv.ParseFloat(line[strings.LastIndexByte(line, ' ')+1:], 64)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", request.URL, err)
		}
		sums[line[:strings.IndexAny(line, "{ ")]] += value
	}
	return sums, lines.Err()
}
