// Package upstream makes the calls to an outside service's HTTP API, such as a forge's or a
// CI's. Give a [Transport] to the service's client library, with the library's own retries off.
//
// A transport keeps within the service's rate limits, backs off when the service fails, and
// marks as an outage whatever no input is to blame for: a failed connection, a call that
// must wait, and the answers 401, 403, 429 and 5xx, which are each a [Refusal]. So is a
// 404 for a whole repository. Every other answer reaches the library as it came.
//
// It also remembers what has been going wrong. A pipeline gives its stages a context that
// holds a [Registry], and a transport joins that registry with its first call. The
// transport's [Report] then goes out with the node's heartbeat, and needs no wiring.
package upstream

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"time"
)

// Config describes one credential on one service. Service and Root are required.
type Config struct {
	// Service is a name for people, such as "GitHub".
	Service string
	// Root has the scheme and the host of the API. No other host is sent a credential.
	Root *url.URL
	// Token returns the bearer token for a call. It is nil if the client library sets the header
	// Authorization or Private-Token. An error that is no outage means that the credential is revoked.
	Token func(context.Context) (string, error)
	// Network defaults to [http.DefaultTransport].
	Network http.RoundTripper

	// Windows are the limits that the service does not tell of. Those that it does tell of,
	// in headers such as RateLimit-Remaining, are always obeyed.
	Windows []Window
	// Quota names the limit that a call counts against, if the headers tell of different
	// limits for different calls.
	Quota func(*http.Request) string
	// SharesLimits leaves the last fifth of every limit to the credential's other users.
	SharesLimits bool
	// ThrottlesBriefly is set if a rate limit that names no time may be tried again within seconds.
	// Otherwise the wait is at least a minute, as GitHub demands.
	ThrottlesBriefly bool
	// Patience is how long a call may wait for a limit to be renewed. One that would have to
	// wait longer fails at once.
	Patience time.Duration
	// Concurrency is how many calls are made at once. The default is 16.
	Concurrency int
	// Timeout bounds a call, once it is sent. The default is 30 s.
	Timeout time.Duration
	// MaxBytes bounds an answer, with a [http.MaxBytesError]. The default is 32 MiB.
	MaxBytes int64
	// Conditional sends each GET with the ETag of its last answer. It suits a service that
	// does not count an answer of "not modified".
	Conditional bool
	// RefusalIn finds a refusal in the body of an answer of 200, for a service that sends them so.
	RefusalIn func(body []byte) *Refusal
	// Repository matches the start of an escaped path that is in a repository, and its one group is
	// the repository's name. It suits a service that answers 404 for all that the credential cannot see.
	// After a 404 the transport asks for the repository itself, and if that is missing too, the
	// trouble is [NoAccess].
	Repository *regexp.Regexp
}

// A Window limits what calls may cost within any span of time.
type Window struct {
	Span  time.Duration
	Limit int
	Cost  func(*http.Request) int
}

type (
	deferrableKey struct{}
	optionalKey   struct{}
)

// Deferrable marks the calls made with ctx as ones that nothing urgent waits for.
// They leave the last fifth of every limit to the others.
func Deferrable(ctx context.Context) context.Context {
	return context.WithValue(ctx, deferrableKey{}, true)
}

// Optional marks the calls made with ctx as ones that the caller can do without, if the
// credential may not make them. Their 403 is then not reported as a trouble.
func Optional(ctx context.Context) context.Context {
	return context.WithValue(ctx, optionalKey{}, true)
}

// A Refusal is the answer 401, 403, 429 or 5xx, a 404 for a whole repository, or a redirect that
// cannot be followed.
type Refusal struct {
	Service string
	Status  int
	Message string
	Kind    Kind
	// Lasting is set for a 403 that is no rate limit, once the same call has had it three times in
	// a row and another call has gone through between the last two. Waiting will not mend that, so
	// whoever needs this call should stop holding up the rest.
	Lasting bool
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("%s answered %d: %s", r.Service, r.Status, r.Message)
}

// Status returns the HTTP status of the [Refusal] in err, or 0. For [NoAccess] it returns 403,
// so that no caller takes the thing that it asked for to be gone.
func Status(err error) int {
	switch r, ok := errors.AsType[*Refusal](err); {
	case !ok:
		return 0
	case r.Kind == NoAccess:
		return http.StatusForbidden
	default:
		return r.Status
	}
}

// IsForbidden reports whether err holds a [Refusal] of the kind [Forbidden].
func IsForbidden(err error) bool {
	r, ok := errors.AsType[*Refusal](err)
	return ok && r.Kind == Forbidden
}

// IsLasting reports whether err holds a [Refusal] that is lasting.
func IsLasting(err error) bool {
	r, ok := errors.AsType[*Refusal](err)
	return ok && r.Lasting
}
