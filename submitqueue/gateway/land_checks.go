package gateway

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/entity"
	"github.com/submitqueue/submitqueue/submitqueue/internal/wire"
)

// The checks in this file refuse a call to Land that would do something other than
// what its caller asked for.

// checkHeads refuses changes that are not at the commits that the caller expects.
func checkHeads(call *pb.LandRequest, changes []entity.Change) error {
	for _, name := range slices.Sorted(maps.Keys(call.ExpectedHeads)) {
		if !slices.Contains(call.Changes, name) {
			return entity.Errorf(entity.ErrInvalid, "expected_heads names %.300q, which is not one of the changes", name)
		}
		expected := entity.SHA(strings.ToLower(call.ExpectedHeads[name]))
		i := slices.IndexFunc(changes, func(c entity.Change) bool { return name == c.Name || name == c.Ref || name == c.URI })
		switch {
		case i >= 0 && changes[i].Head != expected:
			return status.Error(codes.FailedPrecondition, wire.Text(fmt.Sprintf(
				"%q is at %s in the queue's repository, but you have %s, so nothing was submitted; "+
					"push or pull first, and check that your clone is of that repository; or, to land the commit that is there, name %s",
				changes[i].Name, changes[i].Head.Short(), expected.Short(), changes[i].URI)))
		case i < 0 && !slices.ContainsFunc(changes, func(c entity.Change) bool { return c.Head == expected }):
			// The provider knows the change by another name, as it does a pull request.
			return status.Error(codes.FailedPrecondition, wire.Text(fmt.Sprintf(
				"%.300q names a change that is not at your commit %s, so nothing was submitted; push or pull first, or name the change by its URL",
				name, expected.Short())))
		}
	}
	return nil
}

// checkOptions refuses a call that gives a strategy or a message which the active request for
// the same changes lacks.
func checkOptions(call *pb.LandRequest, active entity.Request) error {
	var differences []string
	if call.Strategy != "" && !strings.EqualFold(call.Strategy, string(active.Strategy)) {
		differences = append(differences, fmt.Sprintf("strategy %s, not %s", active.Strategy, strings.ToLower(call.Strategy)))
	}
	if call.Message != "" && call.Message != active.Message {
		differences = append(differences, "another message")
	}
	if len(differences) == 0 {
		return nil
	}
	return status.Errorf(codes.FailedPrecondition,
		"%s is already active for this change, with %s; that cannot be changed, so cancel it (sq cancel %[1]s) and land the change again",
		active.ID, strings.Join(differences, ", and "))
}
