package gitlab

import (
	"context"
	"slices"
	"strings"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitlab"
)

// A history says which heads a merge request has had. On GitLab neither an order nor an approval
// names a commit, so they are matched with one by their times.
type history struct {
	// heads has the newest first.
	heads []head
	// retargeted is when somebody other than the queue last changed the base.
	retargeted time.Time
	// approved has the time of each user's last approval.
	approved map[string]time.Time
}

type head struct {
	commit entity.SHA
	since  time.Time
}

// headAt returns the head at a time, or "" if there was none yet.
func (h history) headAt(t time.Time) entity.SHA {
	if i := slices.IndexFunc(h.heads, func(head head) bool { return head.since.Before(t) }); i >= 0 {
		return h.heads[i].commit
	}
	return ""
}

// changedSince reports whether the merge request has had another head or base since a time.
func (h history) changedSince(t time.Time) bool {
	then := h.headAt(t)
	// A merge request can be opened with the label, and GitLab records its first head after that.
	if then == "" && len(h.heads) > 0 {
		then = h.heads[len(h.heads)-1].commit
	}
	return !h.retargeted.Before(t) || slices.ContainsFunc(h.heads, func(head head) bool { return !head.since.Before(t) && head.commit != then })
}

// readHistory reads the merge request's versions, of which each push makes one, and the notes
// that GitLab itself wrote. No user can write or edit those.
func (f *Forge) readHistory(ctx context.Context, number int64) (history, error) {
	self, err := f.api.Account.Login(ctx)
	if err != nil {
		return history{}, errs.Outage(err)
	}
	h := history{approved: map[string]time.Time{}}
	for note, err := range f.notes(ctx, number) {
		switch {
		case err != nil:
			return h, errs.Outage(err)
		case !note.System:
		case note.Body == "approved this merge request":
			h.approved[note.Author.Username] = timeOf(note.CreatedAt)
		case strings.Contains(note.Body, "target branch from `") && note.Author.Username != self:
			h.retargeted = timeOf(note.CreatedAt)
		}
	}
	for version, err := range gitlab.All(ctx, func(o ...gl.RequestOptionFunc) ([]*gl.MergeRequestDiffVersion, *gl.Response, error) {
		return f.api.MergeRequests.GetMergeRequestDiffVersions(f.api.Project, number, &gl.GetMergeRequestDiffVersionsOptions{ListOptions: gitlab.FullPage}, o...)
	}) {
		if err != nil {
			return h, errs.Outage(err)
		}
		h.heads = append(h.heads, head{entity.SHA(version.HeadCommitSHA), timeOf(version.CreatedAt)})
	}
	slices.SortStableFunc(h.heads, func(a, b head) int { return b.since.Compare(a.since) })
	return h, nil
}
