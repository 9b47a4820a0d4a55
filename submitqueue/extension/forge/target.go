package forge

import (
	"context"
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/merger"
	"github.com/submitqueue/submitqueue/submitqueue/extension/sourcecontrol"
)

// A Target is a forge together with the branch that one queue lands on.
type Target struct {
	Forge
	// Trunks has the trunk of every queue on the repository, in an order that they
	// all agree on. Own is the index of this queue's trunk.
	Trunks []Trunk
	Own    int
	Source sourcecontrol.SourceControl
	// Bots are the logins of accounts that count as users who may write, whatever the forge says.
	Bots []string
	// PushesUnsigned is set if the queue pushes commits of its own to trunk, and has no key to sign them.
	PushesUnsigned bool
	// Repo and Ledger are the queue's. Without them it closes the pull requests that it lands.
	Repo   merger.PullRepo
	Ledger merger.Ledger
}

// CanMerge reports whether the queue can have pull requests show as merged, and land [entity.ByForge].
func (t *Target) CanMerge() bool {
	return t.Repo != nil && t.Ledger != nil && MergingOf(t.Forge).Merger != nil
}

// A Trunk returns the full name of a branch that a queue lands on.
type Trunk func(context.Context) (string, error)

// Branch returns the name of the branch that the queue lands on.
func (t *Target) Branch(ctx context.Context) (string, error) {
	ref, err := t.Trunks[t.Own](ctx)
	return strings.TrimPrefix(ref, "refs/heads/"), err
}

// IsBot reports whether a user of the forge, such as "github:renovate[bot]", is one of the Bots.
func (t *Target) IsBot(user string) bool {
	_, login, _ := strings.Cut(user, ":")
	return slices.ContainsFunc(t.Bots, func(bot string) bool { return strings.EqualFold(bot, login) })
}

// Access is the forge's answer, except that the Bots may write.
func (t *Target) Access(ctx context.Context, user string) (Access, error) {
	if t.IsBot(user) {
		return Write, nil
	}
	return t.Forge.Access(ctx, user)
}

// NumberOf returns the number of the pull request that c is, or 0.
func (t *Target) NumberOf(c entity.Change) int64 {
	number, _, _ := t.Parse(c.URI) // A pull request of another repository gives 0.
	return number
}

// Stack returns a pull request after those that it is stacked on. It gives
// [entity.ErrInvalid] unless they lead to the queue's trunk, each holding the head
// of the one before it.
func (t *Target) Stack(ctx context.Context, top Pull) ([]entity.Change, error) {
	pulls, queue, err := t.descend(ctx, top)
	if err != nil {
		return nil, err
	}
	changes := make([]entity.Change, len(pulls))
	for i, pull := range pulls {
		changes[i] = t.Change(pull.Number, pull.Head)
		changes[i].Message = squashMessage(pull, changes[i].Name)
		changes[i].Title, changes[i].Branch = entity.Headline(pull.Title), pull.Branch
	}
	if queue != t.Own {
		trunk, err := t.Branch(ctx)
		if err != nil {
			return nil, err
		}
		return nil, entity.Errorf(entity.ErrInvalid, "%s targets %q, which is neither %q nor the branch of an open pull request that leads there; change its base",
			changes[0].Name, pulls[0].Base, trunk)
	}
	for i, upper := range changes[1:] {
		if holds, err := t.Source.Contains(ctx, upper.Head, changes[i].Head); err != nil {
			return nil, err
		} else if !holds {
			return nil, entity.Errorf(entity.ErrInvalid, "%s is stacked on %s but lacks its head, %s; rebase it", upper.Name, changes[i].Name, changes[i].Head.Short())
		}
	}
	return changes, nil
}

// Answers reports whether this queue is the one to answer orders on a pull request.
// The first queue answers for one that leads to no queue's trunk, so that it is refused only once.
func (t *Target) Answers(ctx context.Context, pull Pull) (bool, error) {
	_, queue, err := t.descend(ctx, pull)
	return max(queue, 0) == t.Own, err
}

// descend follows bases down from top. It returns the pull requests on the way,
// lowest first, and the index of the trunk that they lead to, or -1.
func (t *Target) descend(ctx context.Context, top Pull) (pulls []Pull, queue int, err error) {
	trunks := make([]string, len(t.Trunks))
	for i, trunk := range t.Trunks {
		if trunks[i], err = trunk(ctx); err != nil {
			return nil, 0, err
		}
	}
	for pulls = []Pull{top}; len(pulls) <= entity.MaxChanges; {
		if queue := slices.Index(trunks, "refs/heads/"+pulls[0].Base); queue >= 0 {
			return pulls, queue, nil
		}
		var below []Pull
		for pull, err := range t.Pulls(ctx, Filter{OpenOnly: true, Branch: pulls[0].Base}) {
			if err != nil {
				return nil, 0, err
			}
			below = append(below, pull)
		}
		// A branch with two open pull requests has no one base, and a cycle leads to no trunk.
		if len(below) != 1 || slices.ContainsFunc(pulls, func(p Pull) bool { return p.Number == below[0].Number }) {
			break
		}
		pulls = append(below, pulls...)
	}
	return pulls, -1, nil
}
