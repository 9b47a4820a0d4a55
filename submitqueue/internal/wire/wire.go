// Package wire converts entities to and from their protobuf messages.
package wire

import (
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/planner"
)

// maxText bounds text that comes from git, a remote or a build.
const maxText = 4 << 10

// Text shortens such text and makes it fit a protobuf string, which must be valid UTF-8.
func Text(s string) string {
	if len(s) > maxText {
		s = s[:maxText] + "…"
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

// Time returns nil for the zero time.
func Time(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}

// Map converts each element.
func Map[A, B any](list []A, convert func(A) B) []B {
	converted := make([]B, len(list))
	for i, a := range list {
		converted[i] = convert(a)
	}
	return converted
}

// Strings converts a list between string types.
func Strings[B, A ~string](list []A) []B { return Map(list, func(a A) B { return B(a) }) }

// Request returns the message for r.
func Request(r entity.Request) *pb.Request {
	listed, count, authors := Commits(r.Commits)
	return &pb.Request{
		Title: r.Title(), Commits: listed, CommitCount: count, Authors: authors, Try: r.Try,

		Id:    r.ID.String(),
		Queue: r.ID.Queue,
		Changes: Map(r.Changes, func(c entity.Change) *pb.Change {
			return &pb.Change{
				Uri: c.URI, Name: c.Name, Ref: c.Ref, Head: string(c.Head), Recipe: c.Recipe, Message: c.Message,
				Title: c.Title, Url: c.URL, Branch: c.Branch,
			}
		}),
		Repository: r.Destination.Repository,
		Branch:     r.Destination.Branch,
		Strategy:   string(r.Strategy),
		Priority:   r.Priority,
		Hotfix:     r.Hotfix,
		Message:    r.Message,
		Submitter:  r.Submitter,
		Owner:      r.Owner,
		AcceptedAt: Time(r.AcceptedAt),
		RetryOf:    r.RetryOf,
		Version:    r.Version,
		Status:     string(r.Status),
		Reason:     Text(r.Reason),
		Commit:     string(r.Commit),
		Build:      r.Build,
		TooLate:    r.TooLate,
		UpdatedAt:  Time(r.UpdatedAt),

		ReviewSeconds: r.ReviewWait.Seconds(),
	}
}

// ParseRequest undoes [Request]. Its error is permanent.
func ParseRequest(m *pb.Request) (entity.Request, error) {
	id, err := entity.ParseRequestID(m.GetId())
	if err != nil {
		return entity.Request{}, errs.Permanent(err)
	}
	return entity.Request{
		Submission: entity.Submission{
			ID: id, Destination: DestinationOf(m),
			Changes: Map(m.Changes, func(c *pb.Change) entity.Change {
				return entity.Change{
					URI: c.Uri, Name: c.Name, Ref: c.Ref, Head: entity.SHA(c.Head), Recipe: c.Recipe, Message: c.Message,
					Title: c.Title, URL: c.Url, Branch: c.Branch,
				}
			}),
			Strategy:   entity.Strategy(m.Strategy),
			Priority:   m.Priority,
			Hotfix:     m.Hotfix,
			Message:    m.Message,
			Submitter:  m.Submitter,
			Owner:      m.Owner,
			AcceptedAt: m.AcceptedAt.AsTime(),
			RetryOf:    m.RetryOf,
			Try:        m.Try,
		},
		Progress: entity.Progress{
			Version:   m.Version,
			Status:    entity.Status(m.Status),
			Reason:    m.Reason,
			Commit:    entity.SHA(m.Commit),
			Build:     m.Build,
			Commits:   ParseCommits(m.Commits, m.CommitCount, m.Authors),
			TooLate:   m.TooLate,
			UpdatedAt: m.UpdatedAt.AsTime(),

			ReviewWait: time.Duration(m.ReviewSeconds * float64(time.Second)).Round(time.Microsecond),
		},
	}, nil
}

// Commits returns the three fields in which a message holds a list of commits, which may be nil.
func Commits(list *entity.CommitList) (listed []*pb.RequestCommit, count *int32, authors []string) {
	if list == nil {
		return nil, nil, nil
	}
	listed = Map(list.Listed, func(c entity.Commit) *pb.RequestCommit {
		return &pb.RequestCommit{Id: string(c.ID), Subject: c.Subject, Author: c.Author}
	})
	return listed, new(int32(list.Count)), list.Authors
}

// ParseCommits undoes [Commits].
func ParseCommits(listed []*pb.RequestCommit, count *int32, authors []string) *entity.CommitList {
	if count == nil {
		return nil
	}
	list := &entity.CommitList{Count: int(*count), Authors: authors}
	for _, c := range listed {
		list.Listed = append(list.Listed, entity.Commit{ID: entity.SHA(c.Id), Subject: c.Subject, Author: c.Author})
	}
	return list
}

// DestinationOf returns where a request is to land.
func DestinationOf(m *pb.Request) entity.Destination {
	return entity.Destination{Repository: m.GetRepository(), Branch: m.GetBranch()}
}

// Fault returns the message for f, or nil.
func Fault(f *entity.Fault) *pb.Fault {
	if f == nil {
		return nil
	}
	return &pb.Fault{Request: f.Request, Status: string(f.Status), Reason: Text(f.Reason)}
}

// ParseFault undoes [Fault].
func ParseFault(m *pb.Fault) *entity.Fault {
	if m == nil {
		return nil
	}
	return &entity.Fault{Request: m.Request, Status: entity.Status(m.Status), Reason: m.Reason}
}

// GaveUp is the fault of a message that was dead-lettered while doing something.
func GaveUp(doing, cause string) *entity.Fault {
	return &entity.Fault{Status: entity.Errored, Reason: "the queue could not " + doing + ": " + cause}
}

// Build returns the message for b.
func Build(b entity.Build) *pb.Build {
	summary := b.Summary
	if b.Fault != nil {
		summary = b.Fault.Reason
	}
	return &pb.Build{
		Number:    b.ID.Number,
		Status:    string(b.Status),
		Requests:  Map(b.Requests, func(n int64) string { return entity.RequestID{Queue: b.ID.Queue, Number: n}.String() }),
		Targets:   Map(b.Targets, func(t planner.Target) string { return Text(string(t)) }),
		Trunk:     string(b.Trunk),
		Commit:    string(b.Commit),
		Summary:   Text(summary),
		Url:       Text(b.URL),
		SameAs:    b.SameAs,
		Flaky:     b.Flaky,
		Try:       b.Try,
		StartedAt: Time(b.StartedAt),
		EndedAt:   Time(b.EndedAt),
	}
}
