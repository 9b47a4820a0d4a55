package submitqueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	gitchanges "github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict/all"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	gitmerger "github.com/submitqueue/submitqueue/submitqueue/extension/merger/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer/learned"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	gitsource "github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol/git"
	"github.com/submitqueue/submitqueue/submitqueue/extension/storage"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/pullrequest"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/samehead"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

// profiles has every queue's implementation of every seam, defaults included.
type profiles struct {
	repositories
	settings   queueconfig.Static
	providers  extension.ByQueue[changeprovider.Provider]
	forges     extension.ByQueue[*forge.Target]
	validators extension.ByQueue[validator.Validator]
	runners    extension.ByQueue[buildrunner.BuildRunner]
	scorers    extension.ByQueue[scorer.Scorer]
	analyzers  extension.ByQueue[conflict.Analyzer]
	sources    extension.ByQueue[sourcecontrol.SourceControl]
	mergers    extension.ByQueue[merger.Merger]
}

func newProfiles() *profiles {
	return &profiles{
		providers:  extension.ByQueue[changeprovider.Provider]{},
		forges:     extension.ByQueue[*forge.Target]{},
		validators: extension.ByQueue[validator.Validator]{},
		runners:    extension.ByQueue[buildrunner.BuildRunner]{},
		scorers:    extension.ByQueue[scorer.Scorer]{},
		analyzers:  extension.ByQueue[conflict.Analyzer]{},
		sources:    extension.ByQueue[sourcecontrol.SourceControl]{},
		mergers:    extension.ByQueue[merger.Merger]{},
	}
}

// addAll goes on past a problem, so as to report them all. store may be nil.
func (p *profiles) addAll(queues []QueueBuilder, store storage.Storage) error {
	if len(queues) == 0 {
		return errors.New("there is no Queue")
	}
	var problems []error
	for i, q := range queues {
		label := fmt.Sprintf("queue %q", q.name)
		if q.name == "" {
			label = fmt.Sprint("queue ", i+1)
		} else if slices.ContainsFunc(queues[:i], func(earlier QueueBuilder) bool { return earlier.name == q.name }) {
			problems = append(problems, fmt.Errorf("%s is given twice", label))
		}
		for _, err := range p.add(q, store) {
			if err != nil {
				problems = append(problems, fmt.Errorf("%s: %w", label, err))
			}
		}
	}
	for name, target := range p.forges {
		if target != nil && target.Trunks == nil {
			target.Trunks, target.Own = p.trunksBeside(name)
		}
	}
	return errors.Join(problems...)
}

// add returns the queue's problems, among which may be nils.
func (p *profiles) add(q QueueBuilder, store storage.Storage) []error {
	settings, problems := q.settings()
	nameErr, providerErr := checkName(q.name), check("ChangeProvider", q.provider)
	problems = append(append(problems, nameErr, providerErr), q.checkSeams()...)
	if providerErr != nil && q.repo.URL == "" && q.opened == nil {
		return problems // it cannot be asked for its repository
	}

	repo, err := q.opened, error(nil)
	switch config := q.repository(); {
	case repo != nil && (repo.Queue() != q.name || q.branch != ""):
		err = fmt.Errorf("its repository was opened for queue %q, and can be given no other queue or Branch", repo.Queue())
	case repo != nil:
		err = p.adopt(repo)
	case config.URL == "":
		err = q.doWithoutGit()
	case nameErr == nil:
		repo, err = p.open(config)
	}
	if problems = append(problems, err); repo != nil {
		q.defaultToGit(repo)
		settings.Locator = repo
	}
	if store == nil || errors.Join(problems...) != nil {
		return problems
	}

	p.settings = append(p.settings, settings)
	p.runners[q.name], p.sources[q.name], p.mergers[q.name] = q.runner, q.source, q.merger
	p.analyzers[q.name] = or[conflict.Analyzer](q.analyzer, all.New())
	p.scorers[q.name] = or[scorer.Scorer](q.scorer, learned.New(store.Orchestrator(), q.name))
	p.addChanges(q, repo)
	return nil
}

// addChanges sets how the queue's changes are found, and how they are checked.
func (p *profiles) addChanges(q QueueBuilder, repo *gitrepo.Repo) {
	var (
		provider changeprovider.Provider
		target   *forge.Target
		checks   validator.All
	)
	if q.rules == nil {
		q.rules = pullrequest.Usual(1)
	}
	switch site, isForge := q.provider.(forge.Forge); {
	case q.provider == nil:
		provider, checks = gitchanges.New(repo), validator.All{samehead.New(repo)}
	case isForge && repo == nil:
		trunk := func(context.Context) (string, error) { return gitrepo.Heads + cmp.Or(q.branch, "main"), nil }
		target = &forge.Target{Forge: site, Source: q.source, Trunks: []forge.Trunk{trunk}}
		provider, checks = target.Provider(q.provider), validator.All{pullrequest.New(target, q.rules...)}
	case isForge:
		target = &forge.Target{Forge: site, Source: q.source}
		provider = target.Provider(gitchanges.New(repo))
		checks = validator.All{samehead.New(repo), pullrequest.New(target, q.rules...)}
	default:
		provider, checks = q.provider, validator.All{samehead.ByName(q.provider)}
	}
	p.providers[q.name], p.forges[q.name], p.validators[q.name] = provider, target, append(checks, q.validators...)
}

// repository has no URL if the queue has no git repository.
func (q QueueBuilder) repository() gitrepo.Config {
	c := q.repo
	c.Queue, c.Branch = q.name, cmp.Or(q.branch, c.Branch)
	if site, ok := q.provider.(interface{ Remote() gitrepo.Config }); ok && c.URL == "" && q.opened == nil {
		remote := site.Remote()
		c.URL, c.Token = remote.URL, remote.Token
	}
	return c
}

func (q *QueueBuilder) defaultToGit(repo *gitrepo.Repo) {
	git := gitmerger.New(repo)
	_, git.StandIns = q.runner.(buildrunner.PushTriggered)
	q.source = or[sourcecontrol.SourceControl](q.source, gitsource.New(repo))
	q.merger = or[merger.Merger](q.merger, git)
}

func (q *QueueBuilder) doWithoutGit() error {
	source, _ := q.provider.(sourcecontrol.SourceControl)
	writer, _ := q.provider.(merger.Merger)
	q.source, q.merger = or(q.source, source), or(q.merger, writer)
	if q.provider == nil || q.source == nil || q.merger == nil {
		return errors.New("there is no Repository with a URL; without git, give a ChangeProvider, a SourceControl and a Merger")
	}
	return nil
}

// or is cmp.Or for implementations, which need not be comparable.
func or[T any](given, fallback T) T {
	if any(given) == nil {
		return fallback
	}
	return given
}

// checkSeams returns the problems of all but the change provider, among which may be nils.
func (q QueueBuilder) checkSeams() []error {
	problems := []error{
		check("BuildRunner", q.runner), check("Scorer", q.scorer), check("ConflictAnalyzer", q.analyzer),
		check("SourceControl", q.source), check("Merger", q.merger),
	}
	if q.runner == nil {
		problems = append(problems, errors.New("there is no BuildRunner"))
	}
	if slices.ContainsFunc(q.rules, func(r pullrequest.Rule) bool { return r == nil }) {
		problems = append(problems, errors.New("one of the PullRequestRules is nil"))
	}
	for _, v := range q.validators {
		if v == nil {
			problems = append(problems, errors.New("a Validator is nil"))
		}
		problems = append(problems, check("Validator", v))
	}
	return problems
}

func check(method string, implementation any) error {
	if c, ok := implementation.(extension.Checker); ok {
		if err := c.Check(); err != nil {
			return fmt.Errorf("%s: %w", method, err)
		}
	}
	return nil
}

func checkName(name string) error {
	if name == "" {
		return errors.New("it has no name; give a template one with Named")
	}
	return entity.CheckQueueName(name)
}

// settings returns the defaults as edited, and what is wrong with them.
func (q QueueBuilder) settings() (s queueconfig.Queue, problems []error) {
	report := func(wrong bool, what string) {
		if wrong {
			problems = append(problems, errors.New("Settings: "+what))
		}
	}
	s = queueconfig.Default(q.name)
	for _, edit := range q.edits {
		if report(edit == nil, "an edit is nil"); edit != nil {
			edit(&s)
		}
	}
	strategy, err := entity.ParseStrategy(string(s.Strategy))
	report(s.Name != q.name, "Name is set by Named")
	report(err != nil || strategy != s.Strategy, "Strategy must be rebase, squash or merge")
	report(s.MaxBatch < 1 || s.Parallel < 1, "MaxBatch and Parallel must be at least 1")
	report(s.Retries < 0 || s.Keep < 0, "Retries and Keep cannot be negative")
	report(min(s.Timeout, s.Poll, s.Recheck) <= 0, "Timeout, Poll and Recheck must be above zero")
	report(s.Stovepipe != nil || s.WatchOnly, "an App does not run stovepipe; give its Stages to pipeline.Construct")
	return s, problems
}
