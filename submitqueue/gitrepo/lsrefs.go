package gitrepo

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Git's ls-remote downloads every branch and filters the list afterwards, though version
// 2 of the protocol can ask for refs by prefix. So an HTTP remote is sent the protocol's
// ls-refs command directly. It goes through git's own HTTP helper, which applies the
// user's proxies, certificates and credentials, and keeps its connection for the next
// lookup. See gitprotocol-v2(5), and stateless-connect in gitremote-helpers(7).

const (
	// connectionIdle is how long the helper waits for another lookup.
	connectionIdle = 30 * time.Second
	// lsRefsRetry is how long ls-remote is used for a remote that did not offer ls-refs.
	lsRefsRetry = 10 * time.Minute
)

var errNoLsRefs = errors.New("the ls-refs command is not available")

// A connection is one HTTP helper, which answers one lookup at a time.
type connection struct {
	*session
	// login is the one that the helper was started with. The session's turn guards it.
	login login
}

// lsRefs is [Repo.list] in one HTTP request. It may return errNoLsRefs.
func (r *Repo) lsRefs(ctx context.Context, patterns []string) (refs map[string]entity.SHA, err error) {
	if r.address.site == "" || time.Now().Unix() < r.noLsRefsUntil.Load() {
		return nil, errNoLsRefs
	}
	m, err := r.cache()
	if err != nil {
		return nil, err
	}
	// The second connection is opened only if lookups overlap.
	c := r.connections[0]
	select {
	case c.turn <- struct{}{}:
	default:
		select {
		case c.turn <- struct{}{}:
		case r.connections[1].turn <- struct{}{}:
			c = r.connections[1]
		}
	}
	defer func() { <-c.turn }()
	err = r.withLogin(ctx, func(l login) (err error) {
		if c.git != nil && (c.git.memo != m || c.login != l) {
			c.end()
		}
		refs, err = r.lsRefsOn(ctx, m, c, l, patterns)
		return err
	})
	return refs, err
}

func (r *Repo) lsRefsOn(ctx context.Context, m *memo, c *connection, l login, patterns []string) (map[string]entity.SHA, error) {
	fresh := c.git == nil
	if fresh {
		if err := r.connect(ctx, m, c, l); err != nil {
			return nil, err
		}
	}
	git := c.git
	git.idle.Reset(connectionIdle)
	remoteCtx, progress, cancel := withIdleTimeout(ctx, r.patience)
	defer cancel()
	stop := context.AfterFunc(remoteCtx, git.kill)
	var (
		refs map[string]entity.SHA
		err  error
	)
	if fresh {
		err = git.handshake(progress)
	}
	if err == nil {
		refs, err = git.lsRefs(patterns, progress)
	}
	if stop() && err == nil {
		return refs, nil
	}
	stderr := oneLine(r.address.redact(c.end(), l.token))
	switch {
	case remoteCtx.Err() != nil:
		return nil, r.outage(context.Cause(remoteCtx))
	case errors.Is(err, errNoLsRefs):
		r.noLsRefsUntil.Store(time.Now().Add(lsRefsRetry).Unix())
		return nil, err
	case !fresh:
		// The helper may have died while it waited, or hold a password that has expired.
		return r.lsRefsOn(ctx, m, c, l, patterns)
	}
	return nil, r.outage(&failure{verb: "ls-remote", status: statusFatal, message: cmp.Or(stderr, oneLine(r.address.redact(err.Error(), l.token)))})
}

// connect starts the helper. If it cannot, ls-remote will either work or say what is wrong.
func (r *Repo) connect(ctx context.Context, m *memo, c *connection, l login) error {
	env := r.loginEnv(l)
	// The user's insteadOf rules may lead elsewhere, and the helper does not apply them.
	url, err := r.run(ctx, command{dir: r.dir, env: env, args: []string{"ls-remote", "--get-url", remoteName}})
	scheme, _, _ := strings.Cut(url, "://")
	if err != nil || scheme != "http" && scheme != "https" {
		return errNoLsRefs
	}
	c.login, c.args = l, []string{"remote-" + scheme, remoteName, strings.TrimSuffix(url, "\n")}
	if r.begin(c.session, m, env) != nil {
		return errNoLsRefs
	}
	return nil
}

// handshake has the helper read the remote's capabilities.
func (g *sessionGit) handshake(progress func()) error {
	_, _ = io.WriteString(g.stdin, "stateless-connect git-upload-pack\n") // if this fails, so does the read
	if answer, err := g.stdout.ReadString('\n'); err != nil {
		return err
	} else if answer != "\n" {
		return errNoLsRefs
	}
	capabilities, err := readPackets(g.stdout, progress)
	offered := slices.ContainsFunc(capabilities, func(c string) bool { return c == "ls-refs" || strings.HasPrefix(c, "ls-refs=") })
	if err == nil && (!offered || slices.Contains(capabilities, "object-format=sha256")) {
		return errNoLsRefs
	}
	return err
}

func (g *sessionGit) lsRefs(patterns []string, progress func()) (map[string]entity.SHA, error) {
	packet := func(line string) string { return fmt.Sprintf("%04x%s\n", len(line)+5, line) }
	var request strings.Builder
	request.WriteString(packet("command=ls-refs") + delimiterPacket + packet("symrefs"))
	if slices.Contains(patterns, allTags) {
		request.WriteString(packet("peel"))
	}
	wanted := map[string]bool{}
	var prefixes []string
	for _, pattern := range slices.Compact(slices.Sorted(slices.Values(patterns))) {
		prefix, many := strings.CutSuffix(pattern, "*")
		if wanted[prefix] = true; many {
			prefixes = append(prefixes, prefix)
		}
		request.WriteString(packet("ref-prefix " + prefix))
	}
	_, _ = io.WriteString(g.stdin, request.String()+flushPacket) // if this fails, so does the read
	lines, err := readPackets(g.stdout, progress)
	if err != nil {
		return nil, err
	}
	var end [len(responseEndPacket)]byte
	if _, err := io.ReadFull(g.stdout, end[:]); err != nil || string(end[:]) != responseEndPacket {
		return nil, errors.New("the list of refs did not end properly")
	}
	refs := map[string]entity.SHA{}
	for _, line := range lines {
		fields := strings.Split(line, " ")
		if len(fields) < 2 || CheckSHA(entity.SHA(fields[0])) != nil {
			return nil, fmt.Errorf("the list of refs has the line %q", line)
		}
		ref := fields[1]
		if ref == head {
			_, target, _ := strings.Cut(line, " symref-target:")
			target, _, _ = strings.Cut(target, " ")
			ref = headKey + target
		} else if !wanted[ref] && !slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(ref, p) }) {
			continue // a full name is also the prefix of longer ones
		}
		refs[ref] = entity.SHA(fields[0])
		if target, ok := strings.CutPrefix(fields[len(fields)-1], "peeled:"); ok && strings.HasPrefix(ref, tagsPrefix) {
			refs[ref+peeledSuffix] = entity.SHA(target)
		}
	}
	return refs, nil
}

// A packet starts with its length in four hexadecimal digits. These lengths are markers.
const (
	flushPacket       = "0000"
	delimiterPacket   = "0001"
	responseEndPacket = "0002"
)

// readPackets returns the lines before the next flush packet. A list that ends in any
// other way is an error, because a ref that is left out would count as deleted.
func readPackets(in *bufio.Reader, progress func()) (lines []string, _ error) {
	errCutShort := errors.New("the remote's answer was cut short")
	for {
		var header [4]byte
		if _, err := io.ReadFull(in, header[:]); err != nil {
			return nil, errCutShort
		}
		progress()
		if string(header[:]) == flushPacket {
			return lines, nil
		}
		size, err := strconv.ParseUint(string(header[:]), 16, 16)
		if err != nil || int(size) < len(header) {
			return nil, errCutShort
		}
		body := make([]byte, int(size)-len(header))
		if _, err := io.ReadFull(in, body); err != nil {
			return nil, errCutShort
		}
		line := strings.TrimSuffix(string(body), "\n")
		if message, failed := strings.CutPrefix(line, "ERR "); failed {
			return nil, errors.New(message)
		}
		lines = append(lines, line)
	}
}
