package combine

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/gitrepo"
)

var coAuthor = regexp.MustCompile(`(?i)^co-authored-by:[ \t]*(.*>)[ \t]*$`)

// describeSquash returns the author and message of the one commit that replaces
// commits. The first author is its author, and the others are co-authors.
//
// Git and the forges read trailers only in the last paragraph, so the trailers of all
// the commits are gathered there.
func (w writer) describeSquash(ctx context.Context, commits []gitrepo.Commit, message string) (gitrepo.Commit, error) {
	if len(commits) == 1 && message == "" {
		return commits[0], nil
	}
	trailersOf, err := w.repo.Trailers(ctx, commits...)
	if err != nil {
		return gitrepo.Commit{}, err
	}
	var author string
	var messages, trailers []string
	for i, commit := range commits {
		commit, err := w.inUTF8(ctx, commit)
		if err != nil {
			return commit, err
		}
		author, messages = cmp.Or(author, commit.Author), append(messages, trimMessage(commit.Message))
		trailers = append(append(trailers, "Co-authored-by: "+identity(commit.Author)), trailersOf[i]...)
		// People write this one anywhere in a message, and mean it.
		for line := range strings.Lines(commit.Message) {
			if line = strings.TrimSpace(line); coAuthor.MatchString(line) {
				trailers = append(trailers, line)
			}
		}
	}
	message = trimMessage(cmp.Or(trimMessage(message), strings.Join(messages, "\n\n")))
	present, err := w.repo.TrailersIn(ctx, message)
	if len(present) == 0 {
		message += "\n"
	}
	seen := map[string]bool{trailerKey(trailers[0]): true}
	for _, trailer := range present {
		seen[trailerKey(trailer)] = true
	}
	for _, trailer := range trailers {
		if key := trailerKey(trailer); !seen[key] {
			seen[key], message = true, message+"\n"+trailer
		}
	}
	return gitrepo.Commit{Author: author, Message: trimMessage(message) + "\n"}, err
}

// trailerKey returns what two spellings of one trailer have in common.
func trailerKey(trailer string) string {
	if coAuthor.MatchString(trailer) {
		return emailKey(trailer)
	}
	token, value, _ := strings.Cut(trailer, ":")
	return strings.ToLower(token) + ":" + value
}

// describeMerge returns the author and message of the commit that merges a change.
//
// The usual message repeats that of the change's last commit, so that a remote that wants
// an issue key or a sign-off in every commit finds it here too.
func (w writer) describeMerge(ctx context.Context, s submitted) (gitrepo.Commit, error) {
	head, err := w.inUTF8(ctx, s.pending[len(s.pending)-1])
	like := gitrepo.Commit{Author: gitrepo.Stamp(identity(head.Author), w.request.AcceptedAt), Message: trimMessage(w.request.Message) + "\n"}
	if err != nil || trimMessage(w.request.Message) != "" {
		return like, err
	}
	last := head
	for _, commit := range s.pending {
		if len(commit.Parents) == 1 {
			last = commit
		}
	}
	last, err = w.inUTF8(ctx, last)
	like.Message = trimMessage(gitrepo.WithoutSkipCI(fmt.Sprintf("Merge %s (%s)\n\n%s", s.Name, w.request.ID, trimMessage(last.Message)))) + "\n"
	return like, err
}

// reauthor returns a revert that the queue has made, with the committer as its author. So
// that it passes the rules that the reverted commit did, it is signed off if that was, and
// it gives the subject of what a reverted merge had merged.
func (c *combination) reauthor(ctx context.Context, id entity.SHA, at time.Time) (gitrepo.Commit, error) {
	revert, err := c.repo.Read(ctx, id)
	if err != nil {
		return revert, err
	}
	reverted, err := c.repo.Read(ctx, revert.Parents[0])
	revert.Author = gitrepo.Stamp(c.repo.Committer(), at)
	if _, body, ok := strings.Cut(trimMessage(reverted.Message), "\n\n"); ok && len(reverted.Parents) > 1 {
		revert.Message += fmt.Sprintf("It merged \"%.200s\".\n", subject(gitrepo.Commit{Message: body}))
	}
	if strings.Contains(reverted.Message, "\nSigned-off-by: ") {
		revert.Message += "\nSigned-off-by: " + c.repo.Committer() + "\n"
	}
	return revert, err
}

// subject returns the first line of a commit's message.
func subject(commit gitrepo.Commit) string {
	line, _, _ := strings.Cut(trimMessage(commit.Message), "\n")
	return strings.TrimSpace(line)
}

// inUTF8 recodes a commit's author and message, so that they can be mixed with
// others.
func (w writer) inUTF8(ctx context.Context, commit gitrepo.Commit) (gitrepo.Commit, error) {
	if commit.Encoding == "" {
		return commit, nil
	}
	out, err := w.repo.Git(ctx, "", "rev-list", "--max-count=1", "--no-commit-header", "--encoding=UTF-8", "--date=raw",
		"--format=%an <%ae> %ad%n%B", "--end-of-options", string(commit.ID))
	commit.Encoding = ""
	commit.Author, commit.Message, _ = strings.Cut(out, "\n")
	return commit, err
}

// identity drops the date from a commit's author.
func identity(author string) string { return author[:strings.LastIndex(author, ">")+1] }

// emailKey returns what two spellings of one person have in common.
func emailKey(person string) string {
	return strings.ToLower(person[strings.LastIndex(person, "<")+1:])
}

// trimMessage drops the space around a message, and the one byte that git forbids in it.
func trimMessage(message string) string {
	return strings.TrimSpace(strings.ReplaceAll(message, "\x00", ""))
}
