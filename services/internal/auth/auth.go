// Package auth decides who may call what.
package auth

import (
	"crypto/sha256"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	reflectionalphapb "google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/grpc/status"

	pb "github.com/submitqueue/submitqueue/api/submitqueue/v1"
	"github.com/submitqueue/submitqueue/services/config"
)

// Anyone is the role of a caller without a token.
const Anyone config.Role = ""

// ranks orders the roles from least to most.
var ranks = []config.Role{Anyone, config.Read, config.Land, config.Admin}

// RoleFor returns the least role that may call a gRPC method. One that is not
// named here is for admins only.
func RoleFor(method string) config.Role {
	switch method {
	case healthpb.Health_Check_FullMethodName,
		healthpb.Health_List_FullMethodName,
		healthpb.Health_Watch_FullMethodName:
		return Anyone
	case pb.Gateway_Ping_FullMethodName,
		pb.Gateway_Get_FullMethodName,
		pb.Gateway_List_FullMethodName,
		pb.Gateway_History_FullMethodName,
		pb.Gateway_Watch_FullMethodName,
		pb.Gateway_Logs_FullMethodName,
		pb.Gateway_Explain_FullMethodName,
		pb.Gateway_ListBuilds_FullMethodName,
		pb.Gateway_Audit_FullMethodName,
		pb.Gateway_ListFlakes_FullMethodName,
		pb.Gateway_ListQuarantine_FullMethodName,
		pb.Gateway_ListQueues_FullMethodName,
		pb.Gateway_ListGates_FullMethodName,
		pb.Gateway_ListDeadLetters_FullMethodName,
		pb.Gateway_Health_FullMethodName,
		pb.Node_Status_FullMethodName,
		pb.Orchestrator_Ping_FullMethodName,
		pb.Runway_Ping_FullMethodName,
		pb.Stovepipe_Ping_FullMethodName,
		pb.Stovepipe_Green_FullMethodName,
		pb.Stovepipe_Trunk_FullMethodName,
		pb.Stovepipe_TrunkLogs_FullMethodName,
		reflectionpb.ServerReflection_ServerReflectionInfo_FullMethodName,
		reflectionalphapb.ServerReflection_ServerReflectionInfo_FullMethodName:
		return config.Read
	case pb.Gateway_Land_FullMethodName,
		pb.Gateway_Cancel_FullMethodName,
		pb.Gateway_Revert_FullMethodName,
		pb.Stovepipe_Ingest_FullMethodName,
		pb.Gateway_Retry_FullMethodName:
		return config.Land
	default:
		return config.Admin
	}
}

// Tokens holds tokens by their digest, so that the time a look-up takes says
// nothing about them. With none, everybody may do everything.
type Tokens map[[sha256.Size]byte]config.Token

// NewTokens indexes the configured tokens.
func NewTokens(configured []config.Token) Tokens {
	tokens := Tokens{}
	for _, token := range configured {
		tokens[sha256.Sum256([]byte(token.Secret))] = token
	}
	return tokens
}

// Admit checks an Authorization header. It returns the token's name, if one
// was needed, or a gRPC status error.
func (t Tokens) Admit(authorization string, need config.Role) (name string, err error) {
	if len(t) == 0 || need == Anyone {
		return "", nil
	}
	scheme, secret, _ := strings.Cut(authorization, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return "", status.Error(codes.Unauthenticated, "this server needs a token; set SQ_TOKEN, or send Authorization: Bearer TOKEN")
	}
	token, known := t[sha256.Sum256([]byte(strings.TrimSpace(secret)))]
	if !known {
		return "", status.Error(codes.Unauthenticated, "this server does not know that token")
	}
	if slices.Index(ranks, token.Role) < slices.Index(ranks, need) {
		return "", status.Errorf(codes.PermissionDenied, "this needs the %s role, and the token %q has %s", need, token.Name, token.Role)
	}
	return token.Name, nil
}
