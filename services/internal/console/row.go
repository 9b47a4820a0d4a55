package console

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A row is a request as a list or a heading shows it.
type row struct {
	ID entity.RequestID
	// Title is the request's, or else its Name, which is that of its changes.
	Title, Name    string
	Changes        []entity.Change
	Status, Reason string
	// Authors are the names of those who wrote its commits.
	Authors   []string
	Submitter string
	Commits   int

	Hotfix, Try bool
	AcceptedAt  time.Time
	// EndedAt is zero while it is active.
	EndedAt  time.Time
	Estimate estimate
	// WithQueue is set in a list that has the requests of several queues.
	WithQueue bool
}

func (r row) Took() time.Duration { return r.EndedAt.Sub(r.AcceptedAt) }

// Key makes the ids of its elements unique in a page.
func (r row) Key() string {
	if r.WithQueue {
		return r.ID.String()
	}
	return strconv.FormatInt(r.ID.Number, 10)
}

// By names the first of its authors.
func (r row) By() string {
	if len(r.Authors) > 2 {
		return r.Authors[0] + " and " + count(len(r.Authors)-1, "other")
	}
	return strings.Join(r.Authors, " and ")
}

// ChangeLinks returns the changes to show beside the title. A name that stands in for the
// title is not repeated, unless it leads to a pull request.
func (r row) ChangeLinks() []entity.Change {
	const most = 3
	if r.Title == r.Name && !slices.ContainsFunc(r.Changes, func(c entity.Change) bool { return c.URL != "" }) {
		return nil
	}
	if len(r.Changes) > most {
		return append(r.Changes[:most-1:most-1], entity.Change{Name: fmt.Sprintf("%d more", len(r.Changes)-most+1)})
	}
	return r.Changes
}

func rowOf(r entity.Request) row {
	names := make([]string, len(r.Changes))
	for i, c := range r.Changes {
		names[i] = c.Name
	}
	made := row{
		ID: r.ID, Name: strings.Join(names, " + "), Changes: r.Changes, Status: string(r.Status), Reason: r.Reason,
		Submitter: r.Submitter, Hotfix: r.Hotfix, Try: r.Try, AcceptedAt: r.AcceptedAt,
	}
	made.Title = cmp.Or(r.Title(), made.Name)
	if r.Commits != nil {
		made.Commits = r.Commits.Count
		for _, author := range r.Commits.Authors {
			// One person may commit under several addresses.
			if name := entity.AuthorName(author); !slices.Contains(made.Authors, name) {
				made.Authors = append(made.Authors, name)
			}
		}
	}
	if r.Status.Terminal() {
		made.EndedAt = r.UpdatedAt
	}
	return made
}

func rowOfMessage(m *pb.Request) row {
	var r entity.Request
	r.ID, _ = entity.ParseRequestID(m.Id) // the gateway wrote it
	r.Submitter, r.Status, r.Reason, r.Hotfix, r.Try = m.Submitter, entity.Status(m.Status), m.Reason, m.Hotfix, m.Try
	r.AcceptedAt, r.UpdatedAt = m.AcceptedAt.AsTime(), m.UpdatedAt.AsTime()
	r.Commits = &entity.CommitList{Count: int(m.GetCommitCount()), Authors: m.Authors}
	for _, c := range m.Changes {
		r.Changes = append(r.Changes, entity.Change{Name: c.Name, URL: c.Url})
	}
	made := rowOf(r)
	made.Title = cmp.Or(m.Title, made.Name)
	return made
}
