package gitlab

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
)

// pullsPerQuery keeps a query far from GitLab's timeout, since it runs every merge check anew.
const pullsPerQuery = 25

// standingsQuery has only fields that every tier has. It asks for all of the merge checks,
// because the detailed merge status names only the first that fails.
const standingsQuery = `query($project: ID!, $numbers: [String!]) {
	project(fullPath: $project) {
		mergeRequests(iids: $numbers) {
			nodes {
				iid updatedAt diffHeadSha targetBranch sourceProjectId targetProjectId
				author { username }
				approvedBy { nodes { id username } }
				reviewers { nodes { id username mergeRequestInteraction { reviewState } } pageInfo { hasNextPage } }
				resolvableDiscussionsCount resolvedDiscussionsCount
				headPipeline { status path }
				mergeabilityChecks { identifier status }
			}
		}
	}
}`

// A standing is what [standingsQuery] says of one merge request.
type standing struct {
	summary
	Author                                               user
	ApprovedBy, Reviewers                                connection[user]
	ResolvableDiscussionsCount, ResolvedDiscussionsCount int
	HeadPipeline                                         struct{ Status, Path string }
	MergeabilityChecks                                   []mergeCheck
}

type user struct {
	// ID looks like "gid://gitlab/User/7".
	ID, Username            string
	MergeRequestInteraction struct{ ReviewState string }
}

type mergeCheck struct{ Identifier, Status string }

// passes is true of a check that is switched off, and of one that a user has overridden.
func (c mergeCheck) passes() bool {
	return c.Status == "SUCCESS" || c.Status == "INACTIVE" || c.Status == "WARNING"
}

// mergeChecks says what a merge request waits for while one of GitLab's merge checks fails. The
// queue has its own way with those that are empty: it rebases, for example, and finds conflicts.
var mergeChecks = map[string]string{
	"NOT_OPEN": "", "DRAFT_STATUS": "", "COMMITS_STATUS": "", "BROKEN_STATUS": "", "CONFLICT": "", "NEED_REBASE": "",

	"CI_MUST_PASS":               "a pipeline that succeeds",
	"DISCUSSIONS_NOT_RESOLVED":   "its threads to be resolved",
	"MERGE_REQUEST_BLOCKED":      "the merge requests that it depends on",
	"MERGE_TIME":                 "the time at which it is set to merge",
	"STATUS_CHECKS_MUST_PASS":    "the external status checks",
	"JIRA_ASSOCIATION_MISSING":   "a Jira issue in its title or description",
	"LOCKED_PATHS":               "its files to be unlocked",
	"LOCKED_LFS_FILES":           "its LFS files to be unlocked",
	"SECURITY_POLICY_VIOLATIONS": "the security policies to be met",
	"TITLE_REGEX":                "a title that has the project's pattern",
}

// Standings implements [forge.Forge]. It makes one call for every 25 merge requests, and one for
// the roles of all their reviewers. A fork costs a few more.
func (f *Forge) Standings(ctx context.Context, rules forge.Rules, pulls []forge.Pull) (map[int64]forge.Standing, error) {
	var all []standing
	for some := range slices.Chunk(pulls, pullsPerQuery) {
		var numbers []string
		for _, pull := range some {
			numbers = append(numbers, strconv.FormatInt(pull.Number, 10))
		}
		page, now, err := queryMergeRequests[standing](ctx, f, standingsQuery, variables{"numbers": numbers})
		if err != nil {
			return nil, err
		}
		for _, s := range page.Nodes {
			s.listedAt = now
			all = append(all, s)
		}
	}
	writers, err := f.writersAmong(ctx, all)
	if err != nil {
		return nil, err
	}
	standings := map[int64]forge.Standing{}
	for _, s := range all {
		translated := forge.Standing{
			Head: s.DiffHeadSHA, Reviews: s.reviews(writers), Checks: f.pipelineOf(s), OpenThreads: s.ResolvableDiscussionsCount - s.ResolvedDiscussionsCount,
		}
		s.addMergeChecks(rules, &translated)
		if s.isFork() {
			if err := f.addForFork(ctx, s, &translated); err != nil {
				return nil, errs.Outage(err)
			}
		} else if rules.DismissesStale && s.approvalsAreSettled() {
			// GitLab dismisses them whatever the base is, so those that are left stand for this head.
			for i := range translated.Reviews {
				translated.Reviews[i].Head = s.DiffHeadSHA
			}
		}
		standings[s.IID] = translated
	}
	return standings, nil
}

func (s summary) isFork() bool { return s.SourceProjectID != s.TargetProjectID }

// approvalsAreSettled is false from a push until GitLab has decided whether that dismisses the
// approvals, and on a tier that never dismisses any.
func (s standing) approvalsAreSettled() bool {
	return slices.ContainsFunc(s.MergeabilityChecks, func(c mergeCheck) bool {
		return c.Identifier == "NOT_APPROVED" && (c.Status == "SUCCESS" || c.Status == "FAILED")
	})
}

// opinions returns those who approve, and those who ask for changes. GitLab lets an author approve.
func (s standing) opinions() (approvers, objectors []user) {
	for _, u := range s.Reviewers.Nodes {
		if u.MergeRequestInteraction.ReviewState == "REQUESTED_CHANGES" && u.Username != s.Author.Username {
			objectors = append(objectors, u)
		}
	}
	approvers = slices.DeleteFunc(slices.Clone(s.ApprovedBy.Nodes), func(u user) bool {
		return u.Username == s.Author.Username || slices.ContainsFunc(objectors, func(o user) bool { return o.ID == u.ID })
	})
	return approvers, objectors
}

func (s standing) reviews(writers map[string]bool) (reviews []forge.Review) {
	approvers, objectors := s.opinions()
	for i, u := range slices.Concat(approvers, objectors) {
		reviews = append(reviews, forge.Review{By: userPrefix + u.Username, Writer: writers[strings.ToLower(u.Username)], Approves: i < len(approvers)})
	}
	return reviews
}

// writersAmong says which of the reviewers are at least Developers, by their names in lower case.
func (f *Forge) writersAmong(ctx context.Context, standings []standing) (map[string]bool, error) {
	var ids []int64
	for _, s := range standings {
		for _, u := range slices.Concat(s.opinions()) {
			id, _ := strconv.ParseInt(path.Base(u.ID), 10, 64) // No member has the id 0.
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	writers := map[string]bool{}
	for some := range slices.Chunk(slices.Compact(ids), 100) {
		roles, err := f.roles(ctx, gl.ListProjectMembersOptions{UserIDs: &some})
		if err != nil {
			return nil, err
		}
		for name, role := range roles {
			writers[name] = role >= gl.DeveloperPermissions
		}
	}
	return writers, nil
}

// pipelineOf returns the head's pipeline as a check. If GitLab accepts one that was skipped, or
// that a fork's owner controls, it meets the rule but is no evidence that the commit is good.
func (f *Forge) pipelineOf(s standing) []forge.Check {
	accepted := slices.Contains(s.MergeabilityChecks, mergeCheck{"CI_MUST_PASS", "SUCCESS"})
	check := forge.Check{Name: pipelineCheck}
	if page, err := f.Repository.Parse(s.HeadPipeline.Path); err == nil && s.HeadPipeline.Path != "" {
		check.URL = page.String()
	}
	switch status := s.HeadPipeline.Status; {
	case status == "FAILED":
		check.State = forge.Failed
	case status == "SUCCESS" && !s.isFork():
		check.State = forge.Passed
	case accepted:
		check.State = forge.Skipped
	case status == "":
		return nil
	}
	return []forge.Check{check}
}

// addMergeChecks adds GitLab's verdicts. A check that is not known here must pass too.
func (s standing) addMergeChecks(rules forge.Rules, to *forge.Standing) {
	// The queue gives a better account of these two, where it knows that they apply.
	explained := map[string]bool{
		"CI_MUST_PASS":             slices.Contains(rules.Checks, forge.RequiredCheck{Name: pipelineCheck}) && s.HeadPipeline.Status != "SUCCESS",
		"DISCUSSIONS_NOT_RESOLVED": rules.ResolvedThreads && to.OpenThreads > 0,
	}
	to.Mergeable = true
	for _, check := range s.MergeabilityChecks {
		awaited, known := mergeChecks[check.Identifier]
		switch {
		case check == mergeCheck{"NOT_APPROVED", "SUCCESS"}:
			to.Reviewed = cmp.Or(to.Reviewed, forge.Met)
		case check.passes() || known && awaited == "":
		case check.Identifier == "NOT_APPROVED" || check.Identifier == "REQUESTED_CHANGES":
			to.Reviewed, to.Mergeable = forge.Unmet, false
		case explained[check.Identifier]:
			to.Mergeable = false
		default:
			to.Awaits, to.Mergeable = append(to.Awaits, cmp.Or(awaited, fmt.Sprintf("GitLab's check %.64s", strings.ToLower(check.Identifier)))), false
		}
	}
	if s.Reviewers.PageInfo.HasNextPage {
		to.Awaits = append(to.Awaits, "at most 100 reviewers, since the queue cannot hear more")
	}
}

// addForFork adds what the queue asks only of a fork: the commit that each approval was given to,
// and its own status. A history that is kept from an earlier call can miss an approval, but
// cannot move one to another commit.
func (f *Forge) addForFork(ctx context.Context, s standing, to *forge.Standing) error {
	status, err := f.ownStatus(ctx, s.DiffHeadSHA)
	if to.Checks = append(to.Checks, status...); err != nil || len(to.Reviews) == 0 {
		return err
	}
	at := f.revisionOf(s.summary)
	if !at.settled {
		f.approvals.Remove(s.IID)
	}
	h, err := recall(f.approvals, s.IID, at, func() (history, error) { return f.readHistory(ctx, s.IID) })
	for i, review := range to.Reviews {
		to.Reviews[i].Head = h.headAt(h.approved[strings.TrimPrefix(review.By, userPrefix)])
	}
	return err
}
