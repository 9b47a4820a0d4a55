// Package exit lets a command choose the status that sq exits with.
package exit

import (
	"errors"
	"fmt"
)

// The exit codes. Scripts depend on them.
const (
	// Failed means that the command was understood and did not end well.
	Failed = 1
	// Usage means bad usage or input. It is the code of any ordinary error.
	Usage = 2
	// Unreachable means that the server, or something it needs, is out of reach.
	Unreachable = 3
	// TimedOut means that --timeout ran out. It is the code that timeout(1) gives.
	TimedOut = 124
	// Interrupted is what shells report for a command ended by Ctrl-C.
	Interrupted = 130
)

// An Error ends the program with Code. If Err is nil, sq prints no message, because
// the command has already reported the failure.
type Error struct {
	Code int
	Err  error
}

// Errorf returns an [Error] with a formatted message.
func Errorf(code int, format string, args ...any) error {
	return Error{Code: code, Err: fmt.Errorf(format, args...)}
}

func (e Error) Error() string {
	if e.Err == nil {
		return ""
	}
	return e.Err.Error()
}

func (e Error) Unwrap() error { return e.Err }

// Code returns the status to exit with after err.
func Code(err error) int {
	if err == nil {
		return 0
	}
	if coded, ok := errors.AsType[Error](err); ok {
		return coded.Code
	}
	return Usage
}
