package entity

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// The limits on what a request remembers of its commits.
const (
	MaxListedCommits = 20
	MaxListedAuthors = 100
	maxHeadlineRunes = 200
)

// A Commit is one that was submitted. It may land as a copy with another id.
type Commit struct {
	ID      SHA    `json:"id"`
	Subject string `json:"subject"`
	// Author is a name and an address, as git prints them.
	Author string `json:"author"`
}

// AuthorName returns the name from a commit's author, without the address.
func AuthorName(author string) string {
	name, _, _ := strings.Cut(author, " <")
	return cmp.Or(name, author)
}

// A CommitList describes the commits that a request adds to trunk.
type CommitList struct {
	// Listed has the newest of them, oldest first, and Count says how many there are in all.
	Listed []Commit `json:"listed,omitempty"`
	Count  int      `json:"count"`
	// Authors has the authors of all of them, each once.
	Authors []string `json:"authors,omitempty"`
}

// ListCommits describes commits, which are given oldest first. It lists at most limit of them.
func ListCommits(commits []Commit, limit int) *CommitList {
	list := &CommitList{Count: len(commits)}
	for i, c := range commits {
		c.Subject, c.Author = Headline(c.Subject), Headline(c.Author)
		if i >= len(commits)-limit {
			list.Listed = append(list.Listed, c)
		}
		if c.Author != "" && len(list.Authors) < MaxListedAuthors && !slices.Contains(list.Authors, c.Author) {
			list.Authors = append(list.Authors, c.Author)
		}
	}
	return list
}

// Headline returns the first line of a text, as valid UTF-8 and cut to a length that suits a list.
func Headline(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	runes := []rune(strings.TrimSpace(line[:min(len(line), 4*(maxHeadlineRunes+1))]))
	if len(runes) > maxHeadlineRunes {
		return string(runes[:maxHeadlineRunes]) + "…"
	}
	return string(runes)
}

// mergeSubject matches the subjects that git and the forges give to merges.
var mergeSubject = regexp.MustCompile(`^Merge (branch|remote-tracking branch|pull request|commit|tag) `)

// Title returns one line by which people recognise the request: the first of its message, the
// title of its last pull request, or the subject of its newest commit that is not a merge. It is
// empty if none is known, as in all that version 1 stored without a message.
func (r Request) Title() string {
	if title := Headline(r.Message); title != "" {
		return title
	}
	if n := len(r.Changes); n > 0 && r.Changes[n-1].Title != "" {
		return r.Changes[n-1].Title
	}
	if r.Commits == nil || len(r.Commits.Listed) == 0 {
		return ""
	}
	for _, c := range slices.Backward(r.Commits.Listed) {
		if !mergeSubject.MatchString(c.Subject) {
			return c.Subject
		}
	}
	return r.Commits.Listed[len(r.Commits.Listed)-1].Subject
}

// People returns the request's submitter, and then the authors of its commits.
func (r Request) People() []string {
	if r.Commits == nil {
		return []string{r.Submitter}
	}
	return append([]string{r.Submitter}, r.Commits.Authors...)
}

// BelongsTo reports whether a name is, in any letter case, that of the request's submitter, or
// the name or the address of one of its authors.
func (r Request) BelongsTo(name string) bool {
	name = strings.ToLower(name)
	return strings.ToLower(r.Submitter) == name || slices.ContainsFunc(r.People()[1:], func(author string) bool {
		author = strings.ToLower(author)
		return strings.HasPrefix(author, name+" <") || strings.HasSuffix(author, "<"+name+">")
	})
}
