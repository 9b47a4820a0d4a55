// Package wiring turns descriptions of queues into running services. The builder and
// sq serve both use it, and so can a host that runs the services apart.
//
// A [Queue] says what is particular to one queue. [New] derives the rest: the defaults,
// the validators, and which queues share a forge. The methods of the resulting [Set]
// construct each service together with its background jobs.
package wiring

import (
	"errors"
	"slices"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension"
	"github.com/submitqueue/submitqueue/submitqueue/extension/buildrunner"
	"github.com/submitqueue/submitqueue/submitqueue/extension/changeprovider"
	"github.com/submitqueue/submitqueue/submitqueue/extension/conflict"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/queueconfig"
	"github.com/submitqueue/submitqueue/submitqueue/extension/scorer"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator"
	"github.com/submitqueue/submitqueue/submitqueue/extension/validator/pullrequest"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// A Queue describes one queue. It needs Settings, a Repo and a Runner.
type Queue struct {
	// Settings should start from [queueconfig.Default].
	Settings queueconfig.Queue
	// Repo is the git repository, which the host closes. A queue that is not on git has
	// Changes, a Source and a Merger instead, and Branch names its trunk for the Forge.
	Repo   *gitrepo.Repo
	Branch string
	// Source and Merger read and write the repository. The default is git.
	Source sourcecontrol.SourceControl
	Merger merger.Merger

	// Changes says what a change's name means. The default is a branch of Repo.
	Changes changeprovider.Provider
	// Forge is where the queue's pull requests live. The default is the one that Changes
	// declares, if any.
	Forge forge.Forge
	// Rules are what pull requests are held to. Nil means the usual ones, with one approval.
	Rules []pullrequest.Rule
	// Bots are the logins of accounts on the Forge that count as users who may write.
	Bots []string
	// Validators are further checks that a change may land.
	Validators []validator.Validator

	// Runner may be nil if the settings are WatchOnly.
	Runner buildrunner.BuildRunner
	// Analyzer may be nil, and then every request affects everything.
	Analyzer conflict.Analyzer
	// Scorer may be nil, and then scores are learned from the queue's history.
	Scorer scorer.Scorer

	// Stovepipe is used if the settings have a Stovepipe.
	Stovepipe Stovepipe
}

// Stovepipe describes how a queue's trunk is validated after landing. A field that is nil
// is the same as the queue's.
type Stovepipe struct {
	Repo     *gitrepo.Repo
	Runner   buildrunner.BuildRunner
	Analyzer conflict.Analyzer
}

// Problems returns what is wrong with the queue's settings and implementations. It uses no network.
func (q Queue) Problems() []error {
	var problems []error
	report := func(wrong bool, what string) {
		if wrong {
			problems = append(problems, errors.New(what))
		}
	}
	s := q.Settings
	report(!slices.Contains([]entity.Strategy{entity.Rebase, entity.Squash, entity.Merge}, s.Strategy), "Settings: Strategy must be rebase, squash or merge")
	report(!slices.Contains([]entity.LandingMethod{"", entity.ByPush, entity.ByForge}, s.Landing), "Settings: Landing must be push or forge")
	report(s.MaxBatch < 1 || s.Parallel < 1, "Settings: MaxBatch and Parallel must be at least 1")
	report(s.Retries < planner.AutoRetries || s.Keep < 0, "Settings: Retries and Keep cannot be negative, except for planner.AutoRetries")
	report(min(s.Timeout, s.Poll, s.Recheck) <= 0, "Settings: Timeout, Poll and Recheck must be above zero")
	if s.Stovepipe != nil {
		problems = append(problems, s.Stovepipe.Reports.Check())
	}
	problems = append(problems, s.Reports.Check(),
		extension.Check("ChangeProvider", q.Changes), extension.Check("Forge", q.Forge), extension.Check("BuildRunner", q.Runner), extension.Check("Scorer", q.Scorer),
		extension.Check("ConflictAnalyzer", q.Analyzer), extension.Check("SourceControl", q.Source), extension.Check("Merger", q.Merger),
		extension.Check("stovepipe's BuildRunner", q.Stovepipe.Runner), extension.Check("stovepipe's ConflictAnalyzer", q.Stovepipe.Analyzer),
	)
	report(q.Runner == nil && (!s.WatchOnly || s.Stovepipe != nil && q.Stovepipe.Runner == nil), "there is no BuildRunner")
	report(slices.ContainsFunc(q.Rules, func(r pullrequest.Rule) bool { return r == nil }), "one of the PullRequestRules is nil")
	for _, v := range q.Validators {
		report(v == nil, "a Validator is nil")
		problems = append(problems, extension.Check("Validator", v))
	}
	return slices.DeleteFunc(problems, func(err error) bool { return err == nil })
}

// or is cmp.Or for implementations, which need not be comparable.
func or[T any](given, fallback T) T {
	if any(given) == nil {
		return fallback
	}
	return given
}
