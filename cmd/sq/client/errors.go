package client

import (
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/status"

	"github.com/submitqueue/submitqueue/cmd/sq/internal/exit"
)

// Translate gives the error of an RPC a message for the user and an exit code. Any other
// error is returned as it is.
func (c *Client) Translate(err error) error {
	s, ok := status.FromError(err)
	switch {
	case err == nil || !ok:
		return err
	case s.Code() == codes.Unauthenticated && !strings.Contains(s.Message(), "SQ_TOKEN") && !strings.Contains(s.Message(), "sq login"):
		return exit.Errorf(exit.Usage, "%s; set SQ_TOKEN", s.Message())
	case s.Code() == codes.Unimplemented:
		return exit.Errorf(exit.Usage, "the server at %s does not run the service that this needs (%s); name the gateway with --server", c.server, s.Message())
	case refused(err):
		return exit.Errorf(exit.Usage, "%s", s.Message())
	case s.Code() != codes.Unavailable:
		return exit.Errorf(exit.Failed, "%s", s.Message())
	case c.conn.GetState() == connectivity.Ready:
		// The server answered: it is the remote or the database that is away.
		return exit.Errorf(exit.Unreachable, "%s", s.Message())
	default:
		return exit.Errorf(exit.Unreachable, "cannot reach the server at %s: %s", c.server, diagnose(s.Message()))
	}
}

// refused reports whether the server found fault with the call itself, so that
// repeating it cannot help.
func refused(err error) bool {
	switch status.Code(err) {
	case codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.FailedPrecondition,
		codes.ResourceExhausted, codes.Unauthenticated, codes.PermissionDenied:
		return true
	default:
		return false
	}
}

// diagnose says what went wrong with a connection and what to do. gRPC keeps
// only the text of the cause, under several layers of its own.
func diagnose(message string) string {
	after := func(text, mark string) string {
		if i := strings.LastIndex(text, mark); i >= 0 {
			text = text[i+len(mark):]
		}
		return strings.Trim(text, `"`)
	}
	switch {
	case strings.Contains(message, "unknown authority"):
		return "its certificate is signed by an unknown authority; name that authority's file in SQ_CA_CERT"
	case strings.Contains(message, "x509: "):
		return after(message, "x509: ")
	case strings.Contains(message, "does not look like a TLS handshake"):
		return "it does not use TLS; leave out https://"
	case strings.Contains(message, "server preface"):
		return "something listens there but did not answer as sq does; if it uses TLS, put https:// before the address"
	default:
		return after(message, ": ") + "; start one with `sq serve`, or name another with --server or SQ_SERVER"
	}
}
