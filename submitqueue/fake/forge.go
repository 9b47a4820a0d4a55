package fake

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
)

// A Forge has pull requests, and remembers what the queue last wrote on each. Every
// user may write. It has no webhook.
type Forge struct {
	mu     sync.Mutex
	pulls  []*pull // numbered from 1
	orders []forge.Order
	rules  forge.Rules
}

type pull struct {
	forge.Pull
	reviews []forge.Review
	checks  []forge.Check
	status  forge.PullStatus
}

var _ forge.Forge = (*Forge)(nil)

// NewForge returns a forge with no pull request.
func NewForge() *Forge { return &Forge{} }

// Propose opens a pull request of a branch, and returns its number.
func (f *Forge) Propose(branch entity.Change, base string) int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	number := int64(len(f.pulls) + 1)
	f.pulls = append(f.pulls, &pull{Pull: forge.Pull{
		Number: number, Head: branch.Head, Branch: branch.Name, Base: base, Open: true, UpdatedAt: time.Now(),
	}})
	return number
}

// Approve has a user approve a pull request.
func (f *Forge) Approve(number int64, user string) error {
	return f.with(number, func(p *pull) {
		p.reviews = slices.DeleteFunc(p.reviews, func(r forge.Review) bool { return r.By == user })
		p.reviews = append(p.reviews, forge.Review{By: user, Writer: true, Approves: true, Head: p.Head})
	})
}

// Protect sets the rules of every branch.
func (f *Forge) Protect(rules forge.Rules) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.rules = rules
}

// SetCheck reports a check on a pull request.
func (f *Forge) SetCheck(number int64, check forge.Check) error {
	return f.with(number, func(p *pull) {
		p.checks = append(slices.DeleteFunc(p.checks, func(c forge.Check) bool { return c.Name == check.Name }), check)
	})
}

// Ask has a user ask for a pull request to land.
func (f *Forge) Ask(number int64, user string) error { return f.Say(number, user, "/land") }

// Say has a user comment on a pull request.
func (f *Forge) Say(number int64, user, comment string) error {
	return f.with(number, func(*pull) {
		if order := (forge.Order{ID: strconv.Itoa(len(f.orders)), Pull: number, By: user, At: time.Now()}); order.ReadComment(comment) {
			f.orders = append(f.orders, order)
		}
	})
}

// PullStatus returns what a pull request's comment says.
func (f *Forge) PullStatus(number int64) (status forge.PullStatus, err error) {
	err = f.with(number, func(p *pull) { status = p.status })
	return status, err
}

func (f *Forge) with(number int64, use func(*pull)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if number < 1 || number > int64(len(f.pulls)) {
		return entity.Errorf(entity.ErrNotFound, "there is no pull request #%d", number)
	}
	use(f.pulls[number-1])
	return nil
}

var pullName = regexp.MustCompile(`^(?:#|pull://)?([1-9]\d{0,8})(?:/([0-9a-f]{40}))?$`)

// Parse implements [forge.Forge].
func (*Forge) Parse(name string) (int64, entity.SHA, error) {
	match := pullName.FindStringSubmatch(name)
	if match == nil {
		return 0, "", nil
	}
	number, err := strconv.ParseInt(match[1], 10, 64)
	return number, entity.SHA(match[2]), err
}

// Change implements [forge.Forge].
func (*Forge) Change(number int64, head entity.SHA) entity.Change {
	name := fmt.Sprint("#", number)
	return entity.Change{URI: fmt.Sprintf("pull://%d/%s", number, head), Name: name, Ref: name, Head: head}
}

// Resolve implements changeprovider.Provider, so that a builder takes the forge.
func (f *Forge) Resolve(ctx context.Context, names []string) ([]entity.Change, error) {
	return forge.Resolve(ctx, f, names)
}

// Pull implements [forge.Forge].
func (f *Forge) Pull(_ context.Context, number int64) (found forge.Pull, err error) {
	err = f.with(number, func(p *pull) { found = p.Pull })
	return found, err
}

// Pulls implements [forge.Forge].
func (f *Forge) Pulls(_ context.Context, filter forge.Filter) iter.Seq2[forge.Pull, error] {
	f.mu.Lock()
	defer f.mu.Unlock()
	var found []forge.Pull
	for _, p := range f.pulls {
		if (p.Open || !filter.OpenOnly) && (filter.Branch == "" || filter.Branch == p.Branch) {
			found = append(found, p.Pull)
		}
	}
	slices.SortFunc(found, func(a, b forge.Pull) int { return b.UpdatedAt.Compare(a.UpdatedAt) })
	return func(yield func(forge.Pull, error) bool) {
		for _, p := range found {
			if !yield(p, nil) {
				return
			}
		}
	}
}

// Rules implements [forge.Forge].
func (f *Forge) Rules(context.Context, string) (forge.Rules, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.rules, nil
}

// Standings implements [forge.Forge].
func (f *Forge) Standings(_ context.Context, _ forge.Rules, pulls []forge.Pull) (map[int64]forge.Standing, error) {
	standings := map[int64]forge.Standing{}
	for _, wanted := range pulls {
		err := f.with(wanted.Number, func(p *pull) {
			standings[p.Number] = forge.Standing{Head: p.Head, Reviews: slices.Clone(p.reviews), Checks: slices.Clone(p.checks)}
		})
		if err != nil {
			return nil, err
		}
	}
	return standings, nil
}

// Access implements [forge.Forge].
func (*Forge) Access(context.Context, string) (forge.Access, error) { return forge.Write, nil }

// Orders implements [forge.Forge].
func (f *Forge) Orders(_ context.Context, since time.Time) ([]forge.Order, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(f.orders), func(o forge.Order) bool { return o.At.Before(since) }), nil
}

// Notice implements [forge.Forge].
func (*Forge) Notice(http.Header, []byte) (bool, error) { return false, forge.ErrUnsigned }

// Comment implements [forge.Forge].
func (f *Forge) Comment(_ context.Context, number, _ int64, status forge.PullStatus) (int64, error) {
	return number, f.with(number, func(p *pull) { p.status = status })
}

// SetStatus implements [forge.Forge]. The comment already says how the request stands.
func (f *Forge) SetStatus(_ context.Context, number, _ int64, _ forge.PullStatus) error {
	return f.SetCheck(number, forge.Check{Name: forge.StatusName})
}

// Release implements [forge.Forge]. It has no labels to remove.
func (*Forge) Release(context.Context, int64) error { return nil }

// Close implements [forge.Forge].
func (f *Forge) Close(_ context.Context, number int64) error {
	return f.with(number, func(p *pull) { p.Open, p.UpdatedAt = false, time.Now() })
}
