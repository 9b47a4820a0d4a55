package config

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// localPoll is the default for a repository on this machine, which costs
// nobody anything to look at.
const localPoll = time.Second

// A Queue lands changes on one branch of one repository.
type Queue struct {
	Name string `yaml:"name" is:"required"`
	Repo string `yaml:"repo" is:"required repo"`
	// Branch is empty for the remote's HEAD.
	Branch      string          `yaml:"branch"`
	Strategy    entity.Strategy `yaml:"strategy" oneof:"rebase squash merge"`
	Order       string          `yaml:"order" oneof:"any fifo"`
	MaxBatch    int             `yaml:"max_batch" min:"1"`
	Poll        time.Duration   `yaml:"poll"`
	Recheck     time.Duration   `yaml:"recheck"`
	Keep        time.Duration   `yaml:"keep"`
	Committer   Committer       `yaml:"committer"`
	GitHub      *GitHub         `yaml:"github" is:"forge"`
	GitLab      *GitLab         `yaml:"gitlab" is:"forge"`
	Gitea       *Gitea          `yaml:"gitea" is:"forge"`
	Phabricator *Phabricator    `yaml:"phabricator" is:"forge"`
	Build       Build           `yaml:"build" for:"orchestrator"`
	Stovepipe   *Stovepipe      `yaml:"stovepipe" for:"stovepipe"`
	Analyzer    Analyzer        `yaml:"analyzer" is:"choice"`
	Scorer      Scorer          `yaml:"scorer" is:"choice"`
	// AnalyzerTimeout bounds the command and tango analyzers. Zero is their default.
	AnalyzerTimeout time.Duration `yaml:"analyzer_timeout"`

	Landing    entity.LandingMethod `yaml:"landing" oneof:"push forge"`
	UpdateHead bool                 `yaml:"update_head"`

	Freezes []Freeze `yaml:"freezes"`
}

func (q *Queue) setDefaults() {
	d := queueconfig.Default("")
	q.Strategy, q.Order, q.MaxBatch, q.Recheck, q.Keep = d.Strategy, "any", d.MaxBatch, d.Recheck, d.Keep
	q.Landing, q.UpdateHead = d.Landing, !d.KeepHeads
	q.Build = Build{Parallel: d.Parallel, Timeout: d.Timeout, Retries: d.Retries}
}

// notInBranch matches what git-check-ref-format(1) forbids.
var notInBranch = regexp.MustCompile(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|[/.]$|\.lock(/|$)`)

// checkBranch checks the name of a branch, and takes refs/heads/ off it.
func checkBranch(name *string) error {
	if *name = strings.TrimPrefix(*name, gitrepo.Heads); notInBranch.MatchString(*name) {
		return cmp.Or(entity.CheckLength("the branch name", *name), fmt.Errorf("git allows no branch to be named %q", *name))
	}
	return entity.CheckLength("the branch name", *name)
}

func (q *Queue) check() error {
	if err := cmp.Or(blame("name", entity.CheckQueueName(q.Name)), blame("branch", checkBranch(&q.Branch))); err != nil {
		return err
	}
	keys, forges := keysSet(q, "forge")
	if q.Landing == entity.ByForge && (len(forges) == 0 || q.Phabricator != nil) {
		return blame("landing", errors.New("landing: forge needs a forge with pull requests, such as github"))
	}
	for i, block := range forges {
		if forge, ok := block.(queueChecker); ok {
			if err := forge.checkIn(q); err != nil {
				return blame(keys[i], err)
			}
		}
	}
	if l, err := gitrepo.ParseURL(q.Repo); err == nil && l.Host == "" {
		q.Poll = cmp.Or(q.Poll, localPoll)
	}
	q.Poll = cmp.Or(q.Poll, queueconfig.Default("").Poll)
	return cmp.Or(blame("build", q.Build.checkIn(q)), q.checkStovepipe())
}

// Forges returns the keys of the forges that the queue has.
func (q *Queue) Forges() []string {
	keys, _ := keysSet(q, "forge")
	return keys
}

// Lands reports whether the queue takes requests, and is not only watched by stovepipe.
func (q *Queue) Lands() bool { return q.Build.Runner() != "" }

func (q *Queue) clash(earlier any) error {
	switch other := earlier.(*Queue); {
	case other.Name == q.Name:
		return fmt.Errorf("there is already a queue named %q", q.Name)
	case other.Branch == q.Branch && q.sameRepo(other):
		return fmt.Errorf("queues %q and %q land on the same branch of the same repo; a branch has one queue", other.Name, q.Name)
	case q.promotes(other), other.promotes(q):
		return fmt.Errorf("queues %q and %q would both move one branch; give each promote a branch of its own", other.Name, q.Name)
	}
	return nil
}

// Settings returns the part of each queue that the services read.
func (c *Config) Settings() queueconfig.Static {
	settings := make(queueconfig.Static, len(c.Queues))
	for i, q := range c.Queues {
		settings[i] = queueconfig.Queue{
			Name: q.Name, Strategy: q.Strategy, FIFO: q.Order == "fifo", MaxBatch: q.MaxBatch,
			Parallel: q.Build.Parallel, Retries: q.Build.Retries, Timeout: q.Build.Timeout, Reports: q.Build.Reports,
			Poll: q.Poll, Recheck: q.Recheck, Keep: q.Keep, Stovepipe: q.stovepipeSettings(), WatchOnly: !q.Lands(),
			Landing: q.Landing, KeepHeads: !q.UpdateHead, Freezes: q.freezeSchedule(), Hotfixers: q.hotfixers(),
			Console: entity.ConsoleURL(c.URL),
		}
	}
	return settings
}

func isPath(repo string) bool {
	l, err := gitrepo.ParseURL(repo)
	return err == nil && l.Scheme == ""
}

// sameRepo takes the usual spellings of one repository to be equal. A malformed URL is
// reported when the repository is opened.
func (q *Queue) sameRepo(other *Queue) bool {
	a, errA := gitrepo.ParseURL(q.Repo)
	b, errB := gitrepo.ParseURL(other.Repo)
	return errA == nil && errB == nil && a.Name == b.Name
}

// Committer is who a queue commits as.
type Committer struct {
	Name  string `yaml:"name"`
	Email string `yaml:"email"`
	// SigningKey is the path of an SSH private key.
	SigningKey string `yaml:"signing_key" is:"path"`
}

func (c *Committer) check() error { return gitrepo.Committer{Name: c.Name, Email: c.Email}.Check() }
