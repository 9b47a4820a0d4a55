package auth

import (
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	reflectionalphapb "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/grpc/status"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/submitqueue/access"
)

// A Rule says who may call an RPC or open a page.
type Rule struct {
	// Role is the least that will do.
	Role access.Role
	// ByQueue admits a caller who has that role in only some queues. The handler must then
	// keep to those, as it does if it finds its queue or its request in the gateway's usual
	// way. Without ByQueue, the role is needed in the whole server.
	ByQueue bool
	// Public admits callers without asking who they are.
	Public bool
}

func public() Rule                        { return Rule{Public: true} }
func byQueue(role access.Role) Rule       { return Rule{Role: role, ByQueue: true} }
func inWholeServer(role access.Role) Rule { return Rule{Role: role} }

// RuleFor returns the rule for a gRPC method. One that is not named here is only for
// those who are admins of the whole server.
func RuleFor(method string) Rule {
	switch method {
	case healthpb.Health_Check_FullMethodName,
		healthpb.Health_List_FullMethodName,
		healthpb.Health_Watch_FullMethodName,
		pb.People_StartLogin_FullMethodName:
		return public()
	case pb.People_WhoAmI_FullMethodName,
		pb.People_Logout_FullMethodName,
		pb.People_ListSessions_FullMethodName,
		pb.People_RevokeSessions_FullMethodName:
		return byQueue(access.None) // a person who has lost every role can still end their sessions
	case pb.Node_Status_FullMethodName:
		return inWholeServer(access.Read)
	case pb.Gateway_Ping_FullMethodName,
		pb.Gateway_Get_FullMethodName,
		pb.Gateway_Find_FullMethodName,
		pb.Gateway_List_FullMethodName,
		pb.Gateway_History_FullMethodName,
		pb.Gateway_Watch_FullMethodName,
		pb.Gateway_Logs_FullMethodName,
		pb.Gateway_Explain_FullMethodName,
		pb.Gateway_ListBuilds_FullMethodName,
		pb.Gateway_Audit_FullMethodName,
		pb.Gateway_Stats_FullMethodName,
		pb.Gateway_Trace_FullMethodName,
		pb.Gateway_ListFlakes_FullMethodName,
		pb.Gateway_ListQuarantine_FullMethodName,
		pb.Gateway_ListQueues_FullMethodName,
		pb.Gateway_ListGates_FullMethodName,
		pb.Gateway_ListDeadLetters_FullMethodName,
		pb.Gateway_ListActions_FullMethodName,
		pb.Gateway_Health_FullMethodName,
		pb.Orchestrator_Ping_FullMethodName,
		pb.Runway_Ping_FullMethodName,
		pb.Stovepipe_Ping_FullMethodName,
		pb.Stovepipe_Green_FullMethodName,
		pb.Stovepipe_Trunk_FullMethodName,
		pb.Stovepipe_TrunkLogs_FullMethodName,
		reflectionpb.ServerReflection_ServerReflectionInfo_FullMethodName,
		reflectionalphapb.ServerReflection_ServerReflectionInfo_FullMethodName:
		return byQueue(access.Read)
	case pb.Gateway_Land_FullMethodName,
		pb.Gateway_Preview_FullMethodName,
		pb.Gateway_Try_FullMethodName,
		pb.Gateway_Cancel_FullMethodName,
		pb.Gateway_Retry_FullMethodName:
		return byQueue(access.Submit)
	case pb.Gateway_Revert_FullMethodName,
		pb.Stovepipe_Ingest_FullMethodName:
		return byQueue(access.Land)
	case pb.Gateway_Pause_FullMethodName,
		pb.Gateway_Resume_FullMethodName,
		pb.Gateway_Freeze_FullMethodName,
		pb.Gateway_Unfreeze_FullMethodName,
		pb.Gateway_CloseGate_FullMethodName,
		pb.Gateway_OpenGate_FullMethodName,
		pb.Gateway_ReplayDeadLetter_FullMethodName,
		pb.Gateway_AddQuarantine_FullMethodName,
		pb.Gateway_RemoveQuarantine_FullMethodName:
		return byQueue(access.Admin)
	default:
		return inWholeServer(access.Admin)
	}
}

// Admit refuses, with a gRPC status, a caller whom the rule does not admit.
func (r Rule) Admit(caller access.Caller) error {
	switch best := caller.BestRole(); {
	case best == access.None && r.Role != access.None:
		return status.Errorf(codes.PermissionDenied, "%q has no role here; ask an admin to add you to access in the server's config", caller.Name)
	case !best.Includes(r.Role):
		return status.Errorf(codes.PermissionDenied, "this needs the %s role, and %q has %s", r.Role, caller.Name, best)
	case !r.ByQueue && !caller.RoleIn(access.WholeServer).Includes(r.Role):
		return status.Errorf(codes.PermissionDenied, "this needs the %s role in every queue, and %q has it only in some", r.Role, caller.Name)
	}
	return nil
}
