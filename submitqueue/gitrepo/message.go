package gitrepo

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// Trailers returns the trailers of each commit, such as "Signed-off-by: Name <address>",
// as git finds them. Each is one line of UTF-8.
func (r *Repo) Trailers(ctx context.Context, commits ...Commit) ([][]string, error) {
	m, err := r.cache()
	if err != nil {
		return nil, err
	}
	ids := make([]entity.SHA, len(commits))
	for i, c := range commits {
		// Trailers follow an empty line, so a message without one needs no git process.
		if ids[i] = c.ID; !emptyLine.MatchString(c.Message) {
			m.trailers.Add(c.ID, nil)
		}
	}
	return memoizeEach(m.trailers, ids, func(ids []entity.SHA) ([][]string, error) {
		out, err := r.Git(ctx, strings.Join(idStrings(ids), "\n")+"\n", "rev-list", "--stdin", "--no-walk=unsorted", "--no-commit-header",
			"--encoding=UTF-8", "--format=%x00%H%n%(trailers:only,unfold)")
		found := map[entity.SHA][]string{}
		for _, record := range Paths(out) {
			id, trailers, _ := strings.Cut(record, "\n")
			for line := range strings.Lines(trailers) {
				// Git takes a URL on a line of its own for a trailer too.
				if line = strings.TrimSpace(line); line != "" && !strings.Contains(line, ": //") {
					found[entity.SHA(id)] = append(found[entity.SHA(id)], line)
				}
			}
		}
		trailers := make([][]string, len(ids))
		for i, id := range ids {
			trailers[i] = found[id]
		}
		return trailers, err
	})
}

// TrailersIn is [Repo.Trailers] for a message that no commit has yet.
func (r *Repo) TrailersIn(ctx context.Context, message string) ([]string, error) {
	c, err := r.writeLocal(EmptyTree, nil, message+"\n", time.Time{})
	if err != nil {
		return nil, err
	}
	trailers, err := r.Trailers(ctx, c)
	if err != nil {
		return nil, err
	}
	return trailers[0], nil
}

var (
	emptyLine = regexp.MustCompile(`\n\s*\n\s*\S`)
	skipWords = regexp.MustCompile(`(?i)\[(skip[ -]ci|ci[ -]skip|no ci|skip actions|actions skip)\]`)
	skipLine  = regexp.MustCompile(`(?im)^skip-checks: *true\s*$\n?`)
)

// WithoutSkipCI returns a message without the markers by which it tells a CI not to run.
func WithoutSkipCI(message string) string {
	return skipLine.ReplaceAllString(skipWords.ReplaceAllString(message, "($1)"), "")
}

// StandIn writes a commit on base that has the tree of tip, for a CI to build in place
// of tip. The note says what it is for, and makes it differ from other stand-ins.
//
// It borrows the author and message of tip, so that it passes any rule of the remote
// that tip does. Rules often exempt merges, so a merge lends those of what it merged.
func (r *Repo) StandIn(ctx context.Context, base, tip entity.SHA, note string) (entity.SHA, error) {
	if err := r.Fetch(ctx, base, tip); err != nil {
		return "", err
	}
	original, err := r.Read(ctx, tip)
	like := original
	// The change is the second parent of tip, and the first of any merge within it.
	for parent := 1; err == nil && len(like.Parents) > 1; parent = 0 {
		like, err = r.Read(ctx, like.Parents[parent])
	}
	if err != nil {
		return "", err
	}
	subject, body, _ := strings.Cut(WithoutSkipCI(like.Message), "\n\n")
	like.Tree, like.Parents = original.Tree, []entity.SHA{base}
	like.Message = strings.TrimSpace(fmt.Sprintf("%s\n\n%s\nThis commit never lands. It has the tree of\n%s.\n\n%s",
		strings.TrimSpace(subject), note, tip, body)) + "\n"
	standIn, err := r.Write(like, time.Unix(original.Date, 0))
	return standIn.ID, err
}
