package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/submitqueue/submitqueue/platform/disk"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/internal/destination"
)

// A change can name any URL as a submodule, and its build then reads what was fetched. So
// only a URL that trunk names is fetched as the server. Any other gets what a stranger would.

const (
	// submoduleTagsLife is how long a submodule's tags are not listed again, unless its commit changes.
	submoduleTagsLife = 5 * time.Minute
	nameItFirst       = "land a change that only adds it to .gitmodules, and then this one"
)

// refused matches a remote that has answered, and will not serve the repository.
var refused = regexp.MustCompile(`repository '.*' not found|returned error: 40[14]|Authentication failed|` +
	`could not read (Username|Password)|is this a git repository|not exported`)

// submoduleRemotes is what a repository keeps of the remotes of its submodules.
type submoduleRemotes struct {
	mu sync.Mutex
	// trusted has those that trunk has named, by URL.
	trusted map[string]*Repo
	// away has the others that could not be reached, by URL.
	away *lru.Cache[string, absence]
}

// An absence is the first and the latest of a series of failures.
type absence struct{ first, latest time.Time }

func (s *submoduleRemotes) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, repo := range s.trusted {
		_ = repo.Close() // only its lock can fail to close, and that ends with the process
	}
}

// unbound returns a context without the queue's destination, which is not the submodule's.
func unbound(ctx context.Context) context.Context {
	return destination.Expect(ctx, entity.Destination{})
}

// withTrustedRemote calls use with a repository that has a lasting cache, and the server's credentials.
func (r *Repo) withTrustedRemote(ctx context.Context, rawURL string, use func(context.Context, *Repo) error) error {
	repo, err := r.openTrusted(rawURL)
	if err != nil {
		return err
	}
	return use(unbound(ctx), repo)
}

func (r *Repo) openTrusted(rawURL string) (*Repo, error) {
	r.remotes.mu.Lock()
	defer r.remotes.mu.Unlock()
	if repo := r.remotes.trusted[rawURL]; repo != nil {
		return repo, nil
	}
	a, err := parseAddress(rawURL)
	if err != nil {
		return nil, badContent("%v", err)
	}
	c := r.submoduleConfig(rawURL, filepath.Dir(r.dir), r.env)
	// The queue's own password or token goes to no other site.
	if own := r.address; a.site != "" && a.site == own.site && a.password == "" {
		u, _ := url.Parse(a.url) // parseAddress has parsed it
		switch {
		case r.token != nil:
			c.URL, c.Token = a.url, r.token
		case own.user != "" || own.password != "":
			u.User = url.UserPassword(own.user, own.password)
			c.URL = u.String()
		}
	}
	repo, err := Open(c)
	if err == nil {
		r.remotes.trusted[rawURL] = repo
	}
	return repo, err
}

func (r *Repo) submoduleConfig(rawURL, cacheDir string, env []string) Config {
	return Config{
		URL: rawURL, Queue: r.queue, CacheDir: cacheDir, Env: env, Patience: r.patience,
		maxChangeBytes: r.maxChangeBytes, originLife: submoduleTagsLife,
	}
}

// withAnonymousRemote calls use with a repository that has no credentials, and whose cache
// is removed afterwards.
func (r *Repo) withAnonymousRemote(ctx context.Context, rawURL string, use func(context.Context, *Repo) error) error {
	a, err := parseAddress(rawURL)
	if err != nil {
		return badContent("%v", err)
	}
	if !slices.Contains(anonymousProtocols, a.Scheme) {
		return badContent("trunk does not name %s, so the server may not use its disk or its keys for it; %s", a.url, nameItFirst)
	}
	dir, err := os.MkdirTemp(r.dir, "tmp_submodule_")
	if err != nil {
		return disk.Blame(r.dir, err)
	}
	defer os.RemoveAll(dir)
	c := r.submoduleConfig(rawURL, dir, anonymousEnv(r.env, dir))
	c.anonymous = true
	repo, err := Open(c)
	if err != nil {
		return err
	}
	defer repo.Close()

	err = use(unbound(ctx), repo)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx) // a remote that a change chose may use up its build's time
	}
	if !errs.IsOutage(err) || errors.Is(err, disk.ErrFull) {
		r.remotes.away.Remove(rawURL)
		return err
	}
	if f, ok := errors.AsType[*failure](err); ok && refused.MatchString(f.message) {
		return badContent("%s cannot be read without credentials (%s); correct the URL, or if it is private, %s", a.url, truncate(f.message), nameItFirst)
	}
	// The URL may be wrong, and then the outage would never end. An error that is no outage
	// ends the request after a few more attempts, and still blames nobody.
	if r.remotes.noteAway(rawURL) > r.patience {
		return fmt.Errorf("%s; check its URL in .gitmodules", err.Error())
	}
	return err
}

// noteAway records a failure to reach a remote, and returns how long it has been failing.
func (s *submoduleRemotes) noteAway(rawURL string) time.Duration {
	const forgetAfter = 10 * time.Minute
	now := time.Now()
	a, _ := s.away.Get(rawURL)
	if now.Sub(a.latest) > forgetAfter {
		a.first = now
	}
	s.away.Add(rawURL, absence{a.first, now})
	return now.Sub(a.first)
}

var anonymousProtocols = []string{"https", "http", "git"}

// anonymousEnv keeps only what is needed to reach a public remote. Without a HOME, curl
// would look up the user's own, and read the .netrc there.
func anonymousEnv(env []string, home string) []string {
	env = without(env, func(name string) bool {
		return !strings.HasSuffix(strings.ToLower(name), "_proxy") &&
			!slices.Contains([]string{"PATH", "GIT_EXEC_PATH", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "SSL_CERT_FILE", "SSL_CERT_DIR"}, name)
	})
	env = append(env, "HOME="+home, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL="+strings.Join(anonymousProtocols, ":"))
	return withSettings(env, [][2]string{{"http.emptyAuth", "false"}}) // or it may offer the user's Kerberos ticket
}
