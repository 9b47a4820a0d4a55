// Package hook is the seam through which the outside hears that a request has
// ended, or that trunk's health has changed.
package hook

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// A Hook passes events on.
type Hook interface {
	// Deliver may be given an event again, under the same ID. It is retried after
	// any error that is not marked permanent.
	Deliver(ctx context.Context, e Event) error
}

// A Type says what happened.
type Type string

// The types. Those of a request end in its terminal status.
const (
	RequestLanded    Type = "request.landed"
	RequestRejected  Type = "request.rejected"
	RequestCancelled Type = "request.cancelled"
	RequestErrored   Type = "request.error"
	TrunkRed         Type = "trunk.red"
	// TrunkCulprit names the commit that turned trunk red.
	TrunkCulprit Type = "trunk.culprit"
	// TrunkGreen follows TrunkRed, once trunk has recovered.
	TrunkGreen Type = "trunk.green"
)

// Types lists every type.
func Types() []Type {
	return []Type{RequestLanded, RequestRejected, RequestCancelled, RequestErrored, TrunkRed, TrunkCulprit, TrunkGreen}
}

// An Event has a Request or a Trunk, as its Type says. Its JSON is a public format.
type Event struct {
	// ID is given when the event is published, and never changes.
	ID   string    `json:"id"`
	Type Type      `json:"type"`
	At   time.Time `json:"timestamp"`
	// Source is the service that saw it happen.
	Source string `json:"source"`
	Queue  string `json:"queue"`
	// URL is the console's page of the request, or else of the build or the queue. It is set
	// on delivery, if the receiver has a Console.
	URL     string   `json:"url,omitempty"`
	Request *Request `json:"request,omitempty"`
	Trunk   *Trunk   `json:"trunk,omitempty"`
}

// Request is how a request ended.
type Request struct {
	ID        string        `json:"id"`
	Status    entity.Status `json:"status"`
	Reason    string        `json:"reason"`
	Commit    entity.SHA    `json:"commit"`
	Build     int64         `json:"build,omitempty"`
	Submitter string        `json:"submitter,omitempty"`
	Changes   []Change      `json:"changes"`
	// Title is [entity.Request.Title].
	Title string `json:"title,omitempty"`
	// Commits has the newest of the CommitCount commits that it adds, oldest first, and Authors
	// has the authors of them all. They are missing if it ended before it was checked.
	Commits     []entity.Commit `json:"commits,omitempty"`
	CommitCount int             `json:"commit_count,omitempty"`
	Authors     []string        `json:"authors,omitempty"`
	// FailedTests are the first of those that failed in the build of a rejected request.
	FailedTests []FailedTest `json:"failed_tests,omitempty"`
}

// A FailedTest is a test that made a build fail.
type FailedTest struct {
	Test    entity.TestName `json:"test"`
	Message string          `json:"message"`
}

// A Change is the public part of an [entity.Change].
type Change struct {
	URI  string     `json:"uri"`
	Name string     `json:"name"`
	Head entity.SHA `json:"head"`
	// Title and URL are those of a pull request.
	Title string `json:"title,omitempty"`
	URL   string `json:"url,omitempty"`
}

// Trunk is the commit that was found red, green or to blame.
type Trunk struct {
	Commit entity.SHA `json:"commit"`
	Reason string     `json:"reason,omitempty"`
	// Build is the number, among its source's builds, of one that shows it.
	Build int64 `json:"build,omitempty"`
	// FailedTests are the first of those that failed in that build.
	FailedTests []FailedTest `json:"failed_tests,omitempty"`

	// The rest come from stovepipe. Request is the id of the one that landed the
	// commit, and Target is "*" for the whole suite.
	Author  string `json:"author,omitempty"`
	Subject string `json:"subject,omitempty"`
	Request string `json:"request,omitempty"`
	Target  string `json:"target,omitempty"`
}

// Ended returns the event for a request in a terminal status.
func Ended(r entity.Request) Event {
	changes := make([]Change, len(r.Changes))
	for i, c := range r.Changes {
		changes[i] = Change{URI: c.URI, Name: c.Name, Head: c.Head, Title: c.Title, URL: c.URL}
	}
	commits := cmp.Or(r.Commits, &entity.CommitList{})
	return Event{
		Type: Type("request." + r.Status), At: r.UpdatedAt, Queue: r.ID.Queue,
		Request: &Request{
			ID: r.ID.String(), Status: r.Status, Reason: r.Reason, Commit: r.Commit,
			Build: r.Build, Submitter: r.Submitter, Changes: changes,
			Title: r.Title(), Commits: commits.Listed, CommitCount: commits.Count, Authors: commits.Authors,
		},
	}
}

// DefaultRetryFor is a [Receiver]'s RetryFor if it sets none.
const DefaultRetryFor = time.Hour

// A Receiver is a hook and what it is to hear.
type Receiver struct {
	// Name is unique. Events that wait for the receiver are stored under it.
	Name string
	Hook Hook
	// Types and Queues are empty for all.
	Types  []Type
	Queues []string
	// RetryFor is the age at which an event that keeps failing is given up on.
	RetryFor time.Duration
	// Console is what its events link to. It may be empty.
	Console entity.ConsoleURL
}

// Wants reports whether the receiver is to hear of e.
func (r Receiver) Wants(e Event) bool { return admits(r.Types, e.Type) && admits(r.Queues, e.Queue) }

func admits[T comparable](only []T, v T) bool { return len(only) == 0 || slices.Contains(only, v) }
