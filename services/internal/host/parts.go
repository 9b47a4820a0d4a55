package host

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/submitqueue/submitqueue/services/config"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner/local"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	"github.com/submitqueue/submitqueue/submitqueue/extension/probe"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/sandbox"
	"github.com/submitqueue/submitqueue/submitqueue/topickey"
	"github.com/submitqueue/submitqueue/submitqueue/wiring"
)

// Parts are a queue's forges and runners, before its repository is opened.
type Parts struct {
	// Git lacks the Committer: see [LoadCommitter].
	Git gitrepo.Config
	// TokenAdvice says what to do if the remote refuses Git.Token.
	TokenAdvice string
	Probes      []probe.Probe

	queue wiring.Queue
	// changes is nil if the queue's own provider, of branches and pull requests, will do.
	changes func(*gitrepo.Repo) changeprovider.Provider
}

// Runners returns the queue's runner and stovepipe's. Either may be nil.
func (p Parts) Runners() (build, stovepipe buildrunner.BuildRunner) {
	return p.queue.Runner, p.queue.Stovepipe.Runner
}

// HasForge reports whether the queue lands a forge's pull requests.
func (p Parts) HasForge() bool { return p.queue.Forge != nil }

// An assembler makes the parts of one config's queues.
type assembler struct {
	config *config.Config
	dir    DataDir
	// sandbox is the base of every command's sandbox.
	sandbox sandbox.Policy
	// clients is used by [sharedClient], and earlierClients are those of the config before.
	clients, earlierClients map[any]any
	// slots are shared by all local builds.
	slots *local.Slots
}

// Assemble returns the parts of each queue, in the config's order. It uses no network.
func Assemble(cfg *config.Config, dir DataDir, base sandbox.Policy) ([]Parts, error) {
	a := assembler{config: cfg, dir: dir, sandbox: base, clients: map[any]any{}, slots: local.NewSlots(cfg.LocalBuildLimit())}
	all := make([]Parts, len(cfg.Queues))
	for i, settings := range cfg.Settings() {
		if err := a.assemble(cfg.Queues[i], settings, &all[i]); err != nil {
			return nil, fmt.Errorf("queue %s: %w", settings.Name, err)
		}
	}
	return all, nil
}

func (a assembler) assemble(q config.Queue, settings queueconfig.Queue, p *Parts) (err error) {
	p.Git = gitrepo.Config{URL: q.Repo, Branch: q.Branch, Queue: q.Name, CacheDir: a.dir.Cache(), RecycleDir: a.dir.Builds(), Env: os.Environ()}
	p.queue.Settings = settings
	for _, key := range q.Forges() {
		if err := forges[key](a, q, p); err != nil {
			return err
		}
	}
	newRunner := func(b config.Build, service, probePrefix string) (buildrunner.BuildRunner, error) {
		runner, check, err := runners[b.Runner()](a, q, b)
		if check.Name = probePrefix + check.Name; check.Run != nil && a.config.IsFor(service) {
			p.Probes = append(p.Probes, check)
		}
		return runner, err
	}
	if q.Lands() {
		p.queue.Runner, err = newRunner(q.Build, topickey.Orchestrator, "")
	}
	if err == nil && q.Stovepipe != nil {
		p.queue.Stovepipe.Runner, err = newRunner(q.Stovepipe.Build, topickey.Stovepipe, "stovepipe ")
	}
	return err
}

// sharedClient opens one client for each credential, because services count their rate limits by credential.
func sharedClient[Credential comparable, Client any](a assembler, credential Credential, open func() (Client, error)) (Client, error) {
	if client, ok := a.clients[credential].(Client); ok {
		return client, nil
	}
	if client, ok := a.earlierClients[credential].(Client); ok {
		a.clients[credential] = client
		return client, nil
	}
	client, err := open()
	if err == nil {
		a.clients[credential] = client
	}
	return client, err
}

// LoadCommitter returns the committer with its signing key read from the file.
func LoadCommitter(c config.Committer) (committer gitrepo.Committer, err error) {
	committer.Name, committer.Email = c.Name, c.Email
	if c.SigningKey != "" {
		if committer.SigningKey, err = readKey("committer.signing_key", c.SigningKey); err != nil {
			return committer, err
		}
	}
	return committer, committer.Check()
}

// readKey reads the file that a setting names. Its error leaves the path out, since that may
// be a private key that was pasted in its place.
func readKey(setting, path string) ([]byte, error) {
	key, err := os.ReadFile(path)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("the file named by %s cannot be read: %w", setting, failure.Err)
	}
	return key, err
}
