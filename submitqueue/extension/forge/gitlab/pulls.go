package gitlab

import (
	"cmp"
	"context"
	"iter"
	"net/http"
	"slices"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/gitlab"
)

// Pull implements [forge.Forge].
func (f *Forge) Pull(ctx context.Context, number int64) (forge.Pull, error) {
	mr, err := f.mergeRequest(ctx, number)
	if err != nil {
		return forge.Pull{}, err
	}
	pull := toPull(mr)
	if mr.State == "merged" {
		pull.MergedAs, err = f.mergedAs(ctx, mr)
	}
	return pull, err
}

func (f *Forge) mergeRequest(ctx context.Context, number int64) (*gl.MergeRequest, error) {
	mr, _, err := f.api.MergeRequests.GetMergeRequest(f.api.Project, number, nil, gl.WithContext(ctx))
	if gitlab.Status(err) == http.StatusNotFound {
		return nil, entity.Errorf(entity.ErrNotFound, "%s has no merge request !%d", f.api.Project, number)
	}
	return mr, errs.Outage(err)
}

func toPull(mr *gl.MergeRequest) forge.Pull {
	return summary{
		IID: mr.IID, State: mr.State, Draft: mr.Draft, Title: mr.Title, Description: mr.Description, UpdatedAt: timeOf(mr.UpdatedAt),
		DiffHeadSHA: entity.SHA(mr.SHA), SourceBranch: mr.SourceBranch, TargetBranch: mr.TargetBranch,
		SourceProjectID: mr.SourceProjectID, TargetProjectID: mr.TargetProjectID,
	}.pull()
}

func timeOf(t *time.Time) time.Time { return *cmp.Or(t, new(time.Time)) }

// searchedCommits is how many of a branch's newest commits are asked whether a merge made them.
const searchedCommits = 20

// mergedAs returns the last commit that a merge put on its base. GitLab names none for a
// fast-forward, although it may have rebased first. It does tell each commit's merge requests.
func (f *Forge) mergedAs(ctx context.Context, mr *gl.MergeRequest) (entity.SHA, error) {
	if commit := cmp.Or(mr.MergeCommitSHA, mr.SquashCommitSHA); commit != "" {
		return entity.SHA(commit), nil
	}
	newest := &gl.ListCommitsOptions{RefName: &mr.TargetBranch, FirstParent: new(true), ListOptions: gl.ListOptions{PerPage: searchedCommits}}
	commits, _, err := f.api.Commits.ListCommits(f.api.Project, newest, gl.WithContext(ctx))
	if err != nil {
		return "", errs.Outage(err)
	}
	for _, commit := range commits {
		if commit.ID == mr.SHA {
			break
		}
		sources, _, err := f.api.Commits.ListMergeRequestsByCommit(f.api.Project, commit.ID, gl.WithContext(ctx))
		if err != nil || slices.ContainsFunc(sources, func(source *gl.BasicMergeRequest) bool { return source.IID == mr.IID }) {
			return entity.SHA(commit.ID), errs.Outage(err)
		}
	}
	return entity.SHA(mr.SHA), nil
}

// listQuery stands in for the REST API's list, which is cached and can show an old head for hours.
const listQuery = `query($project: ID!, $state: MergeRequestState, $sources: [String!], $targets: [String!], $since: Time, $after: String) {
	project(fullPath: $project) {
		mergeRequests(state: $state, sourceBranches: $sources, targetBranches: $targets, updatedAfter: $since, sort: UPDATED_DESC, first: 100, after: $after) {
			nodes {
				iid state draft title description updatedAt diffHeadSha sourceBranch targetBranch sourceProjectId targetProjectId
				labels { nodes { title } }
			}
			pageInfo { hasNextPage endCursor }
		}
	}
}`

// A summary is a merge request in a list.
type summary struct {
	IID                              int64 `json:",string"`
	State, Title, Description        string
	Draft                            bool
	UpdatedAt                        time.Time
	DiffHeadSHA                      entity.SHA
	SourceBranch, TargetBranch       string
	SourceProjectID, TargetProjectID int64
	Labels                           connection[label]

	// listedAt is on GitLab's clock.
	listedAt time.Time
}

type label struct{ Title string }

func (s summary) pull() forge.Pull {
	pull := forge.Pull{
		Number: s.IID, Head: s.DiffHeadSHA, Base: s.TargetBranch, Draft: s.Draft, Title: s.Title, Description: s.Description,
		// A merge request is locked while GitLab merges it, and is open again if that fails.
		Open: s.State == "opened" || s.State == "locked", UpdatedAt: s.UpdatedAt.Truncate(time.Second),
	}
	if !s.isFork() {
		pull.Branch = s.SourceBranch
	}
	return pull
}

// Pulls implements [forge.Forge]. Only [Forge.Pull] says what a merge request was merged as.
func (f *Forge) Pulls(ctx context.Context, filter forge.Filter) iter.Seq2[forge.Pull, error] {
	return func(yield func(forge.Pull, error) bool) {
		v := variables{}
		if filter.OpenOnly {
			v["state"] = "opened"
		}
		if filter.Branch != "" {
			v["sources"] = []string{filter.Branch}
		}
		if filter.Base != "" {
			v["targets"] = []string{filter.Base}
		}
		for listed, err := range f.list(ctx, v) {
			pull := listed.pull()
			// The filter lets through a fork's branch of the same name.
			if wanted := err != nil || filter.Branch == "" || pull.Branch == filter.Branch; wanted && !yield(pull, err) {
				return
			}
		}
	}
}

// list runs [listQuery], page by page.
func (f *Forge) list(ctx context.Context, v variables) iter.Seq2[summary, error] {
	return func(yield func(summary, error) bool) {
		for more := true; more; {
			page, now, err := queryMergeRequests[summary](ctx, f, listQuery, v)
			if err != nil {
				yield(summary{}, err)
				return
			}
			for _, listed := range page.Nodes {
				if listed.listedAt = now; !yield(listed, nil) {
					return
				}
			}
			more, v["after"] = page.PageInfo.HasNextPage, page.PageInfo.EndCursor
		}
	}
}
