// Package tickets is how runway learns of each ticket that the git merger makes, and has a
// number written in it. Both travel in the context, so a wrapper of the merger cannot lose them.
package tickets

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"
	"strings"

	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// An Issuer is told of tickets before they are pushed.
type Issuer struct {
	// Highest is the highest number of a request or build that is known to have been used.
	Highest int64
	Record  func(context.Context, entity.SHA) error
}

type issuerKey struct{}

// WithIssuer returns a context whose tickets go to issuer.
func WithIssuer(ctx context.Context, issuer Issuer) context.Context {
	return context.WithValue(ctx, issuerKey{}, issuer)
}

const (
	randomLine  = "\n\nTicket: "
	highestLine = "Highest-Number: "
)

// Issue has write make a ticket whose message ends in the text that it is given, and tells
// ctx's issuer, if it has one.
func Issue(ctx context.Context, write func(ending string) (entity.SHA, error)) (entity.SHA, error) {
	ending := randomLine + rand.Text() + "\n"
	issuer, ok := ctx.Value(issuerKey{}).(Issuer)
	if !ok {
		return write(ending)
	}
	id, err := write(fmt.Sprintln(ending + highestLine + strconv.FormatInt(issuer.Highest, 10)))
	if err != nil {
		return "", err
	}
	return id, issuer.Record(ctx, id)
}

// Highest returns the number in a ticket's message, or 0 if the ticket had no issuer.
func Highest(message string) int64 {
	// All that comes before is a commit's message, which anyone may have written.
	lines := strings.Split(message[max(0, strings.LastIndex(message, randomLine)):], "\n")
	const at = 3 // after two empty lines and the random one
	if len(lines) <= at || !strings.HasPrefix(lines[at], highestLine) {
		return 0
	}
	number, err := strconv.ParseInt(strings.TrimPrefix(lines[at], highestLine), 10, 48)
	if err != nil {
		return 0
	}
	return number
}
