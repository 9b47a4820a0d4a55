package entity

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// The limits on what a user may submit.
const (
	MaxNameBytes      = 255
	MaxMessageBytes   = 64 << 10
	MaxChanges        = 100
	MaxCommits        = 10_000
	MaxChangeBytes    = 1 << 30
	MaxActiveRequests = 50_000
	MaxLogBytes       = 16 << 20
)

// The kinds of refusal. Test for them with [errors.Is]; the message of an error
// made by [Errorf] is meant for the user as it stands.
var (
	ErrInvalid  = errors.New("invalid input")
	ErrNotFound = errors.New("not found")
	ErrLimit    = errors.New("past a limit")
	ErrDenied   = errors.New("not allowed")
	// ErrPruned is also an [ErrNotFound].
	ErrPruned = fmt.Errorf("%w any more", ErrNotFound)
)

// Errorf returns an error of that kind whose message is only the formatted text.
func Errorf(kind error, format string, args ...any) error {
	return &refusal{kind: kind, message: fmt.Sprintf(format, args...)}
}

type refusal struct {
	kind    error
	message string
}

func (r *refusal) Error() string { return r.message }
func (r *refusal) Unwrap() error { return r.kind }

// CheckLength refuses a name that is past the limit.
func CheckLength(what, name string) error {
	if len(name) > MaxNameBytes {
		return Errorf(ErrInvalid, "%s is %d bytes long; the limit is %d", what, len(name), MaxNameBytes)
	}
	return nil
}

var queueNamePart = regexp.MustCompile(`^[\pL\pN][\pL\pM\pN_-]*(\.[\pL\pM\pN_-]+)*$`)

// CheckQueueName refuses a name that could not be part of a git ref or a URL.
func CheckQueueName(name string) error {
	if err := CheckLength("the queue name", name); err != nil {
		return err
	}
	for part := range strings.SplitSeq(name, "/") {
		if !queueNamePart.MatchString(part) || strings.HasSuffix(part, ".lock") {
			return Errorf(ErrInvalid, "queue name %q must be words of letters, digits, '-', '_' and '.', joined by '/'", name)
		}
	}
	return nil
}
