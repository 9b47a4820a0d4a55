package submitqueue

import (
	"slices"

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
	"github.com/submitqueue/submitqueue/submitqueue/wiring"
)

// A QueueBuilder describes one queue. It needs a name, a BuildRunner, and either a
// Repository or a ChangeProvider that brings its own.
//
// It is a value. Each method returns a changed copy, so one that is partly filled
// in can be the template of many queues, which then share its implementations.
type QueueBuilder struct {
	name string
	repo gitrepo.Config
	// queue lacks its Settings, and has a Repo only if the host opened one. Its slices and
	// edits are never written in place, since copies share them.
	queue wiring.Queue
	edits []func(*queueconfig.Queue)
}

// NewQueue starts a queue. A template may leave the name empty.
func NewQueue(name string) QueueBuilder { return QueueBuilder{name: name} }

// Named sets the name, which may hold slashes, as in "monorepo/main".
func (q QueueBuilder) Named(name string) QueueBuilder {
	q.name = name
	return q
}

// Repository sets the git repository. Its Queue is filled in. With no CacheDir the
// cache is temporary, and each run fetches everything again. Git runs with only the Env
// that is given, so pass os.Environ() for your SSH keys and credential helpers.
func (q QueueBuilder) Repository(c gitrepo.Config) QueueBuilder {
	c.Env = slices.Clone(c.Env)
	q.repo, q.queue.Repo = c, nil
	return q
}

// OpenRepository is Repository for one that you have opened, for this queue, and
// will close. Use it to give the same one to the Go analyzer or to Phabricator.
func (q QueueBuilder) OpenRepository(r *gitrepo.Repo) QueueBuilder {
	q.repo, q.queue.Repo = gitrepo.Config{}, r
	return q
}

// Branch sets the branch to land on, in place of the Repository's. A branch has
// one queue. A Merger of your own, or the fake, is not told of it.
func (q QueueBuilder) Branch(name string) QueueBuilder {
	q.queue.Branch = name
	return q
}

// ChangeProvider sets what a change's name means. The default is a branch of the
// Repository. A provider may bring more:
//
//   - One that is a forge.Forge, as GitHub's is, also has its stacks followed, its
//     pull requests held to the PullRequestRules, its labels and comments obeyed,
//     and each request reported back. Branches can still be landed. The same holds
//     for a wrapper that passes on its [changeprovider.Capabilities], except that the
//     wrapper decides which names are accepted.
//   - One with a method Remote() gitrepo.Config gives the URL, the Token and the
//     CandidatePushOption of a Repository that has no URL.
//   - One that is a [sourcecontrol.SourceControl] and a [merger.Merger], as the
//     fake is, serves as both if there is no Repository.
func (q QueueBuilder) ChangeProvider(p changeprovider.Provider) QueueBuilder {
	q.queue.Changes = p
	return q
}

// Forge sets the site that has the queue's pull requests. It is needed only if the
// ChangeProvider is not a forge, and does not declare one.
func (q QueueBuilder) Forge(f forge.Forge) QueueBuilder {
	q.queue.Forge = f
	return q
}

// BuildRunner sets what builds the candidates.
func (q QueueBuilder) BuildRunner(r buildrunner.BuildRunner) QueueBuilder {
	q.queue.Runner = r
	return q
}

// Scorer sets what guesses whether a request will pass. The default learns from
// the queue's history.
func (q QueueBuilder) Scorer(s scorer.Scorer) QueueBuilder {
	q.queue.Scorer = s
	return q
}

// ConflictAnalyzer sets what finds the targets that a request affects. By default
// each affects everything.
func (q QueueBuilder) ConflictAnalyzer(a conflict.Analyzer) QueueBuilder {
	q.queue.Analyzer = a
	return q
}

// Validator adds a check that a change may land, to the one that it still has the
// submitted head.
func (q QueueBuilder) Validator(v validator.Validator) QueueBuilder {
	q.queue.Validators = append(slices.Clip(q.queue.Validators), v)
	return q
}

// PullRequestRules sets what a forge's pull requests are held to. The default is
// [pullrequest.Usual] with one approval. The repository's own rules apply in any case.
func (q QueueBuilder) PullRequestRules(rules ...pullrequest.Rule) QueueBuilder {
	q.queue.Rules = append([]pullrequest.Rule{}, rules...)
	return q
}

// Bots names the accounts on the forge, such as "renovate[bot]", whose orders and approvals
// count although the forge does not say that they may write.
func (q QueueBuilder) Bots(logins ...string) QueueBuilder {
	q.queue.Bots = slices.Clone(logins)
	return q
}

// SourceControl sets what reads the repository, in place of git.
func (q QueueBuilder) SourceControl(s sourcecontrol.SourceControl) QueueBuilder {
	q.queue.Source = s
	return q
}

// Merger sets what writes to the repository, in place of git.
func (q QueueBuilder) Merger(m merger.Merger) QueueBuilder {
	q.queue.Merger = m
	return q
}

// Settings adds an edit of the queue's settings. Create applies the edits, in
// order, to [queueconfig.Default].
func (q QueueBuilder) Settings(edit func(*queueconfig.Queue)) QueueBuilder {
	q.edits = append(slices.Clip(q.edits), edit)
	return q
}
