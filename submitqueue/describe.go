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
	repos.described = nil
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
	q.Settings, problems = b.settings()
	problems = append(append(problems, nameErr), q.Problems()...)

	config := b.repo
	config.Queue, config.Branch = b.name, cmp.Or(q.Branch, config.Branch)
	if config.URL == "" && q.Repo == nil {
		remote, known := remoteOf(q)
		if !known {
			return q, problems
		}
		config.URL, config.Token, config.CandidatePushOption = remote.URL, remote.Token, remote.CandidatePushOption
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
// no URL if they bring none. known is false if that provider or forge is set up wrongly.
func remoteOf(q wiring.Queue) (_ gitrepo.Config, known bool) {
	owner, ok := q.Changes.(remoteOwner)
	if !ok {
		owner, ok = q.FindForge().(remoteOwner)
	}
	if !ok {
		return gitrepo.Config{}, true
	}
	if extension.Check("ChangeProvider", owner) != nil {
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

func settingsError(what string) error { return errors.New("Settings: " + what) }

// settings returns the defaults as edited, and the edits that the builder does not allow.
func (b QueueBuilder) settings() (s queueconfig.Queue, problems []error) {
	s = queueconfig.Default(b.name)
	for _, edit := range b.edits {
		if edit == nil {
			return s, []error{settingsError("an edit is nil")}
		}
		edit(&s)
	}
	if s.Name != b.name {
		problems = append(problems, settingsError("Name is set by Named"))
	}
	if s.Stovepipe != nil || s.WatchOnly {
		problems = append(problems, settingsError("an App does not run stovepipe; use package wiring"))
	}
	return s, problems
}
