package gitlab

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/submitqueue/submitqueue/platform/upstream"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/extension/forge"
	"github.com/submitqueue/submitqueue/submitqueue/gitlab"
)

// Comment implements [forge.Forge].
func (f *Forge) Comment(ctx context.Context, number, id int64, status forge.PullStatus) (int64, error) {
	ctx = upstream.Deferrable(ctx)
	commitPage := f.Repository.JoinPath("-/commit", string(status.Commit)).String()
	body := withoutQuickActions(forge.CommentMarker + status.Markdown(commitPage, f.config.Label))
	return forge.CommentCalls{
		Edit: func(id int64) (bool, error) {
			_, _, err := f.api.Notes.UpdateMergeRequestNote(f.api.Project, number, id, &gl.UpdateMergeRequestNoteOptions{Body: &body}, gl.WithContext(ctx))
			return gitlab.Status(err) == http.StatusNotFound, err
		},
		Find: func() (int64, error) { return f.findComment(ctx, number) },
		Add: func() (int64, error) {
			note, _, err := f.api.Notes.CreateMergeRequestNote(f.api.Project, number, &gl.CreateMergeRequestNoteOptions{Body: &body}, gl.WithContext(ctx))
			if err != nil {
				return 0, err
			}
			return note.ID, nil
		},
	}.Write(id)
}

// withoutQuickActions indents each line that starts with a slash. GitLab would take a line such
// as "/merge" as a command from the queue's account, and a build or an author may have written
// it. A code block is no protection, since older servers know only the shortest fence.
func withoutQuickActions(text string) string {
	text = strings.TrimSpace(strings.ReplaceAll(text, "\r", ""))
	if strings.HasPrefix(text, "/") {
		text = `\` + text // An indent at the very start would be trimmed.
	}
	return strings.ReplaceAll(text, "\n/", "\n /")
}

func (f *Forge) findComment(ctx context.Context, number int64) (int64, error) {
	self, err := f.api.Account.Login(ctx)
	if err != nil {
		return 0, err
	}
	for note, err := range f.notes(ctx, number) {
		if err != nil {
			return 0, err
		}
		if note.Author.Username == self && strings.HasPrefix(note.Body, forge.CommentMarker) {
			return note.ID, nil
		}
	}
	return 0, nil
}

// notes lists a merge request's notes, oldest first.
func (f *Forge) notes(ctx context.Context, number int64) iter.Seq2[*gl.Note, error] {
	return gitlab.All(ctx, func(o ...gl.RequestOptionFunc) ([]*gl.Note, *gl.Response, error) {
		return f.api.Notes.ListMergeRequestNotes(f.api.Project, number, &gl.ListMergeRequestNotesOptions{ListOptions: gitlab.FullPage, Sort: new("asc")}, o...)
	})
}

// statusRef names no branch, so GitLab keeps the queue's status in a pipeline of its own.
//
// Otherwise the status would become a job of the merge request's pipeline. That could then never
// pass while the request waits for it, and would fail with every rejection. Where there is no
// pipeline yet, a green status would even count as one that has succeeded.
const statusRef = "sq-status"

var statusStates = map[forge.StatusState]gl.BuildStateValue{
	forge.StatusPending: gl.Pending, forge.StatusSuccess: gl.Success, forge.StatusFailure: gl.Failed, forge.StatusError: gl.Canceled,
}

// SetStatus implements [forge.Forge].
func (f *Forge) SetStatus(ctx context.Context, number, comment int64, status forge.PullStatus) error {
	state, description := status.CommitStatus()
	link := f.Page(number)
	if comment != 0 {
		link += fmt.Sprint("#note_", comment)
	}
	if !status.Cleared {
		ctx = upstream.Deferrable(ctx)
	}
	_, _, err := f.api.Commits.SetCommitStatus(f.api.Project, string(status.Head), &gl.SetCommitStatusOptions{
		State: statusStates[state], Name: new(forge.StatusName), Ref: new(statusRef), Description: &description, TargetURL: &link,
	}, gl.WithContext(ctx))
	if gitlab.Status(err) == http.StatusBadRequest && strings.Contains(gitlab.Words(err), "via :enqueue from :pending") {
		return nil // It is pending already.
	}
	return err
}

// ownStatus returns the status that the queue has set on a commit, if it has set one.
func (f *Forge) ownStatus(ctx context.Context, commit entity.SHA) (checks []forge.Check, _ error) {
	self, err := f.api.Account.Login(ctx)
	if err != nil {
		return nil, err
	}
	filter := &gl.GetCommitStatusesOptions{Ref: new(statusRef), Name: new(forge.StatusName)}
	statuses, _, err := f.api.Commits.GetCommitStatuses(f.api.Project, string(commit), filter, gl.WithContext(ctx))
	for _, status := range statuses {
		if status.Author.Username == self {
			state := map[string]forge.CheckState{"success": forge.Passed, "failed": forge.Failed, "canceled": forge.Failed}[status.Status]
			checks = append(checks, forge.Check{Name: forge.StatusName, State: state, URL: status.TargetURL})
		}
	}
	return checks, err
}

// Release implements [forge.Forge].
func (f *Forge) Release(ctx context.Context, number int64) error {
	// A user may add it again before any list has shown it gone.
	defer f.labelOrders.Remove(number)
	ctx = upstream.Deferrable(ctx)
	change := gl.UpdateMergeRequestOptions{RemoveLabels: &gl.LabelOptions{f.config.Label}}
	mr, _, err := f.api.MergeRequests.UpdateMergeRequest(f.api.Project, number, &change, gl.WithContext(ctx))
	if gitlab.Status(err) == http.StatusNotFound {
		return nil
	} else if err != nil {
		return err
	}
	// The queue takes the label in any letter case, and GitLab tells those apart.
	others := slices.DeleteFunc(gl.LabelOptions(mr.Labels), func(name string) bool { return !strings.EqualFold(name, f.config.Label) })
	if len(others) == 0 {
		return nil
	}
	return f.update(ctx, number, gl.UpdateMergeRequestOptions{RemoveLabels: &others})
}

// Close implements [forge.Forge].
func (f *Forge) Close(ctx context.Context, number int64) error {
	return f.update(upstream.Deferrable(ctx), number, gl.UpdateMergeRequestOptions{StateEvent: new("close")})
}

func (f *Forge) update(ctx context.Context, number int64, change gl.UpdateMergeRequestOptions) error {
	_, _, err := f.api.MergeRequests.UpdateMergeRequest(f.api.Project, number, &change, gl.WithContext(ctx))
	return err
}
