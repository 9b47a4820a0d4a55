package forge

import (
	"slices"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// CommentMarker starts the queue's comment, and does not show. Anyone can write it, so a forge
// that looks for the comment goes by its author too.
const CommentMarker = "<!-- submitqueue -->\n"

// CommentCalls are the calls by which a forge writes one text to one pull request.
type CommentCalls struct {
	// Edit reports gone if there is no such comment.
	Edit func(id int64) (gone bool, _ error)
	// Find returns the id of the queue's comment, or 0.
	Find func() (int64, error)
	Add  func() (int64, error)
}

// Write does what [Forge.Comment] must, so that a pull request never gets a second comment.
func (c CommentCalls) Write(id int64) (int64, error) {
	if id != 0 {
		if gone, err := c.Edit(id); !gone {
			return id, err
		}
	}
	id, err := c.Find()
	switch {
	case err != nil:
		return 0, err
	case id == 0:
		return c.Add()
	}
	_, err = c.Edit(id)
	return id, err
}

// ReadComment reports whether a comment is an order, and if so sets what o asks for. It takes only a
// command that starts the first line, so that a quotation is not obeyed.
func (o *Order) ReadComment(body string) (isOrder bool) {
	line, _, _ := strings.Cut(strings.TrimSpace(strings.TrimPrefix(body, "\ufeff")), "\n")
	words := strings.Fields(strings.ToLower(line))
	if len(words) == 0 || !slices.Contains([]string{"/land", "/try", "/cancel"}, words[0]) {
		return false
	}
	o.Cancel, o.Try, o.Words = words[0] == "/cancel", words[0] == "/try", strings.Join(words[1:], " ")
	return true
}

// IsOrder reports whether a comment is an order.
func IsOrder(body string) bool { return new(Order).ReadComment(body) }

// A StatusState is the state of the queue's commit status. GitHub and Gitea use these very words.
type StatusState string

// The states.
const (
	StatusPending StatusState = "pending"
	StatusSuccess StatusState = "success"
	StatusFailure StatusState = "failure"
	// StatusError means that the request ended through no fault of the change.
	StatusError StatusState = "error"
)

// CommitStatus returns the commit status that goes with s.
func (s PullStatus) CommitStatus() (state StatusState, description string) {
	switch {
	case s.Cleared:
		return StatusSuccess, "Being merged"
	case s.Status == entity.Landed:
		return StatusSuccess, "Landed as " + s.Commit.Short()
	case s.Status == entity.Rejected:
		return StatusFailure, "Rejected"
	case s.Status == entity.Cancelled:
		return StatusError, "Cancelled"
	case s.Status == entity.Errored:
		return StatusError, "The queue could not land it"
	}
	return StatusPending, "In the queue"
}
