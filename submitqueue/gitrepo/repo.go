// Package gitrepo drives the git binary for one queue's repository: a bare
// cache on this machine, and the remote behind it.
//
// A host needs only [Config], [Open] and [Repo.Close]. The rest
// is for those who write a seam on git.
//
// Starting a process costs more than most of what git is asked to do here. So a
// [Repo] reads through git processes that stay running, and writes commits and simple
// merges itself. It also keeps in memory the results that depend only on object ids,
// since those cannot go out of date.
package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Config says which repository to open and where to cache it.
type Config struct {
	// URL is any git URL or path. Credentials in it reach git only through the
	// environment.
	URL string
	// Token, if set, is asked for the password before each use of an HTTP remote
	// whose URL has no credentials, so it may give one that expires.
	Token func(context.Context) (string, error)
	// Branch is trunk. If it is empty, trunk follows the remote's HEAD.
	Branch string
	// Queue is the name of the queue that the repository is opened for.
	Queue string
	// Committer is who the queue commits as.
	Committer Committer
	// CacheDir holds the cache. Queues and processes may be given the same one:
	// each takes a directory of its own inside it.
	CacheDir string
	// RecycleDir keeps the files of one checkout for the next. It must be on the disk
	// that has the checkouts, and belong to one CacheDir. The default is the cache.
	RecycleDir string
	// Env is the environment that git runs in.
	Env []string
	// Patience is how long the remote may stay silent before it counts as down.
	// The default is a minute.
	Patience time.Duration
	// Depth, if set, is how many commits of history the first fetch takes. The
	// rest follows when an answer depends on it. Set it only for a reader of
	// trunk: a merger could reach the end of the history without noticing.
	Depth int
	// CandidatePushOption, if set, is the push option that goes with the branch of each build,
	// such as GitLab's "ci.skip". The remote must accept push options.
	CandidatePushOption string
	// MakeTree is needed only for changes that have a Recipe. See [Repo.Remake].
	MakeTree TreeMaker

	// collectEvery and maxChangeBytes are set only by tests.
	collectEvery   time.Duration
	maxChangeBytes int64
	// originLife, if set, is how long a listing of trunk and the tags serves checkouts.
	originLife time.Duration
	// anonymous is set for a submodule that only a change names.
	anonymous bool
}

// A Repo is a remote repository and its cache. It is safe for concurrent use.
type Repo struct {
	queue      string
	address    address
	signer     signer
	token      func(context.Context) (string, error)
	patience   time.Duration
	makeTree   TreeMaker
	depth      int
	anonymous  bool
	pushOption string
	trunk      atomic.Pointer[string]

	git                       string
	env, localEnv, networkEnv []string

	// dir is the cache, and savedDir holds saved checkouts.
	dir, savedDir string
	lock          *flock.Flock
	// mu guards memo and saved, and is held while dir is created.
	mu    sync.Mutex
	memo  *memo
	saved []*savedCheckout
	// made counts the times that dir has been created.
	made atomic.Int64

	// reader reads objects, differ counts changed lines, and lister lists changed files.
	reader, differ, lister *session
	deflater               deflater

	connections [2]*connection
	// noLsRefsUntil is the Unix time until which refs are listed with ls-remote.
	noLsRefsUntil atomic.Int64
	// negotiatesLogin is set once the remote has turned out to need that. See [Repo.withLogin].
	negotiatesLogin atomic.Bool

	listings *coalescer[string, map[string]entity.SHA]
	damage   *damageCheck

	// origin and history are what checkouts are made from.
	origin  originListing
	history packedHistory
	remotes submoduleRemotes
	// downloading is held by the one download of Git LFS content that may run.
	downloading chan struct{}

	// collector runs from Open until Close.
	collector       lifecycle.Component
	collectSettings atomic.Pointer[collectSettings]

	// fetching is held by the one fetch that may run, and guards fetched and oversized.
	fetching chan struct{}
	fetched  int
	// oversized has how far each refused fetch got, so that it is not repeated. It is
	// cleared when the cache gains objects, which may leave less to fetch.
	oversized      map[string]int64
	maxChangeBytes int64
}

// Open checks the configuration and the git binary, and makes or reuses the
// cache. It does not touch the network.
func Open(c Config) (*Repo, error) {
	if err := entity.CheckQueueName(c.Queue); err != nil {
		return nil, err
	}
	if c.CacheDir == "" {
		return nil, errors.New("the git cache needs a directory")
	}
	r := &Repo{queue: c.Queue, patience: c.Patience, makeTree: c.MakeTree, depth: c.Depth, memo: newMemo(), fetching: make(chan struct{}, 1)}
	r.listings, r.damage = newCoalescer(len(r.connections), r.listWithOrigin), newDamageCheck(r)
	r.history.turn, r.origin.life = make(chan struct{}, 1), cmp.Or(c.originLife, 2*time.Second)
	r.oversized, r.maxChangeBytes = map[string]int64{}, cmp.Or(c.maxChangeBytes, entity.MaxChangeBytes)
	r.remotes.trusted, r.remotes.away = map[string]*Repo{}, newLRU[string, absence](256)
	r.anonymous, r.pushOption, r.downloading = c.anonymous, c.CandidatePushOption, make(chan struct{}, 1)
	r.reader = newSession("cat-file", "--batch=%(objecttype) %(objectsize)")
	r.differ = newSession("diff-tree", "--stdin", "-r", "-z", "--root", "--numstat", "--no-renames", "--no-commit-id")
	r.lister = newSession("diff-tree", "--stdin", "-r", "-z", "--always", "--no-renames")
	for i := range r.connections {
		r.connections[i] = &connection{session: newSession()}
	}
	if r.patience <= 0 {
		r.patience = time.Minute
	}
	if c.Branch != "" {
		ref, err := BranchRef(c.Branch)
		if err != nil {
			return nil, err
		}
		r.trunk.Store(&ref)
	}
	var err error
	if r.signer, err = c.Committer.parse(); err != nil {
		return nil, err
	}
	if r.address, err = parseAddress(c.URL); err != nil {
		return nil, err
	}
	if c.Token != nil && r.address.site != "" && r.address.user == "" && r.address.password == "" {
		r.token, r.address.user = c.Token, tokenUser
	}
	if r.git, err = findGit(c.Env); err != nil {
		return nil, err
	}
	r.env, r.localEnv, r.networkEnv = c.Env, localEnv(c.Env), networkEnv(c.Env, r.address)
	if err := r.checkVersion(); err != nil {
		return nil, err
	}
	if err := r.openCache(c.CacheDir, c.RecycleDir); err != nil {
		return nil, fmt.Errorf("open the git cache: %w", err)
	}
	r.collector = lifecycle.Loop(func(ctx context.Context) { r.keepCollecting(ctx, cmp.Or(c.collectEvery, 5*time.Minute)) }, nil)
	return r, r.collector.Start(context.Background())
}

// Close ends the git processes, and unlocks the cache for the next [Open].
// The Repo must not be used afterwards.
func (r *Repo) Close() error {
	_ = r.collector.Stop(context.Background()) // it fails only if its context ends
	r.remotes.close()
	r.damage.stop()
	r.reader.close()
	r.differ.close()
	r.lister.close()
	for _, c := range r.connections {
		c.close()
	}
	r.removeCheckoutFiles()
	return r.lock.Close()
}

// Queue returns the name of the queue that the repository belongs to.
func (r *Repo) Queue() string { return r.queue }

// Identity returns what names the remote however it is reached: its host
// without a port, and its path without ".git". A local remote has no host.
func (r *Repo) Identity() (host, path string) { return r.address.Host, r.address.Path }

func (r *Repo) checkVersion() error {
	out, err := r.run(context.Background(), command{dir: "/", env: r.localEnv, args: []string{"version"}})
	if err != nil {
		return err
	}
	var major, minor int
	if _, err := fmt.Sscanf(out, "git version %d.%d", &major, &minor); err != nil {
		return fmt.Errorf("%s does not look like git: its version is %q", r.git, out)
	}
	if major < 2 || major == 2 && minor < 39 {
		return fmt.Errorf("%s is version %d.%d; install git 2.39 or later", r.git, major, minor)
	}
	return nil
}
