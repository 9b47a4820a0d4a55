package entity

import (
	"strconv"
	"strings"
	"time"
)

// A RequestID names a request, as in "main/42". Numbers rise within a queue.
type RequestID struct {
	Queue  string `json:"queue"`
	Number int64  `json:"number"`
}

// ParseRequestID reads what [RequestID.String] writes. A bare number gives an
// id with no queue.
func ParseRequestID(id string) (RequestID, error) {
	queue, digits := "", id
	if i := strings.LastIndex(id, "/"); i >= 0 {
		queue, digits = id[:i], id[i+1:]
	}
	number, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || number < 1 {
		return RequestID{}, Errorf(ErrInvalid, "%.300q is not a request id; one looks like main/42", id)
	}
	return RequestID{Queue: queue, Number: number}, nil
}

func (id RequestID) String() string { return id.Queue + "/" + strconv.FormatInt(id.Number, 10) }

// A Status is where a request is in its life.
type Status string

// The statuses. Those from Landed on are terminal.
const (
	Accepted Status = "accepted"
	Checking Status = "checking"
	// Waiting means outside the plan, until a review or a check that the rules ask for has come.
	Waiting  Status = "waiting"
	Queued   Status = "queued"
	Building Status = "building"
	// Landing means that the push has been handed to runway: it is too late to cancel.
	Landing Status = "landing"
	Landed  Status = "landed"
	// Rejected means that the change itself is at fault.
	Rejected Status = "rejected"
	// Cancelled means withdrawn: by a person, by a new head, or with the request
	// that it is stacked on.
	Cancelled Status = "cancelled"
	// Errored means our own failure, or the remote's lasting refusal.
	Errored Status = "error"
	// Passed and Failed are how a try ends, where another request would land or be rejected.
	Passed Status = "passed"
	Failed Status = "failed"
)

// Terminal reports whether the status can no longer change.
func (s Status) Terminal() bool {
	return s == Landed || s == Rejected || s == Cancelled || s == Errored || s == Passed || s == Failed
}

// A Request asks for changes to land, whole and in order.
type Request struct {
	Submission `json:"submission"`
	Progress   `json:"progress"`
}

// A Submission is what was asked for. Only its Priority and Hotfix can change.
type Submission struct {
	ID          RequestID   `json:"id"`
	Destination Destination `json:"destination,omitzero"`
	Changes     []Change    `json:"changes"`
	Strategy    Strategy    `json:"strategy"`
	Priority    int32       `json:"priority,omitempty"`
	// Hotfix makes the request go first, take a worker at once, and pass a freeze.
	Hotfix bool `json:"hotfix,omitempty"`
	// Message replaces the message of a squashed or merge commit.
	Message    string    `json:"message,omitempty"`
	Submitter  string    `json:"submitter,omitempty"`
	AcceptedAt time.Time `json:"accepted_at"`
	// RetryOf is the number of the request that this one retries, or 0.
	RetryOf int64 `json:"retry_of,omitempty"`
	// Try is set if the changes are only to be built on trunk. A try never lands.
	Try bool `json:"try,omitempty"`
	// Owner is the id of the token or the person that submitted it, if the host established one.
	Owner string `json:"owner,omitempty"`
}

// Heads returns the commit of each change.
func (s Submission) Heads() []SHA {
	heads := make([]SHA, len(s.Changes))
	for i, c := range s.Changes {
		heads[i] = c.Head
	}
	return heads
}

// Progress is a request's state at one moment.
type Progress struct {
	// Version rises with each change, so that a repeated update does no harm.
	Version int64  `json:"version"`
	Status  Status `json:"status"`
	// Reason says what the request waits for, or why it did not land.
	Reason string `json:"reason,omitempty"`
	// Commit is the request's last commit on trunk, once it has landed.
	Commit SHA `json:"commit,omitempty"`
	// Build is the number of the build to open, or 0.
	Build int64 `json:"build,omitempty"`
	// Commits is nil until the request has been checked against trunk. It is not changed after that.
	Commits *CommitList `json:"commits,omitempty"`
	// TooLate is set once a cancel has come after the push was handed over.
	TooLate   bool      `json:"too_late,omitempty"`
	UpdatedAt time.Time `json:"updated_at"`
	// ReviewWait is its time in the status [Waiting], up to UpdatedAt.
	ReviewWait time.Duration `json:"review_wait,omitempty"`
}

// Waited returns how long the request had been in the queue at that time. Time spent
// waiting for reviews and checks is not the queue's doing, and is left out.
func (r Request) Waited(at time.Time) time.Duration {
	// The clocks of two machines may differ.
	return max(at.Sub(r.AcceptedAt)-r.ReviewWait, 0)
}

// An Event is one entry in a request's history.
type Event struct {
	// Sequence orders the events of a queue, with no gaps and no late arrivals.
	Sequence int64
	// Request is the request as it then stood.
	Request Request
}
