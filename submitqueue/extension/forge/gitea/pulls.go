package gitea

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"time"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/platform/lifecycle"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
)

// A fork's commit cannot be fetched until the server has copied it to the pull request's ref,
// so Pull looks for it forkLooks times, forkPause apart.
const forkLooks, forkPause = 10, 500 * time.Millisecond

// Pull implements [forge.Forge].
//
// The server shows the present head of a pull request's branch, even after the merge. It takes
// in a push some seconds later, and only then moves the pull request's ref and its time of update.
func (f *Forge) Pull(ctx context.Context, number int64) (forge.Pull, error) {
	for look := 1; ; look++ {
		pull, takenIn, err := f.readPull(ctx, number)
		if err != nil || takenIn || pull.Branch != "" || look == forkLooks {
			return pull, err
		}
		if err := lifecycle.Sleep(ctx, forkPause); err != nil {
			return forge.Pull{}, err
		}
	}
}

func (f *Forge) readPull(ctx context.Context, number int64) (_ forge.Pull, takenIn bool, _ error) {
	api := f.account.api(ctx)
	// The ref is read first. If it has the head, the time of update is then read after that push.
	name := f.Change(number, "").Ref
	refs, _, err := api.GetRepoRefs(f.owner, f.name, name)
	if err != nil && statusOf(err) != http.StatusNotFound {
		return forge.Pull{}, false, errs.Outage(err)
	}
	found, response, err := api.GetPullRequest(f.owner, f.name, number)
	switch {
	case statusOf(err) == http.StatusNotFound:
		return forge.Pull{}, false, entity.Errorf(entity.ErrNotFound, "%s has no pull request #%d", f.fullName(), number)
	case err != nil:
		return forge.Pull{}, false, errs.Outage(err)
	case !isWhole(found):
		return forge.Pull{}, false, errs.Outage(fmt.Errorf("the server could not load pull request #%d of %s", number, f.fullName()))
	}
	pull := toPull(found)
	var recorded entity.SHA
	if len(refs) > 0 && refs[0].Ref == name && refs[0].Object != nil {
		recorded = entity.SHA(refs[0].Object.SHA)
	}
	if pull.MergedAs != "" && recorded != "" && recorded != pull.Head {
		pull.Head, pull.LaterHead = recorded, pull.Head
	}
	if takenIn = !pull.Open || recorded == pull.Head; !takenIn {
		// With the old time, an order from before the push would count for the new head.
		pull.UpdatedAt = answeredAt(response).Add(time.Second)
	}
	return pull, takenIn, nil
}

func (f *Forge) repository(ctx context.Context) (*sdk.Repository, error) {
	repository, _, err := f.account.api(ctx).GetRepo(f.owner, f.name)
	return repository, errs.Outage(err)
}

// shortPage suits a poll, which stops at the first pull request that has not changed. The
// server starts several git processes for each one that it lists.
const shortPage = 10

// Pulls implements [forge.Forge].
func (f *Forge) Pulls(ctx context.Context, filter forge.Filter) iter.Seq2[forge.Pull, error] {
	state, size := sdk.StateAll, shortPage
	if filter.OpenOnly {
		state, size = sdk.StateOpen, fullPage
	}
	list := paged(size, func(page sdk.ListOptions) ([]*sdk.PullRequest, *sdk.Response, error) {
		return f.account.api(ctx).ListRepoPullRequests(f.owner, f.name, sdk.ListPullRequestsOptions{ListOptions: page, State: state, Sort: "recentupdate"})
	})
	return func(yield func(forge.Pull, error) bool) {
		// An update between two pages moves the last of one page to the start of the next.
		seen := map[int64]bool{}
		for listed, err := range list {
			if err != nil {
				yield(forge.Pull{}, err)
				return
			}
			if !isWhole(listed) || seen[listed.Index] {
				continue
			}
			seen[listed.Index] = true
			if pull := toPull(listed); (filter.Branch == "" || pull.Branch == filter.Branch) && !yield(pull, nil) {
				return
			}
		}
	}
}

func isWhole(p *sdk.PullRequest) bool { return p.Head != nil && p.Base != nil && p.Updated != nil }

func toPull(p *sdk.PullRequest) forge.Pull {
	// Older servers have no field for a draft, and know one by these prefixes.
	title := strings.ToUpper(p.Title)
	pull := forge.Pull{
		Number: p.Index, Head: entity.SHA(p.Head.Sha), Base: p.Base.Ref, Open: p.State == sdk.StateOpen, UpdatedAt: *p.Updated,
		Draft: p.Draft || strings.HasPrefix(title, "WIP:") || strings.HasPrefix(title, "[WIP]"), Title: p.Title, Description: p.Body,
	}
	if p.HasMerged && p.MergedCommitID != nil {
		pull.MergedAs = entity.SHA(*p.MergedCommitID)
	}
	// One that was pushed to refs/for has no branch. Any reader can make it, so it counts as a fork's.
	if p.Head.RepoID == p.Base.RepoID {
		pull.Branch = p.Head.Name
	}
	return pull
}
