package submitqueue

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/wiring"
)

// describeAll opens the queues' repositories, and returns the queues that have no problem.
// It goes on past a problem, so as to report them all.
func describeAll(builders []QueueBuilder, repos *repositories) (queues []wiring.Queue, _ error) {
	if len(builders) == 0 {
		return nil, errors.New("there is no Queue")
	}
	var problems []error
	for i, b := range builders {
		label := fmt.Sprintf("queue %q", b.name)
		repeated := slices.ContainsFunc(builders[:i], func(earlier QueueBuilder) bool { return earlier.name == b.name })
		if b.name == "" {
			label = fmt.Sprint("queue ", i+1)
		} else if repeated {
			problems = append(problems, fmt.Errorf("%s is given twice", label))
		}
		q, found := b.describe(repos)
		found = slices.DeleteFunc(found, func(err error) bool { return err == nil })
		for _, err := range found {
			problems = append(problems, fmt.Errorf("%s: %w", label, err))
		}
		if len(found) == 0 && !repeated {
			queues = append(queues, q)
		}
	}
	return queues, errors.Join(problems...)
}

// describe returns the queue and its problems, among which may be nils.
func (b QueueBuilder) describe(repos *repositories) (q wiring.Queue, problems []error) {
	q, nameErr := b.queue, checkName(b.name)
	settings, problems := b.settings()
	problems = append(append(problems, nameErr), q.Problems()...)
	q.Settings = settings

	config := b.repo
	config.Queue, config.Branch = b.name, cmp.Or(q.Branch, config.Branch)
	if config.URL == "" && q.Repo == nil {
		remote, known := remoteOf(q)
		if !known {
			return q, problems
		}
		config.URL, config.Token = remote.URL, remote.Token
	}
	var err error
	switch {
	case q.Repo != nil && (q.Repo.Queue() != b.name || q.Branch != ""):
		err = fmt.Errorf("its repository was opened for queue %q, and can be given no other queue or Branch", q.Repo.Queue())
	case q.Repo != nil:
		err = repos.adopt(q.Repo)
	case config.URL == "":
		err = doWithoutGit(&q)
	case nameErr == nil:
		q.Repo, err = repos.open(config)
	}
	return q, append(problems, err)
}

type remoteOwner interface{ Remote() gitrepo.Config }

// remoteOf returns the repository that the change provider or the forge brings, which has
// no URL if they bring none. One that is set up wrongly cannot be asked.
func remoteOf(q wiring.Queue) (_ gitrepo.Config, known bool) {
	owner, ok := q.Changes.(remoteOwner)
	if !ok {
		owner, ok = q.FindForge().(remoteOwner)
	}
	if !ok {
		return gitrepo.Config{}, true
	}
	if c, ok := owner.(extension.Checker); ok && c.Check() != nil {
		return gitrepo.Config{}, false
	}
	return owner.Remote(), true
}

func doWithoutGit(q *wiring.Queue) error {
	if q.Source == nil {
		q.Source, _ = q.Changes.(sourcecontrol.SourceControl)
	}
	if q.Merger == nil {
		q.Merger, _ = q.Changes.(merger.Merger)
	}
	if q.Changes == nil || q.Source == nil || q.Merger == nil {
		return errors.New("there is no Repository with a URL; without git, give a ChangeProvider, a SourceControl and a Merger")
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
func (b QueueBuilder) settings() (s queueconfig.Queue, problems []error) {
	report := func(wrong bool, what string) {
		if wrong {
			problems = append(problems, errors.New("Settings: "+what))
		}
	}
	s = queueconfig.Default(b.name)
	for _, edit := range b.edits {
		if report(edit == nil, "an edit is nil"); edit != nil {
			edit(&s)
		}
	}
	strategy, err := entity.ParseStrategy(string(s.Strategy))
	report(s.Name != b.name, "Name is set by Named")
	report(err != nil || strategy != s.Strategy, "Strategy must be rebase, squash or merge")
	report(s.MaxBatch < 1 || s.Parallel < 1, "MaxBatch and Parallel must be at least 1")
	report(s.Retries < 0 || s.Keep < 0, "Retries and Keep cannot be negative")
	report(min(s.Timeout, s.Poll, s.Recheck) <= 0, "Timeout, Poll and Recheck must be above zero")
	report(s.Stovepipe != nil || s.WatchOnly, "an App does not run stovepipe; use package wiring")
	return s, problems
}
