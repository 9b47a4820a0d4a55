package config

import (
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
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
	GitHub      *GitHub         `yaml:"github"`
	Phabricator *Phabricator    `yaml:"phabricator"`
	Build       Build           `yaml:"build"`
	Stovepipe   *Stovepipe      `yaml:"stovepipe"`
	Analyzer    Analyzer        `yaml:"analyzer" is:"choice"`
	Scorer      Scorer          `yaml:"scorer" is:"choice"`
	// AnalyzerTimeout bounds the command and tango analyzers. Zero is their default.
	AnalyzerTimeout time.Duration `yaml:"analyzer_timeout"`
}

func (q *Queue) setDefaults() {
	d := queueconfig.Default("")
	q.Strategy, q.Order, q.MaxBatch, q.Recheck, q.Keep = d.Strategy, "any", d.MaxBatch, d.Recheck, d.Keep
	q.Build = Build{Parallel: d.Parallel, Timeout: d.Timeout, Retries: d.Retries}
}

// notInBranch matches what git-check-ref-format(1) forbids.
var notInBranch = regexp.MustCompile(`[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|^[-/.]|/\.|[/.]$|\.lock(/|$)`)

func (q *Queue) check() error {
	if err := entity.CheckQueueName(q.Name); err != nil {
		return keyError{"name", err}
	}
	q.Branch = strings.TrimPrefix(q.Branch, "refs/heads/")
	if err := entity.CheckLength("the branch name", q.Branch); err != nil {
		return keyError{"branch", err}
	}
	if notInBranch.MatchString(q.Branch) {
		return keyError{"branch", fmt.Errorf("git allows no branch to be named %q", q.Branch)}
	}
	if q.GitHub != nil {
		if err := q.GitHub.locate(q.Repo); err != nil {
			return keyError{"github", err}
		}
	}
	if err := q.Build.checkIn(q); err != nil {
		return keyError{"build", err}
	}
	if t := q.Analyzer.Tango; t != nil {
		if err := t.open(q.AnalyzerTimeout); err != nil {
			return keyError{"analyzer", err}
		}
	}
	if err := q.checkStovepipe(); err != nil {
		return err
	}
	if q.Poll == 0 {
		q.Poll = queueconfig.Default("").Poll
		if isPath(q.Repo) || strings.HasPrefix(q.Repo, "file://") {
			q.Poll = localPoll
		}
		if q.GitHub != nil {
			q.Poll = gitHubPoll
		}
	}
	return nil
}

func (q *Queue) clash(earlier any) error {
	switch other := earlier.(*Queue); {
	case other.Name == q.Name:
		return fmt.Errorf("there is already a queue named %q", q.Name)
	case other.Branch == q.Branch && canonical(other.Repo) == canonical(q.Repo):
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
			Parallel: q.Build.Parallel, Retries: q.Build.Retries, Timeout: q.Build.Timeout,
			Poll: q.Poll, Recheck: q.Recheck, Keep: q.Keep, Stovepipe: q.stovepipeSettings(), WatchOnly: !q.Lands(),
		}
	}
	return settings
}

// isPath follows git, which takes a colon before the first slash to mean a host.
func isPath(repo string) bool {
	first, _, _ := strings.Cut(repo, "/")
	return !strings.Contains(first, ":")
}

// canonical makes the usual spellings of one repository equal.
func canonical(repo string) string {
	repo = strings.TrimPrefix(repo, "file://")
	if isPath(repo) {
		if resolved, err := filepath.EvalSymlinks(repo); err == nil {
			repo = resolved
		}
		return strings.TrimSuffix(filepath.Clean(repo), "/.git")
	}
	if !strings.Contains(repo, "://") {
		repo = "ssh://" + strings.Replace(repo, ":", "/", 1)
	}
	u, err := url.Parse(repo)
	if err != nil {
		return repo
	}
	return strings.ToLower(u.Host) + "/" + strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git")
}
