package wire

import (
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/submitqueue/submitqueue/platform/errs"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
)

// AsStatus gives an RPC's error its gRPC code.
func AsStatus(err *error) {
	if _, done := status.FromError(*err); done {
		return
	}
	code := codes.Internal
	switch {
	case errors.Is(*err, entity.ErrInvalid):
		code = codes.InvalidArgument
	case errors.Is(*err, entity.ErrNotFound):
		code = codes.NotFound
	case errors.Is(*err, entity.ErrLimit):
		code = codes.ResourceExhausted
	case errors.Is(*err, entity.ErrDenied):
		code = codes.PermissionDenied
	case errs.IsOutage(*err):
		code = codes.Unavailable
	case errors.Is(*err, context.Canceled), errors.Is(*err, context.DeadlineExceeded):
		code = status.FromContextError(*err).Code()
	}
	*err = status.Error(code, Text((*err).Error()))
}
